//! WPA's regions-of-interest files, which say which events start and stop a span.

use regex::Regex;
use roxmltree::Node;
use tracewell_base::parse_whole;
use tracewell_base::xml::{self, attribute, children, descendants};
use tracewell_fields::Decoded;
use tracewell_model::tables::EventType;

#[derive(Default)]
pub struct Regions {
    pub regions: Vec<Region>,
    /// Each region that asks for something that is not done, and what that is.
    pub unsupported: Vec<String>,
}

pub struct Region {
    pub name: String,
    /// Any one of these starts it. Neither list is empty.
    pub starts: Vec<Endpoint>,
    pub stops: Vec<Endpoint>,
    /// What a start and its stop must share.
    pub same_thread: bool,
    pub same_process: bool,
    pub same_activity: bool,
    pub same_fields: Vec<[FieldPart; 2]>,
    /// The fields that name an instance, and whether they are the stop event's.
    pub naming: Vec<(String, bool)>,
}

pub struct Endpoint {
    provider: String,
    id: Option<u32>,
    version: Option<u16>,
    opcode: Option<u16>,
    name: Option<String>,
    tests: Vec<(String, Test)>,
    /// For an end that has no event: the other end's field that holds the duration, and its unit in ns.
    pub duration: Option<(String, f64)>,
}

/// A field, or the part of it that a pattern's first group captures.
pub struct FieldPart(String, Option<Regex>);

enum Test {
    /// The orders of the field against the value that pass.
    Compares(String, fn(std::cmp::Ordering) -> bool),
    Contains(String, bool),
    Matches(Regex),
}

impl Regions {
    pub fn add(&mut self, text: &str) -> Result<(), String> {
        let document = xml::parse(text)?;
        if descendants(document.root(), "RegionRoot").next().is_none() {
            return Err("it is not a regions file: it has no <RegionRoot>".into());
        }
        for node in descendants(document.root(), "Region") {
            let name = attribute(node, "FriendlyName").or(attribute(node, "Name")).unwrap_or("Region");
            let [starts, stops] = ["Start", "Stop"]
                .map(|end| children(node, end).map(Endpoint::parse).collect::<Result<Option<Vec<_>>, _>>());
            match (starts?, stops?) {
                // One with no ends only groups others.
                (Some(ends), _) | (_, Some(ends)) if ends.is_empty() => {}
                _ if children(node, "Filter").next().is_some() => {
                    self.unsupported.push(format!("\"{name}\" has a filter, and is left out"))
                }
                (Some(starts), Some(stops)) => self.regions.push(Region::parse(node, name, starts, stops)?),
                _ => self
                    .unsupported
                    .push(format!("\"{name}\" starts or stops with another region, and is left out")),
            }
        }
        Ok(())
    }
}

fn pattern(node: Node, name: &str) -> Result<Option<Regex>, String> {
    let invalid = |text| xml::at(node, format_args!("{name}=\"{text}\" is not a regular expression"));
    attribute(node, name).map(|text| Regex::new(text).map_err(|_| invalid(text))).transpose()
}

fn required(node: Node, name: &str) -> Result<String, String> {
    let missing = || xml::at(node, format_args!("<{}> has no {name}", node.tag_name().name()));
    attribute(node, name).map(String::from).ok_or_else(missing)
}

impl Region {
    fn parse(node: Node, name: &str, starts: Vec<Endpoint>, stops: Vec<Endpoint>) -> Result<Self, String> {
        let matching = children(node, "Match").flat_map(|node| children(node, "Event")).next();
        let shares = |name| {
            let value = matching.and_then(|node| attribute(node, name));
            value.is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
        };
        let same_fields = matching.into_iter().flat_map(|node| children(node, "Payload")).map(|node| {
            let own = required(node, "FieldName")?;
            let target = attribute(node, "TargetFieldName").unwrap_or(&own).into();
            Ok([
                FieldPart(own, pattern(node, "FieldValueRegEx")?),
                FieldPart(target, pattern(node, "TargetFieldValueRegEx")?),
            ])
        });
        let naming = children(node, "Naming").flat_map(|node| children(node, "PayloadBased")).map(|node| {
            let is_stop =
                attribute(node, "InstanceEndpoint").is_some_and(|end| end.eq_ignore_ascii_case("Stop"));
            Ok((required(node, "NameField")?, is_stop))
        });
        Ok(Self {
            name: name.into(),
            starts,
            stops,
            same_thread: shares("TID"),
            same_process: shares("PID"),
            same_activity: shares("AID"),
            same_fields: same_fields.collect::<Result<_, String>>()?,
            naming: naming.collect::<Result<_, String>>()?,
        })
    }
}

