// Which tasks are recorded. Every program asks here first, so nothing of the others leaves the kernel.
//
// The kernel reuses a task's address within microseconds and its pid within seconds, and it does not promise to run
// a program at each fork or exit. So nothing that is remembered here is believed unless the task's start time is the
// same too, and whatever was missed can be worked out again from the task's parents.

enum scope { SCOPE_COMMAND, SCOPE_PROCESSES, SCOPE_CGROUP, SCOPE_NAMESPACE, SCOPE_MACHINE };

const volatile u32 scope = 0;
const volatile u32 pid_namespace = 0;
// The launcher is the one thread of the recorder's whose child is the command.
const volatile u32 recorder_pid = 0, launcher_tid = 0;
const volatile u64 cgroup_id = 0;
// When the recorder listed the processes that it put among the members.
const volatile u64 listed_ns = 0;

// Events that could not be sent, and how many of those may have given memory back.
struct { u64 events, heap_frees, page_frees; } lost SEC(".data.lost") = {};

struct thread {
    // As the recorder's namespace numbers them.
    u32 pid, tid;
    u64 born_ns, process_born_ns;
    // How many times it had been switched in or out at its latest switch, plus 1; 0 if that is not known.
    u64 step;
    // When it last left a CPU.
    u64 left_ns;
    // The system call in progress.
    u32 has_called, call;
    u64 call_ns, first_argument;
    // What it destroys: the file that is being closed, or the old end of the heap.
    u64 before[2];
    // A datagram whose peer is known only once the call returns.
    u64 socket, socket_bytes;
    // The connection whose request it has read, and whether its latest wait was for any of several descriptors.
    u64 served, served_inode, is_polling;
    u64 fault_ns;
    // Where its Python interpreter last had its state.
    u64 python_state;
    // The allocation in progress: what it stands for if it was chosen, and where its address will be stored.
    u64 is_allocating, block_bytes, block_place;
};

// Both are by the address of the task. They are apart so that a storm of other tasks cannot push a recorded one out.
MAP(threads, LRU_HASH, 16384, u64, struct thread);
MAP(strangers, LRU_HASH, 8192, u64, u64);
// The processes of a command's or a process's tree: by pid, the start time, or LISTED.
MAP(members, HASH, 32768, u32, u64);
#define LISTED 0
// The first thread of each recorded process and of its parent, by its pid in the outermost namespace. A file's lock
// names its taker so.
struct lineage { u64 leader, parent; };
MAP(lineages, LRU_HASH, 4096, u32, struct lineage);

// Its id in the recorder's namespace; 0 outside it.
SHARED int number_of(u64 task) {
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
    u32 deepest = BPF_CORE_READ(pid, level);
    for (u32 level = 0; level <= deepest && level < 33; level++) {
        struct upid *id = (void *)pid->numbers + level * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(id, ns, ns.inum) == pid_namespace) return BPF_CORE_READ(id, nr);
    }
    return 0;
}

static __always_inline u64 leader_of(u64 task) { return (u64)BPF_CORE_READ((struct task_struct *)task, group_leader); }
static __always_inline u64 parent_of(u64 task) { return (u64)BPF_CORE_READ((struct task_struct *)task, real_parent); }
static __always_inline u64 birth_of(u64 task) { return BPF_CORE_READ((struct task_struct *)task, start_time); }

static __always_inline int is_member(u32 pid, u64 born_ns) {
    u64 *known = bpf_map_lookup_elem(&members, &pid);
    return known && (*known == LISTED ? born_ns <= listed_ns : born_ns == *known);
}

static __always_inline void enrol(u32 pid, u64 born_ns) {
    if (bpf_map_update_elem(&members, &pid, &born_ns, BPF_ANY)) __sync_fetch_and_add(&lost.events, 1);
}

static __always_inline int is_command(u64 process) {
    return scope == SCOPE_COMMAND && number_of(parent_of(process)) == launcher_tid;
}

// Until its program is loaded, the command is a copy of the recorder.
static __always_inline int has_own_program(struct task_struct *task) {
    return !(BPF_CORE_READ(task, flags) & PF_FORKNOEXEC) && BPF_CORE_READ(task, mm, end_code);
}

#define MOST_UNSEEN_FORKS 4

