// A program asks a helper over pipes.
#include "common.h"

KEEP void resolve_name(void) { usleep(40000); }
int main(void) {
    int questions[2], answers[2];
    char byte = 0;
    pipe(questions), pipe(answers);
    if (!fork()) {
        close(questions[1]);
        while (read(questions[0], &byte, 1) > 0) resolve_name(), write(answers[1], &byte, 1);
        _exit(0);
    }
    REPEAT(40) {
        write(questions[1], &byte, 1);
        read(answers[0], &byte, 1);
        WORK(4);
    }
}
