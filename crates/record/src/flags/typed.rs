//! Flags as they are typed, and what they come to.

use std::str::FromStr;

use super::sets::{ALWAYS, Flags, GROUPS, ON_LINUX, PRESETS, Preset, names, source_of};
use crate::stack_events;

/// Flags and groups as typed: joined by `+` or a comma, in any letter case; one after `-` is taken away.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FlagChange {
    pub added: Flags,
    pub removed: Flags,
    /// `all` was among them, which for stacks means every flag that is on.
    pub has_all: bool,
}

impl FromStr for FlagChange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut change = Self::default();
        let text = text.replace('-', "+-");
        for word in text.split(['+', ',']).map(str::trim).filter(|word| !word.is_empty()) {
            match word.strip_prefix('-') {
                Some(name) => change.removed.extend(&flags_named(name.trim())?),
                None if word.eq_ignore_ascii_case("all") => change.has_all = true,
                None => change.added.extend(&flags_named(word)?),
            }
        }
        if change == Self::default() {
            return Err("name at least one flag, as in PROFILE+CSWITCH".into());
        }
        Ok(change)
    }
}

impl Flags {
    pub fn apply(&mut self, change: &FlagChange) {
        self.extend(&change.added);
        *self =
            self.filtered(|flag| !change.removed.iter().any(|removed| source_of(removed) == source_of(flag)));
    }
}

/// A flag, a group, or the flag of an event that xperf's `-stackwalk` names.
fn flags_named(name: &str) -> Result<Flags, String> {
    if let Some(flag) = names().find(|flag| flag.eq_ignore_ascii_case(name)) {
        return Ok(Flags::of([flag]));
    }
    if let Some((_, members)) = GROUPS.iter().find(|(group, _)| group.eq_ignore_ascii_case(name)) {
        return Ok(Flags::of(members.iter().copied()));
    }
    let walked = stack_events::find(name).and_then(|event| event.flag).filter(|flag| !ALWAYS.contains(flag));
    match (walked, Preset::named(name)) {
        (Some(flag), _) => Ok(Flags::of([flag])),
        (None, Some(preset)) => {
            Err(format!("`{name}` is a preset and not a flag: use --preset {}", preset.name))
        }
        (None, None) => Err(format!("`{name}` is not a flag or a group; `tracewell providers` lists them")),
    }
}

/// The flags and the stacks that a preset, `--on` and `--stacks` come to. Asking for a flag's stacks turns it on.
pub fn choose(preset: Option<&Preset>, on: &[FlagChange], stacks: &[FlagChange]) -> (Flags, Flags) {
    let names_any = on.iter().any(|change| change.has_all || change.added != Flags::default());
    let preset = preset.or((!names_any).then_some(&PRESETS[0]));
    let (mut flags, mut with_stacks) =
        preset.map(|preset| (preset.flags(), preset.stacks())).unwrap_or_default();
    for change in on {
        if change.has_all {
            flags.extend(&Flags::of(ON_LINUX.map(|(flag, _)| flag)));
        }
        flags.apply(change);
    }
    for change in stacks {
        flags.extend(&change.added);
        if change.has_all {
            with_stacks = flags.completed();
        }
        with_stacks.apply(change);
    }
    (flags, with_stacks)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(preset: &str, on: &[&str], stacks: &[&str]) -> (String, String) {
        let parse = |texts: &[&str]| Vec::from_iter(texts.iter().map(|text| text.parse().unwrap()));
        let (flags, stacks) = choose(Preset::named(preset), &parse(on), &parse(stacks));
        (flags.to_vec().join("+"), flags.completed().with_stacks(&stacks).to_vec().join("+"))
    }

    #[test]
    fn flags_add_to_a_preset_and_replace_the_default() {
        for (preset, on, stacks, expected) in [
            ("", &[][..], &[][..], ("PROFILE", "PROFILE")),
            ("", &["network, syscall"], &[], ("NETWORKTRACE+SYSCALL", "")),
            ("", &["iotrace-Hard_Faults"], &["all-CSwitch"], ("CSWITCH+DISK_IO", "DISK_IO+DISK_IO_INIT")),
            ("", &[], &["ReadyThread"], ("DISPATCHER+PROFILE", "DISPATCHER+PROFILE")),
            ("waits", &["-profile+registry"], &["-dispatcher"], ("CSWITCH+DISPATCHER+REGISTRY", "CSWITCH")),
        ] {
            assert_eq!(chosen(preset, on, stacks), (expected.0.into(), expected.1.into()));
        }
    }

    #[test]
    fn every_group_and_preset_names_real_flags_and_nothing_else_is_one() {
        let presets = PRESETS.iter().flat_map(|preset| preset.flags().to_vec());
        for flags in GROUPS.iter().map(|(_, flags)| flags.join("+")).chain(presets) {
            assert!(flags.parse::<FlagChange>().is_ok(), "{flags}");
        }
        for (text, expected) in
            [("PROFIEL", "not a flag"), ("waits", "--preset waits"), ("+", "at least one")]
        {
            assert!(text.parse::<FlagChange>().unwrap_err().contains(expected));
        }
    }
}
