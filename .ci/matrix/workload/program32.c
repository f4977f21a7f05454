// A 32-bit x86 program with no C library. Its calls' numbers mean write, writev and mknod to a 64-bit program.

enum { EXIT = 1, GETPID = 20, FCHDIR = 133 };

static inline void call(int number, int argument) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(argument) : "memory");
}

void _start(void) {
    for (int round = 0; round < ROUNDS; round++) {
        call(GETPID, 0);
        call(FCHDIR, ODD_NUMBER);
    }
    call(EXIT, 0);
}
