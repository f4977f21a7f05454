// Does known amounts of work: workload STEP... Each step has a process of its own, whose thread has its name.
#include "workload.h"

#define STEPS(X) \
    X(tcp) X(udp) X(files) X(disks) X(write_back) X(soft_faults) X(hard_faults) X(mappings) X(leaks) X(peak) \
    X(calls) X(calls32) X(ring_files) X(ring_network) X(cpu) X(overlay) X(layered) X(thread_time) X(futex) \
    X(probed) X(blocked) X(new_cpu) X(latecomer)

#define DECLARE(name) void step_##name(void);
STEPS(DECLARE)

#define ENTRY(name) {#name, step_##name},
static const struct {
    const char *name;
    void (*run)(void);
} steps[] = {STEPS(ENTRY){NULL, NULL}};

void wait_for_children(void) {
    while (wait(NULL) > 0) {}
}

int main(int count, char **words) {
    for (int word = 1; word < count; word++) {
        int step = 0;
        while (steps[step].name && strcmp(steps[step].name, words[word])) step++;
        MUST(steps[step].name);
        // A step that fails then fails only its own checks.
        if (fork() == 0) {
            prctl(PR_SET_NAME, steps[step].name);
            steps[step].run();
            _exit(0);
        }
        wait_for_children();
    }
}
