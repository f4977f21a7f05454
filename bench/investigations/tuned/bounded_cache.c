// A cache fills in the first third of the run, and then replaces its entries.
#include "common.h"

void *entries[200];
KEEP void store(long key) {
    free(entries[key % 200]);
    entries[key % 200] = memset(malloc(100000), 1, 100000);
}
int main(void) { REPEAT(600) store(turn), usleep(5000); }
