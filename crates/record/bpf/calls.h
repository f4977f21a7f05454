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
    // What it does if its first argument is a socket, and which argument has its flags.
    u8 transfer, flags, unused[2];
};

enum transfer { NO_TRANSFER, SENDS, RECEIVES, SENDS_MANY, RECEIVES_MANY };

// A 32-bit program's calls have other numbers, and are the second half of the table.
#define CALLS 1024
const volatile struct call calls[CALLS] = {};
// What the CALL_MODE register holds in a call of a 64-bit program.
const volatile u64 native_mode = 0, native_mode_mask = 0;

static __always_inline struct call describe(u64 number) {
    OPAQUE(number);
    if (number >= CALLS) return (struct call){};
    const volatile struct call *call = calls + number;
    return (struct call){call->shape, call->descriptor, call->other, call->blocks, call->transfer, call->flags};
}

static __always_inline int is_native(u64 registers) {
    return (register_in(registers, CALL_MODE) & native_mode_mask) == native_mode;
}

// Its place in the table; beyond that for a call that no program has.
static __always_inline u32 place_of_call(u64 registers, u32 number) {
    return number >= CALLS / 2 ? CALLS : is_native(registers) ? number : number + CALLS / 2;
}

static __always_inline u32 call_in(u64 registers) { return place_of_call(registers, register_in(registers, CALL_NUMBER)); }

SHARED u64 argument(u64 registers, u64 position) {
    u64 index = position - 1;
    OPAQUE(index);
    if (index >= 6) return 0;
    if (is_native(registers)) return word_at(registers + 8 * register_words[CALL_ARGUMENTS + index]);
    return (u32)word_at(registers + 8 * register_words[NARROW_ARGUMENTS + index]);
}

// A 32-bit program gives it in two halves.
static __always_inline s64 offset_argument(u64 registers, u64 position) {
    return argument(registers, position) | (is_native(registers) ? 0 : argument(registers, position + 1) << 32);
}
