// Readers look up routes.
#include "common.h"

pthread_rwlock_t routes = PTHREAD_RWLOCK_INITIALIZER;
KEEP void rebuild_routes(void) { usleep(150000); }
void *refresh(void *_) {
    for (;;) {
        pthread_rwlock_wrlock(&routes);
        rebuild_routes();
        pthread_rwlock_unlock(&routes);
        usleep(20000);
    }
}
void *look_up(void *_) {
    REPEAT(200) {
        pthread_rwlock_rdlock(&routes);
        WORK(0.05);
        pthread_rwlock_unlock(&routes);
        usleep(1000);
    }
    return 0;
}
int main(void) {
    start(refresh, 0);
    run_threads(3, look_up);
}
