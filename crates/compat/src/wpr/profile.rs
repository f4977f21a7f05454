//! Reads WPR's `.wprp` files. A definition has an `Id`, others refer to it by `Value`, and `Base` inherits from it.

use std::collections::HashMap;

use roxmltree::{Document, Node};
use tracewell_base::xml::{self, attribute, children};
use tracewell_record::provider::{Choice, EtwSettings, Provider, Source, parse_level};
use tracewell_record::{Options, StackCache, flags, stack_events};

use super::built_in;
use crate::recordings;

type Element<'a> = Node<'a, 'a>;
type Result<T> = std::result::Result<T, String>;

const LONGEST_LINEAGE: usize = 64;
/// WPR's words where they are not xperf's without the underscores.
const KEYWORDS: &[(&str, &str)] = &[
    ("ProcessThread", "PROC_THREAD"),
    ("SampledProfile", "PROFILE"),
    ("ReadyThread", "DISPATCHER"),
    ("ProcessCounter", "PERF_COUNTER"),
    ("SystemCall", "SYSCALL"),
    ("ThreadPriority", "PRIORITY"),
    ("VirtualAllocation", "VIRT_ALLOC"),
    ("MemoryInfo", "MEMINFO"),
    ("MemoryInfoWS", "MEMINFO_WS"),
    ("RegistryHive", "REG_HIVE"),
    ("ReferenceSet", "REFSET"),
    ("KernelQueue", "KQUEUE"),
    ("ClockInterrupt", "CLOCKINT"),
    ("InterProcessorInterrupt", "IPI"),
    ("ContiguousMemoryGeneration", "CONTMEMGEN"),
    ("FilterIO", "FLT_IO"),
    ("FilterIOInit", "FLT_IO_INIT"),
    ("FilterIOFastIO", "FLT_FASTIO"),
    ("FilterIOFailure", "FLT_IO_FAILURE"),
    ("Handle", "OB_HANDLE"),
    ("Object", "OB_OBJECT"),
];
const STACKS: &[(&str, &str)] = &[
    ("SampledProfile", "Profile"),
    ("SystemCallEnter", "SyscallEnter"),
    ("SystemCallExit", "SyscallExit"),
    ("VirtualAllocation", "VirtualAlloc"),
    ("HeapAllocation", "HeapAlloc"),
    ("HeapReallocation", "HeapRealloc"),
    ("PoolAllocation", "PoolAlloc"),
    ("TimerPeriodic", "TimerSetPeriodic"),
    ("TimerOneShot", "TimerSetOneShot"),
];

fn renamed<'a>(table: &[(&str, &'a str)], word: &'a str) -> &'a str {
    table.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(word)).map_or(word, |(_, ours)| ours)
}

fn is(element: Element<'_>, name: &str, wanted: &str) -> bool {
    attribute(element, name).is_some_and(|own| own.eq_ignore_ascii_case(wanted))
}

fn value<'a>(element: Element<'a>) -> &'a str {
    attribute(element, "Value").unwrap_or_default()
}

fn number<T: TryFrom<i128>>(element: Element<'_>) -> Result<T> {
    xml::optional_number(element, "Value")?.ok_or_else(|| xml::at(element, "a Value is missing"))
}

/// A provider's keyword is in hex, with or without `0x`.
fn keyword(element: Element<'_>) -> Result<u64> {
    u64::from_str_radix(value(element).trim(), 16).or_else(|_| number(element))
}

/// A list's `Operation` sets, adds to or removes from what was inherited.
fn apply<'a>(items: &mut Vec<Element<'a>>, list: Element<'a>) -> Result<()> {
    let own = list.children().filter(Node::is_element);
    match &*attribute(list, "Operation").unwrap_or("set").to_lowercase() {
        "set" => *items = own.collect(),
        "add" | "union" => items.extend(own),
        "remove" => items.retain(|item| !own.clone().any(|removed| is(*item, "Value", value(removed)))),
        other => {
            return Err(xml::at(list, format_args!("the Operation `{other}` is not Set, Add or Remove")));
        }
    }
    Ok(())
}

