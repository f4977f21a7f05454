// Gives an event the stack of the current thread.
//
// The recorder unwinds user stacks, so that programs need no frame pointers, and for that it needs a copy. But
// most events come again and again from one place. So the recorder tells us where the return addresses of such
// a stack lie; while those words are unchanged, an event carries only that stack's number.
//
// A stack can be deeper than the copy. The recorder then tells us which words beyond it a walk needs, and those are
// read along with the copy:  position | outer words | copy | a script's frames (see python.h).

// Where `struct pt_regs` has each register, in words. One object serves every architecture.
enum reg { PC, SP, FP, SPARE, CALL_NUMBER, CALL_MODE, CALL_ARGUMENTS, NARROW_ARGUMENTS = CALL_ARGUMENTS + 6, REGISTERS = NARROW_ARGUMENTS + 6 };
const volatile u32 register_words[REGISTERS] = {};
const volatile u32 page_bytes = PAGE;

#define USUAL_KERNEL_STACK 16384

// Before Linux 5.15, a task's registers always lie at the very end of its kernel stack.
static __always_inline u64 registers_on_stack(struct task_struct *task) {
    u64 bytes = USUAL_KERNEL_STACK;
    if (bpf_core_field_exists(task->stack_vm_area)) bytes = (u64)BPF_CORE_READ(task, stack_vm_area, nr_pages) * page_bytes;
    return (u64)BPF_CORE_READ(task, stack) + bytes - bpf_core_type_size(struct pt_regs);
}

static __always_inline u64 user_registers(void) {
    if (HAS_REGISTER_HELPER) return as_number(bpf_task_pt_regs(bpf_get_current_task_btf()));
    return registers_on_stack((void *)bpf_get_current_task());
}

static __always_inline u64 register_in(u64 registers, enum reg name) { return word_at(registers + 8 * register_words[name]); }

// STANDING is for a blocked thread, whose script's frames the recorder reads itself.
enum script_reading { NOT_READ, WHOLE, CUT_SHORT, TORN, STANDING, GOROUTINE };
struct position { u64 pc, sp, fp, spare, thread_pointer; u32 outer_words, outer_version, script_records, script_reading; };

static __always_inline void read_position(struct position *position, u64 registers) {
    *position = (struct position){
        register_in(registers, PC), register_in(registers, SP), register_in(registers, FP), register_in(registers, SPARE)};
}

// Null unless the draft has a copy of the user stack.
static __always_inline struct position *position_in(struct draft *draft) {
    u64 offset = ((draft->header.data_bytes + 7) & ~7) + draft->header.kernel_bytes;
    OPAQUE(offset);
    return offset <= MOST_DATA + KERNEL_STACK && draft->header.user_bytes ? (void *)draft->body + offset : 0;
}

#define NO_ROOM_FOR_STACK (~0U)
#define MOST_WITNESSES 64
#define KNOWN_SETS 512
#define KNOWN_WAYS 4

struct known_stack {
    u64 pc, sp;
    u32 pid, number;
    u64 count;
    struct { u64 address, value; } witnesses[MOST_WITNESSES];
};
MAP(known_stacks, HASH, KNOWN_SETS * KNOWN_WAYS, u32, struct known_stack);

// The number of the stack in `slot` if the thread is in it, else 0; -1 if the slot is empty.
SHARED int recognise(u32 slot, u32 pid, u64 pc, u64 sp) {
    struct known_stack *known = bpf_map_lookup_elem(&known_stacks, &slot);
    if (!known) return -1;
    u32 number = known->number;
    if (known->pc != pc || known->sp != sp || known->pid != pid) return 0;
    for (u32 index = 0; index < MOST_WITNESSES && index < known->count; index++) {
        u64 value;
        bpf_probe_read_user(&value, sizeof value, (void *)known->witnesses[index].address);
        if (value != known->witnesses[index].value) return 0;
    }
    // The entry's memory is reused as soon as it is replaced.
    return *(volatile u32 *)&known->number == number ? number : 0;
}

static __always_inline u64 thread_pointer(u64 address) {
    struct task_struct *task = (void *)address;
    return bpf_core_field_exists(task->thread.fsbase) ? BPF_CORE_READ(task, thread.fsbase) : 0;
}

// Where the stack that holds `sp` ends, or 0. A thread's own data lies just above its stack.
static __always_inline u64 stack_end(struct task_struct *task, u64 sp, u64 farthest) {
    u64 end = BPF_CORE_READ(task, mm, start_stack);
    if (end - sp < farthest) return end + 8;
    end = thread_pointer((u64)task);
    return end - sp < farthest ? end : 0;
}

// Copies up to the end of the page, and tells whether it could.
SHARED int copy_page(u32 number, u64 address, u64 bytes) {
    struct draft *draft = draft_at(number);
    if (!draft) return 0;
    u64 used = bytes_used(draft);
    OPAQUE(used);
    if (used > sizeof draft->body - PAGE || bytes > PAGE) return 0;
    draft->header.user_bytes += bytes;
    return bpf_probe_read_user(draft->body + used, bytes, (void *)address) ? 0 : 1;
}

