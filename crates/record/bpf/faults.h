// Page faults.

SEC("perf_event") int on_fault_start(void *context) {
    struct thread *thread = current_thread();
    if (thread) thread->fault_ns = bpf_ktime_get_ns();
    return 0;
}

static long note_file(struct task_struct *task, struct vm_area_struct *area, u64 *file) {
    *file = (u64)BPF_CORE_READ(area, vm_file);
    return 0;
}

#define DEEPEST_TREE 48

// Before Linux 5.17 no helper finds a mapping, but they are in a simple tree.
SHARED u64 file_in_tree(u64 address) {
    struct mm_struct___with_tree *mm = (void *)BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);
    struct rb_node *node = BPF_CORE_READ(mm, mm_rb.rb_node);
    for (int depth = 0; depth < DEEPEST_TREE && node; depth++) {
        struct vm_area_struct___with_tree *area = (void *)node - OFFSET_OF(struct vm_area_struct___with_tree, vm_rb);
        if (address < BPF_CORE_READ(area, vm_start))
            node = BPF_CORE_READ(node, rb_left);
        else if (address >= BPF_CORE_READ(area, vm_end))
            node = BPF_CORE_READ(node, rb_right);
        else
            return (u64)BPF_CORE_READ((struct vm_area_struct *)area, vm_file);
    }
    return 0;
}

enum file_search { NOT_SOUGHT, BY_HELPER, IN_TREE };

// Values: when it began, if that was noted, and the address.
static __always_inline int on_fault(void *context, enum kind kind, enum file_search search) {
    struct thread *thread = current_thread();
    struct draft *draft = thread ? begin(kind, ids_of(thread)) : 0;
    if (!thread || !draft) return 0;
    // The context is `struct bpf_perf_event_data_kern`: a pointer to the registers, and one to the sample.
    struct perf_sample_data *sample;
    bpf_probe_read_kernel(&sample, sizeof sample, context + 8);
    u64 address = BPF_CORE_READ(sample, addr), file = 0;
    draft->header.values[0] = thread->fault_ns;
    draft->header.values[1] = address;
    thread->fault_ns = 0;
    if (search == IN_TREE) file = file_in_tree(address);
    if (search == BY_HELPER) bpf_find_vma(bpf_get_current_task_btf(), address, note_file, &file, 0);
    if (file) add_path_of(draft, (void *)file);
    return send_with_stack(context, draft, kind);
}

SEC("perf_event") int on_hard_fault(void *context) { return on_fault(context, HARD_FAULT, BY_HELPER); }
SEC("perf_event") int on_hard_fault_in_tree(void *context) { return on_fault(context, HARD_FAULT, IN_TREE); }
SEC("perf_event") int on_soft_fault(void *context) { return on_fault(context, SOFT_FAULT, NOT_SOUGHT); }
