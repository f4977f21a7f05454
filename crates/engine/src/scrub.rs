//! Takes out of a trace what its owner may not want to hand on: command lines, and the folders of users' files.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use tracewell_model::tables::{Counter, Event};
use tracewell_model::{Batch, ByteColumn, Column, GroupInfo, Id, Kind, Row, RowStore, Table, Trace};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// The folders of an absolute path or a URL within any text. Only a Windows or a home folder may hold spaces.
static FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?xi) (?<before> ^ | [\s"'=(\[,;] )
        (?<folders> (?: [a-z]:[\\/] | \\;? | /(?:home|users)/ ) (?: \\; | [^"!;|<>\n] )* [\\/] | (?: [a-z]+:/ | ~ )? / [^\s"!;|<>]* / )"#,
    )
});
static SYSTEM_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^ (?: /(?:usr|lib|lib32|lib64|bin|sbin|boot|proc|sys|system)/ | \\systemroot\\
        | (?: (?:\\\?\?\\)? [a-z]: | \\device\\harddiskvolume\d+ ) \\ (?:windows|program\ files[^\\]*) \\ )",
    )
});
static PERSONAL_FOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[\\/](?:home|users)[\\/]"));
static PRIVATE_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)command_?line|cmd_?line|(?:computer|host|machine|domain)_?name|^(?:command|args|argv|arguments|environment|envp)$",
    )
});

/// Cuts each path that is not the system's down to its file name.
fn scrub_text(text: &str) -> String {
    // Other tools' files give a process as a frame, with its arguments.
    let text =
        text.find(" Args: ").filter(|_| text.starts_with("Process")).map_or(text, |at| &text[..at + 7]);
    let kept = |found: &Captures<'_>| {
        let folders = &found["folders"];
        let is_public = SYSTEM_FOLDER.is_match(folders) && !PERSONAL_FOLDER.is_match(folders);
        found[if is_public { 0 } else { 1 }].to_owned()
    };
    FOLDERS.replace_all(text, kept).into_owned()
}

fn scrub_json(value: &mut Value) {
    match value {
        Value::String(text) => *text = scrub_text(text),
        Value::Array(items) => items.iter_mut().for_each(scrub_json),
        Value::Object(fields) => {
            fields.retain(|name, _| !PRIVATE_FIELD.is_match(name));
            fields.values_mut().for_each(scrub_json);
        }
        _ => {}
    }
}

fn scrub_cell(bytes: &[u8]) -> String {
    match serde_json::from_slice(bytes) {
        Ok(mut fields @ Value::Object(_)) => {
            scrub_json(&mut fields);
            fields.to_string()
        }
        _ => scrub_text(&String::from_utf8_lossy(bytes)),
    }
}

/// A counter's path is no file's, and only its first part, `\\MACHINE`, is private.
fn scrub_counter(path: &str) -> String {
    path.strip_prefix(r"\\").and_then(|rest| Some(&rest[rest.find('\\')?..])).unwrap_or(path).into()
}

struct ScrubbedRows {
    store: Box<dyn RowStore>,
    /// For each type of event, whether it lists the machine's names, addresses and devices.
    describes_machine: Vec<bool>,
}

impl RowStore for ScrubbedRows {
    fn groups(&self, table: &Table) -> &[GroupInfo] {
        self.store.groups(table)
    }

    fn read(&self, table: &Table, group: usize, columns: &[usize]) -> tracewell_model::Result<Batch> {
        let mut batch = self.store.read(table, group, columns)?;
        let type_column = table.position("event").filter(|_| table.name == Event::TABLE.name);
        let types = type_column.map(|column| self.store.read(table, group, &[column])).transpose()?;
        let is_private = |row: usize| {
            types
                .as_ref()
                .and_then(|types| types.columns[0].int(row))
                .is_some_and(|id| self.describes_machine[id as usize])
        };
        for (column, &position) in batch.columns.iter_mut().zip(columns) {
            let Column::Bytes(cells) = column else { continue };
            // Bytes of an unknown layout can hold anything, so they go.
            let is_text = table.columns[position].kind == Kind::Text;
            let mut scrubbed = ByteColumn::default();
            for row in 0..batch.rows {
                scrubbed.push(
                    cells
                        .get(row)
                        .filter(|_| is_text && !is_private(row))
                        .map(scrub_cell)
                        .as_deref()
                        .map(str::as_bytes),
                );
            }
            *cells = scrubbed;
        }
        Ok(batch)
    }
}

/// Texts that differed may now be equal: [`crate::combine`] makes them one again.
pub fn scrub(trace: Trace) -> tracewell_model::Result<Trace> {
    let mut is_counter = vec![false; trace.names.strings.len()];
    trace.for_each(|reading: Counter| is_counter[reading.name.index()] = true)?;
    let Trace { mut manifest, mut names, store } = trace;
    (manifest.command, manifest.machine.name, manifest.notes, manifest.layout) = (None, None, None, None);
    names.configuration.clear();
    names
        .processes
        .iter_mut()
        .for_each(|process| (process.command_line, process.working_folder) = (None, None));
    for (name, is_counter) in names.strings.iter_mut().zip(is_counter) {
        name.text = if is_counter { scrub_counter(&name.text) } else { scrub_text(&name.text) };
    }
    let texts = (names.modules.iter_mut())
        .flat_map(|module| module.pdb_path.iter_mut().chain([&mut module.path]))
        .chain(names.processes.iter_mut().flat_map(|process| &mut process.name))
        .chain(names.threads.iter_mut().flat_map(|thread| &mut thread.name))
        .chain(names.event_types.iter_mut().map(|event| &mut event.name))
        .chain(
            names
                .diagnostics
                .iter_mut()
                .flat_map(|problem| problem.remedy.iter_mut().chain([&mut problem.message])),
        );
    texts.for_each(|text| *text = scrub_text(text));
    let describes_machine = (names.event_types.iter())
        .map(|event| {
            [&event.provider, &event.name]
                .iter()
                .any(|name| ["SystemConfig", "SysConfig"].iter().any(|class| name.starts_with(class)))
        })
        .collect();
    Ok(Trace { manifest, names, store: Box::new(ScrubbedRows { store, describes_machine }) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_system_folders_stay() {
        for (text, expected) in [
            ("/home/a b/work/app!main", "app!main"),
            (r"C:\Users\a b\My Work\app.exe", "app.exe"),
            (r"\Device\HarddiskVolume2\Users\a\x.dll", "x.dll"),
            ("cannot read /tmp/secret/a.so (gone)", "cannot read a.so (gone)"),
            ("file:///home/a/app.js", "app.js"),
            (r"\Device\Mup\;LanmanRedirector\;Z:00a1\server\team\plan.txt", "plan.txt"),
            (r"\;Z:00a1\server\team\plan.txt", "plan.txt"),
            ("/usr/home/a/app", "app"),
            ("Process64 app (7) Args: --token x", "Process64 app (7) Args: "),
        ] {
            assert_eq!(scrub_text(text), expected);
        }
        for text in
            ["/usr/lib/libc.so.6", r"C:\Windows\System32\ntdll.dll", "net/http.(*conn).serve", "operator/"]
        {
            assert_eq!(scrub_text(text), text);
        }
        assert_eq!(
            scrub_cell(br#"{"CommandLine":"a -p x","File":"/root/a/b","n":1}"#),
            r#"{"File":"b","n":1}"#
        );
    }
}
