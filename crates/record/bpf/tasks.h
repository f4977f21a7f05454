// Keeps the scope up to date, and gives what perf's records lack: command lines, exit codes, and the stacks of
// threads that are not running.

u32 has_launched = 0;

static __always_inline void enrol(u32 pid) {
    u8 yes = 1;
    if (bpf_map_update_elem(&members, &pid, &yes, BPF_ANY)) __sync_fetch_and_add(&lost, 1);
}

SEC("raw_tp") int on_new_task(u64 *arguments) {
    struct task_struct *child = (void *)arguments[0];
    if (scope <= SCOPE_PROCESSES && BPF_CORE_READ(child, group_leader) == child && current_thread())
        enrol(number_of((u64)child));
    meet((u64)child);
    return 0;
}

// Linux allows a few megabytes at most.
#define COMMAND_LINE_PARTS 512

// `detail` is where the part lies in the whole, and the value is the whole's length.
SHARED int send_command_line_part(u64 ids, u64 start, u64 length, u32 offset) {
    struct draft *draft = begin(COMMAND_LINE, ids);
    if (!draft) return 0;
    u64 bytes = length - offset;
    OPAQUE(bytes);
    if (bytes > MOST_DATA) bytes = MOST_DATA;
    if (!bpf_probe_read_user(draft->body, bytes, (void *)(start + offset))) draft->header.data_bytes = bytes;
    draft->header.detail = offset;
    draft->header.values[0] = length;
    return send(draft->number);
}

SEC("raw_tp") int on_exec(u64 *arguments) {
    struct task_struct *task = (void *)arguments[0];
    struct thread *thread = any_thread((u64)task);
    if (!thread) return 0;
    if (scope == SCOPE_COMMAND && !has_launched && pid_of(BPF_CORE_READ(task, real_parent)) == recorder_pid) {
        has_launched = thread->is_recorded = 1;
        enrol(thread->pid);
    }
    thread->tid = thread->pid;
    if (!thread->is_recorded) return 0;
    u64 start = BPF_CORE_READ(task, mm, arg_start), length = BPF_CORE_READ(task, mm, arg_end) - start;
    for (u32 part = 0; part < COMMAND_LINE_PARTS; part++) {
        u64 left = length;
        OPAQUE(left);
        if (part * MOST_DATA >= left) break;
        send_command_line_part(ids_of(thread), start, length, part * MOST_DATA);
    }
    return 0;
}

SEC("raw_tp") int on_exit(u64 *arguments) {
    struct task_struct *task = (void *)arguments[0];
    struct thread *thread = recorded_thread((u64)task);
    struct signal_struct *signal = BPF_CORE_READ(task, signal);
    if (!thread || BPF_CORE_READ(signal, live.counter)) return 0;
    u32 pid = thread->pid;
    bpf_map_delete_elem(&members, &pid);
    struct draft *draft = begin(EXIT, ids_of(thread));
    if (!draft) return 0;
    draft->header.detail = BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT ? BPF_CORE_READ(signal, group_exit_code)
                                                                            : BPF_CORE_READ(task, exit_code);
    return send(draft->number);
}

// Lists the recorded threads. The recorder itself reads the user stacks of those that are blocked.
SEC("iter/task") int list_threads(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    if (!task) return 0;
    u64 address;
    bpf_probe_read_kernel(&address, sizeof address, (void *)&task);
    struct draft *draft = begin(THREAD_STATE, ids_of(recorded_thread(address)));
    if (!draft) return 0;
    struct header *header = &draft->header;
    header->detail = task->__state;
    header->values[0] = task->nvcsw + task->nivcsw;
    if (header->ids && !(task->flags & PF_EXITING)) {
        long bytes = header->detail ? bpf_get_task_stack(task, draft->body, KERNEL_STACK, 0) : 0;
        u64 used = bytes > 0 ? bytes : 0;
        OPAQUE(used);
        if (used > KERNEL_STACK) used = 0;
        header->kernel_bytes = used;
        read_position((void *)draft->body + used, bpf_task_pt_regs(task));
        if (header->detail && has_user_stack((void *)address)) {
            header->user_bytes = sizeof(struct position);
            used += sizeof(struct position);
        }
        bpf_seq_write(context->meta->seq, header, sizeof *header + used);
    }
    draft->is_taken = 0;
    return 0;
}
