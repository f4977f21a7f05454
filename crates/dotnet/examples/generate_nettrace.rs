//! Writes a large nettrace file for benchmarks, in the mix of a sampled program that allocates.
//!
//! Usage: `generate_nettrace OUT.nettrace EVENTS`.

use std::error::Error;

use tracewell_dotnet::Provider;
use tracewell_dotnet::nettrace::write::Writer;

const THREADS: u32 = 8;
const METHODS: u64 = 5000;
const STACKS: usize = 2000;
const DEPTH: usize = 30;

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, events] = &arguments[..] else {
        return Err("usage: generate_nettrace OUT.nettrace EVENTS".into());
    };
    let mut writer = Writer::new(1000);
    let mut random = fastrand::Rng::with_seed(1);
    let sample = writer.define("Microsoft-DotNETCore-SampleProfiler", (0, 0), "", &[]);
    let [load, tick, suspend, suspended, restart, restarted] =
        [143, 10, 9, 8, 7, 3].map(|id| writer.define(Provider::Runtime.name(), (id, 1), "", &[]));
    for method in 1..=METHODS {
        let numbers = [method, 1, method << 12, 0x1000, 8].map(u64::to_le_bytes);
        let names = ["Shop.Cart", &format!("Method{method}"), "void ()"].map(utf16).concat();
        writer.event(
            load,
            0,
            1,
            &[],
            &[&numbers.as_flattened()[..32], &[8, 0, 0, 0], &names, &[0; 2]].concat(),
        );
    }
    let stacks: Vec<[u64; DEPTH]> =
        (0..STACKS).map(|_| [0; DEPTH].map(|_| random.u64(1..=METHODS) << 12 | 64)).collect();
    let allocation =
        [&[0; 10][..], &100_000u64.to_le_bytes(), &[0; 8], &utf16("System.String"), &[0; 12]].concat();
    // The sampler suspends the program for each round of samples.
    for round in 1..=events.parse::<i64>()? / i64::from(THREADS + 5) {
        let time_ns = round * 1_000_000;
        writer.event(suspend, time_ns, 100, &[], &[0; 10]).event(suspended, time_ns + 1, 100, &[], &[0; 2]);
        for thread in 1..=THREADS {
            writer.event(sample, time_ns + 2, thread, &stacks[random.usize(..STACKS)], &[2, 0, 0, 0]);
        }
        writer.event(restart, time_ns + 3, 100, &[], &[0; 2]).event(
            restarted,
            time_ns + 4,
            100,
            &[],
            &[0; 2],
        );
        writer.event(tick, time_ns + 5, 1, &stacks[random.usize(..STACKS)], &allocation);
    }
    Ok(std::fs::write(path, writer.finish())?)
}
