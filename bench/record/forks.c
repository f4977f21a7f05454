// A load that forks, execs and exits as fast as it can, until it is killed or its parent ends.
// Usage: forks WORKERS. Its programs have FOREIGN in their command lines.
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void work(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (unsigned round = 0;; round++) {
        if (!fork()) {
            if (round % 4 == 0) execl("/bin/sleep", "FOREIGN", "0", NULL);
            _exit(0);
        }
        wait(NULL);
    }
}

int main(int argc, char **argv) {
    for (int others = argc > 1 ? atoi(argv[1]) - 1 : 0; others > 0; others--)
        if (!fork()) work();
    work();
}
