//! The starts and stops that Windows' providers write as it boots and a user logs on.

use tracewell_base::FastMap;

use super::step::{Kind, Step};
use crate::views::seen::{Seen, Wanted};
use crate::{Analysis, Result};

/// Its end is when the desktop is ready.
pub(super) const EXPLORER_START: &str = "Explorer's start";
/// A stop is compared with this many of the latest starts.
const MOST_CANDIDATES: usize = 64;
const SCRIPT_TYPES: [&str; 2] = ["Startup scripts", "Logon scripts"];

#[derive(Clone, Copy)]
enum Name {
    Fixed(&'static str),
    /// A field of the start. Its stop is on the same thread.
    OfStart(&'static str),
    /// A field that the start and the stop share.
    Shared(&'static str),
    /// By `ScriptType`.
    OfScripts,
}

struct Pair {
    start: &'static str,
    stop: &'static str,
    kind: Kind,
    name: Name,
}

macro_rules! pair {
    ($task:literal, $kind:ident, $name:expr) => {
        Pair {
            start: concat!($task, "/Start"),
            stop: concat!($task, "/Stop"),
            kind: Kind::$kind,
            name: $name,
        }
    };
}

use Name::{Fixed, OfScripts, OfStart, Shared};

const PROVIDERS: [(&str, &[Pair]); 5] = [
    (
        "Microsoft-Windows-Kernel-PnP",
        &[
            pair!("BootStart", Kernel, Fixed("Boot-start drivers")),
            pair!("SystemStart", Kernel, Fixed("System-start drivers")),
            pair!("BootInit", Driver, OfStart("DriverName")),
            pair!("DriverLoad", Driver, OfStart("DriverName")),
            pair!("DeviceStart", Device, Shared("DriverName")),
        ],
    ),
    (
        "Microsoft-Windows-Subsys-SMSS",
        &[
            pair!("smss:InitializeRegistry", Session, Fixed("Loading the registry")),
            pair!("smss:BootExecuteList", Session, Fixed("BootExecute programs")),
            pair!("smss:ProcessFileRenames", Session, Fixed("Pending file renames")),
        ],
    ),
    (
        "Microsoft-Windows-Winlogon",
        &[
            pair!("DisplayWelcomeScreen", User, Fixed("Welcome screen")),
            pair!("RequestCredentials", User, Fixed("Asking for credentials")),
            pair!("AuthenticateUser", Logon, Fixed("Authentication")),
            pair!("RestoringNetConnections", Logon, Fixed("Restoring network connections")),
            pair!("NotifySubscriber", Logon, Shared("SubscriberName")),
        ],
    ),
    (
        "Microsoft-Windows-GroupPolicy",
        &[
            pair!("ComputerBoot", Policy, Fixed("Computer policy")),
            pair!("UserLogon", Policy, Fixed("User policy")),
            pair!("Extension", Extension, Shared("CSEExtensionName")),
            pair!("Scripts", Script, OfScripts),
            Pair {
                start: "Script/Started",
                stop: "Script/Finished",
                kind: Kind::Script,
                name: Shared("ScriptName"),
            },
        ],
    ),
    (
        "Microsoft-Windows-Shell-Core",
        &[
            pair!("Explorer_InitializingExplorer", Shell, Fixed(EXPLORER_START)),
            pair!("Explorer_Startup_Step", Shell, Shared("psz")),
        ],
    ),
];
const FIELDS: [&str; 6] =
    ["DriverName", "SubscriberName", "CSEExtensionName", "ScriptName", "ScriptType", "psz"];

impl Name {
    fn of(self, event: &Seen<'_>) -> Option<String> {
        match self {
            Fixed(name) => Some(name.into()),
            OfStart(field) | Shared(field) => Some(event.text(field).unwrap_or_else(|| "unnamed".into())),
            OfScripts => {
                let is_it = |&(number, word): &(usize, &str)| event.is("ScriptType", number as u64, word);
                let (number, _) = ["startup", "logon"].into_iter().enumerate().find(is_it)?;
                Some(SCRIPT_TYPES[number].into())
            }
        }
    }

    /// What a start and its stop have in common.
    fn key(self, event: &Seen<'_>) -> Option<String> {
        if let OfStart(_) = self { Some(format!("{:?}", event.thread)) } else { self.of(event) }
    }
}

/// Some steps are given up without a stop. So one that has none is unfinished only if its thread ended no step
/// after it began, and is otherwise left out.
pub(super) fn read(analysis: &Analysis) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for (provider, pairs) in PROVIDERS {
        let names: Vec<&str> = pairs.iter().flat_map(|pair| [pair.start, pair.stop]).collect();
        let mut open: FastMap<(&str, String), Vec<Step>> = FastMap::default();
        let mut latest_stops = FastMap::default();
        let mut add = |event: &Seen<'_>| {
            let pair = pairs.iter().find(|pair| [pair.start, pair.stop].contains(&event.name))?;
            let open = open.entry((pair.start, pair.name.key(event)?)).or_default();
            if event.name == pair.start {
                let step = Step::new(pair.kind, pair.name.of(event)?, event.time_ns, 0);
                open.push(Step { thread: event.thread, stack: event.stack, ..step });
                return Some(());
            }
            let candidates = open.len().saturating_sub(MOST_CANDIDATES)..open.len();
            let step = open.remove(candidates.max_by_key(|&place| open[place].thread == event.thread)?);
            let is_on_one_thread = step.thread == event.thread;
            latest_stops.insert(event.thread, event.time_ns);
            steps.push(Step { duration_ns: event.time_ns - step.time_ns, is_on_one_thread, ..step });
            Some(())
        };
        Wanted { providers: &[provider], names: &names, fields: &FIELDS }
            .each(analysis, |event| _ = add(event))?;
        let is_still_in =
            |step: &Step| latest_stops.get(&step.thread).is_none_or(|&stop_ns| stop_ns <= step.time_ns);
        let mut unfinished: Vec<Step> = open.into_values().flatten().filter(is_still_in).collect();
        unfinished.sort_by(|a, b| (a.time_ns, &a.name).cmp(&(b.time_ns, &b.name)));
        steps.extend(unfinished.into_iter().map(|step| Step {
            duration_ns: (analysis.trace.manifest.duration_ns - step.time_ns).max(0),
            is_unfinished: true,
            is_on_one_thread: true,
            ..step
        }));
    }
    Ok(steps)
}
