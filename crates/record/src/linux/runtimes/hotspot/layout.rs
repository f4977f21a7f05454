//! Where HotSpot keeps its code and its methods, as its own tables `gHotSpotVMStructs` and `gHotSpotVMTypes` say.

use foldhash::HashMap;

use crate::linux::address_space::Mapping;
use crate::linux::runtimes::memory::Memory;

const VERSIONS: [u32; 3] = [11, 17, 21];
const MOST_ENTRIES: u64 = 8192;

/// By `Type::field`, an offset or the address of a static field; and by `Type`, its size.
struct Table(HashMap<String, u64>);

impl Table {
    fn read(memory: &Memory, library: &Mapping) -> Option<Self> {
        let value = |name: &str| memory.word(library.address_of(&format!("gHotSpotVM{name}"))?, 0);
        let entries = |list: &str, entry: &str| {
            let (first, stride) = (value(list)?, value(&format!("{entry}ArrayStride"))?);
            let type_name = value(&format!("{entry}TypeNameOffset"))?;
            let named = move |index: u64| {
                let address = first.wrapping_add(index.wrapping_mul(stride));
                Some((address, memory.text(memory.word(address, type_name)?)?))
            };
            Some((0..MOST_ENTRIES).map_while(named))
        };
        let [field_name, is_static, offset, address] = ["FieldName", "IsStatic", "Offset", "Address"]
            .map(|part| value(&format!("StructEntry{part}Offset")));
        let mut all = HashMap::default();
        for (entry, owner) in entries("Structs", "StructEntry")? {
            let field = memory.text(memory.word(entry, field_name?)?)?;
            let place = if memory.u32(entry, is_static?)? == 0 { offset } else { address };
            all.insert(format!("{owner}::{field}"), memory.word(entry, place?)?);
        }
        let size = value("TypeEntrySizeOffset")?;
        for (entry, name) in entries("Types", "TypeEntry")? {
            all.insert(name, memory.word(entry, size)?);
        }
        Some(Self(all))
    }

    fn find(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }

    /// By any of its names, which `|` separates.
    fn get(&self, names: &str) -> Result<u64, String> {
        names
            .split('|')
            .find_map(|name| self.find(name))
            .ok_or_else(|| format!("it does not describe {names}"))
    }
}

/// One part of the code cache.
pub(super) struct CodeHeap {
    pub addresses: std::ops::Range<u64>,
    /// Has a byte for each segment, which says how far back its block begins.
    pub segment_map: u64,
    pub segment_bits: u32,
}

fn code_heaps(memory: &Memory, table: &Table) -> Option<Vec<CodeHeap>> {
    const MOST_HEAPS: u32 = 8;
    let list = memory.word(table.find("CodeCache::_heaps")?, 0)?;
    let count = memory.u32(list, table.get("GrowableArrayBase::_len|GenericGrowableArray::_len").ok()?)?;
    let items = memory.word(list, table.find("GrowableArray<int>::_data")?)?;
    let heap = |index: u32| {
        let heap = memory.word(items, 8 * u64::from(index))?;
        let of_space = |space: &str, field: &str| memory.word(heap, table.find(space)? + table.find(field)?);
        let [start, end] = ["VirtualSpace::_low_boundary", "VirtualSpace::_high_boundary"]
            .map(|field| of_space("CodeHeap::_memory", field));
        Some(CodeHeap {
            addresses: start?..end?,
            segment_map: of_space("CodeHeap::_segmap", "VirtualSpace::_low_boundary")?,
            segment_bits: memory
                .u32(heap, table.find("CodeHeap::_log2_segment_size")?)
                .filter(|&bits| bits < 16)?,
        })
    };
    (0..count.min(MOST_HEAPS)).map(heap).collect()
}

/// Offsets in a piece of generated code, and in one that is a compiled method.
pub(super) struct BlobFields {
    pub header_bytes: u64,
    pub name: u64,
    pub bytes: u64,
    pub frame_words: u64,
    pub frame_complete: u64,
    pub code: u64,
    pub method: u64,
    pub compile_id: u64,
    pub verified_entry: u64,
    pub deopt_handler: u64,
    pub original_pc: u64,
    pub metadata: u64,
    pub scopes: u64,
    pub sites: u64,
    pub sites_end: u64,
    pub site_bytes: u64,
    pub site_pc: u64,
    pub site_scope: u64,
}

