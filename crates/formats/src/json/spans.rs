//! Turns one thread's beginnings and ends into stretches of time with one stack each.

use tracewell_base::FastMap;
use tracewell_model::{FrameId, NameId, Names, StackId, ThreadId, TraceWriter, tables};

use crate::diagnostics;

#[derive(Clone, Copy)]
pub struct Span {
    pub start_ns: i64,
    pub end_ns: i64,
    pub frame: FrameId,
    pub detail: Option<NameId>,
    /// The calls that began it, if the file gives them.
    pub stack: Option<StackId>,
    /// Whether it never ended.
    pub is_clipped: bool,
}

impl Span {
    pub fn row(&self, thread: ThreadId, names: &Names) -> tables::Span {
        tables::Span {
            time_ns: self.start_ns,
            duration_ns: self.end_ns.saturating_sub(self.start_ns).max(0),
            thread: Some(thread),
            name: names.frames[self.frame].name,
            detail: self.detail,
            clipped: self.is_clipped,
            stack: self.stack,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Edge {
    /// Its end is not known yet.
    Begin(Span),
    /// With no frame it ends whatever began last.
    End(Option<FrameId>),
}

/// Pairs edges, and gives the spans in the order in which they began. What never ends lasts until `last_ns`.
///
/// Producers write edges with equal times in any order, so an end waits until its span is the innermost.
pub fn pair(edges: &mut [(i64, Edge)], last_ns: i64, writer: &mut TraceWriter) -> Vec<Span> {
    edges.sort_by_key(|&(time_ns, _)| time_ns);
    let mut spans: Vec<Span> = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    let mut unmatched = 0;
    for moment in edges.chunk_by(|a, b| a.0 == b.0) {
        let time_ns = moment[0].0;
        // For each frame, the ends that are not yet used, and the beginnings.
        let mut tally = FastMap::<FrameId, (u64, u64)>::default();
        for &(_, edge) in moment {
            match edge {
                Edge::Begin(span) => tally.entry(span.frame).or_default().1 += 1,
                Edge::End(Some(frame)) => tally.entry(frame).or_default().0 += 1,
                Edge::End(None) => {}
            }
        }
        let mut close = |spans: &mut Vec<Span>, open: &mut Vec<usize>, is_due: fn(u64, u64) -> bool| {
            let &top = open.last()?;
            let (ends, _) =
                tally.get_mut(&spans[top].frame).filter(|(ends, begins)| is_due(*ends, *begins))?;
            *ends -= 1;
            spans[top].end_ns = time_ns;
            open.pop()
        };
        while close(&mut spans, &mut open, |ends, begins| ends > begins).is_some() {}
        for &(_, edge) in moment {
            match edge {
                Edge::Begin(span) => {
                    open.push(spans.len());
                    spans.push(Span { end_ns: last_ns, ..span });
                }
                Edge::End(Some(frame)) if open.last().is_some_and(|&top| spans[top].frame == frame) => {
                    close(&mut spans, &mut open, |ends, _| ends > 0);
                }
                Edge::End(Some(_)) => {}
                Edge::End(None) => match open.pop() {
                    Some(top) => spans[top].end_ns = time_ns,
                    None => unmatched += 1,
                },
            }
        }
        while close(&mut spans, &mut open, |ends, _| ends > 0).is_some() {}
        unmatched += tally.values().map(|&(ends, _)| ends).sum::<u64>();
    }
    open.iter().for_each(|&unended| spans[unended].is_clipped = true);
    if let count @ 1.. = unmatched + open.len() as u64 {
        writer.diagnose(&diagnostics::UNMATCHED_SPANS, count, None);
    }
    spans
}

struct Active {
    span: Span,
    stack: StackId,
    /// The earliest end of this span and those outside it.
    first_end_ns: i64,
}

fn enter(active: &mut Vec<Active>, span: Span, writer: &mut TraceWriter) {
    let outer = active.last();
    let first_end_ns = outer.map_or(span.end_ns, |outer| outer.first_end_ns.min(span.end_ns));
    let stack = writer.stack(outer.map(|outer| outer.stack), span.frame);
    active.push(Active { span, stack, first_end_ns });
}

/// Visits the start, the length and the stack of each stretch. Of equal spans, the first given is the outer one. A span
/// that outlives the one that it began in goes on without it.
pub fn flatten(
    mut spans: Vec<Span>,
    writer: &mut TraceWriter,
    mut visit: impl FnMut(i64, i64, StackId, &mut TraceWriter),
) {
    /// Spans that overlap without nesting cost time in proportion to this, so past it they are cut.
    const MOST_OUTLIVING: usize = 256;
    spans.retain(|span| span.end_ns > span.start_ns);
    spans.sort_by_key(|span| (span.start_ns, std::cmp::Reverse(span.end_ns)));
    let mut active: Vec<Active> = Vec::new();
    let mut now_ns = 0;
    for next in spans.into_iter().map(Some).chain([None]) {
        let next_ns = next.map_or(i64::MAX, |span| span.start_ns);
        while let Some(top) = active.last().filter(|_| now_ns < next_ns) {
            let until_ns = top.first_end_ns.min(next_ns);
            visit(now_ns, until_ns.saturating_sub(now_ns), top.stack, writer);
            now_ns = until_ns;
            let ended = active.split_off(active.partition_point(|span| span.first_end_ns > now_ns));
            let outliving: Vec<_> = ended.iter().filter(|inner| inner.span.end_ns > now_ns).collect();
            let (cut, kept) = outliving.split_at(outliving.len().saturating_sub(MOST_OUTLIVING));
            if !cut.is_empty() {
                writer.diagnose(&diagnostics::BAD_RECORDS, cut.len() as u64, None);
            }
            kept.iter().for_each(|inner| enter(&mut active, inner.span, writer));
        }
        now_ns = next_ns;
        next.into_iter().for_each(|span| enter(&mut active, span, writer));
    }
}
