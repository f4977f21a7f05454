//! The providers of a machine-wide Linux recording, as `dotnet-trace collect-linux` makes.

use tracewell_base::FastMap;
use tracewell_fields::{Decoded, Value};
use tracewell_model::tables::Module;
use tracewell_model::{Code, ModuleId, ProcessId, Region, TraceWriter};

#[derive(Default)]
pub(super) struct Universal {
    /// By the id of their description.
    build_ids: FastMap<u64, String>,
    mappings: FastMap<u64, ModuleId>,
}

impl Universal {
    /// Takes an event of `Universal.System`. Its writers differ in the names of fields, so they go by position.
    pub fn add(
        &mut self,
        writer: &mut TraceWriter,
        process: ProcessId,
        time_ns: i64,
        name: &str,
        fields: &Decoded,
    ) -> Option<()> {
        let mut numbers = fields.iter().filter_map(|(_, value)| value.bits());
        let text = fields
            .iter()
            .find(|(_, value)| matches!(value, Value::Bytes(_)))
            .map(|(field, value)| field.text(value));
        match name {
            "ExistingProcess" | "ProcessCreate" => {
                let row = &mut writer.names.processes[process];
                row.name = text;
                row.start_ns = row.start_ns.or((name == "ProcessCreate").then_some(time_ns));
            }
            "ProcessExit" => writer.names.processes[process].end_ns = Some(time_ns),
            "ProcessMappingMetadata" => {
                let about: serde_json::Value = serde_json::from_str(&text?).ok()?;
                self.build_ids.insert(numbers.next()?, about["build_id"].as_str()?.to_lowercase());
            }
            "ProcessMapping" => {
                let id = numbers.next()?;
                let start = numbers.next()?;
                let end = numbers.next()?;
                let module_address = numbers.next()?;
                let build_id = numbers.next().and_then(|about| self.build_ids.get(&about)).cloned();
                let module =
                    writer.module(&Module { build_id, is_kernel: start >> 63 == 1, ..Module::at(text?) });
                self.mappings.insert(id, module);
                let code = Code::Image { module, module_address };
                writer.load(Some(process), Region { start, size: end.checked_sub(start)?, code }, None);
            }
            "ProcessSymbol" => {
                let mapping = numbers.nth(1)?;
                let start = numbers.next()?;
                let end = numbers.next()?;
                let code =
                    Code::Method { module: self.mappings.get(&mapping).copied(), name: writer.name(&text?) };
                writer.load(Some(process), Region { start, size: end.checked_sub(start)?, code }, None);
            }
            _ => {}
        }
        Some(())
    }
}
