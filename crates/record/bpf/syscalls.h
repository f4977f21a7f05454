// System calls, and the file, memory and socket operations among them. Each is sent when it returns. Its
// `detail` is the call's place in the table, or its number after the table's end, and its first values are when it began and its result.

// Where the kernel preempts programs, it skips one that is under way on that CPU. The call's other end shows that.
static __always_inline void count_unseen_call(struct call call) {
    int may_free = call.shape == ON_MEMORY || call.shape == MOVES_HEAP;
    if (IS_ON(SYSCALL) || call.shape != PLAIN) count_lost(may_free ? MEMORY : SYSCALL);
}

SEC("raw_tp") int on_call(u64 *arguments) {
    struct thread *thread = current_thread();
    if (!thread) return 0;
    u64 registers = arguments[0];
    if (thread->call_ns) count_unseen_call(describe(thread->call));
    thread->call_ns = 0;
    thread->has_called = 1;
    u32 place = place_of_call(registers, arguments[1]);
    struct call call = describe(place);
    if (!IS_ON(SYSCALL) && call.shape == PLAIN && !(TAKES_TRANSFERS_FROM_CALLS && call.transfer)) return 0;
    thread->call = place < CALLS ? place : CALLS + arguments[1];
    thread->first_argument = argument(registers, 1);
    if (IS_ON(FILE_IO) && call.shape == CLOSES) {
        struct file *file = stored_file_of(thread->first_argument);
        thread->before[0] = file ? (u64)BPF_CORE_READ(file, f_path.dentry) : 0;
        thread->before[1] = file ? (u64)BPF_CORE_READ(file, f_path.mnt) : 0;
    } else if (call.shape == MOVES_HEAP) {
        thread->before[0] = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm, brk);
    }
    thread->call_ns = bpf_ktime_get_ns();
    return 0;
}

// On some architectures the result has replaced the first argument.
static __always_inline u64 argument_at_return(struct thread *thread, u64 registers, u8 position) {
    return position == 1 ? thread->first_argument : argument(registers, position);
}

static __always_inline struct draft *begin_call(enum kind kind, struct thread *thread, s64 result) {
    struct draft *draft = begin(kind, ids_of(thread));
    if (draft) {
        draft->header.detail = thread->call;
        draft->header.values[0] = thread->call_ns;
        draft->header.values[1] = result;
    }
    return draft;
}

// Further values: the offset, and whether this is the file that a copy went to.
SHARED int end_descriptor_call(u64 registers, s64 result, u32 position, u32 offset_position, u32 is_target) {
    struct thread *thread = current_thread();
    struct file *file = thread ? stored_file_of(argument_at_return(thread, registers, position)) : 0;
    struct draft *draft = thread && file ? begin_call(FILE_IO, thread, result) : 0;
    if (!draft) return 0;
    s64 offset = offset_position ? offset_argument(registers, offset_position) : -1;
    draft->header.values[2] = offset >= 0 ? offset : BPF_CORE_READ(file, f_pos) - (result > 0 ? result : 0);
    draft->header.values[3] = is_target;
    add_path_of(draft, file);
    return send_with_user_stack(draft, FILE_IO);
}

// The data is a path, and where that is only the folder that the call started from, the path as it was given.
SHARED int end_path_call(u64 registers, s64 result, u32 shape, u32 folder_position, u32 path_position) {
    struct thread *thread = current_thread();
    if (!thread || (shape == CLOSES && !thread->before[0])) return 0;
    struct draft *draft = begin_call(FILE_IO, thread, result);
    if (!draft) return 0;
    int folder = folder_position ? argument_at_return(thread, registers, folder_position) : AT_FDCWD;
    if (shape == CLOSES) {
        add_path(draft->number, thread->before[0], thread->before[1]);
    } else if (shape == OPENS && result >= 0) {
        add_path_of(draft, file_of(result));
    } else {
        add_folder(draft, folder);
        add_text(draft, (void *)argument_at_return(thread, registers, path_position), 1);
    }
    return send_with_user_stack(draft, FILE_IO);
}

// The data is the first four arguments; for `brk` the first is the old end of the heap instead.
static __always_inline void end_memory_call(struct thread *thread, u8 shape, u64 registers, s64 result) {
    struct draft *draft = result >= 0 ? begin_call(MEMORY, thread, result) : 0;
    if (!draft) return;
    u64 *data = (void *)draft->body;
    data[0] = shape == MOVES_HEAP ? thread->before[0] : thread->first_argument;
    for (int index = 1; index < 4; index++) data[index] = argument(registers, index + 1);
    draft->header.data_bytes = 4 * sizeof *data;
    send_with_user_stack(draft, MEMORY);
}

SEC("raw_tp") int on_return(u64 *arguments) {
    struct thread *thread = current_thread();
    if (!thread) return 0;
    u64 registers = arguments[0];
    s64 result = arguments[1];
    if (!thread->call_ns) {
        // A call that seccomp refuses was never entered.
        if (thread->has_called && result >= 0) count_unseen_call(describe(call_in(registers)));
        return 0;
    }
    struct call call = describe(thread->call);
    struct draft *draft;
    if (IS_ON(SYSCALL) && (draft = begin_call(SYSCALL, thread, result))) send_with_user_stack(draft, SYSCALL);
    if (TAKES_TRANSFERS_FROM_CALLS && call.transfer) end_transfer_call(thread, call, registers, result);
    if (IS_ON(NETWORK) && call.shape == COPIES && result > 0)
        end_copy_from(ids_of(thread), argument_at_return(thread, registers, call.descriptor), result);

    if (call.shape >= CONNECTS) {
        if (IS_ON(NETWORK)) end_network_call(thread, call.shape, registers, result);
    } else if (call.shape >= ON_MEMORY) {
        if (IS_ON(MEMORY)) end_memory_call(thread, call.shape, registers, result);
    } else if (IS_ON(FILE_IO) && call.shape >= CLOSES) {
        end_path_call(registers, result, call.shape, call.descriptor, call.other);
    } else if (IS_ON(FILE_IO) && call.shape != PLAIN) {
        end_descriptor_call(registers, result, call.descriptor, call.shape == COPIES ? 0 : call.other, 0);
        if (call.shape == COPIES) end_descriptor_call(registers, result, call.other, 0, 1);
    }
    thread->call_ns = 0;
    return 0;
}
