// A parent with a cache forks a worker.
#include "common.h"

void *sessions[400000], *volatile cache;
KEEP void open_session(long number) { sessions[number] = calloc(1, 64); }
int main(void) {
    cache = memset(malloc(80 << 20), 1, 80 << 20);
    if (fork()) return wait(0) < 0;
    REPEAT(400000) {
        open_session(turn);
        if (turn % 1000 == 0) usleep(5000);
    }
    REPEAT(400000) free(sessions[turn]);
}
