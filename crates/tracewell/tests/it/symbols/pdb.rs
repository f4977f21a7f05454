use tracewell_model::tables::{Frame, Method, Module, Sample, SampleKind};
use tracewell_model::{Address, TraceWriter};

use super::server::{Reply, Server};
use super::{SOURCE, after, llvm_names, our_names, save, writer_with};
use crate::support::{Outcome, Sandbox, corpus, row};

const CODE: std::ops::Range<u64> = 0x1000..0x1100;

fn identified(pdb: &str, guid: &str) -> Module {
    Module {
        pdb_path: Some(pdb.into()),
        pdb_guid: Some(guid.into()),
        pdb_age: Some(1),
        ..Module::at(r"C:\Windows\t.exe")
    }
}

fn guid_of(sandbox: &Sandbox, pdb: &str) -> String {
    after(&sandbox.tool("llvm-pdbutil-19", &["dump", "-summary", pdb]), "GUID:").replace(['{', '-', '}'], "")
}

/// Builds `t.exe` and `t.pdb` in `build`, and a trace of them. Returns the PDB's key and its bytes.
pub fn build(sandbox: &Sandbox, source: &str) -> (String, Vec<u8>) {
    build_with(sandbox, source, &[])
}

fn build_with(sandbox: &Sandbox, source: &str, more_options: &[&str]) -> (String, Vec<u8>) {
    std::fs::create_dir_all(sandbox.path("build")).unwrap();
    sandbox.write("build/t.c", source);
    let target = "--target=x86_64-pc-windows-msvc";
    sandbox.tool(
        "clang",
        &[target, "-O1", "-g", "-gcodeview", "-fdebug-compilation-dir=.", "-c", "build/t.c", "-o", "t.obj"],
    );
    let options = [
        "/nodefaultlib",
        "/entry:entry",
        "/subsystem:console",
        "/debug",
        r"/pdbsourcepath:C:\src",
        "/out:build/t.exe",
        "t.obj",
    ];
    sandbox.tool("lld-link", &[&options, more_options].concat());
    let guid = guid_of(sandbox, "build/t.pdb");
    save(sandbox, writer_with(&identified(r"C:\out\T.PDB", &guid), CODE));
    (format!("T.PDB/{guid}1/T.PDB"), std::fs::read(sandbox.path("build/t.pdb")).unwrap())
}

/// What `symbols` says, without changing the trace.
pub fn search(sandbox: &Sandbox, environment: &[(&str, &str)]) -> String {
    let mut command = sandbox.command(&["symbols", "a.twl", "-o", "out.twl", "--symbol-timeout", "1"]);
    let outcome = Outcome::of(command.envs(environment.iter().copied()));
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    outcome.stdout
}

#[test]
#[ignore = "needs clang, lld and llvm-19"]
fn names_lines_and_inlined_functions_agree_with_llvm() {
    let sandbox = Sandbox::new();
    build(&sandbox, SOURCE);
    let (ours, theirs) = (
        our_names(&sandbox, &["--symbol-path", "build"]),
        llvm_names(&sandbox, &["--obj=build/t.exe", "--relative-address"], CODE),
    );
    theirs.iter().for_each(|(address, frames)| assert_eq!(&ours[address], frames, "{address:#x}"));
    assert_eq!(our_names(&sandbox, &["--symbol-path", "build", "--no-symbols"])[&CODE.start], ["?"]);
    assert!(sandbox.run(&["stacks", "a.twl"]).stderr.contains("--microsoft-symbols"));

    sandbox.text(&["symbols", "a.twl", "--symbol-path", "build"]);
    assert_eq!(our_names(&sandbox, &["--no-symbols"]), ours);
}

