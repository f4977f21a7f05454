//! What a collection says of each heap and generation, and of why it went as deep as it did.
//!
//! The fields and bits are those of the runtime's gcrecord.h.

use std::collections::BTreeMap;

use tracewell_fields::Decoded;
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Gc, GcGeneration};

const GENERATIONS: [&str; 5] = ["gen0", "gen1", "gen2", "large", "pinned"];
/// The large and pinned objects are collected with it.
const OLDEST: usize = 2;
const COMPACTS: u64 = 0x2;
/// `gc_condemn_reason_condition`, by bit.
#[rustfmt::skip]
const CONDITIONS: [&str; 31] = [
    "induced", "heap_expansion", "high_memory", "very_high_memory", "low_ephemeral_space", "low_card_efficiency",
    "ephemeral_fragmented", "gen2_fragmented", "gen2_fragmented_low_ephemeral", "gen2_fragmented_high_memory",
    "gen2_fragmented_very_high_memory", "gen2_mostly_free", "before_out_of_memory", "gen2_too_small",
    "induced_not_forced", "before_background", "gen2_budget_nearly_used", "avoid_unproductive",
    "provisional_induced", "provisional_large_allocation", "provisional_gen1", "limit_before_out_of_memory",
    "limit_large_fragmented", "limit_large_reclaim", "servo_initial", "servo_blocking", "servo_background",
    "servo_postponed", "stress_mix", "stress", "aggressive",
];
/// Where `CondemnReasons0` has two bits for the generation that was asked for, and for those that tuning chose.
const INITIAL_SHIFT: u64 = 0;
const TUNINGS: [(u64, &str); 2] = [(4, "budget"), (6, "time")];

struct Generation {
    before: i64,
    objects_before: i64,
    after: i64,
    free_after: i64,
    promoted_in: i64,
    survived: i64,
    pinned: Option<i64>,
    budget: i64,
}

struct Heap {
    generations: Vec<Generation>,
    chosen: u64,
}

#[derive(Default)]
pub struct History {
    heaps: BTreeMap<u64, Heap>,
    heap_count: Option<u64>,
    conditions: u64,
    compacted: Option<bool>,
}

fn percent(part: i64, whole: i64) -> Option<f64> {
    (whole > 0).then(|| 100.0 * part as f64 / whole as f64)
}

impl Generation {
    fn read(member: impl Fn(&str) -> Option<u64>) -> Option<Self> {
        let bytes = |name| member(name).map(|bytes| bytes as i64);
        let sum = |one, other| Some(bytes(one)?.saturating_add(bytes(other)?));
        let before = bytes("SizeBefore")?;
        Some(Self {
            before,
            objects_before: before.saturating_sub(sum("FreeListSpaceBefore", "FreeObjSpaceBefore")?),
            after: bytes("SizeAfter")?,
            free_after: sum("FreeListSpaceAfter", "FreeObjSpaceAfter")?,
            promoted_in: bytes("In")?,
            survived: sum("PinnedSurv", "NonePinnedSurv").or(bytes("Out"))?,
            pinned: bytes("PinnedSurv"),
            budget: bytes("Budget")?,
        })
    }
}

impl History {
    /// A server collection reports each heap by itself.
    pub fn add_heap(&mut self, fields: &Decoded) {
        // Until .NET Framework 4.6 there is no count, and a fifth item tells of generation 0 again.
        let count = if fields.int("Count").is_some() { GENERATIONS.len() } else { 4 };
        let generations: Vec<_> = fields.members("Values").take(count).map_while(Generation::read).collect();
        if let Some(heap) = fields.int("HeapIndex").filter(|_| !generations.is_empty()) {
            self.conditions |= fields.int("CondemnReasons1").unwrap_or(0);
            self.heaps.insert(heap, Heap { generations, chosen: fields.int("CondemnReasons0").unwrap_or(0) });
        }
    }

    pub fn add_global(&mut self, fields: &Decoded) {
        self.heap_count = fields.int("NumHeaps");
        self.compacted = fields.int("GlobalMechanisms").map(|mechanisms| mechanisms & COMPACTS != 0);
        self.conditions |= fields.int("CondemnReasons1").unwrap_or(0);
    }

    pub fn is_whole(&self) -> bool {
        self.heap_count == Some(self.heaps.len() as u64)
    }

    fn reasons(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        for (shift, tuning) in TUNINGS {
            let older = |heap: &Heap| {
                Some(heap.chosen >> shift & 3).filter(|&own| own > heap.chosen >> INITIAL_SHIFT & 3)
            };
            reasons.extend(
                self.heaps.values().filter_map(older).max().map(|oldest| format!("gen{oldest}_{tuning}")),
            );
        }
        let conditions = CONDITIONS.iter().enumerate().filter(|(bit, _)| self.conditions >> bit & 1 != 0);
        reasons.extend(conditions.map(|(_, &word)| word.to_owned()));
        reasons
    }

    /// Writes its own rows, and adds their sums to the collection's.
    pub fn write(self, writer: &mut TraceWriter, collection: &mut Gc) {
        let sum = |part: fn(&Generation) -> i64| {
            self.heaps.values().flat_map(|heap| &heap.generations).map(part).reduce(i64::saturating_add)
        };
        collection.heap_before_bytes = sum(|generation| generation.before);
        collection.fragmentation_bytes = sum(|generation| generation.free_after);
        collection.compacted = self.compacted;
        let reasons = self.reasons();
        collection.condemned_reasons = (!reasons.is_empty()).then(|| writer.name(&reasons.join("+")));
        for (&heap, Heap { generations, .. }) in &self.heaps {
            for (age, own) in generations.iter().enumerate() {
                let is_collected =
                    collection.generation.is_some_and(|oldest| age.min(OLDEST) as i32 <= oldest);
                let row = GcGeneration {
                    time_ns: collection.time_ns,
                    process: collection.process,
                    number: collection.number,
                    heap: Some(heap as i32),
                    generation: Some(writer.name(GENERATIONS[age])),
                    before_bytes: Some(own.before),
                    after_bytes: Some(own.after),
                    fragmentation_bytes: Some(own.free_after),
                    fragmentation_percent: percent(own.free_after, own.after),
                    promoted_in_bytes: Some(own.promoted_in),
                    survived_bytes: Some(own.survived).filter(|_| is_collected),
                    survived_percent: percent(own.survived, own.objects_before).filter(|_| is_collected),
                    pinned_bytes: own.pinned.filter(|_| is_collected),
                    budget_bytes: Some(own.budget),
                };
                writer.push(&row);
            }
        }
    }
}
