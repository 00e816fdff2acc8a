//! A figure as SVG.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::{
    Cartesian2d, ChartBuilder, Circle, Color as _, DrawingArea, IntoDrawingArea, IntoFont,
    PathElement, Polygon, RGBColor, Rectangle, SVGBackend, Text, TextStyle, WHITE,
};
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::{Scale, shortened};
use super::thin;
use crate::failure::printable;
use bda_model::figure::{Color, Figure, Mark, Panel, Point, Shape};

/// Plotters rounds to whole pixels, so the figure is drawn this many times larger than it is shown.
pub(super) const OVERSAMPLING: u32 = 2;
const WIDTH: u32 = 1_800;
const TITLE_HEIGHT: u32 = 70;
const LEGEND_HEIGHT: u32 = 40;
const X_AXIS_HEIGHT: u32 = 85;
const CHARACTER_WIDTH: u32 = 14;
const NAME_HEIGHT: u32 = 30;

/// Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
const PALETTE: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(240, 228, 66),
    RGBColor(0, 0, 0),
];
const INK: RGBColor = RGBColor(40, 40, 40);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Plot<'a> = DrawingArea<SVGBackend<'a>, Cartesian2d<Scale, Scale>>;

/// Draws `figure`.
pub(super) fn svg(figure: &Figure) -> Result<String> {
    let usual = if figure.panels.len() == 1 { 700.0 } else { 400.0 };
    let plot_height = |panel: &Panel| (usual * panel.height.clamp(0.25, 8.0)) as u32;
    let full_height = |panel: &Panel| plot_height(panel) + LEGEND_HEIGHT + X_AXIS_HEIGHT;
    let height = TITLE_HEIGHT + figure.panels.iter().map(full_height).sum::<u32>();
    let scales = |panel| Scale::of(panel, (plot_height(panel) / NAME_HEIGHT) as usize);
    let scales: Vec<_> = figure.panels.iter().map(scales).collect();
    // One margin for all panels keeps their x axes in line.
    let longest = scales.iter().map(|(_, y)| y.longest_tick()).max().unwrap_or(0);
    let left = 65 + CHARACTER_WIDTH * longest as u32;

    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        page.fill(&WHITE)?;
        page.draw_text(&printable(&figure.title), &font(38), (left as i32 + 20, 25))?;
        let mut rest = page.split_vertically(TITLE_HEIGHT).1;
        for (panel, scales) in figure.panels.iter().zip(&scales) {
            let (area, below) = rest.split_vertically(full_height(panel));
            draw_panel(&area, panel, scales, left)?;
            rest = below;
        }
        page.present()?;
    }
    let size = |shrink| format!(r#"width="{}" height="{}""#, WIDTH / shrink, height / shrink);
    Ok(svg.replacen(&size(1), &size(OVERSAMPLING), 1))
}

fn draw_panel(area: &Area, panel: &Panel, (x, y): &(Scale, Scale), left: u32) -> Result<()> {
    let (width, height) = area.dim_in_pixel();
    let spare = width.saturating_sub(left + 90 + height - LEGEND_HEIGHT - X_AXIS_HEIGHT);
    let side = if panel.is_square { spare / 2 } else { 0 };
    let mut chart = ChartBuilder::on(area)
        .margin_top(LEGEND_HEIGHT)
        .margin_left(20 + side)
        .margin_right(70 + side)
        .margin_bottom(5)
        .x_label_area_size(X_AXIS_HEIGHT - 5)
        .y_label_area_size(left)
        .build_cartesian_2d(x.clone(), y.clone())?;
    chart
        .configure_mesh()
        .bold_line_style(RGBColor(232, 232, 232).stroke_width(2))
        .axis_style(INK.mix(f64::from(!panel.is_square)).stroke_width(2))
        .label_style(font(27))
        .axis_desc_style(font(30))
        .x_desc(printable(&panel.x.label))
        .y_desc(printable(&panel.y.label))
        .draw()?;
    for mark in &panel.marks {
        draw_mark(chart.plotting_area(), mark, (x, y))?;
    }
    draw_legend(area, panel, left as i32 + 20)
}

