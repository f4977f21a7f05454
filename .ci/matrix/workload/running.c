// Work for the sampler.
#include "workload.h"

#include <sched.h>

#define SORTS_PER_MILLISECOND 6

static long cpu_milliseconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

KEEP int compare(const void *left, const void *right) { return *(int *)left - *(int *)right; }

// Most samples are then in the C library or in a function that it calls back.
KEEP void sort_numbers(void) {
    int numbers[200];
    for (int index = 0; index < 200; index++) numbers[index] = index * 7919 % 200;
    qsort(numbers, 200, sizeof *numbers, compare);
}

// A guest's CPU time also passes while its host runs something else, and gives no samples then. So this does
// at least the work that takes about as long on an idle host.
KEEP void burn(long milliseconds) {
    long end = cpu_milliseconds() + milliseconds;
    for (long sorted = 0; cpu_milliseconds() < end || sorted < milliseconds * SORTS_PER_MILLISECOND; sorted += ROUNDS) {
        EACH_ROUND sort_numbers();
    }
}

void step_cpu(void) { burn(2500); }

void step_overlay(void) { MUST(execl("/overlay/layered", "layered", "layered", NULL) == 0); }

void step_layered(void) { burn(2500); }

// The guest takes CPU 1 offline before the recording.
void step_new_cpu(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(1, &cpus);
    MUST(sched_setaffinity(0, sizeof cpus, &cpus) == -1);
    // The emulated recorder is behind until it has read the binaries.
    burn(2000);
    MUST(write(open("/sys/devices/system/cpu/cpu1/online", O_WRONLY), "1", 1) == 1);
    // The kernel lets tasks onto the CPU a little later.
    for (int tries = 0; sched_setaffinity(0, sizeof cpus, &cpus) != 0; tries++) {
        MUST(tries < 500);
        usleep(10000);
    }
    MUST(execl("/bin/latecomer", "latecomer", "latecomer", NULL) == 0);
}

void step_latecomer(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(1, &cpus);
    for (int turn = 0; turn < 12; turn++) {
        MUST(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
        burn(300);
    }
}
