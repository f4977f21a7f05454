// Six threads share one connection.
#include "common.h"

pthread_mutex_t pool = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
int spare = 1;
KEEP void borrow(void) {
    pthread_mutex_lock(&pool);
    while (!spare) pthread_cond_wait(&returned, &pool);
    spare--;
    pthread_mutex_unlock(&pool);
}
KEEP void give_back(void) {
    pthread_mutex_lock(&pool);
    spare++;
    pthread_cond_signal(&returned);
    pthread_mutex_unlock(&pool);
}
void *serve(void *_) {
    REPEAT(20) {
        borrow();
        usleep(15000);
        give_back();
    }
    return 0;
}
int main(void) { run_threads(6, serve); }
