// A program mixes audio.
#include "common.h"

KEEP void *scan_library(void *_) {
    for (;;) WORK(1);
}
KEEP void mix_audio(void) { WORK(5); }
int main(int count, char **words) {
    if (count > 1) run_threads(4, scan_library);
    REPEAT(80) mix_audio();
}
