// A server loads a large table and serves.
#include "common.h"

void *volatile kept;
KEEP void load_table(void) { kept = memset(malloc(60 << 20), 1, 60 << 20); }
KEEP void remember_request(void) { kept = memset(malloc(40000), 1, 40000); }
KEEP void serve(void) { free(kept = malloc(200000)); }
int main(void) {
    load_table();
    REPEAT(600) {
        serve();
        if (turn > 300) remember_request();
        usleep(5000);
    }
}
