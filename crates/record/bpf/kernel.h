// The kernel's fields that we read. The loader finds each one's real place by its name, in the kernel's BTF. What follows
// three underscores in a type's name is ignored there, so such a type describes the same one in older kernels.
//
// The programs must load on Linux 5.10. So they use no atomic exchange and no callback, and anything newer only behind a
// test that the verifier can decide.

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s64 s64;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common { u32 inum; };
struct pid_namespace { struct ns_common ns; };
struct upid { int nr; struct pid_namespace *ns; };
struct pid { u32 level; struct upid numbers[1]; };
typedef struct { int counter; } atomic_t;
typedef struct { unsigned long sig[1]; } sigset_t;
struct sigpending { sigset_t signal; };
struct signal_struct { atomic_t live; struct sigpending shared_pending; int group_exit_code; u32 flags; unsigned long maxrss; };
struct percpu_counter { s64 count; };
struct task_io_accounting { u64 rchar, wchar; };
struct mm_struct { unsigned long arg_start, arg_end, end_code, start_stack, brk, hiwater_rss; struct percpu_counter rss_stat[4]; };
struct thread_struct { unsigned long fsbase; };
struct rq { u64 clock; };
struct cfs_rq { struct rq *rq; };
struct sched_entity { u64 sum_exec_runtime; struct cfs_rq *cfs_rq; };
struct sched_info { unsigned long long last_arrival; };

struct kernfs_node { u64 id; };
struct cgroup_subsys_state { struct cgroup *cgroup; struct cgroup_subsys_state *parent; };
struct cgroup { struct cgroup_subsys_state self; struct kernfs_node *kn; };
struct css_set { struct cgroup *dfl_cgrp; };

struct hlist_node { struct hlist_node *next; };
struct hlist_head { struct hlist_node *first; };
struct super_block { u32 s_dev; };
struct list_head { struct list_head *next; };
struct file_lock_context { struct list_head flc_flock, flc_posix; };
struct file_lock_core { struct list_head flc_list; int flc_pid; struct file *flc_file; };
struct file_lock { struct file_lock_core c; s64 fl_start, fl_end; };
struct file_lock___flat { struct list_head fl_list; u32 fl_pid; struct file *fl_file; };
struct inode {
    u16 i_mode;
    unsigned long i_ino;
    s64 i_size;
    struct hlist_head i_dentry;
    struct super_block *i_sb;
    struct file_lock_context *i_flctx;
};
struct qstr { const unsigned char *name; };
struct dentry { struct dentry *d_parent; struct qstr d_name; struct inode *d_inode; struct hlist_node d_alias; };
struct dentry___with_union { union { struct hlist_node d_alias; } d_u; };
struct vfsmount { struct dentry *mnt_root; };
struct mount { struct mount *mnt_parent; struct dentry *mnt_mountpoint; struct vfsmount mnt; };
struct path { struct vfsmount *mnt; struct dentry *dentry; };
struct file { struct path f_path; struct inode *f_inode; s64 f_pos; void *private_data; };
struct fdtable { u32 max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };
struct fs_struct { struct path pwd; };
struct vm_area_struct { struct file *vm_file; };
struct rb_node { struct rb_node *rb_right, *rb_left; };
struct rb_root { struct rb_node *rb_node; };
struct mm_struct___with_tree { struct rb_root mm_rb; };
struct vm_area_struct___with_tree { unsigned long vm_start, vm_end; struct rb_node vm_rb; };
struct vm_struct { u32 nr_pages; };
struct pt_regs { unsigned long sp; };

struct task_struct {
    u32 __state, flags;
    int pid, tgid, prio, exit_code;
    unsigned long nvcsw, nivcsw;
    u64 start_time;
    struct sched_entity se;
    struct sched_info sched_info;
    struct mm_struct *mm;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct sigpending pending;
    sigset_t blocked;
    struct files_struct *files;
    struct fs_struct *fs;
    struct css_set *cgroups;
    struct thread_struct thread;
    struct task_io_accounting ioac;
    void *stack;
    struct vm_struct *stack_vm_area;
};
struct task_struct___with_long_state { long state; };

