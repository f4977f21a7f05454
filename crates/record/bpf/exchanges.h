// Who has asked whom over a socket. That tells a thread which waits for a reply from one which waits for work.

enum side { NO_SIDE, CLIENT, SERVER };
enum { AF_UNIX = 1, TCP_LISTEN = 10 };

#define PEER_PATH 108

// The other end of a client's socket.
struct peer { struct endpoints endpoints; char path[PEER_PATH]; };

struct client {
    // Tells it from an earlier socket at the same address.
    u64 inode;
    // The thread that has sent on it since it last received; 0 if none has.
    u64 asker;
    struct peer peer;
};
MAP(clients, LRU_HASH, 16384, u64, struct client);

static __always_inline u64 inode_of(struct sock *socket) { return BPF_CORE_READ(socket, sk_socket, file, f_inode, i_ino); }

// An accepted socket inherits its listener's backlog, or its path.
static __always_inline enum side side_of(struct sock *socket) {
    u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);
    if (BPF_CORE_READ(socket, __sk_common.skc_state) == TCP_LISTEN) return SERVER;
    if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
        struct unix_sock *own = (void *)socket, *other = (void *)BPF_CORE_READ(own, peer);
        int has_path = BPF_CORE_READ(own, addr) != 0, other_has_path = BPF_CORE_READ(other, addr) != 0;
        return !other || has_path == other_has_path ? NO_SIDE : has_path ? SERVER : CLIENT;
    }
    if (family != AF_INET && family != AF_INET6) return NO_SIDE;
    if (BPF_CORE_READ(socket, sk_max_ack_backlog)) return SERVER;
    return BPF_CORE_READ(socket, __sk_common.skc_dport) ? CLIENT : NO_SIDE;
}

static __always_inline struct client *client_at(u64 socket) {
    struct client *client = bpf_map_lookup_elem(&clients, &socket);
    return client && client->inode == inode_of((void *)socket) ? client : 0;
}

SHARED int note_question(u64 address, u64 asker) {
    struct client *known = client_at(address);
    if (known) return known->asker = asker, 0;
    struct sock *socket = (void *)address;
    struct client client = {inode_of(socket), asker};
    read_endpoints(&client.peer.endpoints, socket);
    if (client.peer.endpoints.family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
        struct unix_sock *other = (void *)BPF_CORE_READ((struct unix_sock *)socket, peer);
        struct unix_address *name = BPF_CORE_READ(other, addr);
        bpf_core_read_str(client.peer.path, PEER_PATH, &name->name[0].sun_path);
    }
    bpf_map_update_elem(&clients, &address, &client, BPF_ANY);
    return 0;
}

SHARED int note_exchange(u64 address, u32 operation) {
    struct sock *socket = (void *)address;
    struct thread *thread = current_thread();
    if (!thread) return 0;
    enum side side = side_of(socket);
    if (side == SERVER) {
        thread->served = operation == RECEIVE ? (u64)socket : 0;
        thread->served_inode = inode_of(socket);
    } else if (side == CLIENT && operation == SEND) {
        note_question((u64)socket, ids_of(thread));
    } else if (side == CLIENT) {
        struct client *client = client_at((u64)socket);
        if (client) client->asker = 0;
    }
    return 0;
}

// Whether it has read a request on a connection that is still open, and has not answered.
static __always_inline int is_serving(struct thread *thread) {
    return thread->served && thread->served_inode && inode_of((void *)thread->served) == thread->served_inode;
}
