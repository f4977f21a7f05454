// Keeps the scope up to date, and gives what perf's records lack: command lines, working folders, usage, exit codes,
// and the stacks of threads that are not running.

// The value is the pid that has just forked this process, or 0.
SHARED int send_folder(u64 ids, u64 task, u32 parent_pid) {
    struct draft *draft = begin(FOLDER_PATH, ids);
    if (!draft) return 0;
    draft->header.values[0] = parent_pid;
    struct fs_struct *fs = BPF_CORE_READ((struct task_struct *)task, fs);
    add_path(draft->number, (u64)BPF_CORE_READ(fs, pwd.dentry), (u64)BPF_CORE_READ(fs, pwd.mnt));
    return send(draft->number);
}

// Values: the thread's CPU time, its bytes read and written, and its program's most pages, or 0.
SHARED int send_usage(u64 ids, u64 address, u64 peak_pages, u32 is_last) {
    struct task_struct *task = (void *)address;
    struct draft *draft = begin(USAGE, ids);
    if (!draft) return 0;
    draft->header.detail = is_last;
    draft->header.values[0] = BPF_CORE_READ(task, se.sum_exec_runtime);
    if (bpf_core_field_exists(task->ioac.rchar)) {
        draft->header.values[1] = BPF_CORE_READ(task, ioac.rchar);
        draft->header.values[2] = BPF_CORE_READ(task, ioac.wchar);
    }
    draft->header.values[3] = peak_pages;
    return send(draft->number);
}

// Marks getrusage's figure, which covers the memory from before an exec too. It is the last resort: before Linux 6.16
// an exiting thread has given up its memory by now.
#define OF_ALL_PROGRAMS (1ULL << 63)

static __always_inline u64 peak_pages_of(struct task_struct *task) {
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    if (!mm || !bpf_core_field_exists(mm->rss_stat[0].count)) return BPF_CORE_READ(task, signal, maxrss) | OF_ALL_PROGRAMS;
    // Of files, anonymous and shared.
    s64 now = BPF_CORE_READ(mm, rss_stat[0].count) + BPF_CORE_READ(mm, rss_stat[1].count) + BPF_CORE_READ(mm, rss_stat[3].count);
    s64 before = BPF_CORE_READ(mm, hiwater_rss);
    return now > before ? now : before;
}

// Set at the first switch. Until then, none is missing.
u32 sees_switches = 0;

// The kernel counts the times that a thread has left a CPU.
static __always_inline u64 step_of(u64 switches, int is_running) { return 2 * switches + is_running + 1; }

SEC("raw_tp") int on_new_task(u64 *arguments) {
    u64 child = arguments[0];
    int is_process = leader_of(child) == child;
    u32 parent_pid = ids_of(current_thread());
    if (scope <= SCOPE_PROCESSES && is_process && parent_pid) {
        enrol(number_of(child), birth_of(child));
        bpf_map_delete_elem(&strangers, &child);
    }
    struct thread *thread = recorded_thread(child);
    if (!thread) return 0;
    if (sees_switches) thread->step = step_of(0, 0);
    return is_process ? send_folder(ids_of(thread), child, parent_pid) : 0;
}

SEC("raw_tp") int before_exec(u64 *arguments) {
    u64 ids = ids_of(recorded_thread(arguments[0]));
    return ids ? send_usage(ids, arguments[0], peak_pages_of((void *)arguments[0]), 0) : 0;
}

// Linux allows a few megabytes at most.
#define COMMAND_LINE_PARTS 512

// `detail` is where the part lies in the whole, and the value is the whole's length. The next value is the
// most pages that the process has had in earlier programs.
SHARED int send_command_line_part(u64 ids, u64 start, u64 length, u32 offset) {
    struct draft *draft = begin(COMMAND_LINE, ids);
    if (!draft) return 0;
    u64 bytes = length - offset;
    OPAQUE(bytes);
    if (bytes > MOST_DATA) bytes = MOST_DATA;
    if (!bpf_probe_read_user(draft->body, bytes, (void *)(start + offset))) draft->header.data_bytes = bytes;
    draft->header.detail = offset;
    draft->header.values[0] = length;
    draft->header.values[1] = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), signal, maxrss);
    return send(draft->number);
}

