// Whole paths. A path is added as its names, the file's first, each with a NUL; an empty name ends it.

#define DEEPEST_PATH 160

// It lies in the draft's scratch words.
struct walk { struct dentry *entry; struct mount *mount; };

// Takes one step towards the root, and tells whether there is another. With no mount, the root is the file system's.
SHARED int step_up(u32 number) {
    struct draft *draft = draft_at(number);
    if (!draft) return 0;
    struct walk *walk = (void *)draft->scratch;
    struct dentry *entry = walk->entry;
    struct mount *mount = walk->mount;
    if (mount && entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        walk->entry = BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = BPF_CORE_READ(mount, mnt_parent);
        return walk->mount != mount;
    }
    walk->entry = BPF_CORE_READ(entry, d_parent);
    int is_root = walk->entry == entry || !walk->entry;
    // A file that lies in no folder, as a memfd does, is its own root and has a name.
    if (!is_root || mount) add_text(draft, BPF_CORE_READ(entry, d_name.name), 0);
    return !is_root;
}

SHARED int add_path(u32 number, u64 entry, u64 mounted) {
    struct draft *draft = draft_at(number);
    if (!draft) return 0;
    *(struct walk *)draft->scratch = (struct walk){(void *)entry, mounted ? (void *)mounted - OFFSET_OF(struct mount, mnt) : 0};
    int steps = 0;
    while (entry && steps < DEEPEST_PATH && step_up(number)) steps++;
    if (steps == DEEPEST_PATH) add_text(draft, "...", 0);
    add_text(draft, 0, 0);
    return 0;
}

static __always_inline void add_path_of(struct draft *draft, struct file *file) {
    add_path(draft->number, (u64)BPF_CORE_READ(file, f_path.dentry), (u64)BPF_CORE_READ(file, f_path.mnt));
}

static __always_inline struct file *file_in(struct task_struct *task, u32 descriptor) {
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    if (descriptor >= BPF_CORE_READ(table, max_fds)) return 0;
    return (void *)word_at((u64)BPF_CORE_READ(table, fd) + 8 * (u64)descriptor);
}

static __always_inline struct file *file_of(u32 descriptor) { return file_in((void *)bpf_get_current_task(), descriptor); }

// The one in which a relative path of the current thread starts.
static __always_inline void add_folder(struct draft *draft, int descriptor) {
    struct fs_struct *place = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), fs);
    if (descriptor == AT_FDCWD)
        add_path(draft->number, (u64)BPF_CORE_READ(place, pwd.dentry), (u64)BPF_CORE_READ(place, pwd.mnt));
    else
        add_path_of(draft, file_of(descriptor));
}

enum file_type { PIPE = 1, CHARACTER_DEVICE = 2, FOLDER = 4, BLOCK_DEVICE = 6, REGULAR = 8, SOCKET = 12 };

static __always_inline u32 type_of(struct file *file) { return BPF_CORE_READ(file, f_inode, i_mode) >> 12; }

static __always_inline u64 socket_of(struct file *file) {
    struct socket *socket = BPF_CORE_READ(file, private_data);
    return (u64)BPF_CORE_READ(socket, sk);
}

// 0 if the descriptor is not a socket's.
static __always_inline u64 socket_at(u32 descriptor) {
    struct file *file = file_of(descriptor);
    return file && type_of(file) == SOCKET ? socket_of(file) : 0;
}

static __always_inline int is_stored(struct file *file) {
    u32 type = file ? type_of(file) : 0;
    return type == REGULAR || type == FOLDER || type == BLOCK_DEVICE;
}

// Pipes, sockets and terminals are not files here.
static __always_inline struct file *stored_file_of(u32 descriptor) {
    struct file *file = file_of(descriptor);
    return is_stored(file) ? file : 0;
}
