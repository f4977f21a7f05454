// A parent waits for its child before it reads.
#include "common.h"

KEEP void emit_report(int out) {
    static char page[4096];
    REPEAT(100) write(out, page, sizeof page);
}
int main(void) {
    int ends[2];
    pipe(ends);
    if (!fork()) emit_report(ends[1]), _exit(0);
    wait(0);
}
