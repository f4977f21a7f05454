//! The types of a chunk's events and constants, which the chunk describes as a tree of elements.

use std::borrow::Cow;

use tracewell_base::FastMap;

use super::bytes::Bytes;

const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Text,
    Fields,
}

/// What a number that is a time counts.
#[derive(Clone, Copy)]
pub enum TimeUnit {
    Ticks,
    Nanoseconds(i64),
}

pub struct Field {
    pub name: String,
    /// A position in [`Metadata::classes`].
    pub class: usize,
    pub shape: Shape,
    /// It holds the key of a constant.
    pub is_pooled: bool,
    pub is_array: bool,
    pub is_unsigned: bool,
    pub timespan: Option<TimeUnit>,
}

pub struct Class {
    pub name: String,
    pub shape: Shape,
    pub fields: Vec<Field>,
}

impl Class {
    #[inline]
    pub fn position(&self, field: &str) -> Option<usize> {
        self.fields.iter().position(|own| own.name == field)
    }
}

pub struct Metadata {
    pub classes: Vec<Class>,
    positions: FastMap<u64, usize>,
}

struct Element<'a> {
    name: &'a str,
    attributes: Vec<(&'a str, &'a str)>,
    children: Vec<Element<'a>>,
}

impl<'a> Element<'a> {
    fn parse(bytes: &mut Bytes<'_>, texts: &'a [Cow<'_, str>], depth: usize) -> Option<Self> {
        (depth < MAX_DEPTH).then_some(())?;
        let text =
            |bytes: &mut Bytes<'_>| texts.get(usize::try_from(bytes.number()?).ok()?).map(|text| &**text);
        let name = text(bytes)?;
        let attributes = (0..bytes.count()?).map(|_| text(bytes).zip(text(bytes))).collect::<Option<_>>()?;
        let children =
            (0..bytes.count()?).map(|_| Self::parse(bytes, texts, depth + 1)).collect::<Option<_>>()?;
        Some(Self { name, attributes, children })
    }

    fn get(&self, attribute: &str) -> Option<&'a str> {
        self.attributes.iter().find(|(name, _)| *name == attribute).map(|&(_, value)| value)
    }

    fn id(&self, attribute: &str) -> Option<u64> {
        self.get(attribute)?.parse().ok()
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }
}

fn shape_of(class: &str) -> Shape {
    match class {
        "boolean" => Shape::Boolean,
        "byte" => Shape::Byte,
        "short" => Shape::Short,
        "int" | "char" => Shape::Int,
        "long" => Shape::Long,
        "float" => Shape::Float,
        "double" => Shape::Double,
        "java.lang.String" => Shape::Text,
        _ => Shape::Fields,
    }
}

impl Metadata {
    /// Takes the body of the event that holds it.
    pub fn parse(mut bytes: Bytes<'_>) -> Option<Self> {
        let [_start, _duration, _id] = [bytes.number()?, bytes.number()?, bytes.number()?];
        let texts = (0..bytes.count()?).map(|_| Some(bytes.text()?.spelled().unwrap_or_default()));
        let texts: Vec<_> = texts.collect::<Option<_>>()?;
        let root = Element::parse(&mut bytes, &texts, 0)?;
        let elements: Vec<_> = root.all("metadata").flat_map(|metadata| metadata.all("class")).collect();
        let ids = elements.iter().enumerate().map(|(position, class)| Some((class.id("id")?, position)));
        let positions: FastMap<u64, usize> = ids.collect::<Option<_>>()?;
        let class_of = |element: &Element<'_>| positions.get(&element.id("class")?).copied();
        let field = |field: &Element<'_>| {
            let annotation = |name| {
                field
                    .all("annotation")
                    .find(|own| class_of(own).and_then(|at| elements[at].get("name")) == Some(name))
            };
            let class = class_of(field)?;
            Some(Field {
                name: field.get("name")?.into(),
                class,
                shape: shape_of(elements[class].get("name")?),
                is_pooled: field.get("constantPool") == Some("true"),
                is_array: field.id("dimension").is_some_and(|dimension| dimension > 0),
                is_unsigned: annotation("jdk.jfr.Unsigned").is_some(),
                timespan: annotation("jdk.jfr.Timespan").map(|unit| match unit.get("value") {
                    Some("TICKS") => TimeUnit::Ticks,
                    Some("SECONDS") => TimeUnit::Nanoseconds(1_000_000_000),
                    Some("MILLISECONDS") => TimeUnit::Nanoseconds(1_000_000),
                    Some("MICROSECONDS") => TimeUnit::Nanoseconds(1000),
                    _ => TimeUnit::Nanoseconds(1),
                }),
            })
        };
        let class = |class: &&Element<'_>| {
            let name = class.get("name")?;
            let fields = class.all("field").map(field).collect::<Option<_>>()?;
            Some(Class { name: name.into(), shape: shape_of(name), fields })
        };
        Some(Self { classes: elements.iter().map(class).collect::<Option<_>>()?, positions })
    }

    #[inline]
    pub fn position(&self, id: u64) -> Option<usize> {
        self.positions.get(&id).copied()
    }

    pub fn named(&self, name: &str) -> Option<usize> {
        self.classes.iter().position(|class| class.name == name)
    }
}
