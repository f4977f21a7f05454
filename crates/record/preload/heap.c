// Preloaded into a recorded program, to sample its heap by bytes. A probe costs a trap, so only the blocks that are
// chosen reach one: the recorder's, on `tracewell_heap_note`. Nothing here takes a lock, so `fork` is safe.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

// As in bpf/heap.h. A smaller block is chosen with the chance size / INTERVAL, and stands for INTERVAL bytes.
#define INTERVAL 65536
#define SET_BITS 17
#define WAYS 8
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

// The chosen blocks. Nearly every `free` looks only at `counts`, which stays in the cache.
static uintptr_t chosen[1 << SET_BITS][WAYS];
static uint8_t counts[1 << SET_BITS];
static __thread __attribute__((tls_model("initial-exec"))) uint64_t random_state;

static struct {
    void *(*malloc)(size_t), *(*calloc)(size_t, size_t), *(*realloc)(void *, size_t);
    void *(*aligned_alloc)(size_t, size_t), *(*memalign)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void (*free)(void *);
} next;

// No bytes mean a free.
__attribute__((noinline, visibility("protected"))) void tracewell_heap_note(void *block, size_t bytes) {
    __asm__ volatile("nop" : : "r"(block), "r"(bytes) : "memory");
}

// `dlsym` may itself allocate, and gets its memory from here.
static _Alignas(16) char early[4096];
static size_t early_used;

static void *take_early(size_t bytes) {
    if (bytes > sizeof early - early_used) return NULL;
    early_used += (bytes + 15) & ~(size_t)15;
    return early + early_used - ((bytes + 15) & ~(size_t)15);
}

static int is_early(void *block) { return (uintptr_t)block - (uintptr_t)early < sizeof early; }

// The first call comes before the program has a second thread.
static __attribute__((noinline)) int find_next(void) {
    static int is_finding;
    if (is_finding) return 0;
    is_finding = 1;
#define FIND(name) next.name = dlsym(RTLD_NEXT, #name)
    FIND(calloc), FIND(realloc), FIND(aligned_alloc), FIND(memalign), FIND(posix_memalign), FIND(free), FIND(malloc);
    return 1;
}

static inline int is_ready(void) { return LIKELY(next.malloc) || find_next(); }

static inline size_t set_of(void *block) { return (uintptr_t)block * 0x9E3779B97F4A7C15ULL >> (64 - SET_BITS); }

// Puts `new` in the place of `old`, and tells whether there was one.
static inline int replace(size_t set, uintptr_t old, uintptr_t new) {
    for (int way = 0; way < WAYS; way++) {
        uintptr_t expected = old;
        if (__atomic_compare_exchange_n(&chosen[set][way], &expected, new, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            __atomic_add_fetch(&counts[set], new ? 1 : -1, __ATOMIC_RELAXED);
            return 1;
        }
    }
    return 0;
}

static inline __attribute__((always_inline)) void choose(void *block, size_t bytes) {
    if (replace(set_of(block), 0, (uintptr_t)block)) tracewell_heap_note(block, bytes < INTERVAL ? INTERVAL : bytes);
}

static inline __attribute__((always_inline)) void *taken(void *block, size_t bytes) {
    // Each thread's numbers differ by the address of its state.
    random_state = random_state * 6364136223846793005ULL + ((uintptr_t)&random_state | 1);
    if (LIKELY((random_state >> 40) % INTERVAL >= bytes)) return block;
    if (block) choose(block, bytes);
    return block;
}

// Tells whether the block was a chosen one.
static inline __attribute__((always_inline)) int giving_back(void *block) {
    size_t set = set_of(block);
    if (LIKELY(!__atomic_load_n(&counts[set], __ATOMIC_RELAXED))) return 0;
    if (!block || !replace(set, (uintptr_t)block, 0)) return 0;
    tracewell_heap_note(block, 0);
    return 1;
}

void *malloc(size_t bytes) { return is_ready() ? taken(next.malloc(bytes), bytes) : take_early(bytes); }

void *calloc(size_t count, size_t bytes) {
    return is_ready() ? taken(next.calloc(count, bytes), count * bytes) : take_early(count * bytes);
}

void *realloc(void *block, size_t bytes) {
    if (!is_ready() || is_early(block)) {
        char *copy = malloc(bytes), *old = block;
        for (size_t at = 0; copy && at < bytes && is_early(old + at); at++) copy[at] = old[at];
        return copy;
    }
    // Before the call, after which another thread may be given the same address.
    int was_chosen = giving_back(block);
    void *moved = next.realloc(block, bytes);
    if (LIKELY(moved || !bytes)) return taken(moved, bytes);
    // It failed, so the old block lives on.
    if (was_chosen) choose(block, malloc_usable_size(block));
    return NULL;
}

void free(void *block) {
    if (is_early(block) || !is_ready()) return;
    giving_back(block);
    next.free(block);
}

void *aligned_alloc(size_t alignment, size_t bytes) {
    return is_ready() ? taken(next.aligned_alloc(alignment, bytes), bytes) : NULL;
}

void *memalign(size_t alignment, size_t bytes) { return is_ready() ? taken(next.memalign(alignment, bytes), bytes) : NULL; }

int posix_memalign(void **block, size_t alignment, size_t bytes) {
    int failure = is_ready() ? next.posix_memalign(block, alignment, bytes) : ENOMEM;
    if (!failure) taken(*block, bytes);
    return failure;
}

void *reallocarray(void *block, size_t count, size_t each) {
    size_t bytes;
    if (!__builtin_mul_overflow(count, each, &bytes)) return realloc(block, bytes);
    errno = ENOMEM;
    return NULL;
}

void *valloc(size_t bytes) { return memalign(getpagesize(), bytes); }

void *pvalloc(size_t bytes) {
    size_t page = getpagesize(), rounded;
    if (!__builtin_add_overflow(bytes, page - 1, &rounded)) return memalign(page, rounded & ~(page - 1));
    errno = ENOMEM;
    return NULL;
}

// The usual `new`, `delete` and `strdup` call the functions above. Those of jemalloc, tcmalloc and mimalloc do not, so
// they are stood in front of too. None takes more than three arguments, each a word.
typedef void *(*function)(size_t, size_t, size_t);
struct replaced { function next; int is_allocators, is_known; };

static void *library_of(void *code) {
    Dl_info about;
    return code && dladdr(code, &about) ? about.dli_fbase : NULL;
}

static __attribute__((noinline)) void find(struct replaced *replaced, const char *name) {
    is_ready();
    replaced->next = dlsym(RTLD_NEXT, name);
    if (!replaced->next) dlerror();
    void *allocator = library_of(next.malloc);
    replaced->is_allocators = allocator != library_of(dlsym(RTLD_NEXT, "getpid")) && allocator == library_of(replaced->next);
    replaced->is_known = 1;
}

enum form { PLAIN = 0, ALIGNED = 1, NO_THROW = 2 };

// For C++ that a program in another language loads later. Its own library is asked only to fail in the proper way.
static void *new_by_malloc(const char *name, enum form form, size_t bytes, size_t second, size_t third) {
    void *block = form & ALIGNED ? memalign(second, bytes ?: 1) : malloc(bytes ?: 1);
    if (block) return block;
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD) ?: dlopen("libc++.so.1", RTLD_LAZY | RTLD_NOLOAD);
    function own = library ? dlsym(library, name) : NULL;
    if (own) return own(bytes, second, third);
    if (!(form & NO_THROW)) __builtin_abort();
    return NULL;
}