fn draw_mark(plot: &Plot, mark: &Mark, (x, y): (&Scale, &Scale)) -> Result<()> {
    let color = rgb(mark.color);
    let stroke =
        |path: Vec<Point>, width| plot.draw(&PathElement::new(path, color.stroke_width(width)));
    let strokes = |ends: &mut dyn Iterator<Item = (Point, Point)>, width| {
        let shown =
            ends.filter(|(from, to)| !(from.0 + from.1).is_nan() && !(to.0 + to.1).is_nan());
        let shown = thin::scattered(shown, (x, y), |(from, _)| from);
        shown.into_iter().try_for_each(|(from, to)| stroke(vec![from, to], width))
    };
    match &mark.shape {
        Shape::Line(points) => {
            let width = if points.len() > 600 || mark.color == Color::Muted { 2 } else { 4 };
            thin::line(points, x).into_iter().try_for_each(|piece| stroke(piece, width))?;
        }
        Shape::Path(points) => {
            stroke(points.iter().copied().filter(|at| thin::is_finite(*at)).collect(), 4)?
        }
        Shape::Polygon(corners) => {
            plot.draw(&Polygon::new(corners.clone(), color.mix(0.7).filled()))?
        }
        Shape::Names(names) => {
            let style = font(27).pos(Pos::new(HPos::Center, VPos::Center));
            names
                .iter()
                .try_for_each(|(at, name)| plot.draw(&Text::new(shortened(name), *at, &style)))?;
        }
        Shape::Points(points) => {
            let inside = |scale: &Scale, value| (scale.low..=scale.high).contains(&value);
            let shown = points.iter().copied().filter(|at| inside(x, at.0) && inside(y, at.1));
            let radius = if points.len() > 200 { 4 } else { 6 };
            for point in thin::scattered(shown, (x, y), |point| point) {
                plot.draw(&Circle::new(point, radius, color.filled()))?;
            }
        }
        Shape::Band(spans, opacity) => {
            plot.draw(&Polygon::new(thin::band(spans, x), color.mix(*opacity).filled()))?;
        }
        Shape::Bars(tops, width) => {
            let half = width.max((x.high - x.low) / 500.0) / 2.0;
            for (middle, top) in thin::bars(tops, x) {
                let corners = [(middle - half, top.max(0.0)), (middle + half, top.min(0.0))];
                plot.draw(&Rectangle::new(corners, color.mix(0.7).filled()))?;
            }
        }
        Shape::Segments(ends) => strokes(&mut ends.iter().copied(), 4)?,
        Shape::Vertical(at) => strokes(&mut at.iter().map(|&x| ((x, y.low), (x, y.high))), 2)?,
    }
    Ok(())
}

/// Names the labelled marks in a line above the panel, where they hide no data.
fn draw_legend(area: &Area, panel: &Panel, mut left: i32) -> Result<()> {
    for mark in &panel.marks {
        let Some(label) = mark.label.as_deref().map(shortened) else { continue };
        let width = 60 + (CHARACTER_WIDTH as usize * label.chars().count()) as i32;
        if left + width > WIDTH as i32 - 30 {
            return Ok(area.draw_text("…", &font(27), (left, 10))?);
        }
        let (top, bottom, opacity) = match mark.shape {
            Shape::Band(_, opacity) => (8, 28, opacity),
            Shape::Bars(..) | Shape::Polygon(_) => (8, 28, 0.7),
            _ => (16, 20, 1.0),
        };
        let style = rgb(mark.color).mix(opacity).filled();
        match mark.shape {
            Shape::Points(_) => area.draw(&Circle::new((left + 16, 18), 7, style))?,
            _ => area.draw(&Rectangle::new([(left, top), (left + 26, bottom)], style))?,
        }
        area.draw_text(&label, &font(27), (left + 34, 10))?;
        left += width;
    }
    Ok(())
}

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

fn rgb(color: Color) -> RGBColor {
    match color {
        Color::Series(index) => PALETTE[index % PALETTE.len()],
        Color::Muted => RGBColor(170, 170, 170),
        Color::Ink => INK,
    }
}
