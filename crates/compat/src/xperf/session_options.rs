//! What the options of one `-start` or `-on` say to record.

use std::ffi::OsString;

use anyhow::Result;
use tracewell_record::flags::{self, FlagChange, Flags};
use tracewell_record::provider::{Provider, Source};
use tracewell_record::{DEFAULT_HZ, Options, Scope, StackCache, stack_events};

use crate::clauses::{Clause, plain};
use crate::files::read_text;
use crate::recordings;
use crate::tool::{Tool, wrong};

pub const KERNEL_SESSION: &str = "NT Kernel Logger";
pub const KERNEL_FILE: &str = "kernel.etl";
pub const USER_FILE: &str = "user.etl";
const DEFAULT_BUFFER_KB: u32 = 64;
const DEFAULT_MOST_BUFFERS: u32 = 320;
const SMALLEST_RING_KB: u64 = 256;
const LARGEST_RING_KB: u64 = 1 << 32;
/// The bits of ETW's `EnableProperty`.
const WITH_USER: u8 = 1;
const WITH_TERMINAL_SESSION: u8 = 2;
const WITH_STACKS: u8 = 4;

pub fn name_of(session: Option<&str>) -> String {
    recordings::name_of(Tool::Xperf, session.filter(|session| !session.eq_ignore_ascii_case(KERNEL_SESSION)))
}

pub fn rate(clause: &Clause) -> Result<u32> {
    let interval = clause.arguments.iter().find(|word| !word.eq_ignore_ascii_case("cached"));
    interval.map_or(Ok(DEFAULT_HZ), |interval| recordings::rate_of(interval))
}

/// `NAME[:KEYWORDS[:LEVEL[:EXTRAS]]]`, where the extras are a mask, or a list whose quotes a shell may have taken.
fn provider(text: &str) -> Result<Provider, String> {
    let end = text.match_indices(':').nth(2).map_or(text.len(), |(at, _)| at);
    let mut provider = Provider::from(Source::parse_etw(&text[..end])?);
    for extra in text[end..].split([':', '\'', ',']).map(str::trim).filter(|extra| !extra.is_empty()) {
        let mask = match &*extra.to_lowercase() {
            "sid" => WITH_USER,
            "tsid" => WITH_TERMINAL_SESSION,
            "stack" => WITH_STACKS,
            other => tracewell_base::parse_whole::<u8>(other)
                .filter(|&mask| mask <= WITH_USER | WITH_TERMINAL_SESSION | WITH_STACKS)
                .ok_or(format!("`{extra}` is not stack, sid or tsid"))?,
        };
        provider.etw.with_user |= mask & WITH_USER != 0;
        provider.etw.with_terminal_session |= mask & WITH_TERMINAL_SESSION != 0;
        provider.has_stacks |= mask & WITH_STACKS != 0;
    }
    Ok(provider)
}

/// Several, joined by `+`.
pub fn providers(list: &str) -> Result<Vec<Provider>> {
    let read = |word: &str| provider(word).map_err(|problem| wrong(format!("{word}: {problem}")));
    plain(list).split('+').map(str::trim).filter(|word| !word.is_empty()).map(read).collect()
}

/// Spaces part the words, except within double quotes.
fn words_of_command(line: &str) -> Vec<OsString> {
    let mut is_quoted = false;
    let ends_word = move |letter: char| {
        is_quoted ^= letter == '"';
        letter.is_whitespace() && !is_quoted
    };
    line.split(ends_word).filter(|word| !word.is_empty()).map(|word| word.replace('"', "").into()).collect()
}

/// A stack option gives stacks only if its flag is on.
struct StackNeed {
    option: String,
    flag: String,
}

/// `-pmc COUNTER,COUNTER EVENT+EVENT [strict]`.
fn read_counters(clause: &Clause, options: &mut Options) -> Result<()> {
    let words: Vec<_> = clause.arguments.iter().filter(|word| !word.eq_ignore_ascii_case("strict")).collect();
    let [counters, events] = words[..] else {
        return Err(wrong("-pmc takes the counters, and then the events at which to read them"));
    };
    recordings::read_counters_at(options, counters.split(','), events.split(['+', ','])).map_err(wrong)
}

pub struct Session {
    pub options: Options,
    is_kernel: bool,
    /// The argument of each `-on`.
    turned_on: Vec<String>,
    stack_needs: Vec<StackNeed>,
    file_bytes: Option<u64>,
    file_mode: String,
}

