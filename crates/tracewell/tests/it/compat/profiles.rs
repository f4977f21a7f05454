//! WPR's and WPA's profiles.

use std::path::PathBuf;

use super::{trace, words};
#[cfg(not(windows))]
use crate::support::Sandbox;
use crate::support::corpus;

pub const WPRP: &str = r#"<WindowsPerformanceRecorder Version="1.0"><Profiles>
  <SystemCollector Id="Kernel"><BufferSize Value="1024"/><Buffers Value="100"/></SystemCollector>
  <SystemProvider Id="Basic">
    <Keywords><Keyword Value="SampledProfile"/><Keyword Value="CSwitch"/><Keyword Value="SystemCall"/></Keywords>
    <Stacks><Stack Value="SystemCallEnter"/></Stacks>
  </SystemProvider>
  <SystemProvider Id="Less" Base="Basic"><Keywords Operation="Remove"><Keyword Value="cswitch"/></Keywords></SystemProvider>
  <EventProvider Id="Tcp" Name="2F07E2EE-15DB-40F1-90EF-9D7BA282188A"/>
  <EventProvider Id="TcpStacks" Base="Tcp" Stack="true"/>
  <Profile Id="Mine.Verbose.File" Name="Mine" Description="My own" DetailLevel="Verbose" LoggingMode="File">
    <Collectors><SystemCollectorId Value="Kernel"><SystemProviderId Value="Less"/></SystemCollectorId></Collectors>
  </Profile>
  <Profile Id="More.Verbose.File" Name="More" Base="Mine.Verbose.File"><Collectors Operation="Add">
    <EventCollectorId Value="User"><EventProviders>
      <EventProviderId Value="TcpStacks"/><EventProvider Id="Inline" Name="*Shop"/>
      <EventProvider Id="Native" Name="Contoso-Driver"/>
    </EventProviders></EventCollectorId>
  </Collectors></Profile>
  <Profile Id="More.Light.File" Name="More" DetailLevel="Light" Base="VirtualAllocation.Light.File"/>
</Profiles></WindowsPerformanceRecorder>"#;

pub const WPA_PROFILE: &str = r#"<WpaProfileContainer xmlns="http://tempuri.org/SerializableElement.xsd"><Content><Views><View><Graphs>
  <Graph Guid="c58f5fea-0319-4046-932d-e695ebe20b47">
    <Preset Name="By waker" KeyColumnCount="3" InitialFilterShouldKeep="false" InitialFilterQuery='[New Process]:~&lt;"pool" OR [Cpu]:=1'><Columns>
      <Column Name="New Process" IsVisible="true"/><Column Name="New Thread Id" IsVisible="false"/>
      <Column Name="Readying Process" IsVisible="true"/><Column Name="Count" AggregationMode="Sum" IsVisible="true"/>
      <Column Name="CPU Usage (in view)" AggregationMode="Sum" SortPriority="0" SortOrder="Descending" IsVisible="true"/>
      <Column Name="Waits" AggregationMode="Max" CellFormat="uN" IsVisible="true"/><Column Name="Ideal Cpu" IsVisible="true"/>
    </Columns></Preset></Graph>
  <Graph Guid="b855361e-7be0-4bc8-a754-3e8507715ca5">
    <Preset Name="../Stacks" KeyColumnCount="1" InitialFilterShouldKeep="true" InitialFilterQuery='[Process]:="app.exe (10)"'><Columns>
      <Column Name="Stack" IsVisible="true"/><Column Name="% Weight" AggregationMode="Sum" IsVisible="true"/>
    </Columns></Preset></Graph>
  <Graph Guid="04f69f98-176e-4d1c-b44e-97f734996ab8"><Preset Name="Sales" KeyColumnCount="0"><Columns>
      <Column Name="Task Name" IsVisible="true"/><Column Name="Field 1" IsVisible="true"/><Column Name="Time" IsVisible="true"/>
    </Columns></Preset></Graph>
  <Graph Guid="b859d131-0000-0000-0000-000000000000"><Preset Name="GPU by Process"/></Graph>
</Graphs></View></Views></Content></WpaProfileContainer>"#;

#[cfg(not(windows))]
fn details(sandbox: &Sandbox, profile: &str) -> Vec<String> {
    let text = sandbox.text(&["wpr", "-profiledetails", profile]);
    text.lines().map(|line| line.split_once(':').unwrap().1.trim().into()).collect()
}

