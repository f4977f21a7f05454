// Threads that block.
#include "workload.h"

#include <linux/futex.h>
#include <pthread.h>

// The kernel gives a call's number only for a thread that has left its CPU, and else says "running".
static void wait_until_blocked(pid_t tid, long call) {
    char path[64];
    sprintf(path, "/proc/%d/syscall", tid);
    for (long found = -1; found != call; usleep(1000)) {
        FILE *file = fopen(path, "r");
        MUST(file);
        if (fscanf(file, "%ld", &found) != 1) found = -1;
        fclose(file);
    }
}

KEEP void sleep_here(void) { MUST(usleep(100000) == 0); }

KEEP void spin_here(void) { burn(100); }

// Long enough to outlast the emulated recorder's reading of the binaries.
void step_thread_time(void) {
    for (int turn = 0; turn < 20; turn++) {
        sleep_here();
        spin_here();
    }
}

static int word;

KEEP void await_word(void) { MUST(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL) == 0); }

KEEP long wake_sleeper(void) { return syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1); }

static void *wake_each_time(void *unused) {
    prctl(PR_SET_NAME, "waker");
    EACH_ROUND {
        // A thread that ptrace has stopped in the call looks blocked too, but is not there to be woken.
        do wait_until_blocked(getpid(), SYS_futex);
        while (wake_sleeper() != 1);
    }
    return unused;
}

void step_futex(void) {
    pthread_t waker;
    MUST(pthread_create(&waker, NULL, wake_each_time, NULL) == 0);
    EACH_ROUND await_word();
    pthread_join(waker, NULL);
}

KEEP void block_for_ever(void) { await_word(); }

// Leaves a process behind, and prints its pid once it is blocked.
void step_blocked(void) {
    pid_t child = fork();
    if (child == 0) {
        close(STDOUT_FILENO);
        block_for_ever();
    }
    wait_until_blocked(child, SYS_futex);
    dprintf(STDOUT_FILENO, "%d\n", child);
}
