// Issues tickets from eight request threads for three seconds.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
static pthread_mutex_t seat_map_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t metrics_mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned long seats[4096], next_seat, issued;
static atomic_int stop;
NOINLINE static unsigned long sign_barcode(unsigned long h) {
    for (int i = 0; i < 200000; i++) h = (h ^ (h >> 29)) * 0x9e3779b97f4a7c15UL + i;
    return h;
}
NOINLINE static void reserve_seat(unsigned long customer) {
    pthread_mutex_lock(&seat_map_mutex);
    unsigned long seat = next_seat++ % 4096;
    seats[seat] = sign_barcode(customer + seat);
    pthread_mutex_unlock(&seat_map_mutex);
}
NOINLINE static void bump_metrics(void) {
    pthread_mutex_lock(&metrics_mutex);
    issued++;
    pthread_mutex_unlock(&metrics_mutex);
}
static void *request_loop(void *arg) {
    for (unsigned long n = (unsigned long)arg; !stop; n += 8) {
        reserve_seat(n);
        bump_metrics();
        usleep(100);
    }
    return NULL;
}
static void *export_metrics(void *arg) {
    while (!stop) {
        usleep(250000);
        pthread_mutex_lock(&metrics_mutex);
        unsigned long n = issued;
        pthread_mutex_unlock(&metrics_mutex);
        printf("issued %lu\n", n);
    }
    return arg;
}
int main(void) {
    pthread_t t[9];
    for (long i = 0; i < 9; i++) pthread_create(&t[i], NULL, i < 8 ? request_loop : export_metrics, (void *)i);
    sleep(3);
    stop = 1;
    for (int i = 0; i < 9; i++) pthread_join(t[i], NULL);
    return seats[1] == 1;
}
