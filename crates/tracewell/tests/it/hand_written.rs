//! Text files as people save them. Each kind of file is here with a command whose answer depends on all of it.

use tracewell_etl::write::{EtlWriter, Event, Guid, Options, Phase};

use crate::compat::profiles::{WPA_PROFILE, WPRP};
use crate::support::Sandbox;

pub const SHOP: Guid = Guid::from_u128(0x01020304_0506_0708_090a_0b0c0d0e0f10);

pub const MANIFEST: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<instrumentationManifest><instrumentation><events>
<provider name="Shop" guid="{01020304-0506-0708-090a-0b0c0d0e0f10}">
  <tasks><task name="Order" value="1"/></tasks>
  <maps><valueMap name="Sizes"><map value="2" message="$(string.large)"/></valueMap></maps>
  <events>
    <event value="1" task="Order" opcode="win:Start" template="Order" message="Order %1 of size %2!8s!"/>
    <event value="2" task="Order" opcode="win:Stop" template="Order"/>
  </events>
  <templates><template tid="Order">
    <data name="Item" inType="win:UnicodeString"/><data name="Size" inType="win:UInt32" map="Sizes"/>
    <struct name="Parts" count="Size"><data name="Code" inType="win:Binary" length="1"/></struct>
  </template></templates>
</provider></events></instrumentation>
<localization><resources culture="en-US"><stringTable><string id="large" value="Größer"/></stringTable></resources></localization>
</instrumentationManifest>
"#;

const TMF: &str = r#"01020304-0506-0708-090a-0b0c0d0e0f10 shop // SRC=till.c
#typev till_c7 10 "%0%10!s! coûte %11!04d! %12!s!" // LEVEL=GENERAL FUNC=sell
{
item, ItemString -- 10
price, ItemLong -- 11
state, ItemListByte(open,shut) -- 12
}
"#;

const REGIONS: &str = r#"<RegionRoot><Region Name="Löng">
  <Start><Event Provider="{01020304-0506-0708-090a-0b0c0d0e0f10}" Id="1" Version="0"/>
    <PayloadIdentifier FieldName="Item" FieldValue="t" FieldValueRelationship="Contains"/></Start>
  <Stop><Event Provider="Shop" Id="2"/></Stop>
  <Match><Event PID="true"><Payload FieldName="Item" FieldValueRegEx="(t.)" TargetFieldValueRegEx="t."/></Event></Match>
  <Naming><PayloadBased NameField="Size"/></Naming></Region></RegionRoot>
"#;

const STACK_TAGS: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<Tag Name="">
  <Tag Name="Büro" Priority="2"><Entrypoint Module="app" Method="work*"/></Tag>
  <HintTag Name="Near" HintOperator="Caller"><Entrypoint Module="helper" Method="feed"/></HintTag>
</Tag>
"#;

const SCENARIOS: &str = r#"<ScenarioSet>
  <Scenarios files="*.twl" namePattern="rün $1" excludePattern="other" />
</ScenarioSet>
"#;

const VIEW: &str = "-- title: Büsy\n-- column n: How many\nselect 'é' as word, count(*) as n\nfrom samples\n";
const FOLDED: &str = "main;café 2.5\nmain 4\nmain;café;a b 1\n";
const PERFVIEW_XML: &str = "<?xml version=\"1.0\"?>\n<StackSource><Samples>\n<Sample Time='1.5' Metric='2'>\n café\n main\n</Sample>\n</Samples></StackSource>\n";
const PERFVIEW_JSON: &str = r#"{"StackSource":{"Samples":[
{"Time":"1","Metric":"2","Stack":["café","main"]},
{"Stack":["main"]}]}}"#;
const SPEEDSCOPE: &str = r#"{"shared":{"frames":[{"name":"main"},{"name":"café","file":"a.js","line":3}]},
"profiles":[{"unit":"microseconds","startValue":0,"endValue":3,"events":[
{"type":"O","at":0,"frame":0},{"type":"O","at":0,"frame":1},{"type":"C","at":2,"frame":1},{"type":"C","at":3,"frame":0}]}]}"#;
const CHROME: &str = r#"[{"ph":"M","name":"thread_name","pid":1,"tid":2,"args":{"name":"main"}},
{"ph":"B","name":"café","pid":1,"tid":2,"ts":5,"args":{"a":[1]}},{"ph":"X","name":"f","pid":1,"tid":2,"ts":5,"dur":2},
{"ph":"E","pid":1,"tid":2,"ts":8},{"ph":"C","name":"heap","pid":1,"ts":6,"args":{"used":3}},{"ph":"i","name":"now","ts":7},
{"ph":"b","name":"wait","cat":"a","id":1,"ts":6},{"ph":"e","name":"wait","cat":"a","id":1,"ts":9},
{"ph":"P","name":"Profile","id":"0x1","pid":1,"tid":2,"ts":1,"args":{"data":{"startTime":1}}},
{"ph":"P","name":"ProfileChunk","id":"0x1","pid":1,"tid":2,"ts":9,"args":{"data":{"timeDeltas":[1,2],
"cpuProfile":{"nodes":[{"id":1,"callFrame":{"functionName":"café"}}],"samples":[1,1]}}}}]"#;
const CPU_PROFILE: &str = r#"{"nodes":[{"id":1,"callFrame":{"functionName":"(root)"},"children":[2]},
{"id":2,"hitCount":1,"callFrame":{"functionName":"main","url":"a.js","lineNumber":4}},
{"id":3,"parent":2,"callFrame":{"functionName":"café"}}],"startTime":9,"endTime":13,"samples":[3,2],"timeDeltas":[1,2]}"#;
const HEAP_PROFILE: &str = r#"{"head":{"callFrame":{"functionName":"main"},"selfSize":1,
"children":[{"callFrame":{"functionName":"café"},"selfSize":2}]}}"#;
const HEAP_SNAPSHOT: &str = r#"{"snapshot":{"meta":{"node_fields":["type","name","id","self_size","edge_count"],
"node_types":[["synthetic","object","string"]],"edge_fields":["type","name_or_index","to_node"],
"edge_types":[["property","element","weak"]]}},
"nodes":[0,0,1,0,1, 1,1,3,40,2, 2,2,5,16,1],"edges":[1,0,5, 0,2,10, 2,2,0, 0,2,5],"strings":["","café","held"]}"#;

