// Encodes a live stream while background threads analyse archived clips.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
static atomic_int stop;
static atomic_ulong digest;
static cpu_set_t home;
NOINLINE static unsigned long encode_frame(unsigned long h) {
    for (int i = 0; i < 1500000; i++) h = (h ^ (h >> 31)) * 0x2545f4914f6cdd1dUL + i;
    return h;
}
NOINLINE static unsigned long score_scene(unsigned long h) {
    for (int i = 0; i < 400000; i++) h = (h ^ (h >> 17)) * 6364136223846793005UL + 1;
    return h;
}
static void *archive_scanner(void *arg) {
    pthread_setname_np(pthread_self(), "archive-scan");
    while (!stop) digest += score_scene(digest);
    return arg;
}
static void *live_encoder(void *arg) {
    pthread_setname_np(pthread_self(), "live-encoder");
    for (int frame = 0; frame < 120; frame++) digest += encode_frame(frame);
    return arg;
}
int main(void) {
    CPU_SET(sched_getcpu(), &home);
    sched_setaffinity(0, sizeof home, &home);
    pthread_t scanners[9], live;
    for (int i = 0; i < 9; i++) pthread_create(&scanners[i], NULL, archive_scanner, NULL);
    pthread_create(&live, NULL, live_encoder, NULL);
    pthread_join(live, NULL);
    stop = 1;
    for (int i = 0; i < 9; i++) pthread_join(scanners[i], NULL);
    printf("%lx\n", digest);
}
