// Go runs C code, the vDSO and some of its runtime on the thread's own stack. The callers of those are on the stack of a
// goroutine, so that is copied too. It takes the place of a script's frames, after a record that has its address.

// By pid: how far below the thread pointer the running goroutine is noted, or 0 until that is found.
MAP(go_programs, HASH, 8192, u32, u32);

// Offsets in the runtime's `g` and `m`. Go's own assembly and debuggers rely on these, and they have never moved.
enum { STACK_LOW = 0, STACK_HIGH = 8, THREAD_OF_GOROUTINE = 48, SAVED_SP = 56, SYSTEM_GOROUTINE = 0 };
// The offset of `m.curg` does move, within these bounds.
enum { FIRST_CURRENT = 160, LAST_CURRENT = 224 };

#define MOST_THREAD_DATA 2048
#define MOST_GOROUTINE_BYTES (32 * MOST_SCRIPT_FRAMES - sizeof(struct script_record))

static __always_inline int is_on_thread(u64 goroutine, u64 thread) {
    return thread && user_word(goroutine + THREAD_OF_GOROUTINE) == thread;
}

SHARED int is_goroutine_at(u64 place) {
    u64 goroutine = user_word(place), thread = user_word(goroutine + THREAD_OF_GOROUTINE);
    return is_on_thread(user_word(thread + SYSTEM_GOROUTINE), thread) &&
           user_word(goroutine + STACK_LOW) < user_word(goroutine + STACK_HIGH);
}

SHARED int find_goroutine_note(u64 thread_pointer) {
    for (u32 distance = 8; distance <= MOST_THREAD_DATA; distance += 8)
        if (is_goroutine_at(thread_pointer - distance)) return distance;
    return 0;
}

// The goroutine for which the current thread works, if `sp` is not on that one's stack; else 0.
SHARED u64 goroutine_left_behind(u32 pid, u64 sp) {
    u32 *distance = bpf_map_lookup_elem(&go_programs, &pid);
    if (!distance) return 0;
    u64 data = thread_pointer(bpf_get_current_task());
    u32 known = *distance ?: find_goroutine_note(data);
    if (!known) return 0;
    *distance = known;
    u64 running = user_word(data - known), thread = user_word(running + THREAD_OF_GOROUTINE);
    if (!thread) return 0;
    if (running != user_word(thread + SYSTEM_GOROUTINE))
        return sp < user_word(running + STACK_LOW) || sp > user_word(running + STACK_HIGH) ? running : 0;
    for (u32 offset = FIRST_CURRENT; offset <= LAST_CURRENT; offset += 8) {
        u64 current = user_word(thread + offset);
        if (is_on_thread(current, thread)) return current;
    }
    return 0;
}

SHARED int add_goroutine(u32 number) {
    struct draft *draft = draft_at(number);
    struct position *position = draft ? position_in(draft) : 0;
    u64 goroutine = position ? goroutine_left_behind(draft->header.ids, position->sp) : 0;
    if (!draft || !position || !goroutine) return 0;
    u64 low = user_word(goroutine + STACK_LOW), high = user_word(goroutine + STACK_HIGH);
    // Of a large stack only a part fits. A call of the vDSO saves no stack pointer, so then that is the outermost.
    u64 saved = (user_word(goroutine + SAVED_SP) & ~15) - 16, start = low;
    if (high - low > MOST_GOROUTINE_BYTES) start = high - MOST_GOROUTINE_BYTES;
    if (low <= saved && saved < start) start = saved;
    u64 bytes = (high - start) & ~15, used = bytes_used(draft);
    OPAQUE(used);
    if (bytes > MOST_GOROUTINE_BYTES) bytes = MOST_GOROUTINE_BYTES;
    if (used > sizeof draft->body - PAGE - 32 * MOST_SCRIPT_FRAMES) return 0;
    struct script_record *first = (void *)draft->body + used;
    *first = (struct script_record){.place = start};
    draft->header.user_bytes += sizeof *first;
    // A page that was never touched cannot be read, and holds nothing.
    u64 end = start + bytes;
    for (int page = 0; page <= MOST_GOROUTINE_BYTES / PAGE + 1 && start < end; page++) {
        u64 next = (start | (PAGE - 1)) + 1;
        copy_page(number, start, (end < next ? end : next) - start);
        start = next;
    }
    position->script_records = 1 + bytes / sizeof *first;
    position->script_reading = GOROUTINE;
    return 0;
}
