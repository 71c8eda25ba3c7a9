//! Charts as SVG. They hold only numbers and words of our own. The style sheet replaces their colours.

use elsewhen_faults::AppliedFault;
use elsewhen_search::{Curve, Probe, TreeNode};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::summary::seconds;

const WIDTH: u32 = 460;
const HEIGHT: u32 = 220;
const ROW_HEIGHT: u32 = 14;
const FONT: (&str, u32) = ("sans-serif", 15);

const SMALL_FONT: (&str, u32) = (FONT.0, 13);
const FAULTS_MARKED_MAX: usize = 5;
const COUNTS_MARKED_MAX: f64 = 12.0;

const GRID: RGBColor = RGBColor(0, 0, 1);
const LINE: RGBColor = RGBColor(0, 0, 2);
const ALARM: RGBColor = RGBColor(0, 0, 3);

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = Result<(), Box<dyn std::error::Error>>;

struct Axes {
    x_max: f64,
    x_title: &'static str,
    y_max: f64,
    /// Without, there is no such axis.
    y_label: Option<fn(&f64) -> String>,
    height: u32,
}

fn draw(axes: Axes, series: impl FnOnce(&mut Chart) -> Drawn) -> String {
    let mut svg = String::new();
    let paint = || -> Drawn {
        let area = SVGBackend::with_string(&mut svg, (WIDTH, axes.height)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(12)
            .x_label_area_size(38)
            .y_label_area_size(if axes.y_label.is_some() { 48 } else { 0 })
            .build_cartesian_2d(0.0..axes.x_max.max(1e-3), 0.0..axes.y_max.max(1e-3))?;
        chart
            .configure_mesh()
            .x_labels(6)
            .y_labels(if axes.y_label.is_some() { 6 } else { 0 })
            .x_label_formatter(&|x| format!("{}", (x * 1e6).round() / 1e6))
            .y_label_formatter(&axes.y_label.unwrap_or(|_| String::new()))
            .x_desc(axes.x_title)
            .label_style(FONT)
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .draw()?;
        series(&mut chart)?;
        Ok(area.present()?)
    };
    paint().expect("a string takes any drawing");
    svg
}

/// `rises` are numbered from 1.
pub fn curve(curve: &Curve, rises: &[&Probe], faults: &[&AppliedFault]) -> String {
    let probes: Vec<_> = curve.0.iter().filter(|probe| probe.samples > 0).collect();
    let point = |probe: &Probe, probability: f64| {
        (seconds(probe.point.time_ns), probability.clamp(0.0, 1.0))
    };
    let x_max = probes.iter().map(|probe| seconds(probe.point.time_ns)).fold(0.0, f64::max) * 1.03;
    let y_label = Some((|y| format!("{:.0}%", 100.0 * y)) as fn(&f64) -> String);
    draw(
        Axes { x_max, x_title: "simulated seconds", y_max: 1.05, y_label, height: HEIGHT },
        |chart| {
            let lows = probes.iter().map(|it| point(it, it.interval().0));
            let band: Vec<_> =
                lows.chain(probes.iter().rev().map(|it| point(it, it.interval().1))).collect();
            let line: Vec<_> = probes.iter().map(|it| point(it, it.probability())).collect();
            chart.draw_series([Polygon::new(band, LINE.mix(0.2))])?;
            chart.draw_series([PathElement::new(line, LINE.stroke_width(2))])?;
            for (fault, row) in faults.iter().rev().take(FAULTS_MARKED_MAX).zip(0..) {
                let x = seconds(fault.start_ns.0).min(x_max);
                let (label, left) =
                    (fault.effect.kind().name(), if x > x_max / 2.0 { -7 } else { 0 });
                chart.draw_series([PathElement::new([(x, 0.0), (x, 1.05)], ALARM.mix(0.5))])?;
                let at = (3 + left * (label.len() as i32 + 1), 14 * row);
                chart.draw_series([EmptyElement::at((x, 1.05))
                    + Text::new(label, at, SMALL_FONT.into_font().color(&ALARM))])?;
            }
            let mut next_x = 0.0;
            for (probe, at @ (x, _)) in probes.iter().map(|it| (it, point(it, it.probability()))) {
                chart.draw_series([Circle::new(at, 2, LINE.filled())])?;
                if x >= next_x {
                    chart.draw_series([EmptyElement::at(at)
                        + Text::new(
                            probe.samples.to_string(),
                            (2, -15),
                            SMALL_FONT.into_font(),
                        )])?;
                    next_x = x + x_max / COUNTS_MARKED_MAX;
                }
            }
            chart.draw_series(rises.iter().zip(1..).map(|(probe, number): (_, u32)| {
                EmptyElement::at(point(probe, probe.probability()))
                    + Circle::new((0, 0), 4, ALARM.filled())
                    + Text::new(number.to_string(), (-16, -12), FONT.into_font().color(&ALARM))
            }))?;
            Ok(())
        },
    )
}

pub fn growth(points: &[(f64, f64)]) -> String {
    let (x_max, y_max) = points.last().copied().unwrap_or_default();
    let y_label = Some(
        (|&y| if y < 1e4 { format!("{}", y as f32) } else { format!("{}k", (y / 1e3) as f32) })
            as fn(&f64) -> String,
    );
    draw(
        Axes {
            x_max,
            x_title: "real seconds of search",
            y_max: y_max * 1.05,
            y_label,
            height: HEIGHT,
        },
        |chart| {
            chart.draw_series([PathElement::new(
                [&[(0.0, 0.0)], points].concat(),
                LINE.stroke_width(2),
            )])?;
            Ok(())
        },
    )
}

/// One row of the tree of timelines.
pub struct TreeRow {
    pub parent_row: Option<usize>,
    pub tree_node: TreeNode,
}

pub fn tree(tree_rows: &[TreeRow], duration_ns: u64) -> String {
    let (rows, x_max) = (
        tree_rows.len() as f64,
        seconds(tree_rows.iter().map(|it| it.tree_node.until_ns).max().unwrap_or(duration_ns))
            * 1.12,
    );
    let (height, y) =
        (64 + ROW_HEIGHT * tree_rows.len() as u32, |row: usize| rows - row as f64 - 0.5);
    draw(
        Axes { x_max, x_title: "simulated seconds", y_max: rows, y_label: None, height },
        |chart| {
            for (row, TreeRow { parent_row, tree_node }) in tree_rows.iter().enumerate() {
                let [from, until] = [tree_node.from_ns, tree_node.until_ns].map(seconds);
                let colour = if tree_node.has_finding { ALARM } else { LINE };
                let path = [(from, y(parent_row.unwrap_or(row))), (from, y(row)), (until, y(row))];
                chart.draw_series([PathElement::new(path, colour.stroke_width(2))])?;
                let label = if tree_node.has_finding {
                    "fails".into()
                } else {
                    tree_node.descendants.to_string()
                };
                chart.draw_series([EmptyElement::at(path[2])
                    + Circle::new((0, 0), 3, colour.filled())
                    + Text::new(label, (7, -5), SMALL_FONT.into_font())])?;
            }
            Ok(())
        },
    )
}
