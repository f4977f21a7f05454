// A client sends a request over a pair of sockets now and then, and gets its answer at once.
#include "common.h"

int ends[2];
void *answer(void *_) {
    for (char byte; read(ends[1], &byte, 1) > 0; write(ends[1], &byte, 1)) WORK(0.5);
    return 0;
}
int main(void) {
    char byte = 0;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    start(answer, 0);
    REPEAT(50) usleep(40000), write(ends[0], &byte, 1), read(ends[0], &byte, 1);
}
