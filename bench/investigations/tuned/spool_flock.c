// Four processes append to a spool.
#include "common.h"

KEEP void compact_spool(void) { WORK(15); }
int main(void) {
    REPEAT(4) if (!fork()) {
        int file = open("spool.lock", O_CREAT | O_RDWR, 0644);
        REPEAT(25) {
            flock(file, LOCK_EX);
            compact_spool();
            flock(file, LOCK_UN);
            usleep(500);
        }
        _exit(0);
    }
    while (wait(0) > 0) {}
}