struct address_space { struct inode *host; };
struct page { struct address_space *mapping; };
struct bio_vec { struct page *bv_page; };
struct gendisk { char disk_name[32]; };
struct block_device { struct gendisk *bd_disk; };
struct bio { struct bio *bi_next; struct block_device *bi_bdev; u32 bi_opf; struct bio_vec *bi_io_vec; };
struct bio___with_disk { struct gendisk *bi_disk; };
struct trace_event_raw_block_get_rq { u64 sector; };
struct request_queue { struct gendisk *disk; };
struct request { struct request_queue *q; u32 cmd_flags; u64 __sector; struct bio *bio; };
struct irqaction { const char *name; };
struct perf_sample_data { u64 addr; };

struct in6_addr { u8 bytes[16]; };
struct sock_common {
    u32 skc_daddr, skc_rcv_saddr;
    u16 skc_dport, skc_num, skc_family;
    u8 skc_state;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct sock { struct sock_common __sk_common; u16 sk_protocol; u32 sk_max_ack_backlog; struct socket *sk_socket; void *sk_wq; };
struct socket { struct sock *sk; struct file *file; };
struct sockaddr_un { char sun_path[108]; };
struct unix_address { struct sockaddr_un name[0]; };
struct unix_sock { struct unix_address *addr; struct sock *peer; };

struct trace_event_raw_sock_msg_length { int ret; };

struct io_cqe { int res; };
struct io_kiocb { u8 opcode; struct io_cqe cqe; };
struct io_kiocb___with_user_data { u64 user_data; };
struct io_open { int dfd; u32 file_slot; };
struct io_accept { u32 file_slot; };
struct kiocb { struct file *ki_filp; s64 ki_pos; };

struct bpf_iter_meta { struct seq_file *seq; };
struct bpf_iter__task { struct bpf_iter_meta *meta; struct task_struct *task; };

#pragma clang attribute pop

#define HAS_REGISTER_HELPER bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs)

#define PAGE 4096
#define TASK_DEAD 0x80
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000
#define SIGNAL_GROUP_EXIT 0x4
#define EEXIST 17
#define AT_FDCWD (-100)

#define MAP(name, kind, entries, key_type, value_type) \
    struct {                                           \
        __uint(type, BPF_MAP_TYPE_##kind);             \
        __uint(max_entries, entries);                  \
        __type(key, key_type);                         \
        __type(value, value_type);                     \
    } name SEC(".maps")

// The verifier checks a function that is not static once, and not along each path that calls it. Such a
// function can be given only numbers. Calls may go 8 deep and take 512 bytes of stack in all, which only old kernels reach.
#define SHARED __attribute__((noinline))
// Keeps the compiler from dropping a check that the verifier must see.
#define OPAQUE(value) asm volatile("" : "+r"(value))

// Defines `name(number)`, which calls `step(number)` until that answers other than 0, or `rounds` times 32 times. As
// one plain loop, the verifier would follow every turn.
#define REPEATED(name, step, rounds)                      \
    SHARED int name##_round(u32 number) {                 \
        _Pragma("nounroll") for (int turn = 0; turn < 32; turn++) if (step(number)) return 1; \
        return 0;                                         \
    }                                                     \
    static __always_inline void name(u32 number) {        \
        _Pragma("nounroll") for (int round = 0; round < (rounds); round++) if (name##_round(number)) break; \
    }

static __always_inline u32 state_of(struct task_struct *task) {
    if (bpf_core_field_exists(task->__state)) return BPF_CORE_READ(task, __state);
    return BPF_CORE_READ((struct task_struct___with_long_state *)task, state);
}

static __always_inline u64 word_at(u64 address) {
    u64 word;
    bpf_probe_read_kernel(&word, sizeof word, (void *)address);
    return word;
}

static __always_inline u64 user_word(u64 address) {
    u64 word = 0;
    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

#define OFFSET_OF(type, field) __builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_BYTE_OFFSET)

// For a function that can be given only numbers.
static __always_inline u64 as_number(u64 pointer) { return word_at((u64)&pointer); }