#[test]
#[cfg(not(windows))]
fn a_recording_profile_inherits_adds_and_removes() {
    let wide: Vec<u8> = format!("\u{feff}\r\n{WPRP}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [WPRP.as_bytes(), &wide] {
        let sandbox = Sandbox::with("my.wprp", content);
        assert_eq!(
            details(&sandbox, "my.wprp")[..2],
            ["LOADER, PROC_THREAD, PROFILE, SYSCALL", "PROFILE, SYSCALL"]
        );
        assert_eq!(
            details(&sandbox, "my.wprp!more.verbose"),
            [
                "LOADER, NETWORKTRACE, PROC_THREAD, PROFILE, SYSCALL",
                "NETWORKTRACE, PROFILE, SYSCALL",
                "",
                "etw:*Shop",
                "the Windows provider Contoso-Driver"
            ]
        );
        assert_eq!(
            details(&sandbox, "my.wprp!More.Light")[..2],
            ["LOADER, MEMINFO, MEMINFO_WS, PROC_THREAD, VIRT_ALLOC", ""]
        );
        assert!(sandbox.text(&words("wpr -profiles my.wprp")).contains("My own"));
    }
    for (content, expected) in [
        (WPRP.replace(r#"Id="Basic""#, r#"Id="Basic" Base="Less""#), "inherits from itself"),
        (WPRP.replace("Remove", "Drop"), "line 7: the Operation"),
        (WPRP[..200].into(), "not well-formed"),
    ] {
        let outcome = Sandbox::with("my.wprp", content).run(&words("wpr -profiledetails my.wprp"));
        assert!(outcome.code == Some(1) && outcome.stderr.contains(expected), "{}", outcome.stderr);
    }
}

#[test]
fn the_exporter_writes_each_table_and_names_what_has_no_equivalent() {
    let sandbox = trace();
    sandbox.write("p.wpaProfile", WPA_PROFILE);
    let outcome = sandbox.run(&words("wpaexporter -i a.twl -profile p.wpaProfile -outputfolder out"));
    assert!(
        outcome.stderr.contains("[Ideal Cpu]") && outcome.stderr.contains("`GPU by Process`"),
        "{}",
        outcome.stderr
    );
    let read = |file: &str| std::fs::read_to_string(sandbox.path(file)).unwrap();
    assert_eq!(
        read("out/CPU_Usage_(Precise)_By_waker.csv"),
        "New Process,Readying Process,Count,CPU Usage (in view) (ms),Waits (us)\n\
         app.exe (10),Unknown,1,300,\napp.exe (10),helper (20),1,100,100000\nhelper (20),Unknown,1,100,\n"
    );
    assert_eq!(read("out/Generic_Events_Sales.csv"), "Task Name,Field 1,Time (s)\nSale,'=pen,0.05\n");
    sandbox.text(&words("wpaexporter a.twl -profile p.wpaProfile -marks begin end -delimiter ; -prefix x"));
    assert_eq!(
        read("xCPU_Usage_(Sampled)_.._Stacks.csv"),
        "Stack;% Weight\n[Root]/app!main/app!work<T>;8.33\n[Root]/app!main;8.33\n"
    );
}

/// The processes of the samples that pass `filter`, and then a table of every event.
fn filtered_profile(filter: &str) -> String {
    let filter = filter.replace('<', "&lt;");
    format!(
        r#"<WpaProfile><View>
        <Graph Guid="b855361e"><Preset Name="Some" KeyColumnCount="1" InitialFilterShouldKeep="true" InitialFilterQuery='{filter}'>
          <Column Name="Process Name" IsVisible="true" SortOrder="Ascending"/></Preset></Graph>
        <Graph Guid="04f69f98"><Preset Name="All"><Column Name="Task Name" IsVisible="true"/></Preset></Graph>
        </View></WpaProfile>"#
    )
}

const FILTERED_FILE: &str = "CPU_Usage_(Sampled)_Some.csv";

#[test]
fn a_filter_keeps_just_its_rows() {
    let sandbox = trace();
    for (filter, expected) in [
        ("[PID]:=10 OR [PID]:=20 AND [Thread]:=0", "app.exe"),
        ("([PID]:=10 OR [PID]:=20) NOT [Process]:~<APP", "helper"),
        (r#"([DPC/ISR]:="Regular CPU Usage" AND [Thread ID]:=21) OR Count:=0"#, "helper"),
        ("[DPC/ISR]:~=ISR OR [Function]:~>feed", "helper"),
        // Neither a word nor a missing value is the number 0.
        ("[Function]:=0 OR [Module]:=0", ""),
        ("[Module]:<>0 [TimeStamp]:>0.9", "pool"),
    ] {
        sandbox.write("p", filtered_profile(filter));
        sandbox.text(&words("wpaexporter a.twl -profile p"));
        let table = std::fs::read_to_string(sandbox.path(FILTERED_FILE)).unwrap();
        assert_eq!(Vec::from_iter(table.lines().skip(1)).join(" "), expected, "{filter}");
    }
}

#[test]
fn events_can_be_filtered_by_their_providers_guid() {
    let sandbox = trace();
    for (last_digit, expected) in [(1, "Task Name\nSale\n"), (2, "Task Name\n")] {
        let filter = format!("[Provider Id]:=0A1B2C3D-0000-4000-8000-00000000000{last_digit}");
        let preset = format!(r#"Name="All" InitialFilterShouldKeep="true" InitialFilterQuery="{filter}""#);
        sandbox.write("p", filtered_profile("").replace(r#"Name="All""#, &preset));
        sandbox.text(&words("wpaexporter a.twl -profile p"));
        assert_eq!(std::fs::read_to_string(sandbox.path("Generic_Events_All.csv")).unwrap(), expected);
    }
}

#[test]
fn a_table_whose_filter_cannot_be_applied_is_not_exported() {
    let sandbox = trace();
    for (filter, reason) in [
        ("[Ideal Cpu]:=1", "no equivalent of [Ideal Cpu]"),
        ("[Weight]:>1ms", "`1ms` is not a plain one"),
        ("([PID]:=10", "`)` is missing"),
        ("[PID]:=10 OR", "a term is missing"),
        ("helper", "`helper` is not understood"),
        (&"(".repeat(100_000), "past the limit"),
    ] {
        sandbox.write("p", filtered_profile(filter));
        let outcome = sandbox.run(&words("wpaexporter a.twl -profile p"));
        assert!(outcome.code == Some(1) && outcome.stderr.contains(reason), "{}", outcome.stderr);
        assert_eq!(outcome.stdout, "Generic_Events_All.csv\n");
        assert!(!sandbox.path(FILTERED_FILE).exists());
    }
}

#[cfg(feature = "viewer")]
fn panels_of(profile: &str) -> serde_json::Value {
    let sandbox = trace();
    sandbox.write("p.wpaProfile", profile);
    let viewer = crate::viewer::Viewer::with(sandbox, &["--profile", "p.wpaProfile"]);
    let summary = viewer.ask("summary", &serde_json::json!({}));
    let layout: serde_json::Value = serde_json::from_str(summary["layout"].as_str().unwrap()).unwrap();
    layout["panels"].clone()
}

#[test]
#[cfg(feature = "viewer")]
fn a_panel_has_its_filter_or_is_left_out() {
    for (filter, expected) in [
        ("[Function]:~>feed OR [Function]:=pool!main", "helper pool"),
        (r#"[Process]:="app.exe (10)""#, "app"),
        (r#"[Process]:="app.exe (11)""#, ""),
    ] {
        let panels = panels_of(&filtered_profile(filter));
        let condition = panels[0]["where"][0].as_str().unwrap();
        let rows = trace().rows(&["report", "cpu_sampled", "a.twl", "--by", "process", "--where", condition]);
        let processes = Vec::from_iter(rows.iter().map(|row| row["process"].as_str().unwrap()));
        assert_eq!(processes.join(" "), expected, "{filter}");
    }
    for filter in ["[Ideal Cpu]:=1", "[PID]:=10 OR [Thread]:=21"] {
        assert_eq!(panels_of(&filtered_profile(filter))[0]["view"], "events");
    }
}

#[test]
#[cfg(feature = "viewer")]
fn the_viewer_opens_with_a_profiles_panels() {
    let panels = panels_of(WPA_PROFILE);
    let panel = &panels[0];
    assert_eq!(
        ["view", "by", "measures", "where"].map(|key| panel[key].to_string()),
        [
            r#""cpu_precise""#,
            r#"["process","waker_process"]"#,
            r#"["count","sum(running_ns)","max(waiting_ns)"]"#,
            r#"["not process ~ \"^pool\"","not cpu = \"1\""]"#
        ]
    );
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries(corpus().join(folder)).filter(|path| path.is_dir()).flat_map(entries).collect()
}

#[test]
#[ignore = "needs the corpus"]
fn every_real_profile_is_read() {
    let sandbox = trace();
    let (recording, viewing) = (files_in("wprp"), files_in("wpaprofile"));
    assert!(recording.len() >= 41 && viewing.len() >= 50);
    for file in recording.iter().map(|file| file.to_str().unwrap()) {
        assert!(sandbox.text(&["wpr", "-profiles", file]).contains('\t'), "{file}");
    }
    let export = |file: &PathBuf| {
        let outcome = sandbox.run(&["wpaexporter", "a.twl", "-profile", file.to_str().unwrap()]);
        let refusals = Vec::from_iter(outcome.stderr.lines().filter(|line| line.starts_with("tracewell:")));
        assert!(
            refusals.iter().all(|line| line.contains("is not exported: there is no equivalent")),
            "{refusals:?}"
        );
        assert_eq!(outcome.code, Some(i32::from(!refusals.is_empty())));
        outcome.stdout.lines().count() + refusals.len()
    };
    assert!(viewing.iter().map(export).sum::<usize>() >= 60);
}

#[test]
#[cfg(not(windows))]
fn a_providers_keywords_are_hex_with_or_without_a_prefix() {
    let profile = r#"<WindowsPerformanceRecorder><Profiles><Profile Name="Mine"><Collectors><EventCollectorId><EventProviders>
        <EventProvider Name="Microsoft-Windows-DotNETRuntime"><Keywords><Keyword Value="C0000000D"/><Keyword Value="10"/><Keyword Value="0x100"/></Keywords></EventProvider>
        </EventProviders></EventCollectorId></Collectors></Profile></Profiles></WindowsPerformanceRecorder>"#;
    let details = Sandbox::with("a.wprp", profile).text(&words("wpr -profiledetails a.wprp"));
    assert!(details.contains("DotNETRuntime"), "{details}");
}