SHARED int is_in_tree(u64 process) {
    for (int depth = 0; depth < MOST_UNSEEN_FORKS; depth++) {
        u32 pid = number_of(process);
        if (!pid || pid == recorder_pid) return 0;
        if (is_member(pid, birth_of(process))) return 1;
        if (is_command(process)) return has_own_program((void *)process);
        process = leader_of(parent_of(process));
    }
    return 0;
}

SHARED int is_in_cgroup(u64 task) {
    struct cgroup *group = BPF_CORE_READ((struct task_struct *)task, cgroups, dfl_cgrp);
    for (int depth = 0; group && depth < 32; depth++) {
        if (BPF_CORE_READ(group, kn, id) == cgroup_id) return 1;
        group = BPF_CORE_READ(group, self.parent, cgroup);
    }
    return 0;
}

// Decides about a task that `threads` does not know, and tells whether it is recorded.
SHARED int meet(u64 task, u64 born_ns) {
    u64 *stranger = bpf_map_lookup_elem(&strangers, &task);
    if (stranger && *stranger == born_ns) return 0;
    u64 process = leader_of(task);
    struct thread thread = {.pid = number_of(process), .born_ns = born_ns, .process_born_ns = birth_of(process)};
    struct thread *earlier = bpf_map_lookup_elem(&threads, &task);
    // A thread that calls exec takes over the start time of its process's first thread.
    if (earlier && earlier->pid == thread.pid && earlier->process_born_ns == born_ns) return earlier->born_ns = born_ns, 1;
    if (!thread.pid || thread.pid == recorder_pid || (scope <= SCOPE_PROCESSES && !is_in_tree(process))) {
        if (earlier) bpf_map_delete_elem(&threads, &task);
        if (!is_command(process)) bpf_map_update_elem(&strangers, &task, &born_ns, BPF_ANY);
        return 0;
    }
    if (scope <= SCOPE_PROCESSES && !is_member(thread.pid, thread.process_born_ns)) enrol(thread.pid, thread.process_born_ns);
    thread.tid = number_of(task);
    u32 outermost_pid = BPF_CORE_READ((struct task_struct *)task, tgid);
    struct lineage lineage = {task, leader_of(parent_of(task))};
    if (task == process) bpf_map_update_elem(&lineages, &outermost_pid, &lineage, BPF_ANY);
    // Another CPU may be meeting it too.
    long failure = bpf_map_update_elem(&threads, &task, &thread, earlier ? BPF_ANY : BPF_NOEXIST);
    if (failure && (int)failure != -EEXIST) return __sync_fetch_and_add(&lost.events, 1), 0;
    return 1;
}

static __always_inline struct thread *recorded_thread(u64 task) {
    struct thread *thread = bpf_map_lookup_elem(&threads, &task);
    // Tasks move between cgroups, and what one does while it is away is not missing.
    if (scope == SCOPE_CGROUP && !is_in_cgroup(task)) {
        if (thread) thread->step = thread->call_ns = thread->has_called = 0;
        return 0;
    }
    u64 born_ns = birth_of(task);
    if (thread && thread->born_ns == born_ns) return thread;
    return meet(task, born_ns) ? bpf_map_lookup_elem(&threads, &task) : 0;
}

static __always_inline struct thread *current_thread(void) { return recorded_thread(bpf_get_current_task()); }

// For a task that may have ended since its address was noted; 0 unless it is a recorded one.
static __always_inline u32 pid_if_recorded(u64 task) {
    struct thread *thread = bpf_map_lookup_elem(&threads, &task);
    return thread && thread->born_ns == birth_of(task) ? thread->pid : 0;
}

static __always_inline void forget(struct thread *thread, u64 task) {
    u32 pid = thread->pid;
    int is_last = !BPF_CORE_READ((struct task_struct *)task, signal, live.counter);
    if (is_last && is_member(pid, thread->process_born_ns)) bpf_map_delete_elem(&members, &pid);
    bpf_map_delete_elem(&threads, &task);
}

static __always_inline u64 ids_of(struct thread *thread) { return thread ? (u64)thread->tid << 32 | thread->pid : 0; }

// Stands for any task outside the scope.
#define ANONYMOUS (~0ULL)

static __always_inline int is_idle(u64 task) { return !BPF_CORE_READ((struct task_struct *)task, pid); }

// A recording of everything still counts the CPU time of what lies outside it.
static __always_inline u64 ids_outside(u64 task) { return scope >= SCOPE_NAMESPACE && !is_idle(task) ? ANONYMOUS : 0; }
