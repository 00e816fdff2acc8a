//! What a picture shows, as plain data.

/// A place in a panel, in the data's units.
pub type Point = (f64, f64);

/// Panels, one above another, under a title.
#[derive(Debug, Clone)]
pub struct Figure {
    /// Its title.
    pub title: String,
    /// Its panels, from the top down.
    pub panels: Vec<Panel>,
}

impl Figure {
    /// A figure of `panels`, from the top down.
    pub fn new(title: impl Into<String>, panels: impl IntoIterator<Item = Panel>) -> Self {
        Self { title: title.into(), panels: panels.into_iter().collect() }
    }
}

/// One axis of a panel.
#[derive(Debug, Clone, Default)]
pub struct Axis {
    /// What it measures.
    pub label: String,
    /// The range shown; by default, that of the marks.
    pub range: Option<(f64, f64)>,
    /// Named places to mark; by default, round numbers.
    pub ticks: Option<Vec<(f64, String)>>,
}

/// Marks on a pair of axes. Later marks cover earlier ones.
#[derive(Debug, Clone)]
pub struct Panel {
    /// The axis across.
    pub x: Axis,
    /// The axis up.
    pub y: Axis,
    /// What is drawn.
    pub marks: Vec<Mark>,
    /// Its height, where 1 is the usual.
    pub height: f64,
    /// Whether it has no axes, and one scale both ways.
    pub is_square: bool,
}

impl Panel {
    /// An empty panel whose axes have these labels.
    pub fn new(x: impl Into<String>, y: impl Into<String>) -> Self {
        let axis = |label| Axis { label, ..Axis::default() };
        Self {
            x: axis(x.into()),
            y: axis(y.into()),
            marks: Vec::new(),
            height: 1.0,
            is_square: false,
        }
    }

    /// An empty square that runs to `reach` each way from its centre, with a `label` and no axes.
    pub fn square(label: impl Into<String>, reach: f64) -> Self {
        let panel = Self { is_square: true, height: 1.7, ..Self::new(label, "") };
        panel.x_range(-reach, reach).y_range(-reach, reach).x_ticks([]).y_ticks([])
    }

    /// Adds a mark.
    pub fn mark(self, mark: Mark) -> Self {
        self.marks([mark])
    }

    /// Adds several marks.
    pub fn marks(mut self, marks: impl IntoIterator<Item = Mark>) -> Self {
        self.marks.extend(marks);
        self
    }

    /// Shows x from `low` to `high`.
    pub(crate) fn x_range(mut self, low: f64, high: f64) -> Self {
        self.x.range = Some((low, high));
        self
    }

    /// Shows y from `low` to `high`.
    pub(crate) fn y_range(mut self, low: f64, high: f64) -> Self {
        self.y.range = Some((low, high));
        self
    }

    /// Names places on the x axis, such as dates. Those that would overlap are left out.
    pub(crate) fn x_ticks(mut self, ticks: impl IntoIterator<Item = (f64, String)>) -> Self {
        self.x.ticks = Some(ticks.into_iter().collect());
        self
    }

    /// Names places on the y axis, such as groups. Those that would overlap are left out.
    pub(crate) fn y_ticks(mut self, ticks: impl IntoIterator<Item = (f64, String)>) -> Self {
        self.y.ticks = Some(ticks.into_iter().collect());
        self
    }

    /// Scales the height; 1 is the usual.
    pub fn height(mut self, height: f64) -> Self {
        self.height = height;
        self
    }
}

/// The colour of a mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Color {
    /// The colour of a state, group or other series, by its index.
    Series(usize),
    /// Grey, for context.
    Muted,
    /// Near black, for totals and references.
    Ink,
}

