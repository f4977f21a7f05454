// Runs a command as a strict container would: perf events and BPF are refused, and with -p so is ptrace.
// With -b only BPF is. Usage: refuse [-p | -b] COMMAND...
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REFUSE(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

int main(int argc, char **argv) {
    int refuses_ptrace = argc > 1 && !strcmp(argv[1], "-p");
    int allows_perf = argc > 1 && !strcmp(argv[1], "-b");
    char **command = argv + 1 + refuses_ptrace + allows_perf;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        REFUSE(allows_perf ? SYS_bpf : SYS_perf_event_open),
        REFUSE(SYS_bpf),
        REFUSE(refuses_ptrace ? SYS_ptrace : SYS_bpf),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (*command && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        execvp(*command, command);
    perror("refuse");
    return 125;
}
