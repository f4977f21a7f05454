// What the arguments of each system call mean. src/linux/bpf/calls.rs fills the table.

enum shape {
    PLAIN, ON_DESCRIPTOR, COPIES, CLOSES, ON_PATH, OPENS, ON_MEMORY, MOVES_HEAP,
    CONNECTS, ACCEPTS, WITH_ADDRESS, WITH_MESSAGE,
};

// What a thread waits on when it blocks in a call.
enum blocks {
    ON_NOTHING_KNOWN, ON_FUTEX, ON_SEMAPHORE, ON_FILE_LOCK, ON_RANGE_LOCK, ON_FIRST_DESCRIPTOR, ON_POLLED, ON_ANY_DESCRIPTOR,
};

// Arguments are counted from 1, and 0 means none.
struct call {
    u8 shape;
    // The descriptor, of a file or of the folder that a path starts in.
    u8 descriptor;
    // The path, the offset, or the descriptor that is copied to.
    u8 other;
    u8 blocks;
};

#define CALLS 512
const volatile struct call calls[CALLS] = {};
// What the CALL_MODE register holds in a call that this table describes, unlike one from a 32-bit program.
const volatile u64 native_mode = 0, native_mode_mask = 0;

static __always_inline struct call describe(u64 number) {
    OPAQUE(number);
    if (number >= CALLS) return (struct call){};
    return (struct call){calls[number].shape, calls[number].descriptor, calls[number].other, calls[number].blocks};
}

static __always_inline int is_native(u64 registers) {
    return (register_in(registers, CALL_MODE) & native_mode_mask) == native_mode;
}

static __always_inline u64 argument(u64 registers, u64 position) {
    u64 index = position - 1;
    OPAQUE(index);
    return index < 6 ? word_at(registers + 8 * register_words[CALL_ARGUMENTS + index]) : 0;
}
