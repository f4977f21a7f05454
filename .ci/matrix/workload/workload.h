// What the steps share. The macros in capitals that are not defined here come from known.py.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// A function that the checks look for on stacks.
#define KEEP __attribute__((noipa))

// Ends the step, and says why, if it could not do what the checks count on.
#define MUST(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "workload: %s: not %s (%m)\n", __func__, #condition), _exit(1)))

#define EACH_ROUND for (long round = 0; round < ROUNDS; round++)

void burn(long milliseconds);
void wait_for_children(void);
void connect_pair(int type, int port, int *client, int *server);
