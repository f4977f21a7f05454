// Sees each send and receive on a socket: at its tracepoint, or before Linux 6.3 as its system call returns.

#define HAS_TRANSFER_TRACEPOINTS bpf_core_type_exists(struct trace_event_raw_sock_msg_length)
#define TAKES_TRANSFERS_FROM_CALLS (!HAS_TRANSFER_TRACEPOINTS && (IS_ON(NETWORK) || IS_ON(WAKE)))

static __always_inline int is_transfer(int bytes, u32 flags) { return bytes > 0 && !(flags & (MSG_PEEK | MSG_ERRQUEUE)); }

static __always_inline int transferred(struct thread *thread, u64 socket, enum operation operation, int bytes) {
    if (!thread) return 0;
    if (IS_ON(WAKE)) note_exchange(socket, operation);
    return IS_ON(NETWORK) ? note_transfer(thread, (void *)socket, operation, bytes) : 0;
}

SEC("raw_tp") int on_send(u64 *arguments) {
    return is_transfer(arguments[1], arguments[2]) ? transferred(current_thread(), arguments[0], SEND, arguments[1]) : 0;
}

SEC("raw_tp") int on_receive(u64 *arguments) {
    return is_transfer(arguments[1], arguments[2]) ? transferred(current_thread(), arguments[0], RECEIVE, arguments[1]) : 0;
}

// Of `struct mmsghdr`.
enum { MESSAGE_BYTES = 64, LENGTH_OF_MESSAGE = 56, MOST_MESSAGES = 1024, MESSAGES_IN_ROUND = 32 };

// It is given the first of them, and how many are left.
SHARED int send_messages(u64 ids, u64 socket, u32 operation, u64 message, u64 count) {
    _Pragma("nounroll") for (u64 index = 0; index < MESSAGES_IN_ROUND && index < count; index++) {
        int bytes = user_word(message + index * MESSAGE_BYTES + LENGTH_OF_MESSAGE);
        if (bytes > 0) send_socket_event(ids, socket, operation, bytes, 0);
    }
    return 0;
}

static __always_inline void end_transfer_call(struct thread *thread, struct call call, u64 registers, s64 result) {
    u64 descriptor = call.shape == COPIES && call.other != 1 ? argument(registers, call.other) : thread->first_argument;
    u64 socket = is_transfer(result, argument(registers, call.flags)) ? socket_at(descriptor) : 0;
    if (!socket) return;
    u32 operation = call.transfer == SENDS || call.transfer == SENDS_MANY ? SEND : RECEIVE;
    if (call.transfer < SENDS_MANY) {
        transferred(thread, socket, operation, result);
        return;
    }
    if (IS_ON(WAKE)) note_exchange(socket, operation);
    if (!IS_ON(NETWORK)) return;
    u64 messages = argument(registers, 2);
    for (u64 done = 0; done < MOST_MESSAGES; done += MESSAGES_IN_ROUND) {
        u64 count = result;
        OPAQUE(count);
        if (done >= count) break;
        send_messages(ids_of(thread), socket, operation, messages + done * MESSAGE_BYTES, count - done);
    }
}
