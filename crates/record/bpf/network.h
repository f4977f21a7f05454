// TCP and UDP. Transfers are seen in the calling thread, so they have its stack.

enum operation { SEND, RECEIVE, CONNECT, ACCEPT, DISCONNECT, RETRANSMIT };
enum { AF_INET = 2, AF_INET6 = 10, TCP = 6, UDP = 17, TCP_CLOSE = 7, MSG_PEEK = 2, MSG_ERRQUEUE = 0x2000 };

struct endpoints {
    u16 family, protocol, local_port, remote_port;
    u8 local[16], remote[16];
};

// A connection also acts in interrupts, when the current thread says nothing of whose it is.
struct connection { u64 ids; struct endpoints endpoints; };
MAP(connections, LRU_HASH, 16384, u64, struct connection);

static __always_inline int read_endpoints(struct endpoints *out, struct sock *socket) {
    out->family = BPF_CORE_READ(socket, __sk_common.skc_family);
    if (out->family != AF_INET && out->family != AF_INET6) return 0;
    out->protocol = BPF_CORE_READ(socket, sk_protocol);
    out->local_port = BPF_CORE_READ(socket, __sk_common.skc_num);
    out->remote_port = __builtin_bswap16(BPF_CORE_READ(socket, __sk_common.skc_dport));
    if (out->family == AF_INET) {
        bpf_core_read(out->local, 4, &socket->__sk_common.skc_rcv_saddr);
        bpf_core_read(out->remote, 4, &socket->__sk_common.skc_daddr);
    } else if (bpf_core_field_exists(socket->__sk_common.skc_v6_daddr)) {
        bpf_core_read(out->local, 16, &socket->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(out->remote, 16, &socket->__sk_common.skc_v6_daddr);
    }
    return out->protocol == TCP || out->protocol == UDP;
}

#define SOCKET_ADDRESS 24

// The data is the endpoints, and then the `sockaddr` at `peer` if the call has one. The value is the bytes.
SHARED int send_socket_event(u64 ids, u64 socket, u32 operation, u64 bytes, u64 peer) {
    struct connection connection = {ids};
    if (!read_endpoints(&connection.endpoints, (void *)socket)) return 0;
    if (connection.endpoints.protocol == TCP && (operation >= CONNECT || !bpf_map_lookup_elem(&connections, &socket)))
        bpf_map_update_elem(&connections, &socket, &connection, BPF_ANY);
    struct draft *draft = begin(NETWORK, ids);
    if (!draft) return 0;
    *(struct endpoints *)draft->body = connection.endpoints;
    draft->header.data_bytes = sizeof(struct endpoints);
    u8 *address = draft->body + sizeof(struct endpoints);
    // An IPv4 address is shorter, and what follows it is not ours to take.
    u32 length = connection.endpoints.family == AF_INET ? 8 : SOCKET_ADDRESS;
    if (peer && !bpf_probe_read_user(address, length, (void *)peer)) draft->header.data_bytes += length;
    draft->header.detail = operation;
    draft->header.values[0] = bytes;
    return send_with_user_stack(draft, NETWORK);
}

static __always_inline int note_transfer(struct thread *thread, struct sock *socket, enum operation operation, int bytes) {
    u8 shape = thread->call_ns ? describe(thread->call).shape : PLAIN;
    if (shape < WITH_ADDRESS || BPF_CORE_READ(socket, sk_protocol) != UDP)
        return send_socket_event(ids_of(thread), (u64)socket, operation, bytes, 0);
    thread->socket = (u64)socket;
    thread->socket_bytes = (u64)operation << 32 | bytes;
    return 0;
}

static __always_inline void send_connection_event(u64 socket, enum operation operation) {
    struct connection *connection = bpf_map_lookup_elem(&connections, &socket);
    struct draft *draft = connection ? begin(NETWORK, connection->ids) : 0;
    if (!connection || !draft) return;
    *(struct endpoints *)draft->body = connection->endpoints;
    draft->header.data_bytes = sizeof(struct endpoints);
    draft->header.detail = operation;
    send(draft->number);
    if (operation == DISCONNECT) bpf_map_delete_elem(&connections, &socket);
}

SEC("raw_tp") int on_socket_state(u64 *arguments) {
    if ((int)arguments[2] == TCP_CLOSE) send_connection_event(arguments[0], DISCONNECT);
    return 0;
}

SEC("raw_tp") int on_retransmit(u64 *arguments) {
    send_connection_event(arguments[0], RETRANSMIT);
    return 0;
}

static __always_inline void end_network_call(struct thread *thread, u8 shape, u64 registers, s64 result) {
    const int in_progress = -115;
    if (shape >= WITH_ADDRESS && thread->socket) {
        u64 peer = argument(registers, 5);
        if (shape == WITH_MESSAGE) bpf_probe_read_user(&peer, sizeof peer, (void *)argument(registers, 2));
        send_socket_event(ids_of(thread), thread->socket, thread->socket_bytes >> 32, (u32)thread->socket_bytes, peer);
        thread->socket = 0;
    } else if (shape <= ACCEPTS && (result >= 0 || result == in_progress)) {
        u64 socket = socket_at(shape == ACCEPTS ? result : thread->first_argument);
        if (socket) send_socket_event(ids_of(thread), socket, shape == ACCEPTS ? ACCEPT : CONNECT, 0, 0);
    }
}

// `splice` takes a connection's bytes without passing the tracepoint of other reads.
SHARED int end_copy_from(u64 ids, u32 descriptor, u64 bytes) {
    struct sock *connection = (void *)socket_at(descriptor);
    if (!connection || BPF_CORE_READ(connection, sk_protocol) != TCP) return 0;
    return send_socket_event(ids, (u64)connection, RECEIVE, bytes, 0);
}
