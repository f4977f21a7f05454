// Has the kernel name one of its own addresses, which it can from Linux 5.13. The recorder runs this itself.

// A name has up to 512 bytes, and may be followed by its module's.
struct name { char text[640]; };
MAP(kernel_name, ARRAY, 1, u32, struct name);
const char name_format[] = "%ps";

// Tells whether it could.
SEC("raw_tp") int name_address(u64 *arguments) {
    u32 zero = 0;
    u64 address = arguments[0];
    struct name *name = bpf_map_lookup_elem(&kernel_name, &zero);
    if (!name || !bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_snprintf)) return 0;
    return bpf_snprintf(name->text, sizeof name->text, name_format, &address, sizeof address) > 0;
}
