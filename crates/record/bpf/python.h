// Adds the Python frames of the current thread to its user stack. They change within microseconds, so only a read at
// the event's own moment is true. src/linux/runtimes/python says where things lie, and reads what is sent.
//
// A frame is sent as a number for its code. What that stands for is sent once before, as an event of its own, since a
// module's code is freed as soon as it has run.

// How a frame is tied to the interpreter's C frame that runs it: by their order, by a flag, or by a frame on the C stack.
enum anchoring { BY_ORDER, BY_FLAG, BY_SHIM };
#define NO_FIELD (~0U)
#define OWNED_BY_C_STACK 3
#define TYPE_OF_OBJECT 8
#define LENGTH_OF_OBJECT 16

struct python {
    u64 interpreters, code_type;
    u32 anchoring;
    u32 next_interpreter, threads, next_thread, thread_id, current;
    u32 frame_in_cframe, previous_cframe;
    u32 previous, code, position, owner;
    u32 name, file, lines, first_line;
    u32 characters, bytes;
};
// By pid.
MAP(pythons, HASH, 8192, u32, struct python);
MAP(sent_codes, LRU_HASH, 32768, u64, u8);

// With no code it ends a group of frames, and its place is on the C stack, in the frame that runs them.
struct script_record { u64 code, place; };

#define LONGEST_NAME 2000
#define LONGEST_LINE_TABLE 8000
#define LARGEST_OBJECT_HEAD 80

// Adds an object's length in bytes, and those. An object on a page that was never touched has none.
SHARED int add_object(u32 number, u64 object, u64 bytes_each, u64 most) {
    struct draft *draft = draft_at(number);
    if (!draft) return 0;
    u64 bytes = (LARGEST_OBJECT_HEAD + bytes_each * user_word(object + LENGTH_OF_OBJECT)) & ~7;
    u64 used = draft->header.data_bytes;
    if (bytes > most) bytes = most;
    OPAQUE(used);
    OPAQUE(bytes);
    if (used > 2 * (8 + LONGEST_NAME) || bytes > LONGEST_LINE_TABLE) return 0;
    if (bpf_probe_read_user(draft->body + used + 8, bytes, (void *)object)) bytes = 0;
    *(u64 *)(draft->body + used) = bytes;
    draft->header.data_bytes = used + 8 + bytes;
    return 0;
}

// It lies in the draft's scratch words.
struct python_walk {
    u64 thread_id, interpreter, thread, frame, cframe;
    u32 records, is_torn;
};

#define PYTHON_WALK(failure)                                                          \
    struct draft *draft = draft_at(number);                                           \
    if (!draft) return failure;                                                       \
    u32 pid = draft->header.ids;                                                      \
    struct python *python = bpf_map_lookup_elem(&pythons, &pid);                      \
    struct python_walk *walk = (void *)draft->scratch;                                \
    if (!python) return failure

static __always_inline u64 mixed(u64 hash, u64 word) { return ((hash << 29 | hash >> 35) ^ word) * 0x9E3779B97F4A7C15; }

#define TELLING_WORDS 6

// Mixes in the length of a string or of bytes, and the last of its content, which begins at `offset`.
SHARED u64 with_content(u64 hash, u64 object, u32 offset) {
    u64 words[TELLING_WORDS] = {};
    u64 length = user_word(object + LENGTH_OF_OBJECT), count = length;
    OPAQUE(count);
    if (count > sizeof words) count = sizeof words;
    bpf_probe_read_user(words, count, (void *)(object + offset + length - count));
    for (int index = 0; index < TELLING_WORDS; index++) hash = mixed(hash, words[index]);
    return mixed(hash, length);
}

// Tells a code object from another that later has its address. A fork's have the same numbers as its parent's.
static __always_inline u64 number_of_code(struct python *python, struct header *event, u64 code) {
    u64 name = user_word(code + python->name), file = user_word(code + python->file), lines = user_word(code + python->lines);
    u32 first_line = user_word(code + python->first_line);
    u64 number = with_content(mixed(mixed(0, code), first_line), name, python->characters);
    number = with_content(with_content(number, file, python->characters), lines, python->bytes) | 1;
    if (bpf_map_lookup_elem(&sent_codes, &number)) return number;

    struct draft *draft = begin(PYTHON_CODE, event->ids);
    if (!draft) return number;
    draft->header.time_ns = event->time_ns;
    draft->header.detail = first_line;
    draft->header.values[0] = number;
    draft->header.values[1] = name;
    draft->header.values[2] = file;
    draft->header.values[3] = lines;
    add_object(draft->number, name, 4, LONGEST_NAME);
    add_object(draft->number, file, 4, LONGEST_NAME);
    add_object(draft->number, lines, 1, LONGEST_LINE_TABLE);
    send(draft->number);
    u8 yes = 1;
    bpf_map_update_elem(&sent_codes, &number, &yes, BPF_ANY);
    return number;
}

