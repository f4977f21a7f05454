//! The frames that programs presented through DXGI or Direct3D 9, and whether the compositor showed them.

use tracewell_base::FastMap;
use tracewell_model::{Address, ProcessId, StackId, ThreadId};
use tracewell_query::graph::Graph;
use tracewell_query::{Rows, Unit};

use super::desktop::WIN32K;
use super::needs::Needs;
use super::seen::{EventColumns, Seen, Wanted};
use super::view::{Source, View, group};
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[FRAMES];

pub const FRAMES: View = View {
    name: "frames",
    title: "Frames",
    group: group::GRAPHICS,
    question: "How long did each frame take, and which were never shown?",
    source: Source::Derived(|analysis| rows(analysis).map(Rows::shared)),
    main_columns: &["time_ns", "duration_ns", "present_ns", "dropped", "process", "pid", "tid", "swap_chain"],
    default_by: &["process", "swap_chain", "dropped"],
    default_measures: &["count", "mean(duration_ns)", "max(duration_ns)"],
    graph: Some(Graph::line("duration_ns", "process")),
    needs: Needs::other(
        "The trace has no present of Microsoft-Windows-DXGI or Microsoft-Windows-D3D9.",
        &["wpr -start GPU"],
    ),
    ..View::PLAIN
};

#[rustfmt::skip]
const EVENTS: Wanted = Wanted {
    providers: &["Microsoft-Windows-DXGI", "Microsoft-Windows-D3D9", WIN32K],
    names: &[
        "Present/Start", "Present/Stop", "PresentMultiplaneOverlay/Start", "PresentMultiplaneOverlay/Stop",
        "TokenCompositionSurfaceObject", "TokenStateChanged",
    ],
    fields: &[
        "pIDXGISwapChain", "pSwapchain", "Flags", "SyncInterval", "Result", "CompositionSurfaceLuid", "PresentCount",
        "BindId", "NewState",
    ],
};
/// `DXGI_PRESENT_TEST` only asks whether the window can be seen.
const TEST_FLAG: u64 = 1;
/// The statuses by which DXGI and Direct3D 9 say that nothing can be seen, and the bit of a failure.
const OCCLUDED: [u64; 2] = [0x087A_0001, 0x0876_0878];
const FAILED: u64 = 1 << 31;
/// A token's states.
const IN_FRAME: u64 = 3;
const CONFIRMED: u64 = 4;
const RETIRED: u64 = 5;
const DISCARDED: u64 = 6;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Unknown,
    /// The compositor took it up, and has not said more.
    Composing,
    Shown,
    /// A later frame took its place.
    Replaced,
    /// The call failed, or the window was hidden.
    Refused,
}

/// From one present of a swap chain to its next.
pub(crate) struct Frame {
    pub time_ns: i64,
    /// `None` for a swap chain's first.
    pub duration_ns: Option<i64>,
    pub thread: Option<ThreadId>,
    pub chain: SwapChain,
    pub sync_interval: Option<u32>,
    pub fate: Fate,
    present_ns: Option<i64>,
    stack: Option<StackId>,
}

pub(crate) type SwapChain = (Option<ProcessId>, u64);

impl Frame {
    fn presented_ns(&self) -> i64 {
        self.time_ns + self.duration_ns.unwrap_or(0)
    }
}

#[derive(Default)]
struct Reader {
    frames: Vec<Frame>,
    latest_ns: FastMap<SwapChain, i64>,
    /// The frame that each thread is presenting.
    presenting: FastMap<Option<ThreadId>, usize>,
    tokens: FastMap<[u64; 3], usize>,
}

/// One event has 32 bits of the count, and the other 64.
fn token(event: &Seen<'_>) -> Option<[u64; 3]> {
    let count = event.int("PresentCount")? & u64::from(u32::MAX);
    Some([event.int("CompositionSurfaceLuid")?, event.int("BindId")?, count])
}

