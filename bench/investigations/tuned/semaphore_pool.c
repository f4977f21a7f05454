// Eight threads share two connections.
#include "common.h"

sem_t connections;
KEEP void run_query(void) { usleep(20000); }
void *serve(void *_) {
    REPEAT(20) {
        sem_wait(&connections);
        run_query();
        sem_post(&connections);
        WORK(0.2);
    }
    return 0;
}
int main(void) {
    sem_init(&connections, 0, 2);
    run_threads(8, serve);
}
