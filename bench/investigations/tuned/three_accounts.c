// Three threads move money round a circle of accounts.
#include "common.h"

pthread_mutex_t accounts[3];
KEEP void *move_money(void *number) {
    pthread_mutex_lock(&accounts[(long)number]);
    usleep(50000);
    pthread_mutex_lock(&accounts[((long)number + 1) % 3]);
    return 0;
}
void *beat(void *_) {
    for (;;) {
        WORK(2);
        usleep(50000);
    }
}
int main(void) {
    start(beat, 0);
    run_threads(3, move_money);
}
