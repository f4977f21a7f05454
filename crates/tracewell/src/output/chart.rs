//! A timeline as SVG: stacked areas, or lines for readings that do not add up.

use std::io::Write;

use anyhow::Result;
use quick_xml::escape::escape;
use tracewell_base::printable;
use tracewell_query::Unit;
use tracewell_query::graph::Timeline;

use super::human;
use super::shortening::shortened;

const WIDTH: f64 = 960.0;
const LEFT: f64 = 80.0;
const RIGHT: f64 = 720.0;
const TOP: f64 = 36.0;
const BOTTOM: f64 = 256.0;
const LEGEND_ROW: f64 = 18.0;
const LEGEND_CHARACTERS: usize = 30;
const TICKS: f64 = 5.0;
const COLOURS: [&str; 8] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a900", "#808080"];

fn text(name: &str) -> String {
    // XML has no way to write these two.
    escape(printable(name).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into()
}

/// Puts values between two places on the page.
struct Axis {
    low: f64,
    high: f64,
    from: f64,
    to: f64,
}

impl Axis {
    fn new(low: f64, high: f64, from: f64, to: f64) -> Self {
        Self { low, high: if high > low { high } else { low + low.abs().max(1.0) }, from, to }
    }

    fn place(&self, value: f64) -> f64 {
        self.from + (value - self.low) / (self.high - self.low) * (self.to - self.from)
    }

    /// Multiples of 1, 2 or 5 times a power of ten, with the decimals that they need.
    fn ticks(&self) -> (Vec<f64>, usize) {
        let rough = (self.high - self.low) / TICKS;
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= rough);
        let step = step.unwrap_or(10.0 * power);
        let first = (self.low / step).ceil();
        let ticks = (0..=TICKS as u32).map(|number| (first + f64::from(number)) * step);
        (ticks.filter(|&tick| tick <= self.high).collect(), (-step.log10().floor()).max(0.0) as usize)
    }
}

/// What one series covers in each step: from where it stands to its height.
type Band = Vec<Option<(f64, f64)>>;

/// Areas stand on those before them, and hang from them if they are negative.
fn bands(timeline: &Timeline, are_lines: bool) -> Vec<Band> {
    let steps = timeline.series.first().map_or(0, |series| series.values.len());
    let (mut above, mut below) = (vec![0.0; steps], vec![0.0; steps]);
    let mut cover = |(step, value): (usize, &Option<f64>)| {
        let value = value.filter(|value| value.is_finite())?;
        let level = if value < 0.0 { &mut below[step] } else { &mut above[step] };
        let base = if are_lines { 0.0 } else { *level };
        *level = base + value;
        Some((base, *level))
    };
    timeline.series.iter().map(|series| series.values.iter().enumerate().map(&mut cover).collect()).collect()
}

fn outline(band: &Band, heights: &Axis, is_line: bool) -> String {
    let x = |step: usize| LEFT + (RIGHT - LEFT) * step as f64 / band.len() as f64;
    let mut path = String::new();
    for (step, cover) in band.iter().enumerate() {
        let Some((base, height)) = *cover else { continue };
        let (left, right, y) = (x(step), x(step + 1), heights.place(height));
        if is_line && !path.is_empty() {
            path += &format!("L{left:.1} {y:.1}H{right:.1}");
        } else if is_line {
            path += &format!("M{left:.1} {y:.1}H{right:.1}");
        } else if height != base {
            path += &format!("M{left:.1} {y:.1}H{right:.1}V{:.1}H{left:.1}z", heights.place(base));
        }
    }
    path
}

fn write_axes(out: &mut dyn Write, timeline: &Timeline, heights: &Axis) -> Result<()> {
    let (ticks, decimals) = heights.ticks();
    for tick in ticks {
        let label = match timeline.unit {
            Unit::Bytes | Unit::Duration => human::number(tick, timeline.unit),
            _ if decimals == 0 => human::count(tick),
            _ => format!("{tick:.decimals$}"),
        };
        let y = heights.place(tick);
        writeln!(out, r##"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="#ddd"/>"##)?;
        writeln!(out, r#"<text x="{}" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#, LEFT - 6.0)?;
    }
    let seconds = Axis::new(timeline.from_ns as f64 / 1e9, timeline.to_ns as f64 / 1e9, LEFT, RIGHT);
    let (ticks, decimals) = seconds.ticks();
    for tick in ticks {
        let x = seconds.place(tick);
        writeln!(out, r##"<path d="M{x:.1} {BOTTOM}v4" stroke="#888"/>"##)?;
        writeln!(
            out,
            r#"<text x="{x:.1}" y="{BOTTOM}" dy="18" text-anchor="middle">{tick:.decimals$} s</text>"#
        )?;
    }
    Ok(())
}

pub fn write_chart(out: &mut dyn Write, title: &str, timeline: &Timeline) -> Result<()> {
    let are_lines = timeline.series.iter().any(|series| !series.readings.is_empty());
    let bands = bands(timeline, are_lines);
    let levels = || bands.iter().flatten().flatten().map(|&(_, height)| height);
    let heights = Axis::new(levels().fold(0.0, f64::min), levels().fold(0.0, f64::max), BOTTOM, TOP);
    let height = BOTTOM.max(TOP + LEGEND_ROW * bands.len() as f64) + 30.0;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">"#
    )?;
    writeln!(out, "<!-- A timeline that Tracewell drew. -->")?;
    writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    writeln!(
        out,
        r#"<text x="{LEFT}" y="20" font-size="14">{}: {}</text>"#,
        text(title),
        text(&timeline.label)
    )?;
    write_axes(out, timeline, &heights)?;
    for (rank, (series, band)) in timeline.series.iter().zip(&bands).enumerate() {
        let colour = COLOURS[rank % COLOURS.len()];
        let paint = if are_lines {
            format!(r#"fill="none" stroke="{colour}""#)
        } else {
            format!(r#"fill="{colour}""#)
        };
        let y = TOP + LEGEND_ROW * rank as f64;
        let short_name = shortened(&printable(&series.name), LEGEND_CHARACTERS);
        writeln!(out, "<g><title>{}</title>", text(&series.name))?;
        writeln!(out, r#"<path d="{}" {paint}/>"#, outline(band, &heights, are_lines))?;
        writeln!(out, r#"<rect x="{}" y="{y}" width="10" height="10" fill="{colour}"/>"#, RIGHT + 14.0)?;
        writeln!(out, r#"<text x="{}" y="{y}" dy="10">{}</text></g>"#, RIGHT + 30.0, text(&short_name))?;
    }
    Ok(writeln!(out, "</svg>")?)
}