// Each is looked up as the program starts, since a later look-up would take the loader's lock.
#define REPLACE(name)                                                                  \
    static struct replaced name##_replaced;                                            \
    __attribute__((constructor)) static void find_##name(void) {                       \
        if (!name##_replaced.is_known) find(&name##_replaced, #name);                  \
    }                                                                                  \
    void *our_##name(size_t first, size_t second, size_t third) __asm__(#name);        \
    void *our_##name(size_t first, size_t second, size_t third)

#define NEW(name, form)                                                                \
    REPLACE(name) {                                                                    \
        find_##name();                                                                 \
        if (!name##_replaced.next) return new_by_malloc(#name, form, first, second, third); \
        if (!name##_replaced.is_allocators) return name##_replaced.next(first, second, third); \
        return taken(name##_replaced.next(first, second, third), first);               \
    }

#define DELETE(name)                                                                   \
    REPLACE(name) {                                                                    \
        find_##name();                                                                 \
        if (!name##_replaced.next) return free((void *)first), NULL;                   \
        if (name##_replaced.is_allocators) giving_back((void *)first);                 \
        return name##_replaced.next(first, second, third);                             \
    }

#define COPY(name)                                                                     \
    REPLACE(name) {                                                                    \
        find_##name();                                                                 \
        if (!name##_replaced.is_allocators) return name##_replaced.next(first, second, third); \
        char *copy = name##_replaced.next(first, second, third);                       \
        return copy ? taken(copy, __builtin_strlen(copy) + 1) : NULL;                  \
    }

// As the Itanium C++ ABI spells them: `nw` and `dl` for an object, `na` and `da` for an array.
#define OPERATORS(new, delete)                                      \
    NEW(_Z##new##m, PLAIN)                                          \
    NEW(_Z##new##mRKSt9nothrow_t, NO_THROW)                         \
    NEW(_Z##new##mSt11align_val_t, ALIGNED)                         \
    NEW(_Z##new##mSt11align_val_tRKSt9nothrow_t, ALIGNED | NO_THROW) \
    DELETE(_Z##delete##Pv)                                          \
    DELETE(_Z##delete##Pvm)                                         \
    DELETE(_Z##delete##PvRKSt9nothrow_t)                            \
    DELETE(_Z##delete##PvSt11align_val_t)                           \
    DELETE(_Z##delete##PvmSt11align_val_t)                          \
    DELETE(_Z##delete##PvSt11align_val_tRKSt9nothrow_t)

OPERATORS(nw, dl)
OPERATORS(na, da)
COPY(strdup)
COPY(strndup)