/// A definition and those that it inherits from, the most basic first.
struct Lineage<'a>(Vec<Element<'a>>);

impl<'a> Lineage<'a> {
    fn attribute(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rev().find_map(|&element| attribute(element, name))
    }

    fn is_set(&self, name: &str) -> bool {
        self.attribute(name).is_some_and(|text| text == "1" || text.eq_ignore_ascii_case("true"))
    }

    fn child(&self, name: &'static str) -> Option<Element<'a>> {
        self.0.iter().flat_map(|&element| children(element, name)).last()
    }

    fn list(&self, name: &'static str) -> Result<Vec<Element<'a>>> {
        let mut items = Vec::new();
        self.0
            .iter()
            .flat_map(|&element| children(element, name))
            .try_for_each(|list| apply(&mut items, list))?;
        Ok(items)
    }

    fn keywords(&self, list: &'static str) -> Result<Option<u64>> {
        let all = self.list(list)?.into_iter().map(keyword).collect::<Result<Vec<_>>>()?;
        Ok(all.into_iter().reduce(|all, bits| all | bits))
    }

    fn choice<T>(
        &self,
        list: &'static str,
        read: impl Fn(Element<'a>) -> Result<T>,
    ) -> Result<Option<Choice<T>>> {
        let keeps =
            self.child(list).is_some_and(|list| !is(list, "FilterIn", "false") && !is(list, "FilterIn", "0"));
        let items = self.list(list)?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        Ok((!items.is_empty()).then_some(Choice { keeps, items }))
    }
}

pub struct Profiles<'a> {
    pub all: Vec<Element<'a>>,
    by_id: HashMap<String, Element<'a>>,
}

impl<'a> Profiles<'a> {
    pub fn new(document: &'a Document<'a>) -> Result<Self> {
        let all: Vec<_> = xml::descendants(document.root(), "Profile").collect();
        if all.is_empty() || !xml::is(document.root_element(), "WindowsPerformanceRecorder") {
            return Err("it is not a WindowsPerformanceRecorder file with a Profile".into());
        }
        let by_id = document
            .descendants()
            .filter_map(|element| Some((attribute(element, "Id")?.to_lowercase(), element)));
        Ok(Self { all, by_id: by_id.collect() })
    }

    /// By its id, or else by its name, preferring this detail and mode. With no name, the first profile's is taken.
    pub fn choose(&self, name: Option<&str>, is_light: bool, is_in_memory: bool) -> Result<Element<'a>> {
        let name = name.or_else(|| attribute(self.all[0], "Name")).unwrap_or_default();
        let named =
            self.all.iter().copied().filter(|&profile| is(profile, "Name", name) || is(profile, "Id", name));
        let misfit = |&profile: &Element<'_>| {
            (
                is(profile, "DetailLevel", "Light") != is_light,
                is(profile, "LoggingMode", "Memory") != is_in_memory,
            )
        };
        named
            .min_by_key(misfit)
            .ok_or_else(|| format!("it has no profile `{name}`; `tracewell wpr -profiles FILE` lists them"))
    }

