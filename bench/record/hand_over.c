// Gives each of many blocks to a new thread, which frees it. It leaks nothing.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *release(void *block) {
    free(block);
    return NULL;
}

void *hand_over(void) { return malloc(256 << 10); }

int main(void) {
    for (int round = 0; round < 300; round++) {
        pthread_t thread;
        void *block = hand_over();
        pthread_create(&thread, NULL, release, block);
        pthread_join(thread, NULL);
        usleep(1000);
    }
}
