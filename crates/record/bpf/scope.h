// Which tasks are recorded. Every program asks here first, so nothing of the others leaves the kernel.

enum scope { SCOPE_COMMAND, SCOPE_PROCESSES, SCOPE_CGROUP, SCOPE_NAMESPACE, SCOPE_MACHINE };

const volatile u32 scope = 0;
const volatile u32 pid_namespace = 0;
const volatile u32 recorder_pid = 0;
const volatile u64 cgroup_id = 0;

struct thread {
    // As the recorder's namespace numbers them; 0 outside it.
    u32 pid, tid;
    u32 is_recorded;
    // The system call in progress.
    u32 call;
    u64 call_ns, first_argument;
    // What it destroys: the file that is being closed, or the old end of the heap.
    u64 before[2];
    // A datagram whose peer is known only once the call returns.
    u64 socket, socket_bytes;
    u64 fault_ns;
    // The allocation in progress: what it stands for if it was chosen, and where its address will be stored.
    u64 is_allocating, block_bytes, block_place;
};

// By the address of the task. A new task replaces the entry of the last one that lay there.
MAP(threads, LRU_HASH, 16384, u64, struct thread);
// The pids of a command's or a process's tree.
MAP(members, HASH, 32768, u32, u8);

SHARED int number_of(u64 task) {
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
    u32 deepest = BPF_CORE_READ(pid, level);
    for (u32 level = 0; level <= deepest && level < 33; level++) {
        struct upid *id = (void *)pid->numbers + level * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(id, ns, ns.inum) == pid_namespace) return BPF_CORE_READ(id, nr);
    }
    return 0;
}

static __always_inline u32 pid_of(struct task_struct *task) {
    return number_of((u64)BPF_CORE_READ(task, group_leader));
}

SHARED int is_in_scope(u64 task, u32 pid) {
    if (!pid || pid == recorder_pid) return 0;
    if (scope <= SCOPE_PROCESSES) return bpf_map_lookup_elem(&members, &pid) ? 1 : 0;
    if (scope != SCOPE_CGROUP) return 1;
    struct cgroup *group = BPF_CORE_READ((struct task_struct *)task, cgroups, dfl_cgrp);
    for (int depth = 0; group && depth < 32; depth++) {
        if (BPF_CORE_READ(group, kn, id) == cgroup_id) return 1;
        group = BPF_CORE_READ(group, self.parent, cgroup);
    }
    return 0;
}

SHARED int meet(u64 task) {
    struct thread thread = {.pid = pid_of((void *)task), .tid = number_of(task)};
    thread.is_recorded = is_in_scope(task, thread.pid);
    return bpf_map_update_elem(&threads, &task, &thread, BPF_ANY);
}

static __always_inline struct thread *any_thread(u64 task) {
    struct thread *thread = bpf_map_lookup_elem(&threads, &task);
    if (!thread) {
        meet(task);
        return bpf_map_lookup_elem(&threads, &task);
    }
    // Tasks move between cgroups.
    if (scope == SCOPE_CGROUP) thread->is_recorded = is_in_scope(task, thread->pid);
    return thread;
}

static __always_inline struct thread *recorded_thread(u64 task) {
    struct thread *thread = any_thread(task);
    return thread && thread->is_recorded ? thread : 0;
}

static __always_inline struct thread *current_thread(void) { return recorded_thread(bpf_get_current_task()); }

static __always_inline u64 ids_of(struct thread *thread) { return thread ? (u64)thread->tid << 32 | thread->pid : 0; }

// Stands for every task outside the scope, whose CPU time a recording of everything still counts.
#define ANONYMOUS (~0ULL)

static __always_inline u64 ids_outside(u64 task) {
    return scope >= SCOPE_NAMESPACE && BPF_CORE_READ((struct task_struct *)task, pid) ? ANONYMOUS : 0;
}
