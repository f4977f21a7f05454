// A pool of eight threads serves a slow trickle of small jobs.
#include "common.h"

pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
int jobs;
void *work(void *_) {
    for (;;) {
        pthread_mutex_lock(&queue);
        while (!jobs) pthread_cond_wait(&arrived, &queue);
        jobs--;
        pthread_mutex_unlock(&queue);
        WORK(1);
    }
}
int main(void) {
    REPEAT(8) start(work, 0);
    REPEAT(60) {
        pthread_mutex_lock(&queue);
        jobs++;
        pthread_cond_signal(&arrived);
        pthread_mutex_unlock(&queue);
        usleep(40000);
    }
}