static __always_inline void add_record(struct draft *draft, u64 code, u64 place) {
    struct python_walk *walk = (void *)draft->scratch;
    u64 used = bytes_used(draft);
    OPAQUE(used);
    if (used > sizeof draft->body - sizeof(struct script_record)) {
        walk->is_torn = 1;
        return;
    }
    *(struct script_record *)(draft->body + used) = (struct script_record){code, place};
    draft->header.user_bytes += sizeof(struct script_record);
    walk->records++;
}

SHARED int read_python_frame(u32 number) {
    PYTHON_WALK(1);
    u64 frame = walk->frame;
    if (!frame) return 1;
    u8 owner = python->anchoring == BY_ORDER ? 0 : user_word(frame + python->owner);
    if (python->anchoring == BY_SHIM && owner >= OWNED_BY_C_STACK) {
        add_record(draft, 0, frame);
    } else {
        // From 3.14 on, its lowest bits are a tag.
        u64 code = user_word(frame + python->code) & ~7;
        if (user_word(code + TYPE_OF_OBJECT) != python->code_type) {
            walk->is_torn = 1;
            return 1;
        }
        u64 position = user_word(frame + python->position) - (python->anchoring == BY_ORDER ? 0 : code);
        add_record(draft, number_of_code(python, &draft->header, code), position);
        if (python->anchoring == BY_FLAG && owner) {
            add_record(draft, 0, walk->cframe);
            walk->cframe = user_word(walk->cframe + python->previous_cframe);
        }
    }
    walk->frame = user_word(frame + python->previous);
    return 0;
}

// Takes the innermost frame of `thread`, if that is this thread's state and is running something.
static __always_inline int is_running_here(struct python *python, struct python_walk *walk) {
    if (!walk->thread || user_word(walk->thread + python->thread_id) != walk->thread_id) return 0;
    walk->frame = walk->cframe = user_word(walk->thread + python->current);
    if (python->frame_in_cframe != NO_FIELD) walk->frame = user_word(walk->cframe + python->frame_in_cframe);
    return walk->frame != 0;
}

SHARED int look_at_python_thread(u32 number) {
    PYTHON_WALK(1);
    if (walk->thread) {
        walk->thread = user_word(walk->thread + python->next_thread);
    } else if (walk->interpreter) {
        walk->thread = user_word(walk->interpreter + python->threads);
        walk->interpreter = user_word(walk->interpreter + python->next_interpreter);
    } else {
        return 1;
    }
    return is_running_here(python, walk) ? 1 : 0;
}

#define MOST_PYTHON_THREADS 4096
REPEATED(find_python_thread, look_at_python_thread, MOST_PYTHON_THREADS / 32)
REPEATED(read_python_frames, read_python_frame, MOST_SCRIPT_FRAMES / 32)

static __always_inline int runs_python(u64 ids) {
    u32 pid = ids;
    return bpf_map_lookup_elem(&pythons, &pid) != 0;
}

SHARED int add_python_frames(u32 number) {
    PYTHON_WALK(0);
    u64 task = bpf_get_current_task();
    struct thread *thread = bpf_map_lookup_elem(&threads, &task);
    if (!thread || !draft->header.user_bytes) return 0;

    *walk = (struct python_walk){.thread_id = thread_pointer(task), .thread = thread->python_state};
    if (!is_running_here(python, walk)) {
        walk->thread = 0;
        walk->interpreter = user_word(python->interpreters);
        find_python_thread(number);
        thread->python_state = walk->thread;
    }
    read_python_frames(number);

    struct position *position = position_in(draft);
    if (!position) return 0;
    position->script_records = walk->records;
    position->script_reading = walk->is_torn ? TORN : walk->frame ? CUT_SHORT : WHOLE;
    return 0;
}
