// A heap's blocks, sampled by bytes. In a launched program preload/heap.c chooses them; in one that was already
// running, probes on its allocator do.

#define HEAP_INTERVAL 65536

// Where `struct pt_regs` has a function's first three arguments, and its result.
const volatile u32 function_words[4] = {};
#define RESULT 3

// What a probed function does. In the order of `Role` in src/linux/heap.rs.
enum role { NOTES, FREES, TAKES_FIRST, TAKES_PRODUCT, MOVES, TAKES_SECOND, STORES_THIRD };

struct block { u64 pid, address; };
MAP(chosen_blocks, HASH, 1, struct block, u8);

static __always_inline u64 function_word(void *context, u32 index) {
    u64 registers;
    bpf_probe_read_kernel(&registers, sizeof registers, &context);
    return word_at(registers + 8 * function_words[index]);
}

// No bytes mean a free.
SHARED int send_block(u64 ids, u64 address, u64 bytes) {
    struct draft *draft = begin(bytes ? HEAP : HEAP_FREE, ids);
    if (!draft) return 0;
    draft->header.values[0] = address;
    draft->header.values[1] = bytes;
    return bytes ? send_with_user_stack(draft, HEAP) : send(draft->number);
}

SEC("uprobe") int on_allocator(void *context) {
    struct thread *thread = current_thread();
    if (!thread) return 0;
    u64 role = attached_number(context), first = function_word(context, 0), second = function_word(context, 1);
    if (role == NOTES) return send_block(ids_of(thread), first, second), 0;
    struct block block = {thread->pid, first};
    if ((role == FREES || role == MOVES) && !bpf_map_delete_elem(&chosen_blocks, &block)) send_block(ids_of(thread), first, 0);
    // One of these functions may call another.
    if (role == FREES || thread->is_allocating) return 0;
    u64 bytes = role == TAKES_FIRST ? first : role == TAKES_PRODUCT ? first * second : second;
    if (role == STORES_THIRD) bytes = function_word(context, 2);
    thread->is_allocating = 1;
    thread->block_place = role == STORES_THIRD ? first : 0;
    thread->block_bytes = bpf_get_prandom_u32() % HEAP_INTERVAL >= bytes ? 0 : bytes < HEAP_INTERVAL ? HEAP_INTERVAL : bytes;
    return 0;
}

SEC("uretprobe") int on_allocator_return(void *context) {
    struct thread *thread = current_thread();
    if (!thread || !thread->is_allocating) return 0;
    thread->is_allocating = 0;
    if (!thread->block_bytes) return 0;
    struct block block = {thread->pid, function_word(context, RESULT)};
    if (thread->block_place) {
        if ((u32)block.address) return 0;
        bpf_probe_read_user(&block.address, sizeof block.address, (void *)thread->block_place);
    }
    u8 nothing = 0;
    if (!block.address) return 0;
    if (bpf_map_update_elem(&chosen_blocks, &block, &nothing, BPF_ANY)) return count_lost(HEAP);
    return send_block(ids_of(thread), block.address, thread->block_bytes);
}
