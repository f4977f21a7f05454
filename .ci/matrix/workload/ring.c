// Transfers through io_uring, one at a time.
#include "workload.h"

#include <linux/io_uring.h>
#include <sys/socket.h>

static int ring;
static struct io_uring_params layout;
static char *queues;
static struct io_uring_sqe *requests;
static char data[RING_BYTES];

static unsigned *field(unsigned offset) { return (unsigned *)(queues + offset); }

static void *map_ring(long offset) {
    void *memory = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset);
    MUST(memory != MAP_FAILED);
    return memory;
}

// With one entry, both queues lie in one page, and every request is in slot 0.
static void open_ring(void) {
    MUST((ring = syscall(SYS_io_uring_setup, 1, &layout)) >= 0);
    queues = map_ring(IORING_OFF_SQ_RING);
    requests = map_ring(IORING_OFF_SQES);
    *field(layout.sq_off.array) = 0;
}

KEEP void transfer(int operation, int file, long offset) {
    requests[0] = (struct io_uring_sqe){.opcode = operation, .fd = file, .off = offset, .addr = (long)data, .len = sizeof data};
    __atomic_add_fetch(field(layout.sq_off.tail), 1, __ATOMIC_RELEASE);
    MUST(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) == 1);
    unsigned head = *field(layout.cq_off.head);
    while (__atomic_load_n(field(layout.cq_off.tail), __ATOMIC_ACQUIRE) == head) {
        MUST(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 0 || errno == EINTR);
    }
    struct io_uring_cqe *results = (void *)(queues + layout.cq_off.cqes);
    MUST(results[head % layout.cq_entries].res == sizeof data);
    __atomic_store_n(field(layout.cq_off.head), head + 1, __ATOMIC_RELEASE);
}

void step_ring_files(void) {
    int file = open("ring", O_RDWR | O_CREAT | O_EXCL, 0600);
    open_ring();
    EACH_ROUND {
        transfer(IORING_OP_WRITE, file, round * sizeof data);
        transfer(IORING_OP_READ, file, round * sizeof data);
    }
}

void step_ring_network(void) {
    int client, server;
    connect_pair(SOCK_STREAM, RING_PORT, &client, &server);
    open_ring();
    EACH_ROUND {
        transfer(IORING_OP_SEND, client, 0);
        transfer(IORING_OP_RECV, server, 0);
    }
}
