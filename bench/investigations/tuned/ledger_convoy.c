// Six threads post entries.
#include "common.h"

pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
KEEP void sign_entry(void) { WORK(10); }
void *post(void *_) {
    REPEAT(25) {
        pthread_mutex_lock(&ledger);
        sign_entry();
        pthread_mutex_unlock(&ledger);
        usleep(100);
    }
    return 0;
}
int main(void) { run_threads(6, post); }
