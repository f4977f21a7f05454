// Three processes form a pipeline.
#include "common.h"

static char block[32768];
KEEP void transcode(void) { WORK(10); }
KEEP void checksum(void) { WORK(6); }
int main(int count, char **words) {
    if (words[1][0] == 'r') REPEAT(150) write(1, block, sizeof block);
    else while (fread(block, sizeof block, 1, stdin)) {
        if (words[1][0] == 'c') transcode(), write(1, block, sizeof block);
        else checksum();
    }
}