impl Session {
    pub fn parse(clauses: &[Clause]) -> Result<Self> {
        let start = clauses.iter().find(|clause| clause.name == "start");
        let name = name_of(start.map(Clause::optional).transpose()?.flatten());
        let is_kernel = name == name_of(None);
        let mut options = recordings::new_options(name, if is_kernel { KERNEL_FILE } else { USER_FILE });
        options.etw.is_one_of_several = true;
        let mut session = Self {
            options: Options { stack_hooks: Some(Vec::new()), ..options },
            is_kernel,
            turned_on: Vec::new(),
            stack_needs: Vec::new(),
            file_bytes: None,
            file_mode: "sequential".into(),
        };
        for clause in clauses {
            session.add(clause)?;
        }
        if session.turned_on.is_empty() {
            return Err(wrong("a session needs -on, with its flags or providers, or -heap"));
        }
        if clauses.iter().any(|clause| clause.name.starts_with("pid"))
            && !session.options.flags.has(flags::HEAP)
        {
            return Err(wrong("-pids and -pidnewprocess belong to -heap"));
        }
        session.set_limits()?;
        Ok(session)
    }

    fn add(&mut self, clause: &Clause) -> Result<()> {
        let options = &mut self.options;
        match &*clause.name {
            "start" => {}
            "on" | "boottrace" => self.turn_on(clause.one()?)?,
            "heap" => clause.none().and_then(|()| self.turn_on(flags::HEAP))?,
            "pids" => options.etw.heap_pids.extend(clause.numbers::<u32>()?),
            "pidnewprocess" => {
                options.command = words_of_command(&clause.arguments.join(" "));
                options.scope = Scope::Command;
                options.keeps_whole_log = true;
            }
            "stackcaching" => {
                let [buckets, kilobytes] = clause.numbers()?[..] else {
                    return Err(wrong("-stackcaching takes the number of buckets, and the size in KB"));
                };
                options.etw.stack_cache = Some(StackCache { buckets, kilobytes });
            }
            "pmc" => read_counters(clause, options)?,
            // Every buffer is written as the session is saved.
            "flushtimer" => _ = clause.number::<u32>()?,
            "stackwalk" => self.walk_stacks(clause.one()?)?,
            "f" => options.output = clause.one()?.into(),
            "buffersize" => options.buffers.each_kb = Some(clause.number()?),
            "minbuffers" => options.buffers.fewest = Some(clause.number()?),
            "maxbuffers" => options.buffers.most = Some(clause.number()?),
            "maxfile" => {
                let megabytes: u32 = clause.number()?;
                self.file_bytes = (megabytes > 0).then_some(u64::from(megabytes) << 20);
            }
            "filemode" => self.file_mode = clause.one()?.to_lowercase(),
            "buffering" => {
                clause.none()?;
                options.buffers.hold_the_ring = true;
            }
            "setprofint" => options.hz = rate(clause)?,
            "pmcprofile" => {
                for name in clause.one()?.split(',') {
                    recordings::add_counter(options, name, None);
                }
            }
            "clocktype" if clause.one()?.eq_ignore_ascii_case("PerfCounter") => {}
            other => return Err(Tool::Xperf.unsupported(format_args!("-{other}"))),
        }
        Ok(())
    }

    fn turn_on(&mut self, list: &str) -> Result<()> {
        self.turned_on.push(list.into());
        for word in plain(list).split('+').map(str::trim).filter(|word| !word.is_empty()) {
            match word.parse::<FlagChange>() {
                Ok(change) if !change.has_all => self.options.flags.apply(&change),
                Err(problem) if self.is_kernel && !word.contains(['-', ':', '*']) => {
                    return Err(wrong(problem));
                }
                _ => providers(word)?.into_iter().for_each(|provider| self.options.add_provider(provider)),
            }
        }
        Ok(())
    }

    /// `list` may be `@FILE`, in which `!` starts a comment.
    fn walk_stacks(&mut self, list: &str) -> Result<()> {
        let text = list.strip_prefix('@').map_or(Ok(list.into()), |file| read_text(file.as_ref()))?;
        let lines = text.lines().filter_map(|line| line.split('!').next());
        for word in lines.flat_map(|line| line.split(['+', ' ', '\t', ','])).filter(|word| !word.is_empty()) {
            for flag in self.add_stacks(word)?.iter() {
                self.stack_needs.push(StackNeed { option: word.into(), flag: flag.into() });
            }
        }
        Ok(())
    }

    /// Returns the flags that the option needs.
    fn add_stacks(&mut self, option: &str) -> Result<Flags> {
        if let Some(event) = stack_events::find(option) {
            self.options.add_stack_event(event);
            return Ok(Flags::of(event.flag));
        }
        // Our own addition: a flag stands for all of its events.
        let Ok(FlagChange { added, has_all: false, .. }) = option.parse() else {
            let problem =
                format!("`{option}` is not a stack option; `tracewell xperf -help stackwalk` lists them");
            return Err(wrong(problem));
        };
        self.options.stacks.extend(&added);
        let events = added.iter().flat_map(stack_events::of_flag);
        self.options.stack_hooks.get_or_insert_default().extend(events.map(|event| event.hook));
        Ok(added)
    }