#[test]
#[ignore = "needs clang, lld and llvm-19"]
fn a_server_is_asked_once_and_its_faults_are_reported() {
    let sandbox = Sandbox::new();
    let (_, wrong) = build(&sandbox, &SOURCE.replace('7', "9"));
    let (key, right) = build(&sandbox, SOURCE);
    let wanted = format!("GET /{key} ");
    let servers = [
        Server::start(|_| Reply::Status(404)),
        Server::start(|_| Reply::Silence),
        Server::start(move |_| Reply::Body(wrong.clone())),
        Server::start(|_| Reply::Body(b"<html>Please sign in</html>".repeat(500))),
        Server::start(move |head| {
            if head.starts_with(&wanted) { Reply::Body(right.clone()) } else { Reply::Status(404) }
        }),
    ];
    let path = servers.each_ref().map(|server| format!("srv*store*{}", server.url())).join(";");
    let report = search(&sandbox, &[("_NT_SYMBOL_PATH", &path)]);
    for (server, outcome) in servers.iter().zip([
        "not found (HTTP 404)",
        "timed out",
        "it does not match",
        "it is not a readable PDB",
        "used",
    ]) {
        assert!(report.contains(&format!("{}/{key}: {outcome}", server.url())), "{outcome}: {report}");
    }
    assert!(search(&sandbox, &[("_NT_SYMBOL_PATH", &path)]).contains(&format!("store/{key}: used")));
    assert_eq!((servers[1].requests().len(), servers[4].requests().len()), (1, 1));
}

#[test]
#[ignore = "needs clang, lld and llvm-19"]
fn a_token_goes_to_its_host_alone_and_proxies_work() {
    let sandbox = Sandbox::new();
    let (_, pdb) = build(&sandbox, SOURCE);
    let (storage, other) =
        (Server::start(move |_| Reply::Body(pdb.clone())), Server::start(|_| Reply::Status(404)));
    let elsewhere = storage.url();
    let private = Server::start(move |head| {
        if head.contains("Bearer s3cret") { Reply::Redirect(elsewhere.clone()) } else { Reply::Status(401) }
    });
    let path = format!("srv*{};srv*{}", other.url(), private.url());
    assert!(search(&sandbox, &[("_NT_SYMBOL_PATH", &path)]).contains("TRACEWELL_TOKENS"));
    let report = search(
        &sandbox,
        &[("_NT_SYMBOL_PATH", &path), ("TRACEWELL_TOKENS", &format!("{}=s3cret", private.address))],
    );
    assert!(report.contains(": used") && !report.contains("s3cret"), "{report}");
    assert!(![storage.requests(), other.requests()].concat().concat().contains("s3cret"));

    let through_proxy = [
        ("_NT_SYMBOL_PATH", &*format!("srv*{}", other.url())),
        ("HTTP_PROXY", &storage.url()),
        ("TRACEWELL_CACHE", "new"),
    ];
    assert!(search(&sandbox, &through_proxy).contains(": used"));
}

#[test]
#[ignore = "needs clang, lld and llvm-19"]
fn source_is_found_along_the_path_and_checked() {
    let sandbox = Sandbox::new();
    build(&sandbox, SOURCE);
    for (folder, text) in [("edited", SOURCE.replace('7', "8")), ("windows", SOURCE.replace('\n', "\r\n"))] {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
        sandbox.write(&format!("{folder}/T.C"), text);
    }
    let annotate = |folders| {
        let arguments = ["stacks", "a.twl", "--symbol-path", "build", "--view", "line", "--focus", "inner"];
        Outcome::of(sandbox.command(&arguments).env("_NT_SOURCE_PATH", folders))
    };
    let found = annotate("edited;windows");
    assert!(
        found.stdout.contains("4          sink += i * 7;\n") && !found.stderr.contains("warning"),
        "{}{}",
        found.stdout,
        found.stderr
    );
    assert!(annotate("edited").stderr.contains("not the version that was compiled"));
    assert!(annotate("nowhere").stderr.contains("was not found"));
}

#[test]
#[ignore = "needs clang, lld and llvm-19"]
fn linked_source_is_fetched_only_when_asked_for_and_checked() {
    let annotate = |reply: fn() -> Reply, options: &[&str]| {
        let (sandbox, server) = (Sandbox::new(), Server::start(move |_| reply()));
        sandbox.write(
            "links",
            serde_json::json!({"documents": {r"C:\src\*": server.url() + "/v1/*"}}).to_string(),
        );
        build_with(&sandbox, SOURCE, &["/pdbstream:sourcelink=links"]);
        let arguments = ["stacks", "a.twl", "--symbol-path", "build", "--view", "line", "--focus", "inner"];
        (sandbox.run(&[&arguments, options].concat()), server.requests())
    };
    let (unasked, requests) = annotate(|| Reply::Body(SOURCE.into()), &[]);
    assert!(requests.is_empty() && unasked.stderr.contains("--fetch-source"), "{}", unasked.stderr);
    let (found, requests) = annotate(|| Reply::Body(SOURCE.into()), &["--fetch-source"]);
    assert!(found.stdout.contains("sink += i * 7;") && !found.stderr.contains("warning"), "{}", found.stderr);
    assert!(requests.len() == 1 && requests[0].starts_with("GET /v1/build/t.c "), "{requests:?}");
    let (edited, _) = annotate(|| Reply::Body(SOURCE.replace('7', "8").into()), &["--fetch-source"]);
    assert!(edited.stderr.contains("not the version that was compiled"), "{}", edited.stderr);
    assert!(annotate(|| Reply::Status(404), &["--fetch-source"]).0.stderr.contains("HTTP 404"));
}

