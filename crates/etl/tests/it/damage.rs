//! Cut, damaged and unfinished files give what they hold, and say what they lack.

use tracewell_etl::write::{Event, Half, Layout, Options, Phase};

use crate::support::*;

const BUFFER: usize = 1024;
const SAMPLES: usize = 100;

fn file(options: Options) -> Vec<u8> {
    let mut etl = app(Options { buffer_size: BUFFER, ..options });
    etl.volume(r"\SystemRoot\", r"C:\Windows\").group_masks([7; 8]).image_pdb(
        PID,
        APP,
        Default::default(),
        1,
        "a",
    );
    etl.event(&Event { items: &[(6, &[1; 24]), (11, b"\x05\0\0E\0")], ..Event::default() }, b"payload");
    for n in 1..=SAMPLES as i64 {
        etl.at(n * MS).sample_with_stack(&[KERNEL + n as u64]).stack_key(n * MS, Half::User, 1);
        etl.define_stack_key(1, &[APP + 1, APP + 2]);
    }
    rundown(&mut etl, Phase::End);
    etl.into_bytes()
}

fn layouts() -> [Vec<u8>; 2] {
    [Layout::Sequential, Layout::Compressed].map(|layout| file(Options { layout, ..Options::default() }))
}

#[test]
fn a_file_cut_anywhere_gives_what_came_before_and_a_warning() {
    for whole in layouts() {
        let mut most = 0;
        for len in (0..whole.len()).step_by(37).chain([whole.len() - 1]) {
            match try_import(&[input(whole[..len].to_vec())]) {
                Err(error) => {
                    assert!(len < 384, "{len}");
                    assert_eq!(error.to_string(), "the ETL header of test.etl is cut short or damaged");
                }
                Ok(trace) => {
                    assert_eq!(diagnostics(&trace)[0], ("truncated_file", 1), "{len}");
                    assert!(samples(&trace).len() >= most, "{len}");
                    most = samples(&trace).len();
                }
            }
        }
        assert_eq!(most, SAMPLES);
    }
}

#[test]
fn a_cut_between_buffers_is_noticed() {
    let trace = try_import(&[input(file(Options::default())[..3 * BUFFER].to_vec())]).unwrap();
    assert_eq!(diagnostics(&trace)[0], ("truncated_file", 1));
}

#[test]
fn reading_resumes_after_a_damaged_buffer() {
    for whole in layouts() {
        let size_at = |at: usize| u32::from_le_bytes(whole[at..at + 4].try_into().unwrap()) as usize;
        let fifth = (0..4).fold(0, |at, _| at + size_at(at));
        // Its header, then its records.
        for start in [fifth, fifth + 72] {
            let mut bytes = whole.clone();
            bytes[start..start + 60].fill(0xEE);
            let trace = try_import(&[input(bytes)]).unwrap();
            assert_eq!(diagnostics(&trace)[0], ("damaged_buffers", 1));
            assert!((SAMPLES - 8..SAMPLES).contains(&samples(&trace).len()));
        }
    }
}

#[test]
fn a_session_that_was_never_stopped_is_read_to_its_zeroed_tail() {
    let mut bytes = file(Options { stopped: false, events_lost: 9, ..Options::default() });
    bytes.extend([0; 5 * BUFFER + 30]);
    let trace = try_import(&[input(bytes)]).unwrap();
    assert_eq!(diagnostics(&trace), [("lost_events", 9), ("session_not_stopped", 1)]);
    assert_eq!((samples(&trace).len(), trace.manifest.lost_events), (SAMPLES, 9));
    assert_eq!(trace.manifest.duration_ns, SAMPLES as i64 * MS);
}

#[test]
fn random_damage_never_panics() {
    let mut random = fastrand::Rng::with_seed(3);
    for whole in layouts() {
        let mut opened = 0;
        for _ in 0..600 {
            let mut bytes = whole.clone();
            // Most kinds of record are near the start.
            let reach = if random.bool() { bytes.len() } else { 3 * BUFFER };
            for _ in 0..random.usize(1..12) {
                let at = random.usize(..reach - 8);
                let any = random.u8(..);
                bytes[at..at + random.usize(1..=8)].fill([0, 0x7F, 0x80, 0xFF, any][random.usize(..5)]);
            }
            if let Ok(trace) = try_import(&[input(bytes)]) {
                opened += usize::from(!sample_stacks(&trace).is_empty());
            }
        }
        assert!(opened > 400, "{opened}");
    }
}

#[test]
fn only_an_etl_is_recognised() {
    assert!(layouts().iter().all(|bytes| tracewell_etl::recognises(&bytes[..512])));
    for other in [&b""[..], &[0; 512], &[0xFF; 512], &b"main;work 12\n".repeat(40)] {
        assert!(!tracewell_etl::recognises(other));
    }
}
