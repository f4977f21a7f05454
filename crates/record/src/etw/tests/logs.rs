//! What the stand-in's sessions hold, and the files that it makes of that.

use std::io;

use tracewell_base::Guid;
use tracewell_etl::write::{self, EtlWriter, Event, Phase};

type Etl = EtlWriter<io::Cursor<Vec<u8>>>;

pub const DOTNET_RUNDOWN: Guid = Guid::from_u128(0xa669021c_c450_4609_a035_5af59af4df18);
const JIT_CODE: u64 = 0x7000_0000;

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// The process `app`, with its thread and its image.
    App(Phase),
    /// In units of 100 ns.
    Interval(u32),
    Sample {
        is_in_dotnet: bool,
    },
    Sale(Guid),
    Manifest(Guid),
    State(Guid),
    Method,
    Others,
}

fn manifest(provider: Guid) -> Vec<u8> {
    let text = format!(
        r#"<instrumentationManifest><instrumentation><events><provider name="Till" guid="{{{provider}}}">
        <events><event value="5" version="0" symbol="Sale" template="T"/></events>
        <templates><template tid="T"><data name="Price" inType="win:UInt32"/></template></templates>
        </provider></events></instrumentation></instrumentationManifest>"#
    );
    [&[1, 1, 0, 0x5B, 1, 0, 0, 0], text.as_bytes()].concat()
}

/// Two descendants of `app`, and three strangers that only a pid connects with it.
fn add_others(etl: &mut Etl) {
    let run = |etl: &mut Etl, phase, pid: u32, parent, name: &str| {
        etl.process(phase, pid, parent, name, &format!("{name} --word")).thread(phase, pid, pid + 1, name);
        etl.image(phase, pid, 0x40_0000..0x50_0000, &format!(r"C:\{name}\{name}.dll"));
        etl.by(pid, pid + 1).sample_with_stack(&[0x40_2000]).file_open(pid.into(), pid.into(), name);
    };
    run(etl.at(301_000_000), Phase::AtStart, 200, 100, "secret-orphan");
    run(etl.at(302_000_000), Phase::AtStart, 300, 100, "worker");
    run(etl.at(303_000_000), Phase::Start, 400, 300, "helper");
    etl.at(304_000_000).exit(400, 300, "helper", 0);
    run(etl.at(305_000_000), Phase::Start, 400, 200, "secret-heir");
    run(etl.at(306_000_000), Phase::Start, 500, 400, "secret-child");
    etl.at(307_000_000).by(100, 101).switch_from(0, write::Leaves::Preempted);
    etl.at(308_000_000).by(500, 501).switch_from(101, write::Leaves::Preempted);
    etl.at(309_000_000).ready(101).stack(309_000_000, &[0x40_3000]);
    etl.at(310_000_000).by(100, 101).switch_from(501, write::Leaves::Preempted);
}

fn add(etl: &mut Etl, record: &Record) {
    let event = |provider, id| Event { provider, id, ..Event::default() };
    match *record {
        Record::App(phase) => {
            etl.process(phase, 100, 4, "app.exe", "app --fast").thread(phase, 100, 101, "");
            etl.image(phase, 100, 0x40_0000..0x50_0000, r"\Device\HarddiskVolume2\app.exe")
        }
        Record::Interval(ticks) => etl.sample_interval(100 * ticks),
        Record::Sample { is_in_dotnet: false } => etl.sample_with_stack(&[0x40_1000]),
        Record::Sample { is_in_dotnet: true } => etl.sample_with_stack(&[JIT_CODE + 16, 0x40_1000]),
        Record::Sale(provider) => etl.event(&event(provider, 5), &42u32.to_le_bytes()),
        Record::State(provider) => etl.event(&event(provider, 6), &[]),
        Record::Manifest(provider) => {
            etl.event(&Event { opcode: 0xFE, task: 0xFFFE, ..event(provider, 0xFFFE) }, &manifest(provider))
        }
        Record::Method => {
            let place = etl.payload().u64(1).u64(2).u64(JIT_CODE).u32(0x100).u32(0x0600_0001).u32(8);
            let names = place.utf16("Shop").utf16("Checkout").utf16("void  ()").u16(1);
            etl.event(&Event { version: 1, ..event(DOTNET_RUNDOWN, 144) }, &names)
        }
        Record::Others => {
            add_others(etl);
            etl
        }
    };
}

/// The times count from the machine's start.
pub fn file(boot_unix_ns: i64, start_ns: i64, records: &[(i64, Record)]) -> Vec<u8> {
    let usual = write::Options::default();
    let (start_unix_ns, uptime_ns) = (boot_unix_ns + start_ns, usual.uptime_ns + start_ns);
    let mut etl = EtlWriter::in_memory(write::Options { start_unix_ns, uptime_ns, ..usual });
    for (time_ns, record) in records {
        add(etl.at(time_ns - start_ns).by(100, 101), record);
    }
    etl.into_bytes()
}
