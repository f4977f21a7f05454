// Six delivery processes drain a mail spool and note each delivery in a log.
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
NOINLINE static void relay_message(long id) {
    poll(NULL, 0, 8 + id % 5); // the remote server's latency
}
NOINLINE static long dispatch_next(int fd) {
    struct flock l = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    long id = 0;
    fcntl(fd, F_SETLKW, &l);
    if (pread(fd, &id, sizeof id, 0) < 0) _exit(1);
    id++;
    if (pwrite(fd, &id, sizeof id, 0) < 0) _exit(1);
    if (id <= 300) relay_message(id);
    l.l_type = F_UNLCK;
    fcntl(fd, F_SETLK, &l);
    return id;
}
NOINLINE static void note_delivery(int fd, long id) {
    flock(fd, LOCK_EX);
    dprintf(fd, "%ld sent\n", id);
    flock(fd, LOCK_UN);
}
int main(void) {
    unlink("outbound.seq");
    for (int i = 0; i < 6; i++) {
        if (fork()) continue;
        int seq = open("outbound.seq", O_RDWR | O_CREAT, 0644);
        int log = open("delivery.log", O_WRONLY | O_CREAT | O_APPEND, 0644);
        for (long id; (id = dispatch_next(seq)) <= 300;) {
            note_delivery(log, id);
            usleep(200);
        }
        _exit(0);
    }
    while (wait(NULL) > 0) {}
}
