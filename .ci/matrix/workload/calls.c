// System calls and function calls, for SYSCALL and for providers.
#include "workload.h"

KEEP void ask_badly(void) { MUST(fchdir(ODD_NUMBER) == -1 && errno == EBADF); }

void step_calls(void) { EACH_ROUND ask_badly(); }

void step_calls32(void) { MUST(execl("/bin/program32", "program32", NULL) == 0); }

KEEP long probe_me(long number) { return number + 1; }

KEEP void call_probed(long round) { MUST(probe_me(ODD_NUMBER + round)); }

void step_probed(void) {
    EACH_ROUND {
        ask_badly();
        call_probed(round);
    }
}
