//! Charts as inline SVG. They hold no text of the user's: that goes in their captions.

use maud::{Markup, PreEscaped, html};
use plotters::prelude::*;
use unsee::HistogramBin;
use unsee::nn::{Losses, Training};
use unsee::stats::{Cuts, figure};

/// Mid tones, which read on a light and on a dark page.
const INK: RGBColor = RGBColor(128, 132, 140);
const COLOURS: [RGBColor; 4] = [RGBColor(58, 130, 214), RGBColor(217, 119, 36), RGBColor(44, 154, 85), INK];

/// A line, and the index of its colour.
pub type Line = (Vec<(f64, f64)>, usize);

/// The names of the first few colours.
pub fn legend(names: &[&str]) -> Markup {
    html! {
        p.legend {
            @for (name, RGBColor(red, green, blue)) in names.iter().zip(COLOURS) {
                span style=(format!("color: rgb({red} {green} {blue})")) { "■ " } (name) " "
            }
        }
    }
}

/// The training and validation losses of some runs.
pub fn losses(runs: &[Training]) -> Markup {
    let line = |run: &Training, loss: fn(&Losses) -> f64| {
        run.curve.iter().map(|at| (at.step as f64, loss(at))).collect()
    };
    let lines =
        runs.iter().flat_map(|run| [(line(run, |at| at.training), 0), (line(run, |at| at.validation), 1)]);
    chart(lines.collect(), &|step| figure(*step))
}

/// Values against their index.
pub fn series(values: impl Iterator<Item = f64>) -> Markup {
    chart(vec![((0..).map(f64::from).zip(values).collect(), 0)], &|index| figure(*index))
}

/// A step for each bin, with a bar for its error.
pub fn steps(values: impl IntoIterator<Item = [f64; 2]>, colour: usize) -> Vec<Line> {
    let (mut steps, mut lines) = (Vec::new(), Vec::new());
    for (bin, [value, error]) in (0..).map(f64::from).zip(values) {
        steps.extend([(bin, value), (bin + 1., value)]);
        let middle = bin + 0.4 + 0.2 * colour as f64;
        lines.extend((error > 0.).then(|| (vec![(middle, value - error), (middle, value + error)], colour)));
    }
    lines.push((steps, colour));
    lines
}

/// Those [`steps`], with every bin equally wide and the axis in the values of the `cuts`.
pub fn binned(cuts: &Cuts, lines: impl IntoIterator<Item = Vec<Line>>) -> Markup {
    let label = |place: &f64| {
        let cut = cuts.0.get((*place as usize).wrapping_sub(1)).filter(|_| place.fract() == 0.);
        cut.map_or(String::new(), |&cut| figure(cut))
    };
    chart(lines.into_iter().flatten().collect(), &label)
}

/// The rows in each bin on a logarithmic axis, with the expected background over them.
pub fn draw_score_histogram(bins: &[HistogramBin]) -> Markup {
    // An empty bin is drawn at this count.
    const MIN_COUNT: f64 = 0.03;
    let observed = steps(bins.iter().map(|bin| [(bin.row_count as f64).max(MIN_COUNT).log10(), 0.]), 0);
    let expected = (0..).map(f64::from).zip(bins).filter_map(|(index, bin)| {
        Some((index + 0.5, bin.expected_count.filter(|&count| count >= MIN_COUNT)?.log10()))
    });
    let format_score = |index: &f64| {
        let edge = bins.get(*index as usize).map(|bin| bin.edges[0]);
        edge.map_or(String::new(), |edge| figure(format!("{edge:.1e}").parse().unwrap_or(edge)))
    };
    let format_count =
        |exponent: &f64| if exponent.fract() == 0. { figure(10f64.powf(*exponent)) } else { String::new() };
    let axes = Axes { size: (640, 220), format_x: &format_score, format_y: Some(&format_count) };
    draw_chart([vec![(expected.collect(), 1)], observed].concat(), &axes)
}

/// The size of a chart in pixels, and its tick labels.
struct Axes<'a> {
    size: (u32, u32),
    format_x: &'a dyn Fn(&f64) -> String,
    format_y: Option<&'a dyn Fn(&f64) -> String>,
}

fn chart(lines: Vec<Line>, format_x: &dyn Fn(&f64) -> String) -> Markup {
    draw_chart(lines, &Axes { size: (320, 210), format_x, format_y: None })
}

fn draw_chart(mut lines: Vec<Line>, axes: &Axes) -> Markup {
    lines.iter_mut().for_each(|(points, _)| points.retain(|(_, y)| y.is_finite()));
    let mut svg = String::new();
    match draw(&mut svg, lines, axes) {
        Ok(()) => PreEscaped(svg),
        Err(error) => html! { p { "The chart cannot be drawn: " (error) } },
    }
}

fn draw(svg: &mut String, lines: Vec<Line>, axes: &Axes) -> Result<(), Box<dyn std::error::Error>> {
    let points = || lines.iter().flat_map(|(points, _)| points);
    let heights = || points().map(|&(_, y)| y);
    let (low, high) =
        heights().reduce(f64::min).zip(heights().reduce(f64::max)).ok_or("there is nothing to show")?;
    let (margin, end) = (0.05 * (high - low) + 1e-3, points().fold(1f64, |end, &(x, _)| end.max(x)));

    let area = SVGBackend::with_string(svg, axes.size).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin(14)
        .x_label_area_size(20)
        .y_label_area_size(if axes.format_y.is_some() { 52 } else { 36 })
        .build_cartesian_2d(0.0..end, low - margin..high + margin)?;
    let labels = ("sans-serif", 15).into_font().color(&INK);
    let mut mesh = chart.configure_mesh();
    if let Some(format_y) = axes.format_y {
        mesh.y_label_formatter(format_y);
    }
    mesh.disable_mesh()
        .x_labels(5)
        .y_labels(5)
        .x_label_formatter(axes.format_x)
        .axis_style(INK)
        .label_style(labels)
        .draw()?;
    for (points, colour) in lines.into_iter().rev() {
        chart.draw_series(LineSeries::new(points, COLOURS[colour].stroke_width(2)))?;
    }
    Ok(area.present()?)
}
