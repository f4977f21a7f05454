// The file and socket operations of io_uring. Each is sent as it is submitted, for its stack, and as it completes. The
// first value joins the two.

enum ring_work { NO_WORK, READS, WRITES, FLUSHES, OPENS_FILE, SENDS_DATA, RECEIVES_DATA, MAKES_CONNECTION, TAKES_CONNECTION };

// By `enum io_uring_op`.
const volatile u8 ring_work[64] = {
    [1] = READS, [2] = WRITES, [3] = FLUSHES, [4] = READS, [5] = WRITES, [8] = FLUSHES, [9] = SENDS_DATA, [10] = RECEIVES_DATA,
    [13] = TAKES_CONNECTION, [16] = MAKES_CONNECTION, [18] = OPENS_FILE, [22] = READS, [23] = WRITES, [26] = SENDS_DATA,
    [27] = RECEIVES_DATA, [28] = OPENS_FILE, [60] = READS, [61] = WRITES,
};

// Older kernels name a completed request only by its ring and its `user_data`, which several may share.
#define NAMES_REQUESTS bpf_core_field_exists(((struct io_kiocb *)0)->cqe)

struct ring_key { u64 request_or_ring, user_data; };
struct submitted { u64 request, ids; u16 work, gives_descriptor; u32 sharers; };
MAP(submissions, LRU_HASH, 1, struct ring_key, struct submitted);

// Otherwise what it opens goes to a slot of the ring's own.
static __always_inline int gives_descriptor(u64 request, u32 work) {
    if (!bpf_core_field_exists(((struct io_open *)0)->file_slot)) return 1;
    return work == OPENS_FILE ? !BPF_CORE_READ((struct io_open *)request, file_slot) : !BPF_CORE_READ((struct io_accept *)request, file_slot);
}

// The folder that it starts in, and the path as it was given.
static __always_inline void add_path_to_open(struct draft *draft, u64 request) {
    int folder = BPF_CORE_READ((struct io_open *)request, dfd);
    add_folder(draft, folder);
    // The name follows in the next word, under several types. Each begins with a pointer to its text.
    add_text(draft, (void *)word_at(word_at(request + OFFSET_OF(struct io_open, dfd) + 8)), 0);
}

// The second value is the offset, or -1 for the file's own position. For an open, the data is its path.
SEC("raw_tp") int on_submission(u64 *arguments) {
    struct ring_key key = {arguments[0]};
    u64 request = arguments[0];
    if (!NAMES_REQUESTS) {
        request = arguments[1];
        key.user_data = BPF_CORE_READ((struct io_kiocb___with_user_data *)request, user_data);
    }
    u64 opcode = BPF_CORE_READ((struct io_kiocb *)request, opcode);
    struct submitted submitted = {request, ids_of(current_thread()), ring_work[opcode & 63]};
    struct submitted *earlier = bpf_map_lookup_elem(&submissions, &key);
    if (earlier && !NAMES_REQUESTS) {
        earlier->request = 0;
        earlier->sharers++;
        return count_lost(RING_START);
    }
    if (!submitted.ids || !submitted.work || opcode > 63) return earlier ? bpf_map_delete_elem(&submissions, &key), 0 : 0;
    submitted.gives_descriptor = gives_descriptor(request, submitted.work);
    bpf_map_update_elem(&submissions, &key, &submitted, BPF_ANY);
    struct draft *draft = begin(RING_START, submitted.ids);
    if (!draft) return 0;
    draft->header.values[0] = request;
    draft->header.values[1] = BPF_CORE_READ((struct kiocb *)request, ki_pos);
    if (submitted.work == OPENS_FILE && IS_ON(FILE_IO)) add_path_to_open(draft, request);
    return send_with_user_stack(draft, submitted.work < SENDS_DATA ? FILE_IO : NETWORK);
}

// `detail` is its work, or none if it gives no row. Further values: its result, and the offset that it came to have. The data is a path or endpoints.
SHARED int send_completion(u64 request, u64 ids, u32 work, int result, u32 gives_descriptor) {
    struct draft *draft = begin(RING_END, ids);
    if (!draft) return 0;
    // Every kind of request begins with its file.
    struct file *file = BPF_CORE_READ((struct kiocb *)request, ki_filp);
    if (work == OPENS_FILE || work == TAKES_CONNECTION)
        file = result >= 0 && gives_descriptor && (u32)ids == (u32)ids_of(current_thread()) ? file_of(result) : 0;
    draft->header.values[0] = request;
    draft->header.values[1] = result;
    if (file && type_of(file) == SOCKET) {
        if (work == READS || work == WRITES) work = work == READS ? RECEIVES_DATA : SENDS_DATA;
        int is_new = work >= MAKES_CONNECTION ? result >= 0 : result > 0 && !HAS_TRANSFER_TRACEPOINTS;
        struct connection connection = {ids};
        u64 socket = socket_of(file);
        if (IS_ON(NETWORK) && is_new && work >= SENDS_DATA && read_endpoints(&connection.endpoints, (void *)socket)) {
            if (connection.endpoints.protocol == TCP) bpf_map_update_elem(&connections, &socket, &connection, BPF_ANY);
            *(struct endpoints *)draft->body = connection.endpoints;
            draft->header.data_bytes = sizeof(struct endpoints);
            draft->header.detail = work;
        }
    } else if (IS_ON(FILE_IO) && work < SENDS_DATA && is_stored(file)) {
        draft->header.detail = work;
        draft->header.values[2] = BPF_CORE_READ((struct kiocb *)request, ki_pos) - (result > 0 ? result : 0);
        add_path_of(draft, file);
    } else if (IS_ON(FILE_IO) && work == OPENS_FILE) {
        draft->header.detail = work;
    }
    return send(draft->number);
}

SEC("raw_tp") int on_completion(u64 *arguments) {
    struct ring_key key = NAMES_REQUESTS ? (struct ring_key){arguments[1]} : (struct ring_key){arguments[0], arguments[1]};
    struct submitted *found = bpf_map_lookup_elem(&submissions, &key);
    if (!found) return 0;
    if (found->sharers) return found->sharers--, 0;
    struct submitted submitted = *found;
    bpf_map_delete_elem(&submissions, &key);
    if (!submitted.request) return count_lost(RING_END);
    struct io_kiocb *request = (void *)submitted.request;
    int result = NAMES_REQUESTS ? BPF_CORE_READ(request, cqe.res) : arguments[2];
    return send_completion(submitted.request, submitted.ids, submitted.work, result, submitted.gives_descriptor);
}