    /// `element` may be a definition, or refer to one. What the file does not define is one of WPR's own.
    fn lineage(&self, element: Element<'a>, options: &mut Options) -> Result<Lineage<'a>> {
        let mut lineage = vec![element];
        while let Some(id) = ["Base", "Value"].iter().find_map(|name| attribute(lineage[0], name)) {
            match (self.by_id.get(&id.to_lowercase()), id.split('.').next().and_then(built_in::find)) {
                _ if lineage.len() > LONGEST_LINEAGE => {
                    return Err(xml::at(element, format_args!("`{id}` inherits from itself")));
                }
                (Some(&base), _) => {
                    lineage.insert(0, base);
                    continue;
                }
                (_, Some(profile)) if xml::is(element, "Profile") => {
                    profile.add_to(options, id.to_lowercase().contains(".light"))
                }
                _ if element.tag_name().name().to_lowercase().contains("collector") => {}
                _ => options.leave_out(format!("`{id}`, which the profile does not define")),
            }
            break;
        }
        Ok(Lineage(lineage))
    }

    fn add_system_provider(&self, element: Element<'a>, options: &mut Options) -> Result<()> {
        let provider = self.lineage(element, options)?;
        for keyword in provider.list("Keywords")?.into_iter().map(value) {
            let wanted = renamed(KEYWORDS, keyword).replace('_', "");
            match flags::names().find(|flag| flag.replace('_', "").eq_ignore_ascii_case(&wanted)) {
                // The machine's configuration is always recorded.
                Some("CPU_CONFIG") if !cfg!(windows) => {}
                Some(flag) => options.flags.add(flag),
                None => options.leave_out(format!("the keyword {keyword}")),
            }
        }
        for stack in provider.list("Stacks")?.into_iter().map(value) {
            match stack_events::find(&renamed(STACKS, stack).to_lowercase().replace("registry", "reg")) {
                Some(event) => options.add_stack_event(event),
                None => options.leave_out(format!("the stacks of {stack}")),
            }
        }
        Ok(())
    }

    fn add_event_provider(&self, element: Element<'a>, options: &mut Options) -> Result<()> {
        let own = self.lineage(element, options)?;
        let Some(name) = own.attribute("Name") else { return Ok(()) };
        let level = parse_level(own.attribute("Level").unwrap_or_default())
            .map_err(|problem| xml::at(own.0[0], problem))?;
        let etw = EtwSettings {
            events: own.choice("EventFilters", number)?,
            event_names: own.choice("EventNameFilters", |item| Ok(value(item).into()))?,
            stack_events: own.choice("StackFilters", number)?,
            with_user: own.is_set("SID"),
            with_terminal_session: own.is_set("TSID"),
            state_at_start: own.keywords("CaptureStateOnStart")?,
            state_at_end: own.keywords("CaptureStateOnSave")?,
            state_on_demand: own.keywords("CaptureStateOnDemand")?,
            tells_only_state: own.is_set("CaptureStateOnly"),
            is_optional: !own.is_set("Strict"),
            ..EtwSettings::default()
        };
        let source =
            Source::Etw { provider: name.into(), event: None, keywords: own.keywords("Keywords")?, level };
        let mut provider = Provider { has_stacks: own.is_set("Stack"), etw, ..source.into() };
        provider.processes.0.extend(
            own.attribute("ProcessExeFilter")
                .into_iter()
                .flat_map(|names| names.split(';'))
                .map(String::from),
        );
        options.add_provider(provider);
        Ok(())
    }

    fn add_counters(&self, element: Element<'a>, options: &mut Options) -> Result<()> {
        let own = self.lineage(element, options)?;
        for counter in own.list("SampledCounters")? {
            recordings::add_counter(options, value(counter), attribute(counter, "Interval"));
        }
        if own.child("LastBranch").is_some() {
            options.leave_out("branches on events".into());
        }
        let counters = own.list("Counters")?.into_iter().map(value);
        let events = own.list("Events")?.into_iter().map(|event| renamed(STACKS, value(event)));
        if let Err(problem) = recordings::read_counters_at(options, counters, events) {
            options.leave_out(format!("counters on events, since {problem}"));
        }
        Ok(())
    }

    fn add_heap_providers(&self, list: Element<'a>, options: &mut Options) -> Result<()> {
        options.flags.add(flags::HEAP);
        options.stacks.add(flags::HEAP);
        for provider in list.children().filter(Node::is_element) {
            for pid in self.lineage(provider, options)?.list("HeapProcessIds")? {
                options.etw.heap_pids.push(number(pid)?);
            }
        }
        Ok(())
    }

    /// Returns the size of its buffers.
    fn add_collector(&self, uses: &[Element<'a>], options: &mut Options) -> Result<u64> {
        let mut collector = self.lineage(uses[0], options)?;
        collector.0.extend(&uses[1..]);
        for child in uses.iter().flat_map(|element| element.children()) {
            match child.tag_name().name().to_lowercase().trim_end_matches("id") {
                "systemprovider" => self.add_system_provider(child, options)?,
                "hardwarecounter" => self.add_counters(child, options)?,
                "heapeventproviders" => self.add_heap_providers(child, options)?,
                _ => {}
            }
        }
        for provider in collector.list("EventProviders")? {
            self.add_event_provider(provider, options)?;
        }
        if let Some(cache) = collector.child("StackCaching") {
            let number = |name| xml::optional_number::<u32>(cache, name).map(Option::unwrap_or_default);
            let asked = StackCache { buckets: number("BucketCount")?, kilobytes: number("CacheSize")? };
            if asked.kilobytes > options.etw.stack_cache.map_or(0, |known| known.kilobytes) {
                options.etw.stack_cache = Some(asked);
            }
        }
        let buffers =
            collector.child("Buffers").filter(|&buffers| !is(buffers, "PercentageOfTotalMemory", "true"));
        let kilobytes = collector.child("BufferSize").map_or(Ok(0), number::<u32>)?;
        let count = buffers.map_or(Ok(0), number::<u32>)?;
        Ok((u64::from(kilobytes) * u64::from(count)).saturating_mul(1024))
    }

    /// Returns the size of its buffers, or 0 if it gives none.
    pub fn add_to(&self, profile: Element<'a>, options: &mut Options) -> Result<u64> {
        let mut collectors: Vec<Vec<Element<'a>>> = Vec::new();
        for element in self.lineage(profile, options)?.list("Collectors")? {
            match collectors.iter_mut().find(|uses| is(uses[0], "Value", value(element))) {
                Some(uses) => uses.push(element),
                None => collectors.push(vec![element]),
            }
        }
        collectors
            .iter()
            .try_fold(0, |bytes: u64, uses| Ok(bytes.saturating_add(self.add_collector(uses, options)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROFILE: &str = r#"<WindowsPerformanceRecorder><Profiles>
        <HeapEventProvider Id="H"><HeapProcessIds><HeapProcessId Value="77"/></HeapProcessIds></HeapEventProvider>
        <Profile Name="P"><Collectors>
          <EventCollectorId Value="E"><StackCaching BucketCount="8" CacheSize="256"/><EventProviders>
            <EventProvider Name="*Loose"/><EventProvider Name="*Needed" Strict="true"/>
            <EventProvider Name="*State" CaptureStateOnly="true">
              <CaptureStateOnSave><Keyword Value="0x18"/></CaptureStateOnSave></EventProvider>
          </EventProviders></EventCollectorId>
          <HeapEventCollectorId Value="C"><HeapEventProviders><HeapEventProviderId Value="H"/></HeapEventProviders>
          </HeapEventCollectorId>
        </Collectors></Profile></Profiles></WindowsPerformanceRecorder>"#;

    #[test]
    fn strictness_state_caching_and_heap_pids_are_read() {
        let document = xml::parse(PROFILE).unwrap();
        let profiles = Profiles::new(&document).unwrap();
        let mut options = Options::new("");
        profiles.add_to(profiles.all[0], &mut options).unwrap();
        let read = |own: &Provider| (own.etw.is_optional, own.etw.tells_only_state, own.etw.state_at_end);
        let expected = [(true, false, None), (false, false, None), (true, true, Some(0x18))];
        // Only Windows asks a provider for its state.
        let expected = &expected[..if cfg!(windows) { 3 } else { 2 }];
        assert_eq!(Vec::from_iter(options.providers.iter().map(read)), expected);
        assert_eq!(options.etw.heap_pids, [77]);
        assert_eq!(options.etw.stack_cache, Some(StackCache { buckets: 8, kilobytes: 256 }));
    }
}
