// Sends an event with the stacks that were asked for.

static __always_inline void add_user_half(struct draft *draft) {
    add_user_stack(draft->number);
    add_python_frames(draft->number);
    add_goroutine(draft->number);
}

// Sends an event of the current thread, which must be recorded.
static __always_inline int send_with_stack(void *context, struct draft *draft, enum kind kind) {
    if (with_stacks >> kind & 1) {
        add_kernel_stack(context, draft);
        add_user_half(draft);
    }
    return send(draft->number);
}

// The same at the end of a system call, when the kernel's stack has nothing left to say.
static __always_inline int send_with_user_stack(struct draft *draft, enum kind kind) {
    if (with_stacks >> kind & 1) add_user_half(draft);
    return send(draft->number);
}
