//! Pictures. A command describes a [`Figure`], and a [`PlotFile`] draws it as SVG or PNG.

mod axis;
mod draw;
mod figure;
mod file;
mod thin;

pub(crate) use axis::round_ticks;
pub(crate) use figure::{Color, Figure, Mark, Panel};
pub(crate) use file::PlotFile;
