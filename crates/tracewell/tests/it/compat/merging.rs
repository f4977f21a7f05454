//! Merging ETL files into one.

use tracewell_etl::write::{EtlWriter, Options, Phase};

use super::words;
use crate::support::{Sandbox, corpus};

fn log(pid: u32, options: Options) -> Vec<u8> {
    let mut etl = EtlWriter::in_memory(options);
    etl.process(Phase::AtStart, pid, 4, "app.exe", "app").thread(Phase::AtStart, pid, pid + 1, "");
    (0..3000).for_each(|step| {
        _ = etl.at(step * 1000).on_cpu(step as u16 % 2).by(pid, pid + 1).sample_with_stack(&[0x1000, 0x2000])
    });
    etl.into_bytes()
}

#[test]
fn logs_of_one_machine_become_one_log_and_others_a_twl() {
    let sandbox = Sandbox::with("x.kernel.etl", log(100, Options { events_lost: 2, ..Options::default() }));
    sandbox.write("x.etl", log(200, Options { events_lost: 3, buffer_size: 8 << 10, ..Options::default() }));
    let facts = |files: &str| {
        let info = sandbox.json(&words(&format!("info {files}")));
        (
            // Each log has one header. On Windows a merge adds the machine's drive letters.
            info["records"]
                .as_u64()
                .map(|all| all - u64::from(files.contains(' ') || files.ends_with("twl")))
                .filter(|_| !cfg!(windows)),
            info["lost_events"].clone(),
            sandbox.text(&words(&format!("stacks {files} --format csv"))),
        )
    };
    let apart = facts("x.kernel.etl x.etl");
    for (line, file, is_log) in [
        ("xperf -merge x.kernel.etl x.etl both.etl", "both.etl", true),
        ("xperf -merge x.kernel.etl x.etl small.etl -compress", "small.etl", true),
        ("wpr -merge x.kernel.etl x.etl wpr.etl -compress -skipPdbGen", "wpr.etl", true),
        ("xperf -merge x.kernel.etl x.etl both.twl", "both.twl", false),
        ("perfview /Zip merge x.etl", "x.etl.zip", false),
        ("perfview /Force unzip x.etl.zip", "x.etl", true),
    ] {
        sandbox.text(&words(line));
        assert_eq!(tracewell_etl::recognises(&std::fs::read(sandbox.path(file)).unwrap()), is_log, "{line}");
        assert_eq!(facts(file), apart, "{line}");
    }
    sandbox.write("other.etl", log(300, Options { cpus: 8, ..Options::default() }));
    assert!(sandbox.run(&words("xperf -merge x.etl other.etl mixed.etl")).stderr.contains("one boot"));
}

#[test]
fn the_identities_of_images_are_listed_as_uiforetw_reads_them() {
    let mut etl = EtlWriter::in_memory(Options::default());
    let (image, guid) = (0x40_0000..0x50_0000, tracewell_base::Guid::from_u128(0xAB));
    etl.image_id(100, image.clone(), 77, "app.exe").image_pdb(100, image.start, guid, 3, "app.pdb");
    etl.image(Phase::AtStart, 100, image, r"C:\app.exe");
    let listed = Sandbox::with("x.etl", etl.into_bytes())
        .text(&words("xperf -i x.etl -tle -tti -a symcache -quiet -imageid -dbgid"));
    let pdb = r#""[RSDS] PdbSig: {00000000-0000-0000-0000-0000000000ab}; Age: 3; Pdb: app.pdb""#;
    assert!(listed.contains(&format!(r#"0x0000004d, 0x00100000,  "app.exe", {pdb}"#)), "{listed}");
}

#[test]
fn unzipping_never_replaces_another_recording() {
    let sandbox = Sandbox::with("x.etl", log(100, Options::default()));
    sandbox.text(&words("perfview /Zip merge x.etl"));
    let other = log(200, Options::default());
    sandbox.write("x.etl", &other);
    let outcome = sandbox.run(&words("perfview unzip x.etl.zip"));
    assert!(outcome.code == Some(1) && outcome.stderr.contains("x.etl"), "{}", outcome.stderr);
    assert!(std::fs::read(sandbox.path("x.etl")).unwrap() == other);
    sandbox.text(&words("perfview /Force unzip x.etl.zip"));
    assert!(std::fs::read(sandbox.path("x.etl")).unwrap() != other);
    // An identical file is no loss.
    sandbox.text(&words("perfview unzip x.etl.zip"));
}

#[test]
#[ignore = "needs the corpus and dissect.etl"]
fn dissect_reads_a_merged_real_log_with_the_same_record_count() {
    let sandbox = Sandbox::new();
    let count = "import sys; from dissect.etl import ETL; print(sum(len(list(b)) for b in ETL(open(sys.argv[1], 'rb')).buffers()))";
    std::fs::copy(
        corpus().join("etl/microsoft-perfview/net.4.5.2.x64.etl.zip"),
        sandbox.path("real.etl.zip"),
    )
    .unwrap();
    sandbox.text(&words("perfview unzip real.etl.zip"));
    sandbox.text(&words("xperf -merge real.etl merged.etl"));
    let records = sandbox.json(&words("info real.etl"))["records"].to_string();
    assert_eq!(sandbox.tool("python3", &["-c", count, "merged.etl"]).trim(), records);
    let stacks = |file| sandbox.text(&["stacks", file, "--no-symbols", "--format", "csv"]);
    assert!(stacks("real.etl") == stacks("merged.etl"));
}