/// Offsets on the way from a method to its names.
pub(super) struct MethodFields {
    pub constant_part: u64,
    pub pool: u64,
    pub name_index: u64,
    pub flags: u64,
    pub words: u64,
    pub bytecode_bytes: u64,
    pub bytecode: u64,
    pub pool_class: u64,
    pub pool_entries: u64,
    /// The index of its source file's name is in the pool, or before 15 in the class.
    pub file_in_pool: Option<u64>,
    pub file_in_class: Option<u64>,
    pub class_name: u64,
    pub symbol_length: u64,
    pub symbol_text: u64,
}

pub(super) struct Layout {
    pub heaps: Vec<CodeHeap>,
    /// Where Java code returns to the native code that called it.
    pub call_stub_return: u64,
    /// From 20 on, no byte of a packed number is 0.
    pub least_packed_byte: u8,
    pub blob: BlobFields,
    pub method: MethodFields,
}

impl BlobFields {
    fn of(table: &Table) -> Result<Self, String> {
        Ok(Self {
            header_bytes: table.get("HeapBlock")?,
            name: table.get("CodeBlob::_name")?,
            bytes: table.get("CodeBlob::_size")?,
            frame_words: table.get("CodeBlob::_frame_size")?,
            frame_complete: table.get("CodeBlob::_frame_complete_offset")?,
            code: table.get("CodeBlob::_code_begin")?,
            method: table.get("CompiledMethod::_method")?,
            compile_id: table.get("nmethod::_compile_id")?,
            verified_entry: table.get("nmethod::_verified_entry_point")?,
            deopt_handler: table.get("CompiledMethod::_deopt_handler_begin")?,
            original_pc: table.get("nmethod::_orig_pc_offset")?,
            metadata: table.get("nmethod::_metadata_offset")?,
            scopes: table.get("CompiledMethod::_scopes_data_begin")?,
            sites: table.get("nmethod::_scopes_pcs_offset")?,
            sites_end: table.get("nmethod::_dependencies_offset")?,
            site_bytes: table.get("PcDesc")?.max(1),
            site_pc: table.get("PcDesc::_pc_offset")?,
            site_scope: table.get("PcDesc::_scope_decode_offset")?,
        })
    }
}

impl MethodFields {
    fn of(table: &Table) -> Result<Self, String> {
        Ok(Self {
            constant_part: table.get("Method::_constMethod")?,
            pool: table.get("ConstMethod::_constants")?,
            name_index: table.get("ConstMethod::_name_index")?,
            flags: table.get("ConstMethod::_flags|ConstMethod::_flags._flags")?,
            words: table.get("ConstMethod::_constMethod_size")?,
            bytecode_bytes: table.get("ConstMethod::_code_size")?,
            bytecode: table.get("ConstMethod")?,
            pool_class: table.get("ConstantPool::_pool_holder")?,
            pool_entries: table.get("ConstantPool")?,
            file_in_pool: table.find("ConstantPool::_source_file_name_index"),
            file_in_class: table.find("InstanceKlass::_source_file_name_index"),
            class_name: table.get("Klass::_name")?,
            symbol_length: table.get("Symbol::_length")?,
            symbol_text: table.get("Symbol::_body|Symbol::_body[0]")?,
        })
    }
}

impl Layout {
    /// `None` while the virtual machine is still starting, and once it has ended.
    pub fn read(memory: &Memory, library: &Mapping) -> Result<Option<Self>, String> {
        let Some(table) = Table::read(memory, library) else { return Ok(None) };
        let Some(version) = memory.u32(table.get("Abstract_VM_Version::_vm_major_version")?, 0) else {
            return Ok(None);
        };
        if !VERSIONS.contains(&version) {
            return Err(format!("it is version {version}, and only 11, 17 and 21 are read"));
        }
        let (blob, method) = (BlobFields::of(&table)?, MethodFields::of(&table)?);
        let call_stub_return = memory.word(table.get("StubRoutines::_call_stub_return_address")?, 0);
        let started = code_heaps(memory, &table).zip(call_stub_return.filter(|&address| address != 0));
        let least_packed_byte = u8::from(version >= 20);
        Ok(started.map(|(heaps, call_stub_return)| Self {
            heaps,
            call_stub_return,
            least_packed_byte,
            blob,
            method,
        }))
    }

    /// Takes a number in which each byte of 192 or more is followed by another, worth 64 times as much.
    pub fn unpack(&self, bytes: &mut tracewell_base::Cursor<'_>) -> Option<u32> {
        let mut sum = 0_u32;
        for shift in [0, 6, 12, 18, 24] {
            let byte = bytes.u8()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(self.least_packed_byte)?) << shift);
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }
}
