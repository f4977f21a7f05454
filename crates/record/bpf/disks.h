// Disk requests, and page faults. A request's first value is an address, which joins its start to its end.

MAP(requests, LRU_HASH, 8192, u64, u8);

// The file whose cached page a request moves.
static __always_inline struct dentry *cached_file_of(struct bio *bio) {
    struct address_space *mapping = BPF_CORE_READ(bio, bi_io_vec, bv_page, mapping);
    // Low bits mark a program's own memory.
    void *alias = (u64)mapping & 3 ? 0 : BPF_CORE_READ(mapping, host, i_dentry.first);
    if (!alias) return 0;
    struct dentry___with_union *older = 0;
    struct dentry *newer = 0;
    return alias - (bpf_core_field_exists(older->d_u) ? __builtin_preserve_field_info(older->d_u.d_alias, BPF_FIELD_BYTE_OFFSET)
                                                      : __builtin_preserve_field_info(newer->d_alias, BPF_FIELD_BYTE_OFFSET));
}

// The data is the disk's name and a path. If the second value is a device, the path starts at its root.
static __always_inline int start_request(u64 *arguments, struct bio *bio, u32 operation, struct gendisk *disk) {
    u64 key = arguments[0];
    struct thread *thread = current_thread();
    struct draft *draft = thread ? begin(DISK_START, ids_of(thread)) : 0;
    if (!draft) return bpf_map_delete_elem(&requests, &key), 0;
    u8 yes = 1;
    bpf_map_update_elem(&requests, &key, &yes, BPF_ANY);
    draft->header.detail = operation;
    draft->header.values[0] = key;
    add_text(draft, disk->disk_name, 0);

    u64 registers = user_registers();
    struct call call = describe((u32)register_in(registers, CALL_NUMBER));
    struct file *file = call.shape == ON_DESCRIPTOR ? stored_file_of(argument(registers, 1)) : 0;
    struct dentry *cached = cached_file_of(bio);
    u64 owner = (u64)BPF_CORE_READ(bio, bi_io_vec, bv_page, mapping);
    // With a page that is the program's own the transfer is direct; any other page may hold only metadata.
    if (file && (cached ? BPF_CORE_READ(cached, d_inode) == BPF_CORE_READ(file, f_inode) : !owner || owner & 3)) {
        add_path_of(draft, file);
    } else if (cached) {
        draft->header.values[1] = BPF_CORE_READ(cached, d_inode, i_sb, s_dev);
        add_path(draft->number, (u64)cached, 0);
    }
    return send_with_stack(arguments, draft, DISK_START);
}

// Further values: the sector and the bytes.
static __always_inline int end_request(u64 *arguments, u64 key) {
    struct draft *draft = begin(DISK_END, 0);
    if (!draft) return 0;
    draft->header.values[0] = key;
    draft->header.values[1] = BPF_CORE_READ((struct request *)arguments[0], __sector);
    draft->header.values[2] = (u32)arguments[2];
    return send(draft->number);
}

SEC("raw_tp") int on_disk_start(u64 *arguments) {
    struct request *request = (void *)arguments[0];
    return start_request(arguments, BPF_CORE_READ(request, bio), BPF_CORE_READ(request, cmd_flags), BPF_CORE_READ(request, q, disk));
}

SEC("raw_tp") int on_disk_end(u64 *arguments) {
    u64 key = arguments[0];
    return bpf_map_delete_elem(&requests, &key) ? 0 : end_request(arguments, key);
}

// Before Linux 6.5, the last tracepoint that the issuing thread is sure to pass knows only the bio that a request is
// being made for. So that bio stands for the request, and is looked for among the request's own at its end.
SEC("raw_tp") int on_bio_start(u64 *arguments) {
    struct bio *bio = (void *)arguments[0];
    return start_request(arguments, bio, BPF_CORE_READ(bio, bi_opf), BPF_CORE_READ(bio, bi_bdev, bd_disk));
}

#define MOST_BIOS 4096

struct bio_search { u64 bio, found; };

// Requests can merge, so the search goes on past the first find, to leave no mark behind.
static long look_at_bio(u64 index, struct bio_search *search) {
    u64 bio = search->bio;
    if (!bio) return 1;
    if (!bpf_map_delete_elem(&requests, &bio) && !search->found) search->found = bio;
    search->bio = (u64)BPF_CORE_READ((struct bio *)bio, bi_next);
    return 0;
}

SEC("raw_tp") int on_bio_end(u64 *arguments) {
    struct bio_search search = {(u64)BPF_CORE_READ((struct request *)arguments[0], bio), 0};
    bpf_loop(MOST_BIOS, look_at_bio, &search, 0);
    return search.found ? end_request(arguments, search.found) : 0;
}

SEC("perf_event") int on_fault_start(void *context) {
    struct thread *thread = current_thread();
    if (thread) thread->fault_ns = bpf_ktime_get_ns();
    return 0;
}

static long note_file(struct task_struct *task, struct vm_area_struct *area, u64 *file) {
    *file = (u64)BPF_CORE_READ(area, vm_file);
    return 0;
}

// Values: when it began, if that was noted, and the address.
static __always_inline int on_fault(void *context, enum kind kind) {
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
    if (kind == HARD_FAULT) bpf_find_vma(bpf_get_current_task_btf(), address, note_file, &file, 0);
    if (file) add_path_of(draft, (void *)file);
    return send_with_stack(context, draft, kind);
}

SEC("perf_event") int on_hard_fault(void *context) { return on_fault(context, HARD_FAULT); }
SEC("perf_event") int on_soft_fault(void *context) { return on_fault(context, SOFT_FAULT); }
