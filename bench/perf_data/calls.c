// Runs for argv[1] seconds of CPU time in about 50,000 distinct stacks of 64 functions, 10 to 30 deep.
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

typedef void Step(uint64_t path, int depth);
static Step *const steps[64];
static volatile uint64_t sink;

#define STEP(n)                                                          \
    static void step##n(uint64_t path, int depth) {                      \
        if (depth > 0) {                                                 \
            steps[path % 64](path / 4 + 0x9E3779B9 * depth, depth - 1); \
        } else {                                                         \
            for (int turn = 0; turn < 2000; turn++) sink += n;           \
        }                                                                \
        sink++;                                                          \
    }
#define NAME(n) step##n,
#define EIGHT(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7)
#define ALL(F) EIGHT(F, 1) EIGHT(F, 2) EIGHT(F, 3) EIGHT(F, 4) EIGHT(F, 5) EIGHT(F, 6) EIGHT(F, 7) EIGHT(F, 8)

ALL(STEP)
static Step *const steps[64] = {ALL(NAME)};

int main(int argc, char **argv) {
    while (argc > 1 && clock() < atof(argv[1]) * CLOCKS_PER_SEC) {
        for (int turn = 0; turn < 1000; turn++) {
            uint64_t path = (uint64_t)(rand() % 50000) * 0x9E3779B97F4A7C15;
            steps[0](path, 10 + path % 21);
        }
    }
}
