//! PerfView's `.scenarioSet.xml`: patterns for stack files, each of which is a scenario with a name.

use std::path::{Path, PathBuf};

use regex::RegexBuilder;
use tracewell_base::{FastMap, Input, Progress, decode_text};
use tracewell_model::tables::{Cost, Sample};
use tracewell_model::{IdTranslator, Trace, TraceWriter};

use crate::error::{Error, InFile, Result};
use crate::import::open_files;
use crate::options::OpenOptions;
use crate::set::{UNREADABLE, files_under};

pub fn recognises_scenarios(input: &Input) -> bool {
    let head = decode_text(input.slice("", 0, 4096).reader()).unwrap_or_default();
    head.trim_start().starts_with('<') && head.contains("<ScenarioSet")
}

/// Each name with its file. A later file replaces an earlier one of the same name.
fn scenarios(
    xml: &str,
    folder: &Path,
) -> std::result::Result<Vec<(String, PathBuf)>, Box<dyn std::error::Error>> {
    let document = tracewell_base::xml::parse(xml)?;
    let mut found = Vec::new();
    let pattern = |text: &str| RegexBuilder::new(text).case_insensitive(true).build();
    for element in document.root_element().children().filter(|node| node.has_tag_name("Scenarios")) {
        let files =
            element.attribute("files").ok_or("a Scenarios element has no `files`")?.replace('\\', "/");
        let fixed =
            files.split(['*', '?']).next().and_then(|start| start.rfind('/')).map_or(0, |slash| slash + 1);
        let wildcard = regex::escape(&files[fixed..]).replace(r"\*", "([^/]*)").replace(r"\?", "[^/]");
        let wildcard = pattern(&format!("(?:^|/){wildcard}$"))?;
        let [include, exclude] =
            ["includePattern", "excludePattern"].map(|name| element.attribute(name).map(pattern).transpose());
        let include = include?;
        let exclude = exclude?;
        let template = pattern(r"\$(\d+)")?
            .replace_all(element.attribute("namePattern").unwrap_or("scenario $1"), "$${$1}")
            .into_owned();
        for file in files_under(&folder.join(&files[..fixed]))? {
            let path = file.to_string_lossy().replace('\\', "/");
            let matches = |pattern: &regex::Regex| {
                pattern.is_match(&path) || pattern.is_match(&path.replace('/', "\\"))
            };
            if let Some(parts) = wildcard
                .captures(&path)
                .filter(|_| include.as_ref().is_none_or(matches) && !exclude.as_ref().is_some_and(matches))
            {
                let mut name = String::new();
                parts.expand(&template, &mut name);
                match found.iter_mut().find(|(known, _)| *known == name) {
                    Some(earlier) => *earlier = (name, file),
                    None => found.push((name, file)),
                }
            }
        }
    }
    Ok(found)
}

/// The files that a scenario set stands for, or none if `path` is anything else.
pub fn scenario_files(path: &Path) -> Vec<PathBuf> {
    let find = || {
        let input = path.is_file().then(|| Input::open(path))?.ok().filter(recognises_scenarios)?;
        scenarios(&decode_text(input.reader()).ok()?, &std::path::absolute(path).ok()?.with_file_name(""))
            .ok()
    };
    find().into_iter().flatten().map(|(_, file)| file).collect()
}

pub fn open_scenarios(
    input: &Input,
    path: &Path,
    options: &OpenOptions,
    progress: &Progress,
) -> Result<Trace> {
    let folder = std::path::absolute(path).in_file(input.name())?.with_file_name("");
    let found =
        scenarios(&decode_text(input.reader()).in_file(input.name())?, &folder).in_file(input.name())?;
    if found.is_empty() {
        return Err(Error::new(input.name(), "no file matches this scenario set's patterns"));
    }
    let mut writer = TraceWriter::default();
    writer.manifest.source = "set".into();
    for (scenario, (name, file)) in (0..).zip(found) {
        let member = match open_files(&[file], options, progress) {
            Ok(member) => member,
            Err(cause) => {
                writer.diagnose_with(&UNREADABLE, None, || cause.to_string());
                continue;
            }
        };
        let (mut ids, mut sums) =
            (IdTranslator::new(&member.names, &mut writer), FastMap::<_, (f64, f64)>::default());
        let add = |sample: Sample| {
            let sum = sums.entry(sample.stack).or_default();
            *sum = (sum.0 + sample.weight, sum.1 + f64::from(sample.count));
        };
        member.for_each(add).in_file(&name)?;
        let trace = writer.name(&name);
        let frame = writer.named_frame(&name);
        let top = writer.stack(None, frame);
        for (stack, (weight, count)) in sums {
            let stack = stack
                .and_then(|stack| ids.stack(stack, &mut writer))
                .map_or(top, |stack| writer.join_stacks(top, stack));
            writer.push(&Cost {
                time_ns: 0,
                scenario,
                trace,
                host: None,
                build: None,
                date: None,
                weight,
                count,
                stack: Some(stack),
            });
            writer.manifest.records += 1;
        }
    }
    writer.seal().in_file(input.name())
}
