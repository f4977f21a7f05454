// Disk requests. A request's first value is an address, which joins its start to its end.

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
static __always_inline int start_request(u64 *arguments, u64 key, struct bio *bio, u32 operation, struct gendisk *disk) {
    struct thread *thread = current_thread();
    struct draft *draft = thread ? begin(DISK_START, ids_of(thread)) : 0;
    if (!draft) return bpf_map_delete_elem(&requests, &key), 0;
    u8 yes = 1;
    bpf_map_update_elem(&requests, &key, &yes, BPF_ANY);
    draft->header.detail = operation;
    draft->header.values[0] = key;
    add_text(draft, disk->disk_name, 0);

    u64 registers = user_registers();
    struct call call = describe(call_in(registers));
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
SHARED int end_request(u64 request, u32 bytes, u64 key) {
    struct draft *draft = begin(DISK_END, 0);
    if (!draft) return 0;
    draft->header.values[0] = key;
    draft->header.values[1] = BPF_CORE_READ((struct request *)request, __sector);
    draft->header.values[2] = bytes;
    return send(draft->number);
}

// The request became part of another, whose end stands for both.
SHARED int merge_request(u64 key) {
    struct draft *draft = begin(DISK_MERGE, 0);
    if (!draft) return 0;
    draft->header.values[0] = key;
    return send(draft->number);
}

SEC("raw_tp") int on_disk_start(u64 *arguments) {
    struct request *request = (void *)arguments[0];
    return start_request(arguments, arguments[0], BPF_CORE_READ(request, bio), BPF_CORE_READ(request, cmd_flags), BPF_CORE_READ(request, q, disk));
}

SEC("raw_tp") int on_disk_end(u64 *arguments) {
    u64 key = arguments[0];
    return bpf_map_delete_elem(&requests, &key) ? 0 : end_request(arguments[0], arguments[2], key);
}

SEC("raw_tp") int on_disk_merge(u64 *arguments) {
    u64 key = arguments[0];
    return bpf_map_delete_elem(&requests, &key) ? 0 : merge_request(key);
}

// Before Linux 6.5, the last tracepoint that the issuing thread is sure to pass knows only the bio that a request is
// being made for. So that bio stands for the request, and is looked for among the request's own at its end.
SEC("raw_tp") int on_bio_start(u64 *arguments) {
    struct bio *bio = (void *)arguments[0];
    // Before Linux 5.11 the queue comes first.
    OPAQUE(bio);
    if (bpf_core_type_exists(struct trace_event_raw_block_get_rq)) bio = (void *)*(volatile u64 *)(arguments + 1);
    struct bio___with_disk *older = (void *)bio;
    struct gendisk *disk = bpf_core_field_exists(older->bi_disk) ? BPF_CORE_READ(older, bi_disk) : BPF_CORE_READ(bio, bi_bdev, bd_disk);
    return bio ? start_request(arguments, (u64)bio, bio, BPF_CORE_READ(bio, bi_opf), disk) : 0;
}

#define BIO_ROUNDS 64
#define HAS_ENDED 1

// Requests can merge, so the search goes on past the first find, to leave no mark behind. It takes and gives the next
// bio, with HAS_ENDED once there was a find.
SHARED u64 look_at_bio(u64 request, u32 bytes, u64 next) {
    u64 bio = next & ~HAS_ENDED, has_ended = next & HAS_ENDED;
    if (!bpf_map_delete_elem(&requests, &bio)) {
        if (has_ended) merge_request(bio);
        else end_request(request, bytes, bio);
        has_ended = HAS_ENDED;
    }
    return (u64)BPF_CORE_READ((struct bio *)bio, bi_next) | has_ended;
}

SHARED u64 look_at_bios(u64 request, u32 bytes, u64 next) {
    _Pragma("nounroll") for (int turn = 0; turn < BIO_ROUNDS && next > HAS_ENDED; turn++) next = look_at_bio(request, bytes, next);
    return next;
}

SEC("raw_tp") int on_bio_end(u64 *arguments) {
    u64 request = arguments[0], bytes = arguments[2], next = (u64)BPF_CORE_READ((struct request *)request, bio);
    _Pragma("nounroll") for (int round = 0; round < BIO_ROUNDS && next > HAS_ENDED; round++) next = look_at_bios(request, bytes, next);
    return 0;
}
