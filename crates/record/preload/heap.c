// Preloaded into a recorded program, to sample its heap by bytes. A probe costs a trap, so only the blocks that are
// chosen reach one: the recorder's, on `tracewell_heap_note`. Nothing here takes a lock, so `fork` is safe.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <stdint.h>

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

static inline __attribute__((always_inline)) void *taken(void *block, size_t bytes) {
    // Each thread's numbers differ by the address of its state.
    random_state = random_state * 6364136223846793005ULL + ((uintptr_t)&random_state | 1);
    if (LIKELY((random_state >> 40) % INTERVAL >= bytes)) return block;
    if (block && replace(set_of(block), 0, (uintptr_t)block)) tracewell_heap_note(block, bytes < INTERVAL ? INTERVAL : bytes);
    return block;
}

static inline __attribute__((always_inline)) void giving_back(void *block) {
    size_t set = set_of(block);
    if (LIKELY(!__atomic_load_n(&counts[set], __ATOMIC_RELAXED))) return;
    if (block && replace(set, (uintptr_t)block, 0)) tracewell_heap_note(block, 0);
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
    giving_back(block);
    return taken(next.realloc(block, bytes), bytes);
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
