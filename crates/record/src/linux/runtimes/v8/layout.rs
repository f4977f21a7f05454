//! Where V8 keeps its functions and their code, as Node's `v8dbg_` symbols say. Its pointers are not compressed.

use crate::linux::binaries::Binary;

/// Offsets in objects, indexes in arrays, and the numbers of types.
pub(super) struct Layout {
    pub type_in_map: u64,
    pub shared_in_function: u64,
    pub name_in_shared: u64,
    pub script_in_shared: u64,
    pub name_in_script: u64,
    pub source_in_script: u64,
    pub locals_in_scope: u64,
    pub first_variable_in_scope: u64,
    /// From Node 24 on, a scope's position comes before its variables.
    pub has_position_first: bool,
    pub flags_in_code: u64,
    pub start_in_code: u64,
    /// What is needed to deoptimise it; in baseline code, its bytecode.
    pub data_in_code: u64,
    pub positions_in_code: u64,
    pub literals_index: u64,
    pub inlinings_index: u64,
    pub shared_index: u64,
    pub baseline_kind: u64,
    pub first_other_than_string: u64,
    pub code_type: u64,
    pub stream_type: u64,
    pub scope_type: u64,
    pub script_type: u64,
    pub shared_type: u64,
}

impl Layout {
    pub fn of(binary: &Binary) -> Result<Self, String> {
        let (variables, file) = binary.variables().zip(binary.file()).ok_or("its binary cannot be read")?;
        let number =
            |name: &str| variables.first_bytes(file, name).map(|bytes| u64::from(u32::from_le_bytes(bytes)));
        // By any of its names, which `|` separates.
        let get = |names: &str| {
            let found = names.split('|').find_map(|name| number(&format!("v8dbg_{name}")));
            found.ok_or_else(|| format!("it does not describe {names}"))
        };
        // The symbols leave some fields out. A version is told by the numbers of its types, which change with each.
        let [data_in_code, positions_in_code] =
            match get("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE")? {
                262 => [16, 24],
                274 | 282 => [8, 16],
                _ => return Err("it is another version than 20, 22 or 24".into()),
            };
        let first_variable = get("scopeinfo_idx_first_vars")?;
        Ok(Self {
            type_in_map: get("class_Map__instance_type__uint16_t")?,
            shared_in_function: get("class_JSFunction__shared__SharedFunctionInfo")?,
            name_in_shared: get(concat!(
                "class_SharedFunctionInfo__name_or_scope_info__Object|",
                "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_|",
                "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"
            ))?,
            script_in_shared: get(concat!(
                "class_SharedFunctionInfo__script_or_debug_info__HeapObject|",
                "class_SharedFunctionInfo__script__Tagged_HeapObject_"
            ))?,
            name_in_script: get("class_Script__name__Object")?,
            source_in_script: get("class_Script__source__Object")?,
            locals_in_scope: 8 + 8 * get("scopeinfo_idx_ncontextlocals")?,
            first_variable_in_scope: 8 + 8 * first_variable,
            has_position_first: first_variable == 5,
            flags_in_code: get("class_Code__flags__uint32_t").unwrap_or(48),
            start_in_code: get("class_Code__instruction_start__Address").unwrap_or(40),
            data_in_code,
            positions_in_code,
            literals_index: get("DeoptimizationDataLiteralArrayIndex")?,
            inlinings_index: get("DeoptimizationDataInliningPositionsIndex")?,
            shared_index: get(
                "DeoptimizationDataSharedFunctionInfoIndex|DeoptimizationDataWrappedSharedFunctionInfoIndex",
            )?,
            baseline_kind: get("CodeKindBaseline")?,
            first_other_than_string: get("FirstNonstringType")?,
            code_type: get("type_Code__CODE_TYPE")?,
            stream_type: get("type_InstructionStream__INSTRUCTION_STREAM_TYPE")?,
            scope_type: get("type_ScopeInfo__SCOPE_INFO_TYPE")?,
            script_type: get("type_Script__SCRIPT_TYPE")?,
            shared_type: get("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE")?,
        })
    }
}
