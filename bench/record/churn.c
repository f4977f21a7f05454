// Replaces random blocks of 16 to 512 bytes in a live set of 65,536, twenty million times, from a few call paths.
#include <stdlib.h>
#include <string.h>

static void *live[1 << 16];

static __attribute__((noinline)) void replace(unsigned random, int depth) {
    if (depth > 0) {
        replace(random, depth - 1);
        __asm__ volatile("");
        return;
    }
    void **place = &live[random >> 16];
    free(*place);
    *place = memset(malloc(16 + (random >> 4) % 497), 0, 16);
}

int main(void) {
    unsigned random = 1;
    for (int step = 0; step < 20000000; step++) replace(random = random * 1664525 + 1013904223, 4 + step % 4);
}
