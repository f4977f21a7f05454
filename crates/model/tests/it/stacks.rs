use tracewell_model::tables::{Sample, SampleKind};
use tracewell_model::{FrameId, StackId, TraceWriter};

/// Seals the writer and describes each stack, outermost frame first.
pub fn describe(mut writer: TraceWriter, stacks: &[StackId]) -> Vec<String> {
    let kind = writer.sample_kind(&SampleKind::cpu());
    for &stack in stacks {
        writer.push(&Sample { stack: Some(stack), ..Sample::new(0, kind, 1.0) });
    }
    let trace = writer.seal().unwrap();
    let names = &trace.names;
    let distinct: std::collections::HashSet<_> = names.stacks.iter().collect();
    assert_eq!(distinct.len(), names.stacks.len());
    let frame = |frame: FrameId| {
        let frame = names.frames[frame];
        let place =
            frame.name.map(|name| names.text(name)).or(frame.module.map(|id| names.modules[id].short_name()));
        place.unwrap_or("?").to_owned() + &frame.address.map_or(String::new(), |at| format!("+{:x}", at.0))
    };
    let stack = |sample: Sample| {
        let mut frames: Vec<_> =
            sample.stack.into_iter().flat_map(|stack| names.walk(stack)).map(frame).collect();
        frames.reverse();
        frames.join(" ")
    };
    trace.rows().unwrap().into_iter().map(stack).collect()
}

fn named(writer: &mut TraceWriter, names: &str) -> StackId {
    let frames: Vec<_> = names.split(' ').map(|name| writer.named_frame(name)).collect();
    writer.stack_of(None, frames).unwrap()
}

#[test]
fn halves_join_whenever_they_are_defined() {
    let mut writer = TraceWriter::default();
    let user = named(&mut writer, "main read");
    let kernel = named(&mut writer, "sys copy");
    let late = writer.defer_stack();
    let alias = writer.defer_stack();
    let never = writer.defer_stack();
    let stacks = [
        writer.join_stacks(user, kernel),
        writer.join_stacks(late, kernel),
        writer.join_stacks(never, kernel),
        never,
    ];
    writer.define_stack(late, alias);
    writer.define_stack(alias, user);
    assert_eq!(describe(writer, &stacks), ["main read sys copy", "main read sys copy", "sys copy", ""]);
}

#[test]
fn definitions_that_go_round_in_a_circle_end() {
    let mut writer = TraceWriter::default();
    let first = writer.defer_stack();
    let second = writer.defer_stack();
    writer.define_stack(first, second);
    writer.define_stack(second, first);
    assert_eq!(describe(writer, &[first, second]), ["", ""]);
}
