// How an event is put together and handed over. src/linux/bpf/event.rs reads it.
//
//   header | data, padded to 8 bytes | kernel stack | user registers and stack (see stacks.h)

enum kind {
    COMMAND_LINE, EXIT, USAGE, SWITCH, WAKE, SYSCALL, FILE_IO, MEMORY, NETWORK, DISK_START, DISK_END, DISK_MERGE,
    HARD_FAULT, SOFT_FAULT, INTERRUPT, SOFTIRQ, COUNTER_SAMPLE, ANONYMOUS_SAMPLE, PROVIDER, THREAD_STATE, FOLDER_PATH,
    HEAP, HEAP_FREE, TIMER_SAMPLE, PYTHON_CODE, RING_START, RING_END,
};

// A bit for each kind.
const volatile u32 enabled = 0, with_stacks = 0;
#define IS_ON(kind) (enabled >> (kind) & 1)

struct header {
    u64 time_ns;
    u64 ids;
    u16 kind, cpu;
    // How many events had been dropped before this one.
    u32 lost;
    u16 data_bytes, kernel_bytes;
    u32 user_bytes;
    // A user stack that the recorder has seen before, or NO_ROOM_FOR_STACK.
    u32 known_stack;
    u32 detail;
    u64 values[4];
};

#define MOST_DATA 16384
#define LONGEST_TEXT 4096
#define KERNEL_STACK (127 * 8)
#define USER_STACK (16 * PAGE)
#define MOST_OUTER_WORDS 2048
#define MOST_SCRIPT_FRAMES 1024

struct draft {
    u32 takers, number;
    // The state of a loop, since a shared function cannot be given a pointer to the stack.
    u64 scratch[8];
    struct header header;
    u8 body[MOST_DATA + LONGEST_TEXT + KERNEL_STACK + 8 * MOST_OUTER_WORDS + USER_STACK + 2 * PAGE + 32 * MOST_SCRIPT_FRAMES];
};

// A program can be interrupted or preempted by another, so each CPU has several drafts. The last is kept for
// switches and wake-ups, which nothing interrupts.
#define DRAFTS_PER_CPU 5
MAP(drafts, ARRAY, 1, u32, struct draft);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} events SEC(".maps");
const volatile u32 ring_bytes = 1 << 20;

static __always_inline int count_lost(u32 kind) {
    if (kind == HEAP_FREE) __sync_fetch_and_add(&lost.heap_frees, 1);
    if (kind == MEMORY) __sync_fetch_and_add(&lost.page_frees, 1);
    __sync_fetch_and_add(&lost.events, 1);
    return 0;
}

static __always_inline struct draft *draft_at(u32 number) { return bpf_map_lookup_elem(&drafts, &number); }

static __always_inline void give_back(struct draft *draft) { __sync_fetch_and_add(&draft->takers, -1); }

SHARED int take_draft(u32 kind, u64 ids) {
    u32 cpu = bpf_get_smp_processor_id();
    for (u32 index = 0; index < DRAFTS_PER_CPU; index++) {
        if (index == DRAFTS_PER_CPU - 1 && kind != SWITCH && kind != WAKE) break;
        u32 number = cpu * DRAFTS_PER_CPU + index;
        struct draft *draft = draft_at(number);
        if (!draft) break;
        __sync_fetch_and_add(&draft->takers, 1);
        if (*(volatile u32 *)&draft->takers == 1) {
            draft->number = number;
            draft->header = (struct header){.time_ns = bpf_ktime_get_ns(), .ids = ids, .kind = kind, .cpu = cpu};
            return number;
        }
        give_back(draft);
    }
    count_lost(kind);
    return -1;
}

static __always_inline struct draft *begin(enum kind kind, u64 ids) { return draft_at(take_draft(kind, ids)); }

static __always_inline u64 bytes_used(struct draft *draft) {
    return ((draft->header.data_bytes + 7) & ~7) + draft->header.kernel_bytes + draft->header.user_bytes;
}

// Where the data ends; null if no more fits. LONGEST_TEXT bytes may be written there.
static __always_inline u8 *room(struct draft *draft) {
    u64 used = draft->header.data_bytes;
    OPAQUE(used);
    return used < MOST_DATA - LONGEST_TEXT ? draft->body + used : 0;
}

// Adds text with its NUL. What cannot be read is empty.
static __always_inline void add_text(struct draft *draft, const void *text, int is_user) {
    u8 *end = room(draft);
    if (!end) return;
    *end = 0;
    long length = is_user ? bpf_probe_read_user_str(end, LONGEST_TEXT, text) : bpf_probe_read_kernel_str(end, LONGEST_TEXT, text);
    draft->header.data_bytes += length > 0 ? length : 1;
}

// The last eighth of the ring is kept for these, since the loss of one would cost more than itself.
#define VITAL (1 << COMMAND_LINE | 1 << EXIT | 1 << USAGE | 1 << FOLDER_PATH | 1 << MEMORY | 1 << HEAP_FREE)

// Never waits: with no room in the ring the event is counted and dropped.
SHARED int send(u32 number) {
    struct draft *draft = draft_at(number);
    if (!draft) return 0;
    struct header *header = &draft->header;
    u64 bytes = sizeof *header + bytes_used(draft);
    header->lost = lost.events;
    // Waking the recorder costs more than an event does, so it is done for each 256 KiB that wait.
    u64 waiting = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);
    u64 wake = waiting >> 18 == (waiting + bytes + 8) >> 18 ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP;
    OPAQUE(bytes);
    int has_room = waiting < ring_bytes / 8 * 7 || VITAL >> header->kind & 1;
    if (!has_room || bytes > sizeof *header + sizeof draft->body || bpf_ringbuf_output(&events, header, bytes, wake))
        count_lost(header->kind);
    give_back(draft);
    return 0;
}

// Before Linux 5.15 an attachment has no number of its own. src/linux/bpf/numbering.rs then leaves it here.
const volatile u32 has_cookies = 1;
MAP(attachment, PERCPU_ARRAY, 1, u32, u32);

static __always_inline u32 attached_number(void *context) {
    if (has_cookies) return bpf_get_attach_cookie(context);
    u32 zero = 0, *number = bpf_map_lookup_elem(&attachment, &zero);
    return number ? *number : 0;
}
