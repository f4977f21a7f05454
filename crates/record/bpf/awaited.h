// What a thread waits for: the system call that it blocks in, and that call's futex, file or socket.
// src/linux/rows/awaited.rs reads it.

enum object { NO_OBJECT, A_FUTEX, A_FILE_LOCK, A_FILE, A_PIPE, A_TERMINAL, A_SOCKET, A_REQUEST, A_REPLY };

// A futex may be a part of a mutex or of a reader-writer lock, whose other fields tell which, and who holds it.
#define BEFORE_FUTEX 12
#define AROUND_FUTEX 32

// A file's path follows it, or a reply's `struct peer`.
struct awaited {
    // The call's number plus 1; 0 outside a call.
    u16 call;
    u8 object, is_serving;
    // The process that holds a file's lock.
    u32 holder_pid;
    // For `fcntl` the last two are the first and the last byte.
    u64 arguments[3];
    u8 around_futex[AROUND_FUTEX];
};

static __always_inline void add_socket(struct draft *draft, struct awaited *awaited, u64 socket, u64 waiter) {
    struct client *client = client_at(socket);
    if (client && client->asker == waiter) {
        awaited->object = A_REPLY;
        bpf_probe_read_kernel(awaited + 1, sizeof client->peer, &client->peer);
        draft->header.data_bytes += sizeof client->peer;
    } else {
        awaited->object = side_of((void *)socket) == SERVER ? A_REQUEST : A_SOCKET;
    }
}

#define MOST_POLLED 4

// The first of a few descriptors on which the current thread awaits a reply; -1 if there is none.
SHARED int find_asked(u64 descriptors, u64 count, u64 waiter) {
    for (u64 index = 0; index < MOST_POLLED && index < count; index++) {
        int descriptor;
        if (bpf_probe_read_user(&descriptor, sizeof descriptor, (void *)descriptors + 8 * index)) break;
        u64 socket = socket_at(descriptor);
        struct client *client = socket ? client_at(socket) : 0;
        if (client && client->asker == waiter) return descriptor;
    }
    return -1;
}

#define MOST_FILE_LOCKS 16

#define MOST_DESCRIPTORS 256

SHARED int is_open_as(u64 task, u32 descriptor, u64 file) { return (u64)file_in((void *)task, descriptor) == file; }