SEC("raw_tp") int on_exec(u64 *arguments) {
    struct task_struct *task = (void *)arguments[0];
    struct thread *thread = recorded_thread((u64)task);
    if (!thread) return 0;
    thread->tid = thread->pid;
    u64 start = BPF_CORE_READ(task, mm, arg_start), length = BPF_CORE_READ(task, mm, arg_end) - start;
    for (u32 part = 0; part < COMMAND_LINE_PARTS; part++) {
        u64 left = length;
        OPAQUE(left);
        if (part * MOST_DATA >= left) break;
        send_command_line_part(ids_of(thread), start, length, part * MOST_DATA);
    }
    return send_folder(ids_of(thread), (u64)task, 0);
}

SEC("raw_tp") int on_exit(u64 *arguments) {
    struct task_struct *task = (void *)arguments[0];
    struct thread *thread = recorded_thread((u64)task);
    struct signal_struct *signal = BPF_CORE_READ(task, signal);
    if (!thread) return 0;
    send_usage(ids_of(thread), (u64)task, peak_pages_of(task), 0);
    if (BPF_CORE_READ(signal, live.counter)) return 0;
    struct draft *draft = begin(EXIT, ids_of(thread));
    if (!draft) return 0;
    draft->header.detail = BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT ? BPF_CORE_READ(signal, group_exit_code)
                                                                            : BPF_CORE_READ(task, exit_code);
    return send(draft->number);
}

#define DEEPEST_BLOCKED_STACK (4 << 20)

// Lists the recorded threads. The recorder itself reads the user stacks of those that are blocked.
// Values: its count of switches, whether one of them was missed, and where its stack ends, if that is known. The data
// is what it waits for.
SEC("iter/task") int list_threads(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    if (!task) return 0;
    u64 address = as_number((u64)task);
    struct thread *thread = recorded_thread(address);
    struct draft *draft = thread ? begin(THREAD_STATE, ids_of(thread)) : 0;
    if (!thread || !draft) return 0;
    struct header *header = &draft->header;
    u64 registers = HAS_REGISTER_HELPER ? as_number(bpf_task_pt_regs(task)) : registers_on_stack((void *)address);
    header->detail = state_of((void *)address);
    header->values[0] = task->nvcsw + task->nivcsw;
    header->values[1] = thread->step && thread->step < step_of(header->values[0], 0);
    header->values[2] = stack_end((void *)address, register_in(registers, SP), DEEPEST_BLOCKED_STACK);
    if (!(task->flags & PF_EXITING)) {
        if (header->detail && has_user_stack((void *)address))
            thread->is_polling = add_awaited(draft->number, address, registers, is_serving(thread));
        u64 used = (header->data_bytes + 7) & ~7;
        OPAQUE(used);
        if (used > MOST_DATA) used = header->data_bytes = 0;
        long bytes = header->detail ? bpf_get_task_stack(task, draft->body + used, KERNEL_STACK, 0) : 0;
        OPAQUE(bytes);
        if (bytes < 0 || bytes > KERNEL_STACK) bytes = 0;
        header->kernel_bytes = bytes;
        used += bytes;
        struct position *position = (void *)draft->body + used;
        read_position(position, registers);
        position->thread_pointer = thread_pointer(address);
        position->script_reading = STANDING;
        if (header->detail && has_user_stack((void *)address)) {
            header->user_bytes = sizeof(struct position);
            used += sizeof(struct position);
        }
        bpf_seq_write(context->meta->seq, header, sizeof *header + used);
    }
    give_back(draft);
    return 0;
}
