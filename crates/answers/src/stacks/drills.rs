//! A drill as one word of a command: its row's name, or JSON if the row has that name only under some patterns.

use serde::{Deserialize, Serialize};
use tracewell_analysis::stacks::{Drill, Patterns};

const JSON_START: &str = "{\"";

fn is_usual<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Spelled {
    name: String,
    #[serde(default, skip_serializing_if = "is_usual")]
    exclusive: bool,
    #[serde(default, skip_serializing_if = "is_usual")]
    group: Vec<String>,
    #[serde(default, skip_serializing_if = "is_usual")]
    fold: String,
    #[serde(default, skip_serializing_if = "is_usual")]
    fold_percent: f64,
    #[serde(default, skip_serializing_if = "is_usual")]
    include: String,
    #[serde(default, skip_serializing_if = "is_usual")]
    exclude: String,
}

impl Spelled {
    fn plain(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

pub fn spelled_drill(drill: &Drill) -> String {
    let Patterns { group, fold, include, exclude, fold_percent } = drill.patterns.clone();
    let (name, exclusive) = (drill.name.clone(), drill.only_exclusive);
    let spelled = Spelled { name, exclusive, group, fold, fold_percent, include, exclude };
    if spelled == Spelled::plain(&drill.name) && !drill.name.starts_with(JSON_START) {
        return spelled.name;
    }
    serde_json::to_string(&spelled).unwrap_or(spelled.name)
}

pub fn parse_drill(text: &str) -> serde_json::Result<Drill> {
    let Spelled { name, exclusive, group, fold, fold_percent, include, exclude } =
        if text.starts_with(JSON_START) { serde_json::from_str(text)? } else { Spelled::plain(text) };
    let patterns = Patterns { group, fold, include, exclude, fold_percent };
    Ok(Drill { patterns, name, only_exclusive: exclusive, is_typed: false })
}
