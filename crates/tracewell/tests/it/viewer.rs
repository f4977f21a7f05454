//! The viewer's server. The page itself is tested in a browser, from `crates/viewer/web`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use tracewell_model::tables::{Sample, SampleKind, Slice};

use crate::scene::{MS, Scene};
use crate::support::{Sandbox, row};

pub struct Viewer {
    sandbox: Sandbox,
    child: Child,
    host: String,
    token: String,
}

impl Drop for Viewer {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn trace() -> Sandbox {
    let mut scene = Scene::new();
    let thread = scene.thread("</script><img>", 10, 10);
    scene.run(thread, 0..300, "main;work").run(thread, 300..400, "main").wait(
        thread,
        400..1000,
        "main;nap",
        None,
    );
    scene.save()
}

impl Viewer {
    fn start() -> Self {
        Self::of(trace())
    }

    pub fn of(sandbox: Sandbox) -> Self {
        Self::with(sandbox, &[])
    }

    pub fn with(sandbox: Sandbox, options: &[&str]) -> Self {
        let mut child = sandbox
            .command(&[&["a.twl", "--no-open"], options].concat())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let address = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let parts: Vec<&str> = address.split('/').collect();
        Self { sandbox, child, host: parts[2].into(), token: parts[3].into() }
    }

    /// The head and the body of the response.
    fn send(&self, request_line: &str, headers: &str, body: &str) -> (String, Vec<u8>) {
        let (mut stream, mut response) = (TcpStream::connect(&self.host).unwrap(), Vec::new());
        write!(
            stream,
            "{request_line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        stream.read_to_end(&mut response).unwrap();
        let body =
            response.split_off(response.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
        (String::from_utf8(response).unwrap(), body)
    }

    fn post(&self, route: &str, body: &Value) -> Vec<u8> {
        self.send(
            &format!("POST /{}/api/{route}", self.token),
            &format!("Host: {}", self.host),
            &body.to_string(),
        )
        .1
    }

    pub fn ask(&self, route: &str, body: &Value) -> Value {
        serde_json::from_slice(&self.post(route, body)).unwrap()
    }
}

#[test]
fn only_its_own_page_with_the_token_is_answered() {
    let viewer = Viewer::start();
    let (page, own) = (format!("GET /{}/", viewer.token), format!("Host: {}", viewer.host));
    assert!(viewer.host.starts_with("127.0.0.1:") && viewer.token.len() == 32);
    let (head, _) = viewer.send(&page, &own, "");
    assert!(head.contains(" 200 ") && head.contains("content-security-policy: default-src 'none'"), "{head}");
    for (line, headers, status) in [
        ("GET /", &*own, 403),
        (&format!("GET /{}/", "0".repeat(32)), &own, 403),
        (&page, "Host: rebound.example", 403),
        (&page, &format!("{own}\r\nOrigin: http://other.example"), 403),
        (&format!("{page}../a.twl"), &own, 404),
        (&format!("{page}api/summary"), &own, 404),
    ] {
        assert!(viewer.send(line, headers, "").0.contains(&format!(" {status} ")), "{line} {headers}");
    }
    let (head, body) =
        viewer.send(&format!("POST /{}/api/summary", viewer.token), &own, &" ".repeat((4 << 20) + 1));
    assert!(head.contains(" 413 ") && String::from_utf8_lossy(&body).contains("limit of 4 MiB"), "{head}");
}

#[test]
fn a_pivot_opens_frame_by_frame_and_graphs_add_up() {
    let viewer = Viewer::start();
    let mut query = json!({"view": "cpu_sampled", "by": ["pid", "stack"], "measures": ["count"], "path": []});
    let mut levels = Vec::new();
    for choice in [0, 0, 1] {
        let rows = viewer.ask("pivot", &query)["rows"].as_array().unwrap().clone();
        levels.push(
            rows.iter()
                .map(|row| format!("{} {}", row["label"], row["values"][0]))
                .collect::<Vec<_>>()
                .join(", "),
        );
        query["path"].as_array_mut().unwrap().push(rows[choice]["key"].clone());
    }
    assert_eq!(levels, ["10 400, 90 1", "\"main\" 400", "\"work\" 300, \"(itself)\" 100"]);
    assert_eq!(viewer.ask("rows", &query)["total"], 100);

    let busy = viewer.ask("timeline", &json!({"view": "slices", "width": 4, "processes": ["10"]}));
    assert_eq!(busy["series"][0]["values"], json!([1.0, 0.6, 0.0, 0.0]));
    let lanes = viewer.ask("lanes", &json!({"view": "cpu_precise", "width": 10, "limit": 1}));
    assert_eq!((&lanes["total"], &lanes["lanes"][0]["condition"]), (&json!(6), &json!("tid = 10")));
    let states = lanes["lanes"][0]["segments"]
        .as_array()
        .unwrap()
        .iter()
        .map(|part| (part[1].clone(), &lanes["labels"][part[2].as_u64().unwrap() as usize]));
    assert_eq!(json!(states.collect::<Vec<_>>()), json!([[400 * MS, "running"], [1000 * MS, "waiting"]]));
}

#[test]
fn cpu_time_that_was_read_from_a_clock_is_spread_over_its_period() {
    let mut scene = Scene { writer: Default::default() };
    scene.writer.manifest.duration_ns = 1000 * MS;
    let kind = scene.writer.sample_kind(&SampleKind::new(SampleKind::MEASURED, "ns"));
    for pid in 1..=4 {
        let (thread, spread_ns) = (Some(scene.thread("cc", pid, pid)), Some(1000 * MS));
        scene.writer.push(&Sample { thread, spread_ns, ..Sample::new(0, kind, 500e6) });
    }
    let viewer = Viewer::of(scene.save());
    let busy = viewer.ask("timeline", &json!({"view": "cpu_sampled", "split": "process", "width": 4}));
    assert_eq!(busy["series"][0]["values"], json!([2.0, 2.0, 2.0, 2.0]));
    let late = viewer.sandbox.rows(&["stacks", "a.twl", "--view", "tree", "--from", "0.75"]);
    assert!((late[0]["inc"].as_f64().unwrap() / 500e6 - 1.0).abs() < 1e-4, "{late:?}");
    let beyond = viewer.sandbox.rows(&["stacks", "a.twl", "--view", "tree", "--to", "9"]);
    assert_eq!(beyond[0]["when"], "K".repeat(32));
}

#[test]
fn a_saved_copy_holds_the_layout_and_the_notes() {
    let viewer = Viewer::start();
    viewer.sandbox.write("copy.twl", viewer.post("save", &json!({"layout": "#x", "notes": "see work"})));
    assert_eq!(viewer.sandbox.rows(&["stacks", "copy.twl"]), viewer.sandbox.rows(&["stacks", "a.twl"]));
    assert_eq!(viewer.sandbox.json(&["info", "copy.twl"])["notes"], "see work");
}

#[test]
fn a_report_keeps_a_traces_text_inside_its_data() {
    let sandbox = trace();
    sandbox.text(&["convert", "a.twl", "-o", "report.html"]);
    let page = std::fs::read_to_string(sandbox.path("report.html")).unwrap();
    let data: Value =
        serde_json::from_str(page.split_once("id=\"report\">").unwrap().1.split_once("</script").unwrap().0)
            .unwrap();
    assert_eq!(data["cpu"]["series"][0]["name"], "</script><img>");
    assert_eq!(data["total_metric"], 401e6);
}

/// Processes `a` and `b` take turns, over many row groups.
fn large_trace() -> Viewer {
    let mut scene = Scene::new();
    let threads = [("a", 10), ("b", 20)].map(|(name, pid)| Some(scene.thread(name, pid, pid)));
    for step in 0..1_200_000 {
        let (time_ns, duration_ns) = (step * 800, 100 + step / 2000);
        let thread = threads[(step / 70_000 % 2) as usize];
        scene.writer.push(&Slice { time_ns, duration_ns, thread, cpu: None, priority: None, clipped: false });
    }
    Viewer::of(scene.save())
}

#[test]
fn a_pivot_over_any_range_is_exact_whichever_ranges_came_before() {
    let viewer = large_trace();
    for (from_ns, to_ns) in
        [(31 * MS + 50, 953 * MS + 7), (0, 1000 * MS), (400 * MS + 1, 600 * MS + 99), (5, 60)]
    {
        let measures = ["sum(duration_ns)", "count"];
        let query = json!({"view": "slices", "by": ["process"], "measures": measures, "from_ns": from_ns, "to_ns": to_ns});
        let of_a = (0..1_200_000).filter(|step| step / 70_000 % 2 == 0);
        let overlaps = of_a.map(|step| to_ns.min(step * 800 + 100 + step / 2000) - from_ns.max(step * 800));
        let overlaps: Vec<i64> = overlaps.filter(|&overlap_ns| overlap_ns >= 0).collect();
        assert_eq!(
            row(viewer.ask("pivot", &query)["rows"].as_array().unwrap(), "label", "a")["values"],
            json!([overlaps.iter().sum::<i64>(), overlaps.len()])
        );
    }
}

#[test]
fn a_large_traces_graphs_come_from_summaries_and_equal_those_from_its_rows() {
    let viewer = large_trace();
    for (from_ns, to_ns) in [(0, 1000 * MS), (31 * MS, 953 * MS + 7)] {
        let values = |steps: usize| -> Vec<f64> {
            let query = json!({"view": "slices", "split": "process", "width": steps, "from_ns": from_ns, "to_ns": to_ns});
            let series = viewer.ask("timeline", &query)["series"].take();
            serde_json::from_value(row(series.as_array().unwrap(), "name", "a")["values"].clone()).unwrap()
        };
        // More steps than a summary can give are taken from the rows.
        let (summarised, direct) = (values(100), values(1000));
        assert!(summarised.iter().any(|&busy| busy > 0.7) && summarised.contains(&0.0));
        for (coarse, fine) in summarised.iter().zip(direct.chunks(10)) {
            assert!((coarse - fine.iter().sum::<f64>() / 10.0).abs() < 0.003, "{coarse} {fine:?}");
        }
    }
}
