// A paced loop draws frames.
#include "common.h"

pthread_mutex_t scene = PTHREAD_MUTEX_INITIALIZER;
KEEP void write_snapshot(void) { usleep(200000); }
void *save(void *_) {
    usleep(1500000);
    pthread_mutex_lock(&scene);
    write_snapshot();
    pthread_mutex_unlock(&scene);
    return 0;
}
int main(void) {
    start(save, 0);
    REPEAT(180) {
        pthread_mutex_lock(&scene);
        WORK(0.3);
        pthread_mutex_unlock(&scene);
        usleep(16000);
    }
}
