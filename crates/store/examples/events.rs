//! Writes a trace of events that have eight fields and a deep stack, for the benchmarks of queries: `events FILE ROWS`.

use tracewell_base::Progress;
use tracewell_model::TraceWriter;
use tracewell_model::tables::{Event, EventType, Thread};

const STACKS: usize = 20_000;
const STACK_DEPTH: usize = 30;
const FUNCTIONS: usize = 5_000;

fn fields(random: &mut fastrand::Rng) -> String {
    let fields = serde_json::json!({
        "RequestId": random.u64(..),
        "Url": format!("https://shop.example/items/{}?page={}", random.u32(..100_000), random.u8(..)),
        "Verb": random.choice(["GET", "POST", "PUT"]),
        "Client": format!("10.0.{}.{}", random.u8(..), random.u8(..)),
        "Bytes": random.u32(..1 << 20),
        "Seconds": random.f64(),
        "Cached": random.bool(),
        "Status": random.choice([200, 304, 404, 500]),
    });
    fields.to_string()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [file, rows] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: events FILE ROWS".into());
    };
    let mut writer = TraceWriter::default();
    let mut random = fastrand::Rng::with_seed(1);
    let thread = Some(writer.add_thread(Thread { tid: Some(1), ..Thread::default() }));
    let event = writer.event_type(&EventType {
        provider: "Shop".into(),
        name: "Request".into(),
        ..EventType::default()
    });
    let frames: Vec<_> =
        (0..FUNCTIONS).map(|number| writer.named_frame(&format!("shop!step_{number}_of_the_work"))).collect();
    let mut stack = || writer.stack_of(None, (0..STACK_DEPTH).map(|_| frames[random.usize(..FUNCTIONS)]));
    let stacks: Vec<_> = (0..STACKS).map(|_| stack()).collect();
    for row in 0..rows.parse::<i64>()? {
        let stack = stacks[random.usize(..STACKS)];
        let fields = Some(fields(&mut random));
        writer.push(&Event { time_ns: row * 10_000, thread, cpu: None, event, fields, payload: None, stack });
    }
    tracewell_store::save(writer, file.as_ref(), &Progress::default())?;
    Ok(())
}
