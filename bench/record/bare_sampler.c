// The floor for any sampler: runs a command under a 1 kHz cpu-clock event that takes no stacks, and throws
// the samples away. Usage: bare_sampler COMMAND...
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 1000000,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .disabled = 1,
        .inherit = 1,
        .enable_on_exec = 1,
    };
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        int event = syscall(SYS_perf_event_open, &attr, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        // A read-only ring is overwritten, so it needs no reader.
        if (event < 0 || mmap(NULL, 65 * getpagesize(), PROT_READ, MAP_SHARED, event, 0) == MAP_FAILED) {
            perror("bare_sampler");
            return 125;
        }
    }
    if (argc > 1 && fork() == 0) {
        execvp(argv[1], argv + 1);
        _exit(127);
    }
    int status = 1;
    wait(&status);
    return status != 0;
}