struct outer_slots {
    // The stack counts as deep at this stack pointer and below.
    u64 deep_sp;
    u64 top;
    u32 count, version;
    // Outermost first, in words below the top.
    u32 depths[MOST_OUTER_WORDS];
};
// By a thread's ids. Those of an earlier thread do no harm, since the recorder knows its own by their version.
MAP(outer_slots, LRU_HASH, 128, u64, struct outer_slots);

static __always_inline struct outer_slots *slots_if_deep(u64 ids, u64 sp) {
    struct outer_slots *slots = bpf_map_lookup_elem(&outer_slots, &ids);
    return slots && sp <= slots->deep_sp ? slots : 0;
}

#define UNREADABLE_WORD (~0ULL)

#define OUTER_WORDS_IN_ROUND 32

// Reads some of them, and tells whether more follow.
SHARED int read_outer_words(u32 number, u64 first) {
    struct draft *draft = draft_at(number);
    struct position *position = draft ? position_in(draft) : 0;
    struct outer_slots *slots = draft && position ? slots_if_deep(draft->header.ids, position->sp) : 0;
    if (!position || !slots) return 0;
    OPAQUE(first);
    first &= MOST_OUTER_WORDS - OUTER_WORDS_IN_ROUND;
    u32 *depths = slots->depths + first;
    u64 *words = (u64 *)(position + 1) + first;
    for (u32 index = 0; index < OUTER_WORDS_IN_ROUND; index++) {
        u64 address = slots->top - 8 * (u64)depths[index];
        if (position->outer_words >= slots->count || address < position->sp) return 0;
        if (bpf_probe_read_user(words + index, sizeof *words, (void *)address)) words[index] = UNREADABLE_WORD;
        position->outer_words++;
    }
    return 1;
}

SHARED int add_outer_words(u32 number) {
    struct draft *draft = draft_at(number);
    struct position *position = draft ? position_in(draft) : 0;
    struct outer_slots *slots = draft && position ? slots_if_deep(draft->header.ids, position->sp) : 0;
    if (!draft || !position || !slots) return 0;
    u32 version = *(volatile u32 *)&slots->version;
    for (u32 first = 0; first < MOST_OUTER_WORDS; first += OUTER_WORDS_IN_ROUND)
        if (!read_outer_words(number, first)) break;
    // The entry's memory is reused as soon as it is replaced.
    if (*(volatile u32 *)&slots->version != version) return position->outer_words = 0;
    position->outer_version = version;
    draft->header.user_bytes += 8 * position->outer_words;
    return 0;
}

static __always_inline int has_user_stack(struct task_struct *task) {
    return !(BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER)) && BPF_CORE_READ(task, mm);
}

SHARED int add_user_stack(u32 number) {
    struct draft *draft = draft_at(number);
    struct task_struct *task = (void *)bpf_get_current_task();
    if (!draft || !has_user_stack(task)) return 0;
    u64 registers = user_registers();
    u64 pc = register_in(registers, PC), sp = register_in(registers, SP);
    u32 pid = draft->header.ids;
    u32 set = ((pc ^ sp ^ pid) * 0x9E3779B97F4A7C15 >> 32) % KNOWN_SETS;
    for (u32 way = 0; way < KNOWN_WAYS; way++) {
        int known = recognise(set * KNOWN_WAYS + way, pid, pc, sp);
        if (known < 0) break;
        if (known) return draft->header.known_stack = known, 0;
    }
    // The rest of the ring is kept for the events themselves.
    if (bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > ring_bytes / 4 * 3)
        return draft->header.known_stack = NO_ROOM_FOR_STACK, 0;

    u64 used = ((draft->header.data_bytes + 7) & ~7) + draft->header.kernel_bytes;
    OPAQUE(used);
    if (used > MOST_DATA + KERNEL_STACK) return 0;
    read_position((void *)draft->body + used, registers);
    draft->header.user_bytes = sizeof(struct position);
    add_outer_words(number);
    u64 end = stack_end(task, sp, USER_STACK) & ~7;
    u64 address = sp & ~7;
    for (int page = 0; page < USER_STACK / PAGE && (!end || address < end); page++) {
        u64 next = (address | (PAGE - 1)) + 1;
        u64 bytes = (end && end < next ? end : next) - address;
        // Below a known end, a page that cannot be read is only a part of a large frame that was never touched.
        if (!copy_page(number, address, bytes) && !end) {
            draft->header.user_bytes -= bytes;
            break;
        }
        address = next;
    }
    return 0;
}

static __always_inline void add_kernel_stack(void *context, struct draft *draft) {
    u64 used = (draft->header.data_bytes + 7) & ~7;
    OPAQUE(used);
    if (used > MOST_DATA) return;
    long bytes = bpf_get_stack(context, draft->body + used, KERNEL_STACK, 0);
    if (bytes > 0) draft->header.kernel_bytes = bytes;
}
