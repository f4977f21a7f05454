//! Views with columns that only other tools' reports print. They are not listed, and cannot be asked for by name.

use std::sync::Arc;

use tracewell_base::FastMap;
use tracewell_model::tables::{DiskIo, Interrupt};
use tracewell_model::{FrameId, Id, Names, Row};
use tracewell_query::{ColumnValue, Computed, Extended, Field, FieldKind, Relation, Unit, distinct_labels};

use super::cpu::CPU_SAMPLED;
use super::scheduling::INTERRUPTS;
use super::storage::DISK_IO;
use super::view::{Source, View};
use crate::{Analysis, Result};

/// Each request with the others that its disk had meanwhile.
pub const DISK_ORDER: View = View { name: "disk_order", source: Source::Derived(with_order), ..DISK_IO };

/// Each interrupt with its driver, and the class of its length.
pub const INTERRUPT_LENGTHS: View =
    View { name: "interrupt_lengths", source: Source::Derived(with_drivers), ..INTERRUPTS };

/// Each sample with the file that was running. `app.exe` and `app.dll` are one module, and two files.
pub const SAMPLED_FILES: View =
    View { name: "sampled_files", source: Source::Derived(with_files), ..CPU_SAMPLED };

/// How many of the requests that overlap one lie each way.
#[derive(Clone, Copy, Default)]
struct Order {
    end_ns: i64,
    waited_behind: i64,
    overtook: i64,
    overtaken_by: i64,
    left_pending: i64,
}

fn orders(analysis: &Analysis) -> Result<Vec<Order>> {
    let mut all: Vec<Order> = Vec::new();
    let mut pending_by_disk = FastMap::<_, Vec<usize>>::default();
    analysis.trace.for_each(|request: DiskIo| {
        let mut own =
            Order { end_ns: request.time_ns.saturating_add(request.duration_ns), ..Order::default() };
        let pending = pending_by_disk.entry(request.disk).or_default();
        pending.retain(|&row| all[row].end_ns > request.time_ns);
        for &row in pending.iter() {
            let earlier = &mut all[row];
            if earlier.end_ns <= own.end_ns {
                own.waited_behind += 1;
                earlier.left_pending += 1;
            } else {
                own.overtook += 1;
                own.left_pending += 1;
                earlier.overtaken_by += 1;
            }
        }
        pending.push(all.len());
        all.push(own);
    })?;
    Ok(all)
}

fn with_order(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let orders = orders(analysis)?;
    let mut requests = Extended::new(DISK_IO.whole(analysis)?.relation);
    let mut add = |name, description, count: fn(&Order) -> i64| {
        let counts = analysis.column_for(DiskIo::TABLE, orders.iter().map(count).collect());
        requests.add(Field::new(name, description, FieldKind::Number(Unit::Count)), counts);
    };
    add("waited_behind", "Pending requests that were issued and completed before it.", |own| {
        own.waited_behind
    });
    add("overtook", "Those that were issued before it, and completed after it.", |own| own.overtook);
    add("overtaken_by", "Those that were issued after it, and completed before it.", |own| own.overtaken_by);
    add("left_pending", "Those that the disk still had when it completed.", |own| own.left_pending);
    Ok(Arc::new(requests))
}

fn file_of(names: &Names, frame: FrameId) -> Option<&str> {
    Some(names.modules[names.frames[frame].module?].file_name())
}

fn with_drivers(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let names = &analysis.trace.names;
    let mut drivers = Vec::new();
    analysis.trace.for_each(|row: Interrupt| {
        let file = row.routine.and_then(|routine| file_of(names, routine));
        drivers.push(file.or(row.name.map(|name| names.text(name))));
    })?;
    let (labels, drivers) = distinct_labels(drivers.into_iter());
    let mut interrupts = Extended::new(analysis.stored(Interrupt::TABLE));
    let limits = Computed::new([interrupts.find("duration_ns")?], |[lengths]| {
        let limit_us =
            |length_ns: i64| length_ns.max(1).unsigned_abs().div_ceil(1000).next_power_of_two() as i64;
        i64::column((0..lengths.len()).map(|row| lengths.int(row).map(limit_us)))
    });
    let limit = "The least power of two that its length in microseconds does not pass.";
    interrupts.add(Field::new("at_most_us", limit, FieldKind::Number(Unit::Identifier)), limits);
    let driver = "The file that holds its routine, or else its name.";
    interrupts.add(Field::new("driver", driver, labels), analysis.column_for(Interrupt::TABLE, drivers));
    Ok(Arc::new(interrupts))
}

fn with_files(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    let names = &analysis.trace.names;
    let (labels, by_frame) = distinct_labels(names.frames.entries().map(|(frame, _)| file_of(names, frame)));
    let by_stack: Vec<i64> = names.stacks.iter().map(|stack| by_frame[stack.frame.index()]).collect();
    let mut samples = Extended::new(CPU_SAMPLED.whole(analysis)?.relation);
    let files = Computed::new([samples.find("stack")?], move |[stacks]| stacks.look_up(&by_stack));
    samples.add(Field::new("file", "The file that was running.", labels), files);
    Ok(Arc::new(samples))
}