    fn set_limits(&mut self) -> Result<()> {
        let options = &mut self.options;
        let buffers = &options.buffers;
        if buffers.hold_the_ring {
            let count = buffers.most.max(buffers.fewest).unwrap_or(DEFAULT_MOST_BUFFERS);
            let kilobytes = u64::from(buffers.each_kb.unwrap_or(DEFAULT_BUFFER_KB)) * u64::from(count);
            options.ring_bytes = Some(kilobytes.clamp(SMALLEST_RING_KB, LARGEST_RING_KB) << 10);
            return Ok(());
        }
        let mode = &*self.file_mode;
        match (mode, self.file_bytes) {
            ("sequential", bytes) => options.limit_bytes = bytes,
            ("circular" | "newfile", None) => return Err(wrong(format!("-filemode {mode} needs -maxfile"))),
            ("circular", bytes) => options.ring_bytes = bytes,
            ("newfile", bytes) => options.rotate_bytes = bytes,
            _ => return Err(Tool::Xperf.unsupported(format_args!("-filemode {mode}"))),
        }
        Ok(())
    }

    /// One for each stack option whose flag is off.
    pub fn warnings(&self) -> Vec<String> {
        let recorded = self.options.all_flags();
        let typed = self.turned_on.join("+");
        let group = flags::GROUPS.iter().find(|(group, _)| group.eq_ignore_ascii_case(&typed));
        let on = group.map_or(&*typed, |(group, _)| group);
        let warn = |StackNeed { option, flag }: &StackNeed| {
            format!(
                "warning: {on} has no {flag}, so -stackwalk {option} gives no stacks. Add it: -on {on}+{flag}"
            )
        };
        self.stack_needs.iter().filter(|need| !recorded.has(&need.flag)).map(warn).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(line: &str) -> Result<Options> {
        Session::parse(&crate::clauses::parse(&Vec::from_iter(line.split(' ').map(String::from))))
            .map(|session| session.options)
    }

    #[test]
    fn a_provider_has_its_extras_with_or_without_quotes() {
        for text in ["Mine:0x1f:4:'stack,sid'", "Mine:1F:0x4:stack,SID", "Mine:1f:4:0x5"] {
            let Provider { source, has_stacks, etw, .. } = provider(text).unwrap();
            assert_eq!(
                source,
                Source::Etw { provider: "Mine".into(), event: None, keywords: Some(31), level: Some(4) }
            );
            assert_eq!((has_stacks, etw.with_user, etw.with_terminal_session), (true, true, false));
        }
    }

    #[test]
    fn a_heap_session_takes_running_processes_or_a_new_one() {
        let running =
            options("-start h -heap -Pids 7 9 -stackwalk HeapAlloc -stackcaching 256 3072").unwrap();
        assert!(running.flags.has(flags::HEAP) && running.etw.heap_pids == [7, 9]);
        assert_eq!(running.etw.stack_cache, Some(StackCache { buckets: 256, kilobytes: 3072 }));
        let new = options(r#"-start h -heap -PidNewProcess "my app.exe" /fast"#).unwrap();
        assert_eq!(new.command, ["my app.exe", "/fast"]);
        assert!(
            options("-on base -pids 7").is_err() && options("-on base -pmc TotalCycles Nothing").is_err()
        );
    }

    #[test]
    fn file_modes_become_limits() {
        let limits = |line| {
            options(line).map(|all| {
                [all.limit_bytes, all.ring_bytes, all.rotate_bytes].map(|bytes| bytes.unwrap_or(0) >> 20)
            })
        };
        assert_eq!(limits("-on base -maxfile 5").unwrap(), [5, 0, 0]);
        assert_eq!(limits("–on base –MaxFile 5 –FileMode Circular").unwrap(), [0, 5, 0]);
        assert_eq!(limits("-on base -maxfile 5 -filemode newfile").unwrap(), [0, 0, 5]);
        assert_eq!(limits("-on base -buffering -buffersize 1024 -minbuffers 30").unwrap(), [0, 30, 0]);
        assert!(limits("-on base -filemode circular").unwrap_err().to_string().contains("-maxfile"));
        let all = options("-on Latency -stackwalk Profile+0x0524 -setprofint 1221").unwrap();
        assert_eq!((all.hz, all.stack_hooks), (8190, Some(vec![0x0F2E, 0x0524])));
    }
}
