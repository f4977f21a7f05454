// Page faults, mappings and heap blocks.
#include "workload.h"

#include <spawn.h>

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define WRITABLE (PROT_READ | PROT_WRITE)

KEEP void write_page(volatile char *page) { *page = 1; }

KEEP char read_page(volatile char *page) { return *page; }

void step_soft_faults(void) {
    char *pages = (char *)SOFT_FAULT_ADDRESS;
    MUST(mmap(pages, ROUNDS * PAGE_BYTES, WRITABLE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == pages);
    EACH_ROUND write_page(pages + round * PAGE_BYTES);
}

void step_hard_faults(void) {
    static char content[ROUNDS * PAGE_BYTES];
    char *pages = (char *)HARD_FAULT_ADDRESS;
    int file = open("pages", O_RDWR | O_CREAT | O_EXCL, 0600);
    MUST(write(file, content, sizeof content) == sizeof content);
    MUST(fsync(file) == 0 && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
    MUST(mmap(pages, sizeof content, PROT_READ, MAP_SHARED | MAP_FIXED_NOREPLACE, file, 0) == pages);
    // With no read-ahead, each page is a fault of its own.
    MUST(madvise(pages, sizeof content, MADV_RANDOM) == 0);
    EACH_ROUND read_page(pages + round * PAGE_BYTES);
}

KEEP void map_pages(void) { MUST(mmap(NULL, MAPPED_BYTES, WRITABLE, ANONYMOUS, -1, 0) != MAP_FAILED); }

void step_mappings(void) { EACH_ROUND map_pages(); }

KEEP void *take_block(long bytes) { return malloc(bytes); }

void step_leaks(void) {
    EACH_ROUND {
        MUST(take_block(LEAKED_BYTES));
        free(take_block(FREED_BYTES));
    }
}

// A small program is started in both ways: from a copy of this memory, and from this memory itself.
void step_peak(void) {
    char *words[] = {"/bin/true", NULL};
    MUST(mmap(NULL, PARENT_BYTES, WRITABLE, ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
    if (fork() == 0) MUST(execv(words[0], words) == 0);
    MUST(posix_spawn(NULL, words[0], NULL, NULL, words, environ) == 0);
    wait_for_children();
}
