// Context switches, wake-ups and interrupts.

enum waker { BY_THREAD, BY_TIMER, BY_DISK, BY_NETWORK, BY_SOFTIRQ, BY_INTERRUPT };
enum softirq { TIMER_SOFTIRQ = 1, NET_TX_SOFTIRQ, NET_RX_SOFTIRQ, BLOCK_SOFTIRQ, HRTIMER_SOFTIRQ = 8 };

// What a CPU is serving. The kernel's own count of that is out of a program's reach.
struct cpu {
    u64 interrupt_ns, softirq_ns;
    // The socket that was last given data, and when. Its readers are woken next.
    u64 readied, readied_ns;
    u8 in_interrupt, in_softirq, in_timer;
    // The running thread has sent a packet to this machine, so the delivery is that thread's doing.
    u8 has_looped_back;
};
MAP(cpus, PERCPU_ARRAY, 1, u32, struct cpu);

#define THIS_CPU                                       \
    u32 zero = 0;                                      \
    struct cpu *cpu = bpf_map_lookup_elem(&cpus, &zero); \
    if (!cpu) return 0

// Notes a thread's switch, and returns how many earlier ones the kernel made without running this program.
static __always_inline u32 count_unseen_switches(struct thread *thread, struct task_struct *task, int is_running) {
    if (!thread) return 0;
    u64 before = thread->step;
    thread->step = step_of(BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw), is_running);
    return before && thread->step > before ? thread->step - before - 1 : 0;
}

// Sends the switch that gave this CPU to the thread which is now leaving it, from the scheduler's own note of when that
// was. Tells whether it could.
SHARED int send_unseen_arrival(u64 ids, u64 address, u64 left_ns) {
    struct task_struct *task = (void *)address;
    if (!bpf_core_field_exists(task->sched_info.last_arrival) || !bpf_core_field_exists(task->se.cfs_rq)) return 0;
    u64 ran_ns = BPF_CORE_READ(task, se.cfs_rq, rq, clock) - BPF_CORE_READ(task, sched_info.last_arrival);
    u64 now_ns = bpf_ktime_get_ns();
    // Otherwise the note is of an earlier arrival.
    struct draft *draft = ran_ns < now_ns - left_ns ? begin(SWITCH, 0) : 0;
    if (!draft) return 0;
    draft->header.time_ns = now_ns - ran_ns;
    draft->header.values[0] = ids;
    draft->header.values[1] = BPF_CORE_READ(task, prio);
    send(draft->number);
    return 1;
}

static __always_inline void note_end(struct thread *thread, u64 task) {
    send_usage(ids_of(thread), task, 0, 1);
    forget(thread, task);
}

// For a recording without switches. It takes far less time to load than the next.
SEC("raw_tp") int on_last_switch(u64 *arguments) {
    u64 last = arguments[1];
    struct thread *leaving = state_of((void *)last) == TASK_DEAD ? recorded_thread(last) : 0;
    if (leaving) note_end(leaving, last);
    return 0;
}

// Values: the next thread, its priority, whether the last one was preempted, and the unseen switches of the last and
// of the next, in a half each. `detail` is the last one's state. If it blocks, the data is what it waits for.
SEC("raw_tp") int on_switch(u64 *arguments) {
    struct task_struct *last = (void *)arguments[1], *next = (void *)arguments[2];
    u32 state = state_of(last);
    struct thread *leaving = recorded_thread((u64)last);
    u64 last_ids = ids_of(leaving);
    u64 unseen = count_unseen_switches(leaving, last, 0);
    if (leaving) {
        if (unseen == 1 && send_unseen_arrival(last_ids, (u64)last, leaving->left_ns ?: leaving->born_ns)) unseen = 0;
        leaving->left_ns = bpf_ktime_get_ns();
    }
    if (leaving && state == TASK_DEAD) note_end(leaving, (u64)last);
    if (!sees_switches) sees_switches = 1;
    struct thread *arriving = recorded_thread((u64)next);
    unseen |= (u64)count_unseen_switches(arriving, next, 1) << 32;
    u64 from = last_ids ?: ids_outside((u64)last), to = ids_of(arriving) ?: ids_outside((u64)next);
    struct draft *draft = from == to ? 0 : begin(SWITCH, from);
    if (!draft) return 0;
    draft->header.detail = state;
    draft->header.values[0] = to;
    draft->header.values[1] = to && to != ANONYMOUS ? BPF_CORE_READ(next, prio) : 0;
    draft->header.values[2] = (u8)arguments[0];
    draft->header.values[3] = unseen;
    if (leaving && state && state != TASK_DEAD && !(u8)arguments[0] && has_user_stack(last))
        leaving->is_polling = add_awaited(draft->number, (u64)last, user_registers(), is_serving(leaving));
    return last_ids && state != TASK_DEAD ? send_with_stack(arguments, draft, SWITCH) : send(draft->number);
}

// A recording of a command tells nothing of such a task. Others tell its pid and tid, so that it can be recorded next.
static __always_inline u64 ids_of_outside_waker(u64 task) {
    if (scope == SCOPE_COMMAND) return is_idle(task) ? 0 : ANONYMOUS;
    return (u64)number_of(task) << 32 | (u32)number_of(leader_of(task));
}

SEC("raw_tp") int on_data_ready(u64 *arguments) {
    THIS_CPU;
    cpu->readied = arguments[0];
    cpu->readied_ns = bpf_ktime_get_ns();
    return 0;
}

#define USUAL_READYING_NS 20000
#define LONGEST_READYING_NS 100000000

// Whether this wake-up is for the socket that was last given data, which may have had no reader. If an interrupt or a
// hypervisor came in between, its queue of readers tells: that begins with a lock, which is held while they are woken.
static __always_inline int is_readying(struct cpu *cpu, u64 now_ns) {
    u64 since_ns = now_ns - cpu->readied_ns;
    if (since_ns < USUAL_READYING_NS) return 1;
    struct sock *socket = (void *)cpu->readied;
    return since_ns < LONGEST_READYING_NS && word_at((u64)BPF_CORE_READ(socket, sk_wq)) & 1;
}

// Values: the thread that is woken, a waker that is outside the scope, and the signals that it is woken for.
SEC("raw_tp") int on_wake(u64 *arguments) {
    struct thread *thread = recorded_thread(arguments[0]);
    if (!thread) return 0;
    u64 woken = ids_of(thread);
    THIS_CPU;
    u32 by = cpu->in_timer ? BY_TIMER : cpu->in_interrupt ?: cpu->in_softirq;
    if (by == BY_NETWORK && cpu->has_looped_back) by = BY_THREAD;
    u64 waker = by == BY_THREAD ? ids_of(current_thread()) : 0;
    struct draft *draft = begin(WAKE, waker);
    if (!draft) return 0;
    draft->header.detail = by;
    draft->header.values[0] = woken;
    draft->header.values[2] = signals_for((void *)arguments[0]);
    if (thread->is_polling && by != BY_TIMER && is_readying(cpu, draft->header.time_ns))
        add_readied(draft->number, cpu->readied, woken);
    if (by == BY_THREAD && !waker) draft->header.values[1] = ids_of_outside_waker(bpf_get_current_task());
    return waker ? send_with_stack(arguments, draft, WAKE) : send(draft->number);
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
