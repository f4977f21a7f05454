// Four threads count words for a fixed time.
#include "common.h"

pthread_mutex_t totals = PTHREAD_MUTEX_INITIALIZER;
volatile int stop;
KEEP void count_word(void) {
    pthread_mutex_lock(&totals);
    WORK(0.005);
    pthread_mutex_unlock(&totals);
}
void *count(void *_) {
    while (!stop) count_word();
    return 0;
}
int main(void) {
    REPEAT(4) start(count, 0);
    sleep(2);
    stop = 1;
}
