// Files in the working folder, and direct requests to the disks that the guest names after their schedulers.
#include "workload.h"

static char block[PAGE_BYTES] __attribute__((aligned(PAGE_BYTES)));

KEEP void write_line(int file) { MUST(write(file, block, FILE_BYTES) == FILE_BYTES); }

void step_files(void) {
    int file = open("lines", O_WRONLY | O_CREAT | O_EXCL, 0600);
    EACH_ROUND write_line(file);
    close(file);
}

KEEP void write_block(int disk, long offset) { MUST(pwrite(disk, block, PAGE_BYTES, offset) == PAGE_BYTES); }

KEEP void read_block(int disk, long offset) { MUST(pread(disk, block, PAGE_BYTES, offset) == PAGE_BYTES); }

static void use_disk(const char *path, long part) {
    int disk = open(path, O_RDWR | O_DIRECT);
    EACH_ROUND {
        long offset = (part * ROUNDS + round) * DISK_STRIDE;
        write_block(disk, offset);
        read_block(disk, offset);
    }
    close(disk);
}

// One process has each disk to itself, and then several compete for it.
void step_disks(void) {
    const char *paths[] = {"/dev/none", "/dev/mq-deadline", "/dev/bfq"};
    for (int disk = 0; disk < 3; disk++) {
        use_disk(paths[disk], 0);
        for (int part = 1; part <= DISK_PROCESSES; part++) {
            if (fork() == 0) {
                use_disk(paths[disk], part);
                _exit(0);
            }
        }
        wait_for_children();
    }
}

// Unlike fsync, syncfs leaves the writing to a kernel thread.
void step_write_back(void) {
    int file = open("dirty", O_WRONLY | O_CREAT | O_EXCL, 0600);
    for (int page = 0; page < WRITTEN_BACK_BYTES / PAGE_BYTES; page++) MUST(write(file, block, PAGE_BYTES) == PAGE_BYTES);
    MUST(syncfs(file) == 0);
}
