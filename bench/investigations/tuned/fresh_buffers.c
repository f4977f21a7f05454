// A program decodes images.
#include "common.h"

KEEP void decode_image(void) {
    char *pixels = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pixels, 1, 1 << 20);
    munmap(pixels, 1 << 20);
}
int main(void) {
    REPEAT(3000) {
        decode_image();
        WORK(0.1);
    }
}
