// Three processes update records.
#include "common.h"

KEEP void ask_upstream(void) { usleep(30000); }
int main(void) {
    REPEAT(3) if (!fork()) {
        int file = open("records.db", O_CREAT | O_RDWR, 0644);
        REPEAT(20) {
            fcntl(file, F_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_start = 100, .l_len = 50});
            ask_upstream();
            fcntl(file, F_SETLKW, &(struct flock){.l_type = F_UNLCK, .l_start = 100, .l_len = 50});
            usleep(500);
        }
        _exit(0);
    }
    while (wait(0) > 0) {}
}