#[test]
fn a_pdb_name_cannot_leave_its_folder() {
    let (sandbox, server) = (Sandbox::new(), Server::start(|_| Reply::Status(404)));
    for (pdb, guid) in [("..", &*"0".repeat(32)), ("a.pdb", "../../../../x")] {
        save(&sandbox, writer_with(&identified(pdb, guid), [1]));
        assert!(
            search(&sandbox, &[("_NT_SYMBOL_PATH", &format!("srv*{}", server.url()))])
                .contains("is not valid")
        );
    }
    assert!(server.requests().is_empty());
}

#[test]
#[ignore = "needs the corpus"]
fn precompiled_code_is_named_from_the_pdbs_in_its_archive() {
    let (sandbox, trace) = (Sandbox::new(), corpus().join("etl/microsoft-perfview/net.4.5.x86.etl.zip"));
    let trace = trace.to_str().unwrap();
    let modules = sandbox.rows(&["symbols", trace]);
    let mscorlib = row(&modules, "module", "mscorlib.ni");
    assert_eq!(mscorlib["named_frames"], mscorlib["frames"]);
    // These really call each other, so a wrong layout of the sections could not give them.
    let folded = sandbox.text(&["stacks", trace, "--format", "folded"]);
    let calls = "mscorlib.ni!System.Reflection.Assembly.LoadFrom(System.String);mscorlib.ni!System.Reflection.RuntimeAssembly.InternalLoadFrom(";
    assert!(folded.contains(calls));
}

/// The annotated source of the first method of a managed PDB of the corpus.
fn annotate_managed(pdb: &str, guid: &str) -> Outcome {
    let (sandbox, path) = (Sandbox::new(), corpus().join("pdb").join(pdb));
    let mut writer = TraceWriter::default();
    let (module, name) = (writer.module(&identified(path.to_str().unwrap(), guid)), writer.name("First()"));
    writer.names.methods.push(Method { module, name, token: 0x0600_0001, il_map: None });
    let frame = writer.frame(Frame { module: Some(module), address: Some(Address(0)), name: Some(name) });
    let (stack, kind) = (Some(writer.stack(None, frame)), writer.sample_kind(&SampleKind::cpu()));
    writer.push(&Sample { stack, ..Sample::new(0, kind, 1e6) });
    save(&sandbox, writer);
    sandbox.run(&["stacks", "a.twl", "--view", "line", "--focus", "First"])
}

#[test]
#[ignore = "needs the corpus"]
fn managed_pdbs_give_lines_embedded_source_and_source_links() {
    let folder = "microsoft-perfview/SymbolReaderTestInput.d/bin/Release";
    let annotate = |name: &str, guid| annotate_managed(&format!("{folder}/{name}.pdb"), guid);
    let embedded = annotate("CsPortableEmbeddedSource", "E1EA9CE09B144A7D9D4057C694A5B3F0");
    assert!(embedded.stdout.ends_with(" 1  class C{int X=>0;}\n"), "{}", embedded.stdout);
    for (name, guid, line, path) in [
        ("CsPortableEscapeSourceLink", "52C925990FBD4238BC1E9C90DD4D360F", " 9\n", "%23Directory/Program.cs"),
        ("CsDesktopWithSourceLink", "C51582A6E78C480B8F5A0EAE26C26C39", " 13\n", "Program.cs"),
    ] {
        let linked = annotate(name, guid);
        assert!(linked.stdout.ends_with(line), "{}", linked.stdout);
        assert!(linked.stderr.contains(&format!("/{name}/{path}: not fetched without")), "{}", linked.stderr);
    }
}