impl Reader {
    fn add(&mut self, analysis: &Analysis, event: &Seen<'_>) -> Option<()> {
        match event.name {
            "TokenCompositionSurfaceObject" => {
                _ = self.tokens.insert(token(event)?, *self.presenting.get(&event.thread)?)
            }
            "TokenStateChanged" => self.follow(event)?,
            name if name.ends_with("/Start") => self.present(analysis, event)?,
            _ => {
                let frame = &mut self.frames[self.presenting.remove(&event.thread)?];
                frame.present_ns = Some(event.time_ns - frame.presented_ns());
                if event
                    .int("Result")
                    .is_some_and(|result| result & FAILED != 0 || OCCLUDED.contains(&result))
                {
                    frame.fate = Fate::Refused;
                }
            }
        }
        Some(())
    }

    fn present(&mut self, analysis: &Analysis, event: &Seen<'_>) -> Option<()> {
        self.presenting.remove(&event.thread);
        let address = match event.int("pIDXGISwapChain") {
            Some(_) if event.has_bits("Flags", TEST_FLAG, "test") => return None,
            Some(address) => address,
            None => event.int("pSwapchain")?,
        };
        let chain = (event.thread.and_then(|thread| analysis.trace.names.threads[thread].process), address);
        let previous_ns = self.latest_ns.insert(chain, event.time_ns);
        self.presenting.insert(event.thread, self.frames.len());
        self.frames.push(Frame {
            time_ns: previous_ns.unwrap_or(event.time_ns),
            duration_ns: previous_ns.map(|previous_ns| event.time_ns - previous_ns),
            thread: event.thread,
            chain,
            sync_interval: event.int("SyncInterval").map(|interval| interval as u32),
            fate: Fate::Unknown,
            present_ns: None,
            stack: event.stack,
        });
        Some(())
    }

    /// Every token is discarded in the end, also one that was shown.
    fn follow(&mut self, event: &Seen<'_>) -> Option<()> {
        let token = token(event)?;
        let fate = &mut self.frames[*self.tokens.get(&token)?].fate;
        let is = |state, word| event.is("NewState", state, word);
        if is(CONFIRMED, "confirmed") || is(RETIRED, "retired") {
            *fate = Fate::Shown;
        } else if is(IN_FRAME, "frame") && *fate == Fate::Unknown {
            *fate = Fate::Composing;
        } else if is(DISCARDED, "discarded") {
            if *fate == Fate::Unknown {
                *fate = Fate::Replaced;
            }
            self.tokens.remove(&token);
        }
        Some(())
    }
}

/// In the order of their starts.
pub(crate) fn frames(analysis: &Analysis) -> Result<Vec<Frame>> {
    let mut reader = Reader::default();
    EVENTS.each(analysis, |event| _ = reader.add(analysis, event))?;
    reader.frames.sort_by_key(|frame| frame.time_ns);
    Ok(reader.frames)
}

fn rows(analysis: &Analysis) -> Result<Rows> {
    let frames = frames(analysis)?;
    let each = || frames.iter();
    let is_dropped = |frame: &Frame| match frame.fate {
        Fate::Unknown | Fate::Composing => None,
        Fate::Shown => Some(false),
        Fate::Replaced | Fate::Refused => Some(true),
    };
    let rows = Rows::default()
        .with_starts("When the frame before it was presented.", each().map(|frame| frame.time_ns))
        .with_lengths(
            "The frame time: until it was presented itself. Null for a swap chain's first.",
            each().map(|frame| frame.duration_ns),
        )
        .with_numbers(
            "present_ns",
            Unit::Duration,
            "How long that call took.",
            each().map(|frame| frame.present_ns),
        )
        .with(
            "dropped",
            "Whether it was never shown; null where the compositor did not say.",
            each().map(is_dropped),
        )
        .with("swap_chain", "What it was drawn for.", each().map(|frame| Some(Address(frame.chain.1))))
        .with_numbers(
            "sync_interval",
            Unit::Identifier,
            "How many refreshes of the screen it was to wait for.",
            each().map(|frame| frame.sync_interval),
        );
    Ok(analysis
        .with_threads(rows, each().map(|frame| frame.thread))
        .with_stacks(analysis, each().map(|frame| frame.stack)))
}