/// What a mark draws. Each is described at the [`Mark`]'s function that makes it.
#[derive(Debug, Clone)]
pub enum Shape {
    /// See [`Mark::line`].
    Line(Vec<Point>),
    /// See [`Mark::path`].
    Path(Vec<Point>),
    /// See [`Mark::polygon`].
    Polygon(Vec<Point>),
    /// See [`Mark::points`].
    Points(Vec<Point>),
    /// See [`Mark::names`].
    Names(Vec<(Point, String)>),
    /// `(x, low, high)`, and the opacity.
    Band(Vec<(f64, f64, f64)>, f64),
    /// The tops of the bars, and their width.
    Bars(Vec<Point>, f64),
    /// See [`Mark::segments`].
    Segments(Vec<(Point, Point)>),
    /// See [`Mark::vertical`].
    Vertical(Vec<f64>),
}

/// Something drawn in one colour. Pass all the data: drawing thins it, and skips what is not finite.
#[derive(Debug, Clone)]
pub struct Mark {
    /// What it draws.
    pub shape: Shape,
    /// Its colour.
    pub color: Color,
    /// Its name in the legend.
    pub label: Option<String>,
}

impl Mark {
    fn new(shape: Shape) -> Self {
        Self { shape, color: Color::Series(0), label: None }
    }

    /// A line through `(x, y)`, in order of x. NaN breaks it.
    pub fn line(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(Shape::Line(points.into_iter().collect()))
    }

    /// A line through a few points in any order.
    pub fn path(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(Shape::Path(points.into_iter().collect()))
    }

    /// The area within a few points.
    #[doc(hidden)]
    pub fn polygon(corners: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(Shape::Polygon(corners.into_iter().collect()))
    }

    /// A name at each point.
    pub fn names(names: impl IntoIterator<Item = ((f64, f64), String)>) -> Self {
        Self::new(Shape::Names(names.into_iter().collect()))
    }

    /// A dot at each `(x, y)`.
    pub fn points(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(Shape::Points(points.into_iter().collect()))
    }

    /// A translucent band through `(x, low, high)`, in order of x.
    pub fn band(spans: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        Self::new(Shape::Band(spans.into_iter().collect(), 0.25))
    }

    /// A solid band, for stacking shares.
    pub fn area(spans: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        Self::new(Shape::Band(spans.into_iter().collect(), 0.9))
    }

    /// A bar of `width` from 0 to each `(x, height)`.
    pub fn bars(tops: impl IntoIterator<Item = (f64, f64)>, width: f64) -> Self {
        Self::new(Shape::Bars(tops.into_iter().collect(), width))
    }

    /// A stroke between each pair of `(x, y)`.
    pub fn segments(ends: impl IntoIterator<Item = ((f64, f64), (f64, f64))>) -> Self {
        Self::new(Shape::Segments(ends.into_iter().collect()))
    }

    /// A level stroke for each `(y, low x, high x)`.
    pub fn intervals(spans: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        Self::segments(spans.into_iter().map(|(y, low, high)| ((low, y), (high, y))))
    }

    /// A thin rule up the panel at each x.
    pub fn vertical(places: impl IntoIterator<Item = f64>) -> Self {
        Self::new(Shape::Vertical(places.into_iter().collect())).color(Color::Ink)
    }

    /// Sets the colour, which is by default that of the first series.
    pub fn color(mut self, color: Color) -> Self {
        self.color = color;
        self
    }

    /// Names the mark in the legend.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    /// Visits the places that the axes should cover. NaN leaves one coordinate open.
    #[doc(hidden)]
    pub fn extent(&self, mut cover: impl FnMut(Point)) {
        let mut both = |first, second| [first, second].into_iter().for_each(&mut cover);
        match &self.shape {
            Shape::Line(points)
            | Shape::Path(points)
            | Shape::Polygon(points)
            | Shape::Points(points) => points.iter().copied().for_each(cover),
            Shape::Names(names) => names.iter().for_each(|(at, _)| cover(*at)),
            Shape::Band(spans, _) => spans.iter().for_each(|&(x, a, b)| both((x, a), (x, b))),
            Shape::Bars(tops, width) => {
                tops.iter().for_each(|&(x, y)| both((x - width / 2.0, 0.0), (x + width / 2.0, y)));
            }
            Shape::Segments(ends) => ends.iter().for_each(|&(from, to)| both(from, to)),
            Shape::Vertical(places) => places.iter().for_each(|&x| cover((x, f64::NAN))),
        }
    }
}
