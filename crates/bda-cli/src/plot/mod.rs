//! A [`PlotFile`] draws a [`Figure`](bda_model::figure::Figure) as SVG or PNG.

mod axis;
mod draw;

mod file;
mod thin;

pub(crate) use file::PlotFile;
