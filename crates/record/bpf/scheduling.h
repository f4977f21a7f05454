// Context switches, wake-ups and interrupts.

enum waker { BY_THREAD, BY_TIMER, BY_DISK, BY_NETWORK, BY_SOFTIRQ, BY_INTERRUPT };
enum softirq { TIMER_SOFTIRQ = 1, NET_TX_SOFTIRQ, NET_RX_SOFTIRQ, BLOCK_SOFTIRQ, HRTIMER_SOFTIRQ = 8 };

// What a CPU is serving. The kernel's own count of that is out of a program's reach.
struct cpu {
    u64 interrupt_ns, softirq_ns;
    u8 in_interrupt, in_softirq, in_timer;
    // The running thread has sent a packet to this machine, so the delivery is that thread's doing.
    u8 has_looped_back;
};
MAP(cpus, PERCPU_ARRAY, 1, u32, struct cpu);

#define THIS_CPU                                       \
    u32 zero = 0;                                      \
    struct cpu *cpu = bpf_map_lookup_elem(&cpus, &zero); \
    if (!cpu) return 0

// Values: the next thread, its priority, and whether the last one was preempted. `detail` is that one's state.
SEC("raw_tp") int on_switch(u64 *arguments) {
    struct task_struct *last = (void *)arguments[1], *next = (void *)arguments[2];
    u32 state = BPF_CORE_READ(last, __state);
    if (!IS_ON(SWITCH) && state != TASK_DEAD) return 0;
    u64 last_ids = ids_of(recorded_thread((u64)last));
    if (last_ids && state == TASK_DEAD) send_usage(last_ids, (u64)last, 0, 1);
    struct draft *draft;
    if (!IS_ON(SWITCH)) return 0;
    u64 from = last_ids ?: ids_outside((u64)last), to = ids_of(recorded_thread((u64)next)) ?: ids_outside((u64)next);
    if (from == to || !(draft = begin(SWITCH, from))) return 0;
    draft->header.detail = state;
    draft->header.values[0] = to;
    draft->header.values[1] = to && to != ANONYMOUS ? BPF_CORE_READ(next, prio) : 0;
    draft->header.values[2] = (u8)arguments[0];
    return last_ids && state != TASK_DEAD ? send_with_stack(arguments, draft, SWITCH) : send(draft->number);
}

// Values: the thread that is woken, and for a waker outside the scope its pid and tid, which is all that is told of it.
SEC("raw_tp") int on_wake(u64 *arguments) {
    u64 woken = ids_of(recorded_thread(arguments[0]));
    if (!woken) return 0;
    THIS_CPU;
    u32 by = cpu->in_timer ? BY_TIMER : cpu->in_interrupt ?: cpu->in_softirq;
    if (by == BY_NETWORK && cpu->has_looped_back) by = BY_THREAD;
    struct thread *waker = by == BY_THREAD ? any_thread(bpf_get_current_task()) : 0;
    u64 ids = ids_of(waker), recorded_ids = waker && waker->is_recorded ? ids : 0;
    struct draft *draft = begin(WAKE, recorded_ids);
    if (!draft) return 0;
    draft->header.detail = by;
    draft->header.values[0] = woken;
    draft->header.values[1] = ids;
    return recorded_ids ? send_with_stack(arguments, draft, WAKE) : send(draft->number);
}

// The value is when it began. `detail` is its line or vector.
static __always_inline int send_interrupt(void *context, enum kind kind, u64 start_ns, u32 number, const char *name) {
    if (!IS_ON(kind) || !start_ns) return 0;
    u64 ids = with_stacks >> kind & 1 ? ids_of(current_thread()) : 0;
    struct draft *draft = begin(kind, ids);
    if (!draft) return 0;
    draft->header.detail = number;
    draft->header.values[0] = start_ns;
    if (name) add_text(draft, name, 0);
    return ids ? send_with_stack(context, draft, kind) : send(draft->number);
}

SEC("raw_tp") int on_interrupt(u64 *arguments) {
    THIS_CPU;
    cpu->in_interrupt = BY_INTERRUPT;
    if (IS_ON(INTERRUPT)) cpu->interrupt_ns = bpf_ktime_get_ns();
    return 0;
}

SEC("raw_tp") int on_handler_end(u64 *arguments) {
    THIS_CPU;
    cpu->in_interrupt = 0;
    const char *name = BPF_CORE_READ((struct irqaction *)arguments[1], name);
    return send_interrupt(arguments, INTERRUPT, cpu->interrupt_ns, arguments[0], name);
}

SEC("raw_tp") int on_vector_end(u64 *arguments) {
    THIS_CPU;
    cpu->in_interrupt = 0;
    return send_interrupt(arguments, INTERRUPT, cpu->interrupt_ns, arguments[0], 0);
}

SEC("raw_tp") int on_softirq(u64 *arguments) {
    THIS_CPU;
    u32 work = arguments[0];
    cpu->in_softirq = work == TIMER_SOFTIRQ || work == HRTIMER_SOFTIRQ   ? BY_TIMER
                      : work == NET_TX_SOFTIRQ || work == NET_RX_SOFTIRQ ? BY_NETWORK
                      : work == BLOCK_SOFTIRQ                            ? BY_DISK
                                                                         : BY_SOFTIRQ;
    if (IS_ON(SOFTIRQ)) cpu->softirq_ns = bpf_ktime_get_ns();
    return 0;
}

SEC("raw_tp") int on_softirq_end(u64 *arguments) {
    THIS_CPU;
    cpu->in_softirq = 0;
    if ((u32)arguments[0] == NET_RX_SOFTIRQ) cpu->has_looped_back = 0;
    return send_interrupt(arguments, SOFTIRQ, cpu->softirq_ns, arguments[0], 0);
}

SEC("raw_tp") int on_timer(u64 *arguments) {
    THIS_CPU;
    cpu->in_timer = 1;
    return 0;
}

SEC("raw_tp") int on_timer_end(u64 *arguments) {
    THIS_CPU;
    cpu->in_timer = 0;
    return 0;
}

SEC("raw_tp") int on_packet_queued(u64 *arguments) {
    THIS_CPU;
    if (!cpu->in_interrupt && !cpu->in_softirq) cpu->has_looped_back = 1;
    return 0;
}

SEC("raw_tp") int on_disk_interrupt(u64 *arguments) {
    THIS_CPU;
    if (cpu->in_interrupt) cpu->in_interrupt = BY_DISK;
    return 0;
}
