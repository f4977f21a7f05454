// Samples, tracepoints and probes. The number that a program was attached with becomes the event's `detail`.

// Lets perf write the timer samples of recorded threads. One timer for each CPU sees even the shortest thread.
SEC("perf_event") int filter_samples(void *context) {
    u64 task = bpf_get_current_task();
    u64 ids = ids_of(recorded_thread(task));
    if (!ids) {
        struct draft *draft = ids_outside(task) ? begin(ANONYMOUS_SAMPLE, ANONYMOUS) : 0;
        if (draft) send(draft->number);
        return 0;
    }
    // Perf cannot add Python's frames, a goroutine's stack or the outer words of a deep one, so such a sample is ours to send.
    u64 sp = register_in(user_registers(), SP);
    if (!runs_python(ids) && !slots_if_deep(ids, sp) && !goroutine_left_behind(ids, sp)) return 1;
    struct draft *draft = begin(TIMER_SAMPLE, ids);
    if (!draft) return 0;
    add_kernel_stack(context, draft);
    add_user_half(draft);
    send(draft->number);
    return 0;
}

SEC("perf_event") int on_counter_sample(void *context) {
    struct thread *thread = current_thread();
    struct draft *draft = thread ? begin(COUNTER_SAMPLE, ids_of(thread)) : 0;
    if (!draft) return 0;
    draft->header.detail = attached_number(context);
    return send_with_stack(context, draft, COUNTER_SAMPLE);
}

// Where a field's value is. `offset` is within the tracepoint's record, or within the registers.
enum source { IN_CONTEXT, AT_DATA_LOC, AT_REL_LOC, AT_USER_ADDRESS, USER_TEXT, USER_TEXT_FROM_MEMORY };
struct field { u16 source, offset; u32 bytes; s64 displacement; };

#define MOST_FIELDS 48
struct layout {
    u32 count, wants_stack;
    struct field fields[MOST_FIELDS];
};
MAP(layouts, ARRAY, 1, u32, struct layout);

#define LONGEST_VALUE 2048

// Where the text of a field begins, given the word at its offset; null if it is no such text.
static __always_inline void *text_of(struct field *field, u64 word) {
    if (field->source == USER_TEXT_FROM_MEMORY) bpf_probe_read_user(&word, sizeof word, (void *)word + field->displacement);
    return field->source >= USER_TEXT ? (void *)word : 0;
}

// Adds a value after its length, which has two bytes. One that cannot be read is empty.
SHARED int add_field(u32 number, u64 context, u32 provider, u64 index) {
    struct draft *draft = draft_at(number);
    struct layout *layout = bpf_map_lookup_elem(&layouts, &provider);
    u8 *end = draft ? room(draft) : 0;
    if (!layout || !draft || !end) return 0;
    OPAQUE(index);
    if (index >= MOST_FIELDS) return 0;
    struct field *field = layout->fields + index;
    u64 place = context + field->offset, bytes = field->bytes, word = word_at(place);
    if (field->source == AT_DATA_LOC || field->source == AT_REL_LOC) {
        place = (field->source == AT_DATA_LOC ? context : place + 4) + (u16)word;
        bytes = (u16)(word >> 16);
    }
    OPAQUE(bytes);
    if (bytes > LONGEST_VALUE) bytes = LONGEST_VALUE;
    long length = bytes;
    if (field->source >= USER_TEXT)
        length = bpf_probe_read_user_str(end + 2, LONGEST_VALUE, text_of(field, word));
    else if (field->source == AT_USER_ADDRESS ? bpf_probe_read_user(end + 2, bytes, (void *)word + field->displacement)
                                              : bpf_probe_read_kernel(end + 2, bytes, (void *)place))
        length = 0;
    if (length < 0) length = 0;
    end[0] = length;
    end[1] = length >> 8;
    draft->header.data_bytes += 2 + length;
    return 0;
}

// The values are the thread's stack pointer, and the word there: on entry to a function, where it will return to.
static __always_inline void send_fields(void *context) {
    u32 provider = attached_number(context);
    struct layout *layout = bpf_map_lookup_elem(&layouts, &provider);
    u64 task = bpf_get_current_task(), ids = ids_of(recorded_thread(task));
    // An idle CPU serves interrupts too, which may be anyone's.
    if (!layout || (!ids && (scope != SCOPE_MACHINE || ids_outside(task)))) return;
    struct draft *draft = begin(PROVIDER, ids);
    if (!draft) return;
    draft->header.detail = provider;
    u64 *values = draft->header.values;
    if (ids) values[0] = register_in(user_registers(), SP);
    if (ids) bpf_probe_read_user(&values[1], sizeof *values, (void *)values[0]);
    u64 address = as_number((u64)context);
    for (u32 index = 0; index < MOST_FIELDS && index < layout->count; index++)
        add_field(draft->number, address, provider, index);
    if (ids && layout->wants_stack) {
        add_kernel_stack(context, draft);
        add_user_half(draft);
    }
    send(draft->number);
}

// Any other answer than 1 would hide the tracepoint from other tools.
SEC("tracepoint") int on_tracepoint(void *context) { return send_fields(context), 1; }
SEC("uprobe") int on_probe(void *context) { return send_fields(context), 1; }

#define MOST_ARGUMENTS 12

// A constant's page is not mapped until it is first read, and only a program that may sleep can have it mapped.
SEC("uprobe.s") int on_probe_with_text(void *context) {
    u32 provider = attached_number(context);
    struct layout *layout = bpf_map_lookup_elem(&layouts, &provider);
    if (!layout || !current_thread()) return 1;
    u64 address = as_number((u64)context);
    for (u32 index = 0; index < MOST_ARGUMENTS && index < layout->count; index++) {
        struct field *field = &layout->fields[index];
        char letter, *text = text_of(field, word_at(address + field->offset));
        if (text) bpf_copy_from_user(&letter, sizeof letter, text);
    }
    return send_fields(context), 1;
}
