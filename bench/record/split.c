// Spends three parts of its time in heavy() and one in light(), under a deep chain of calls.
// Usage: split ROUNDS [DEPTH]. A round takes a few milliseconds.
#include <stdlib.h>

#define KEEP __attribute__((noinline))

static volatile unsigned long sink;

// Each step needs the one before, so the speed does not depend on where the loop lies.
static inline __attribute__((always_inline)) void compute(long steps) {
    unsigned long value = sink;
    while (steps--) {
        value = value * 6364136223846793005ul + 1;
        __asm__ volatile("" : "+r"(value));
    }
    sink = value;
}

KEEP void heavy(void) { compute(3 * 437000); }
KEEP void light(void) { compute(437000); }

// Its frame has a fixed size, so that the compiler needs no frame pointer.
#ifndef FRAME_BYTES
#define FRAME_BYTES 200
#endif

KEEP void descend(int depth) {
    volatile char frame[FRAME_BYTES];
    frame[0] = 1;
    if (depth > 1) {
        descend(depth - 1);
    } else {
        heavy();
        light();
    }
    sink += frame[0];
}

int main(int argc, char **argv) {
    int depth = argc > 2 ? atoi(argv[2]) : 60;
    for (long rounds = argc > 1 ? atol(argv[1]) : 500; rounds > 0; rounds--) descend(depth);
    return 0;
}
