//! WPA's regions-of-interest files, which say which events start and stop a span.

use regex::Regex;
use roxmltree::Node;
use tracewell_base::xml::{self, attribute, children, descendants};
use tracewell_base::{Guid, parse_guid, parse_whole};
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
    /// Its own GUID, and those of the regions with no ends that hold it.
    pub guid: Option<Guid>,
    pub containers: Vec<Guid>,
    /// Any one of these events starts it, and so does any of `start_links`.
    pub starts: Vec<Endpoint>,
    pub stops: Vec<Endpoint>,
    pub start_links: Vec<Link>,
    pub stop_links: Vec<Link>,
    pub filters: Vec<Filter>,
    /// What a start and its stop must share.
    pub same_thread: bool,
    pub same_process: bool,
    pub same_activity: bool,
    pub same_fields: Vec<[FieldPart; 2]>,
    /// The fields that name an instance, and whether they are the stop event's.
    pub naming: Vec<(String, bool)>,
}

/// An end that is an end of another region.
#[derive(Clone, Copy, PartialEq)]
pub struct Link {
    pub region: Guid,
    pub is_its_stop: bool,
}

pub struct Filter {
    pub trigger: Trigger,
    /// Whether the instances that it finds are the ones to keep.
    pub keeps: bool,
    pub finds: Finds,
}

pub enum Trigger {
    Event(Endpoint),
    Region(Guid),
}

#[derive(Clone, Copy)]
pub enum Finds {
    /// Every instance, if there is a trigger at all.
    All,
    BeforeFirst,
    AfterLast,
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
            // One with no ends only groups others, or names another.
            if !has_ends(node) {
                continue;
            }
            let name = attribute(node, "FriendlyName").or(attribute(node, "Name")).unwrap_or("Region");
            match Region::parse(node, name)? {
                Ok(region) => self.regions.push(region),
                Err(problem) => self.unsupported.push(format!("\"{name}\" {problem}, and is left out")),
            }
        }
        Ok(())
    }
}

fn has_ends(node: Node) -> bool {
    ["Start", "Stop"].into_iter().all(|end| children(node, end).next().is_some())
}

fn guid_in(node: Node, name: &str) -> Option<Guid> {
    parse_guid(attribute(node, name)?)
}

impl Link {
    /// By default a region starts when the other stops, and stops when the other starts.
    fn parse(end: Node) -> Option<Self> {
        let node = children(end, "Region").next()?;
        let is_its_stop = attribute(node, "Endpoint")
            .map_or(xml::is(end, "Start"), |side| side.eq_ignore_ascii_case("Stop"));
        Some(Self { region: guid_in(node, "RegionGuid")?, is_its_stop })
    }
}

impl Filter {
    /// `None` if it lacks its type or its trigger.
    fn parse(node: Node) -> Result<Option<Self>, String> {
        let region = node.descendants().find_map(|node| guid_in(node, "RegionGuid"));
        let trigger = Endpoint::parse(node)?.map(Trigger::Event).or(region.map(Trigger::Region));
        let kind = node.descendants().find_map(|node| attribute(node, "Type")).unwrap_or_default();
        let (keeps, finds) = match &*kind.to_ascii_lowercase() {
            "in" => (true, Finds::All),
            "inprev" => (true, Finds::BeforeFirst),
            "inpost" => (true, Finds::AfterLast),
            "out" => (false, Finds::All),
            "outprev" => (false, Finds::BeforeFirst),
            "outpost" => (false, Finds::AfterLast),
            _ => return Ok(None),
        };
        Ok(trigger.map(|trigger| Self { trigger, keeps, finds }))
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
    /// The inner error says what it asks for that is not done.
    fn parse(node: Node, name: &str) -> Result<Result<Self, &'static str>, String> {
        let mut events = [Vec::new(), Vec::new()];
        let mut links = [Vec::new(), Vec::new()];
        for (side, end) in ["Start", "Stop"].into_iter().enumerate() {
            for end in children(node, end) {
                match (Endpoint::parse(end)?, Link::parse(end)) {
                    (Some(event), _) => events[side].push(event),
                    (None, Some(link)) => links[side].push(link),
                    (None, None) => return Ok(Err("has an end that names no event or region")),
                }
            }
        }
        let [starts, stops] = events;
        let [start_links, stop_links] = links;
        let containers = || node.ancestors().skip(1).filter(|&outer| !has_ends(outer));
        let filters = [node].into_iter().chain(containers()).flat_map(|node| children(node, "Filter"));
        let Some(filters) = filters.map(Filter::parse).collect::<Result<_, _>>()? else {
            return Ok(Err("has a filter with no known type or trigger"));
        };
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
        let region = Self {
            name: name.into(),
            guid: guid_in(node, "Guid"),
            containers: containers().filter_map(|outer| guid_in(outer, "Guid")).collect(),
            starts,
            stops,
            start_links,
            stop_links,
            filters,
            same_thread: shares("TID"),
            same_process: shares("PID"),
            same_activity: shares("AID"),
            same_fields: same_fields.collect::<Result<_, String>>()?,
            naming: naming.collect::<Result<_, String>>()?,
        };
        if region.has_links() && (region.same_activity || !region.same_fields.is_empty()) {
            return Ok(Err("matches another region by its activity or its fields"));
        }
        Ok(Ok(region))
    }

    pub fn has_links(&self) -> bool {
        !self.start_links.is_empty() || !self.stop_links.is_empty()
    }

    /// The regions that its ends and its filters name.
    pub fn needs(&self) -> impl Iterator<Item = Guid> {
        let triggers = self.filters.iter().filter_map(|filter| match filter.trigger {
            Trigger::Region(region) => Some(region),
            Trigger::Event(_) => None,
        });
        self.start_links.iter().chain(&self.stop_links).map(|link| link.region).chain(triggers)
    }
}

impl Endpoint {
    /// `None` if it names no event.
    fn parse(node: Node) -> Result<Option<Self>, String> {
        let Some(event) = children(node, "Duration").chain(children(node, "Event")).next() else {
            return Ok(None);
        };
        let provider =
            attribute(event, "ProviderId").map_or_else(|| required(event, "Provider"), |id| Ok(id.into()))?;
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
            provider: parse_guid(&provider).map_or(provider, |guid| guid.to_string()),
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
