//! Ready-made groupings. On Windows they are PerfView's own. Elsewhere names hold `-` and `+`, at which `%`
//! would stop, and the system lives in other folders.

use tracewell_model::ProcessId;
use tracewell_model::tables::Process;

use crate::{Analysis, Error, Result, Selection};

pub struct Preset {
    pub name: &'static str,
    pub description: &'static str,
    windows: &'static str,
    elsewhere: Option<&'static str>,
}

const JUST_MY_APP: &str = "just-my-app";
/// What follows the rule that spares the app.
const THE_REST: &str = ";!=>OTHER";
/// A process's frame may hold a `!` in its arguments, which does not make it a module.
pub(super) const BY_MODULE: &str = r"@^Process\d* ->;@^(?:[^!]*[\\/])?([^!\\/]*)!->module $1";

const fn preset(name: &'static str, description: &'static str, windows: &'static str) -> Preset {
    Preset { name, description, windows, elsewhere: None }
}

impl Preset {
    const fn or_elsewhere(self, rules: &'static str) -> Self {
        Self { elsewhere: Some(rules), ..self }
    }
}

pub const PRESETS: &[Preset] = &[
    preset(JUST_MY_APP, "Your program's folder in full; other code only where it was entered", ""),
    preset("modules", "A frame for each module", "{%}!->module $1").or_elsewhere(BY_MODULE),
    preset("module-entries", "Each module where it was entered", "{%}!=>module $1")
        .or_elsewhere(r"@^Process\d* ->;@^(?:[^!]*[\\/])?([^!\\/]*)!=>module $1"),
    preset("full-path-module-entries", "The same, telling modules apart by folder", "{*}!=>module $1"),
    preset("classes", "A frame for each class", "{%!*}.%(->class $1;{%!*}::->class $1"),
    preset("class-entries", "Each class where it was entered", "{%!*}.%(=>class $1;{%!*}::=>class $1"),
    preset("fold-threads", "All threads of a process as one", "Thread -> AllThreads"),
    preset(
        "aspnet-just-my-app",
        "An ASP.NET site's own code in full",
        r"\Temporary ASP.NET Files\->;!dynamicClass.S->;!=>OTHER",
    ),
    preset(
        "clr-os-entries",
        "The runtime, its libraries and the system, each where it was entered",
        r"\Temporary ASP.NET Files\->;v4.0.30319\%!=>CLR;v2.0.50727\%!=>CLR;mscoree=>CLR;\mscorlib.*!=>LIB;\System.Xaml.*!=>WPF;\System.*!=>LIB;Presentation%=>WPF;WindowsBase%=>WPF;system32\*!=>OS;syswow64\*!=>OS;{%}!=> module $1",
    )
    .or_elsewhere(
        r"@^Process\d* ->;@lib(coreclr|clrjit|hostfxr|hostpolicy)\.so!=>CLR;@(^|/)System\.[^/!]*!=>LIB;@^(/usr)?/lib(32|64)?/[^!]*!|^\[?(kernel|vmlinux|vdso)[^/!]*!|\.ko!=>OS;@^(?:[^!]*/)?([^!/]*)!=>module $1",
    ),
    preset("framework", ".NET's own libraries where they were entered", "mscorlib!=>LIB;System%!=>LIB;"),
    preset("ignore-pid-tid", "Processes and threads without their ids", "^Process% {%}->$1;^Thread->Thread;")
        .or_elsewhere(r"@^Process\d* (\S+)->$1;@^Thread( |$)->Thread"),
    preset(
        "ignore-paths",
        "The same, and modules without their folders",
        "^Process% {%}->$1;^Thread->Thread;{%}!{*}->$1!$2",
    )
    .or_elsewhere(r"@^Process\d* (\S+)->$1;@^Thread( |$)->Thread;@^(?:[^!]*[\\/])?([^!\\/]*)!(.*)->$1!$2"),
];

/// The rules of one preset for two traces together. Each may have its app in another folder.
pub fn rules_for_both(earlier: &str, later: &str) -> String {
    match earlier.strip_suffix(THE_REST) {
        Some(app) if !later.contains(app) => format!("{app};{later}"),
        _ => later.into(),
    }
}

impl Analysis {
    /// The group rules that a preset stands for in this trace.
    pub fn preset_rules(&self, name: &str, selection: &Selection) -> Result<String> {
        let preset =
            PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(&name.replace([' ', '_'], "-")));
        let preset = preset
            .ok_or_else(|| Error::unknown("grouping", name, PRESETS.iter().map(|preset| preset.name)))?;
        if preset.name == JUST_MY_APP {
            return self.just_my_app(selection);
        }
        let is_windows = self.trace.names.processes.iter().any(|process| process.is_windows);
        Ok(preset.elsewhere.filter(|_| !is_windows).unwrap_or(preset.windows).into())
    }

    /// The app is the busiest of the chosen processes.
    fn just_my_app(&self, selection: &Selection) -> Result<String> {
        let names = &self.trace.names;
        let chosen = selection.chosen_processes(names)?;
        let range = selection.range();
        let candidates = names.processes.entries().filter(|&(id, process)| {
            let is_alive =
                range.overlaps(process.start_ns.unwrap_or(i64::MIN), process.end_ns.unwrap_or(i64::MAX));
            is_alive && process.pid != Some(0) && chosen.as_ref().is_none_or(|chosen| chosen[id])
        });
        let app = candidates.max_by_key(|(_, process)| process.cpu_ns);
        let path = app.and_then(|(id, process)| {
            self.executable(id, process).or(Some(process.program_and_arguments().0))
        });
        let Some((folder, _)) = path.and_then(|path| path.rsplit_once(['/', '\\'])) else {
            let advice = "the trace does not say where the program lay; give its folder with `--group 'FOLDER->;!=>OTHER'`";
            return Err(Error::NoMatch(format!("{JUST_MY_APP}: {advice}")));
        };
        // Spelled as codes, since a folder's name may hold anything, even `;` or `->`.
        let literal = |text: &str| -> String {
            text.chars()
                .map(|c| {
                    if c.is_alphanumeric() || c == '/' {
                        c.into()
                    } else {
                        format!("\\x{{{:x}}}", u32::from(c))
                    }
                })
                .collect()
        };
        Ok(match folder.rsplit_once('\\') {
            Some((_, last)) => format!(r"@\\{}\\[^\\!]*!->{THE_REST}", literal(last)),
            None => format!("@^{}[/\\\\][^/\\\\!]*!->{THE_REST}", literal(folder)),
        })
    }

    /// The image that has the process's name, which Linux cuts short; else its first, as for a script.
    fn executable(&self, id: ProcessId, process: &Process) -> Option<&str> {
        let names = &self.trace.names;
        let mapped = names.mappings.iter().filter(|mapping| mapping.process == Some(id));
        let mut modules = mapped.map(|mapping| &names.modules[mapping.module]);
        let name = process.name.as_deref()?.to_lowercase();
        let named = modules.clone().find(|module| module.short_name().to_lowercase().starts_with(&name));
        named.or_else(|| modules.next().filter(|_| !process.is_windows)).map(|module| &*module.path)
    }
}