// The recorded process that holds a lock which this one took. In a script, `flock` takes it for its shell, and ends.
SHARED int holder_of(u32 outermost_pid, u64 file) {
    struct lineage *lineage = bpf_map_lookup_elem(&lineages, &outermost_pid);
    if (!lineage) return 0;
    struct task_struct *leader = (void *)lineage->leader;
    u32 taker = pid_if_recorded((u64)leader);
    if (taker && BPF_CORE_READ(leader, tgid) == outermost_pid) return taker;
    u64 parent = lineage->parent;
    for (u32 descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
        if (is_open_as(parent, descriptor, file)) return pid_if_recorded(parent);
    return 0;
}

// The pid of another recorded process whose lock in this list overlaps these bytes; 0 if there is none.
SHARED int find_file_holder(u64 list, s64 first, s64 last, u32 own_pid) {
    u64 entry = word_at(list);
    for (int index = 0; index < MOST_FILE_LOCKS && entry && entry != list; index++, entry = word_at(entry)) {
        struct file_lock *lock;
        struct file *file;
        u32 pid;
        if (bpf_core_type_exists(struct file_lock_core)) {
            lock = (void *)entry - OFFSET_OF(struct file_lock, c.flc_list);
            pid = BPF_CORE_READ(lock, c.flc_pid);
            file = BPF_CORE_READ(lock, c.flc_file);
        } else {
            lock = (void *)entry - OFFSET_OF(struct file_lock___flat, fl_list);
            pid = BPF_CORE_READ((struct file_lock___flat *)lock, fl_pid);
            file = BPF_CORE_READ((struct file_lock___flat *)lock, fl_file);
        }
        if (pid != own_pid && BPF_CORE_READ(lock, fl_start) <= last && BPF_CORE_READ(lock, fl_end) >= first)
            return holder_of(pid, (u64)file);
    }
    return 0;
}

enum { F_SETLKW = 7, F_OFD_SETLKW = 38, SEEK_CUR = 1, SEEK_END = 2 };
#define LAST_BYTE 0x7fffffffffffffffLL

// Another thread's memory is out of reach, and a 32-bit program's request differs, so such a lock is taken to be of the whole file.
static __always_inline void read_range(struct awaited *awaited, struct file *file, int is_current) {
    struct { short type, whence; s64 start, length; } asked = {};
    if (is_current && is_native(user_registers())) bpf_probe_read_user(&asked, sizeof asked, (void *)awaited->arguments[2]);
    if (asked.whence == SEEK_CUR) asked.start += BPF_CORE_READ(file, f_pos);
    if (asked.whence == SEEK_END) asked.start += BPF_CORE_READ(file, f_inode, i_size);
    awaited->arguments[1] = asked.length < 0 ? asked.start + asked.length : asked.start;
    awaited->arguments[2] = !asked.length ? LAST_BYTE : asked.length < 0 ? asked.start - 1 : asked.start + asked.length - 1;
}

SHARED int add_file_lock(u32 number, u64 task, u32 is_of_range) {
    struct draft *draft = draft_at(number);
    if (!draft) return 0;
    struct awaited *awaited = (void *)draft->body;
    struct file *file = file_in((void *)task, awaited->arguments[0]);
    u32 command = awaited->arguments[1], pid = BPF_CORE_READ((struct task_struct *)task, tgid);
    if (!file || (is_of_range && command != F_SETLKW && command != F_OFD_SETLKW)) return 0;
    struct file_lock_context *locks = BPF_CORE_READ(file, f_inode, i_flctx);
    if (is_of_range) {
        read_range(awaited, file, task == bpf_get_current_task());
        awaited->holder_pid = find_file_holder((u64)&locks->flc_posix, awaited->arguments[1], awaited->arguments[2], pid);
    } else {
        awaited->holder_pid = find_file_holder((u64)&locks->flc_flock, 0, LAST_BYTE, pid);
    }
    awaited->object = A_FILE_LOCK;
    add_path_of(draft, file);
    return 0;
}

SHARED int add_descriptor(u32 number, u64 task, u32 descriptor) {
    struct draft *draft = draft_at(number);
    struct file *file = file_in((void *)task, descriptor);
    if (!draft || !file) return 0;
    struct awaited *awaited = (void *)draft->body;
    u32 type = type_of(file);
    if (type == SOCKET) {
        add_socket(draft, awaited, socket_of(file), draft->header.ids);
    } else if (is_stored(file)) {
        awaited->object = A_FILE;
        add_path_of(draft, file);
    } else {
        awaited->object = type == PIPE ? A_PIPE : type == CHARACTER_DEVICE ? A_TERMINAL : NO_OBJECT;
    }
    return 0;
}

// Makes it the draft's data. The task is leaving its CPU, or is blocked already. Tells whether it waits for input.
SHARED int add_awaited(u32 number, u64 task, u64 registers, u32 is_serving) {
    struct draft *draft = draft_at(number);
    if (!draft) return 0;
    struct awaited *awaited = (void *)draft->body;
    *awaited = (struct awaited){.is_serving = is_serving};
    draft->header.data_bytes = sizeof *awaited;
    u32 call = call_in(registers);
    if (call >= CALLS) return 0;
    awaited->call = call + 1;
    u8 blocks = describe(call).blocks;
    if (blocks == ON_NOTHING_KNOWN) return 0;
    for (int index = 0; index < 3; index++) awaited->arguments[index] = argument(registers, index + 1);
    u64 first = awaited->arguments[0];
    int is_current = task == bpf_get_current_task();
    if (blocks == ON_FUTEX) {
        awaited->object = A_FUTEX;
        // What lies before it may not be mapped.
        if (is_current && bpf_probe_read_user(awaited->around_futex, AROUND_FUTEX, (void *)first - BEFORE_FUTEX))
            bpf_probe_read_user(awaited->around_futex + BEFORE_FUTEX, AROUND_FUTEX - BEFORE_FUTEX, (void *)first);
    } else if (blocks == ON_SEMAPHORE) {
        if (is_current) bpf_probe_read_user(awaited->around_futex, 2, (void *)awaited->arguments[1]);
    } else if (blocks == ON_FILE_LOCK || blocks == ON_RANGE_LOCK) {
        add_file_lock(number, task, blocks == ON_RANGE_LOCK);
    } else if (blocks == ON_FIRST_DESCRIPTOR) {
        add_descriptor(number, task, first);
    } else if (blocks == ON_POLLED && is_current) {
        int descriptor = find_asked(first, awaited->arguments[1], draft->header.ids);
        if (descriptor >= 0) add_descriptor(number, task, descriptor);
    }
    return blocks == ON_POLLED || blocks == ON_ANY_DESCRIPTOR;
}

// For a thread that polls, which socket woke it. It is the draft's data.
SHARED int add_readied(u32 number, u64 socket, u64 woken) {
    struct draft *draft = draft_at(number);
    if (!draft) return 0;
    struct awaited *awaited = (void *)draft->body;
    *awaited = (struct awaited){};
    draft->header.data_bytes = sizeof *awaited;
    add_socket(draft, awaited, socket, woken);
    return 0;
}

// The signals that a task will act on as soon as it runs, a bit for each.
static __always_inline u64 signals_for(struct task_struct *task) {
    u64 pending = BPF_CORE_READ(task, pending.signal.sig[0]) | BPF_CORE_READ(task, signal, shared_pending.signal.sig[0]);
    return pending & ~BPF_CORE_READ(task, blocked.sig[0]);
}