/// The file's name, its content, a command in which `FILE` stands for it, and something that its answer holds.
pub fn kinds() -> Vec<(&'static str, String, &'static str, &'static str)> {
    let kinds = [
        ("a.man", MANIFEST, "report events shop.etl --manifest FILE --format csv", "Größer"),
        ("a.tmf", TMF, "report events shop.etl --tmf FILE --format csv", "tea coûte -002 shut"),
        (
            "regions.xml",
            REGIONS,
            "report spans shop.etl --manifest shop.man --regions FILE --format csv",
            "Löng",
        ),
        ("a.stacktags", STACK_TAGS, "stacks a.twl --stack-tags FILE", "Büro"),
        ("a.scenarioSet.xml", SCENARIOS, "stacks FILE", "rün a"),
        ("views/mine.sql", VIEW, "report mine a.twl --format csv", "é,501"),
        ("a.wprp", WPRP, "wpr -profiledetails FILE", "PROFILE"),
        ("a.wpaProfile", WPA_PROFILE, "wpaexporter a.twl -profile FILE", "Generic_Events_Sales.csv"),
        (
            "a.csv",
            &crate::counter_logs::perfmon().replace('\r', ""),
            "report counters FILE --format csv",
            "12.5",
        ),
        ("a.script", crate::formats::SCRIPT, "report samples FILE --format csv", "app!inner"),
        ("a.folded", FOLDED, "stacks FILE", "café"),
        ("a.perfView.xml", PERFVIEW_XML, "stacks FILE", "café"),
        ("a.perfView.json", PERFVIEW_JSON, "stacks FILE", "café"),
        ("a.speedscope.json", SPEEDSCOPE, "stacks FILE", "café"),
        ("chrome.json", CHROME, "stacks FILE", "café"),
        ("a.cpuprofile", CPU_PROFILE, "stacks FILE", "café"),
        ("a.heapprofile", HEAP_PROFILE, "stacks FILE", "café"),
        ("a.heapsnapshot", HEAP_SNAPSHOT, "stacks FILE", "café"),
    ];
    kinds.map(|(name, text, command, word)| (name, text.into(), command, word)).into()
}

pub fn add_orders(etl: &mut EtlWriter<std::io::Cursor<Vec<u8>>>, time_ns: i64) {
    for id in [1, 2] {
        let (event, fields) =
            (Event { provider: SHOP, id, opcode: id as u8, task: 1, ..Event::default() }, etl.payload());
        etl.at(time_ns + 1000 * i64::from(id)).event(&event, &fields.utf16("tea").u32(2).u16(7));
    }
    etl.message(SHOP, 10, b"tea\0\xFE\xFF\xFF\xFF\x01");
}

/// A folder with the other files that those commands name.
pub fn sandbox() -> Sandbox {
    let (sandbox, mut etl) =
        (crate::compat::trace(), EtlWriter::in_memory(Options { buffer_size: 1024, ..Options::default() }));
    add_orders(etl.by(10, 11).process(Phase::AtStart, 10, 4, "shop.exe", ""), 0);
    sandbox.write("shop.etl", etl.into_bytes());
    sandbox.write("shop.man", MANIFEST);
    std::fs::create_dir(sandbox.path("views")).unwrap();
    sandbox
}

pub fn arguments<'a>(command: &'a str, file: &'a str) -> Vec<&'a str> {
    command.split(' ').map(|word| if word == "FILE" { file } else { word }).collect()
}

#[test]
fn each_kind_of_text_file_gives_the_same_answer_however_it_was_saved() {
    let sandbox = sandbox();
    for (name, text, command, word) in kinds() {
        let answer = |name: &str, content: &[u8]| {
            sandbox.write(name, content);
            let outcome = sandbox.run(&arguments(command, name));
            std::fs::remove_file(sandbox.path(name)).unwrap();
            (outcome.code, outcome.stdout, outcome.stderr)
        };
        let clean = answer(name, text.as_bytes());
        assert!(clean.0 == Some(0) && clean.1.contains(word), "{name}: {clean:?}");
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect::<Vec<_>>();
        for (how, content) in [
            ("by Notepad", windows.clone().into_bytes()),
            ("by PowerShell", wide(u16::to_le_bytes)),
            ("as big-endian UTF-16", wide(u16::to_be_bytes)),
            ("with carriage returns alone", text.replace('\n', "\r").into_bytes()),
            ("with blank lines", format!("\n \n{}\n\n", text.replace('\n', "\n\n")).into_bytes()),
            ("with spaces at the ends of lines", text.trim_end().replace('\n', " \t\n").into_bytes()),
        ] {
            let name = if name.contains('/') { name.into() } else { format!("mön fichier (2) {name}") };
            assert_eq!(answer(&name, &content), clean, "{name} {how}");
        }
    }
}
