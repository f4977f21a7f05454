// A program builds a list of names.
#include "common.h"

static char names[30000][24];
KEEP int is_known(const char *name, long count) {
    REPEAT(count) if (!strcmp(names[turn], name)) return 1;
    return 0;
}
int main(void) {
    long known = 0;
    REPEAT(30000) {
        sprintf(names[turn], "customer-%ld", turn);
        known += is_known(names[turn], turn);
    }
    return known;
}
