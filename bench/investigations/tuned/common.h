// What the workloads share.
#define _GNU_SOURCE 1
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))
// About a millisecond of work for each unit, in the function that it stands in.
#define WORK(units) \
    for (long step = 0, mixed = 1; step < (units) * 800000; step++) __asm__ volatile("" : "=r"(mixed) : "0"(mixed * mixed + step))
#define REPEAT(count) for (long turn = 0; turn < (count); turn++)

INLINE pthread_t start(void *(*routine)(void *), long argument) {
    pthread_t thread;
    pthread_create(&thread, 0, routine, (void *)argument);
    return thread;
}

INLINE void run_threads(int count, void *(*routine)(void *)) {
    pthread_t threads[64];
    REPEAT(count) threads[turn] = start(routine, turn);
    REPEAT(count) pthread_join(threads[turn], 0);
}