impl Endpoint {
    /// `None` if it names no event.
    fn parse(node: Node) -> Result<Option<Self>, String> {
        let Some(event) = children(node, "Duration").chain(children(node, "Event")).next() else {
            return Ok(None);
        };
        let provider = required(event, "Provider")?;
        let duration = xml::is(event, "Duration").then(|| {
            let unit = attribute(event, "Multiplier").unwrap_or("1");
            let unit = unit
                .parse()
                .map_err(|_| xml::at(event, format_args!("Multiplier=\"{unit}\" is not a number")));
            Ok::<_, String>((required(event, "Duration")?, unit?))
        });
        let tests = descendants(node, "PayloadIdentifier")
            .map(|node| Ok((required(node, "FieldName")?, Test::parse(node)?)));
        Ok(Some(Self {
            provider: tracewell_base::parse_guid(&provider).map_or(provider, |guid| guid.to_string()),
            id: xml::optional_number(event, "Id")?,
            version: xml::optional_number(event, "Version")?,
            opcode: xml::optional_number(event, "Opcode")?,
            name: attribute(event, "Name").map(String::from),
            tests: tests.collect::<Result<_, String>>()?,
            duration: duration.transpose()?,
        }))
    }

    /// `describes_itself` is for TraceLogging events, whose ids mean nothing.
    pub fn is_for(&self, event: &EventType, describes_itself: bool) -> bool {
        let task = event.name.split('/').next().unwrap_or_default();
        [event.provider_guid.as_deref().unwrap_or_default(), &event.provider]
            .iter()
            .any(|own| own.eq_ignore_ascii_case(&self.provider))
            && self.id.is_none_or(|id| Some(id) == event.event_id.or(Some(0)) || describes_itself && id == 0)
            && self.version.is_none_or(|version| version == event.version.unwrap_or(0))
            && self.opcode.is_none_or(|opcode| Some(opcode) == event.opcode)
            && self
                .name
                .as_ref()
                .is_none_or(|name| [&*event.name, task].iter().any(|own| own.eq_ignore_ascii_case(name)))
    }

    pub fn accepts(&self, fields: Option<&Decoded>) -> bool {
        self.tests.iter().all(|(name, test)| {
            let field = fields.and_then(|fields| fields.get(name));
            field.is_some_and(|(field, value)| test.passes(&field.text(value), value.bits()))
        })
    }
}

impl Test {
    fn parse(node: Node) -> Result<Self, String> {
        use std::cmp::Ordering;
        let value = attribute(node, "FieldValue").unwrap_or_default().to_owned();
        let relation = attribute(node, "FieldValueRelationship").unwrap_or("IsEqual");
        Ok(match relation.to_ascii_lowercase().trim_start_matches("is") {
            "equal" | "equals" => Self::Compares(value, Ordering::is_eq),
            "notequal" | "doesnotequal" => Self::Compares(value, Ordering::is_ne),
            "greater" | "greaterthan" => Self::Compares(value, Ordering::is_gt),
            "less" | "lessthan" => Self::Compares(value, Ordering::is_lt),
            "greaterorequal" | "greaterthanorequal" => Self::Compares(value, Ordering::is_ge),
            "lessorequal" | "lessthanorequal" => Self::Compares(value, Ordering::is_le),
            "contains" => Self::Contains(value, true),
            "doesnotcontain" => Self::Contains(value, false),
            "regex" => pattern(node, "FieldValue")?.map_or(Self::Contains(value, true), Self::Matches),
            _ => return Err(xml::at(node, format_args!("the relationship \"{relation}\" is unknown"))),
        })
    }

    fn passes(&self, text: &str, bits: Option<u64>) -> bool {
        match self {
            Self::Compares(value, passes) => {
                let as_float = || text.parse::<f64>().ok()?.partial_cmp(&value.parse().ok()?);
                let as_integer = bits.filter(|_| !text.starts_with('-')).zip(parse_whole::<u64>(value));
                let order = as_integer.map(|(own, wanted)| own.cmp(&wanted)).or_else(as_float);
                passes(order.unwrap_or_else(|| text.to_lowercase().cmp(&value.to_lowercase())))
            }
            Self::Contains(value, wanted) => text.contains(value) == *wanted,
            Self::Matches(pattern) => pattern.is_match(text),
        }
    }
}

impl FieldPart {
    pub fn of(&self, fields: Option<&Decoded>) -> Option<String> {
        let text = fields?.text(&self.0)?;
        let Some(pattern) = &self.1 else { return Some(text) };
        let found = pattern.captures(&text)?;
        Some(found.get(1).or(found.get(0))?.as_str().to_lowercase())
    }
}
