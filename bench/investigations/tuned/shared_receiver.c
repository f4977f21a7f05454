// Four idle workers take turns at reading jobs from a pipe, and queue for a mutex meanwhile.
#include "common.h"

pthread_mutex_t receiver = PTHREAD_MUTEX_INITIALIZER;
int ends[2];
void *work(void *_) {
    for (char job;;) {
        pthread_mutex_lock(&receiver);
        read(ends[0], &job, 1);
        pthread_mutex_unlock(&receiver);
        WORK(1);
    }
}
int main(void) {
    pipe(ends);
    REPEAT(4) start(work, 0);
    REPEAT(40) write(ends[1], "j", 1), usleep(50000);
}
