//! Figures as SVG: panels of lines and dots.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

/// Okabe and Ito's, which colour-blind readers can tell apart, and two more for ten digits.
const COLOURS: [RGBColor; 10] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(240, 228, 66),
    RGBColor(0, 0, 0),
    RGBColor(150, 150, 150),
    RGBColor(110, 40, 140),
];
const PANEL: (u32, u32) = (330, 290);
/// The most dots that one series shows.
const DOTS: usize = 500;

struct Series {
    /// Empty, if it is not in the legend.
    name: String,
    points: Vec<(f64, f64)>,
    is_line: bool,
}

pub struct Panel {
    title: String,
    labels: [String; 2],
    series: Vec<Series>,
    /// Whether its lines end high, and so leave room for the legend below.
    rises: bool,
}

impl Panel {
    pub fn new(title: &str, x: &str, y: &str) -> Self {
        Self { title: title.into(), labels: [x.into(), y.into()], series: Vec::new(), rises: false }
    }

    fn with(mut self, name: &str, points: impl Iterator<Item = (f64, f64)>, is_line: bool) -> Self {
        let points = points.filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        self.series.push(Series { name: name.into(), points, is_line });
        self
    }

    pub fn line(self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.with(name, points.into_iter(), true)
    }

    pub fn dots(self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.with(name, points.into_iter().take(DOTS), false)
    }

    /// A line through means, with a bar for the deviation of each.
    pub fn band(self, name: &str, points: impl Iterator<Item = (f64, [f64; 2])>) -> Self {
        Self { rises: true, ..self }.line(
            name,
            points.flat_map(|(x, [mean, deviation])| {
                [0., -1., 1., 0.].map(|side| (x, mean + side * deviation))
            }),
        )
    }

    /// The share of `values` in each of 40 bins of `range`.
    pub fn histogram(self, name: &str, values: &[f64], range: &Range<f64>) -> Self {
        let edge = |bin: i32| range.start + (range.end - range.start) * f64::from(bin) / 40.;
        let steps = (0..40).flat_map(|bin| {
            let count = values.iter().filter(|value| (edge(bin)..edge(bin + 1)).contains(value)).count();
            [bin, bin + 1].map(|side| (edge(side), count as f64 / values.len() as f64))
        });
        self.line(name, steps)
    }

    fn draw(&self, area: &DrawingArea<SVGBackend, Shift>) -> Result<()> {
        let range = |part: fn(&(f64, f64)) -> f64| {
            let values = self.series.iter().flat_map(|series| &series.points).map(part);
            let (low, high) =
                values.fold((f64::MAX, f64::MIN), |(low, high), value| (value.min(low), value.max(high)));
            let (margin, low) = (0.03 * (high - low).max(1e-9), low.min(high));
            low - margin..high + margin
        };
        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, ("sans-serif", 17))
            .margin(10)
            .x_label_area_size(38)
            .y_label_area_size(50)
            .build_cartesian_2d(range(|point| point.0), range(|point| point.1))?;
        let (font, number) =
            (("sans-serif", 14), |value: &f64| unsee::stats::figure((value * 1e9).round() / 1e9 + 0.));
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().x_labels(5).y_labels(5).x_label_formatter(&number).y_label_formatter(&number);
        mesh.label_style(font).x_desc(&self.labels[0]).y_desc(&self.labels[1]).draw()?;
        for (Series { name, points, is_line }, colour) in self.series.iter().zip(COLOURS.into_iter().cycle())
        {
            let drawn = if *is_line {
                chart.draw_series(LineSeries::new(points.iter().copied(), colour.stroke_width(2)))?
            } else {
                chart.draw_series(
                    points.iter().map(|&point| Circle::new(point, 2, colour.mix(0.6).filled())),
                )?
            };
            if !name.is_empty() {
                drawn.label(name).legend(move |(x, y)| Circle::new((x + 10, y), 4, colour.filled()));
            }
        }
        let mut legend = chart.configure_series_labels();
        Ok(legend
            .position(if self.rises {
                SeriesLabelPosition::LowerRight
            } else {
                SeriesLabelPosition::UpperRight
            })
            .margin(2)
            .label_font(font)
            .background_style(WHITE.mix(0.8))
            .draw()?)
    }
}

/// The panels, `across` to a row.
pub fn figure(panels: &[Panel], across: usize) -> Result<String> {
    let (mut svg, down) = (String::new(), panels.len().div_ceil(across));
    {
        let page = SVGBackend::with_string(&mut svg, (PANEL.0 * across as u32, PANEL.1 * down as u32))
            .into_drawing_area();
        page.fill(&WHITE)?;
        panels
            .iter()
            .zip(page.split_evenly((down, across)))
            .try_for_each(|(panel, area)| panel.draw(&area))?;
        page.present()?;
    }
    Ok(svg)
}
