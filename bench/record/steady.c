// Computes for 10 s under 60 calls, and writes to FILE how long that work takes when nothing interrupts it.
// A shared machine's speed drifts by more than sampling costs, so it is measured as the work goes: most short
// steps meet no interrupt, and the median of each few milliseconds is their true length. Usage: steady FILE
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { DEPTH = 60, STEPS_IN_WINDOW = 101, STEP_LENGTH = 30000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

__attribute__((noinline)) static double undisturbed_window(void) {
    double steps[STEPS_IN_WINDOW];
    for (int step = 0; step < STEPS_IN_WINDOW; step++) {
        double start = now();
        for (unsigned long i = 0, value = 1; i < STEP_LENGTH; i++) {
            value = value * 6364136223846793005ul + 1;
            __asm__ volatile("" : "+r"(value));
        }
        steps[step] = now() - start;
    }
    qsort(steps, STEPS_IN_WINDOW, sizeof *steps, ascending);
    return steps[STEPS_IN_WINDOW / 2] * STEPS_IN_WINDOW;
}

__attribute__((noinline)) static double nest(int depth) {
    volatile char frame[200];
    frame[0] = 0;
    double seconds = depth > 1 ? nest(depth - 1) : undisturbed_window();
    return seconds + frame[0];
}

int main(int argc, char **argv) {
    double seconds = 0;
    while (seconds < 10) seconds += nest(DEPTH);
    FILE *out = argc > 1 ? fopen(argv[1], "w") : NULL;
    return !out || fprintf(out, "%f\n", seconds) < 0;
}
