//! The recursions over hidden states: [`forward`], [`backward`] and [`backtrack`].
//!
//! They run on a [`Trellis`] and a source of [`Densities`], and know nothing else of the model.
//!
//! All sequences are taken end to end as one stream, and cut into segments of equal length. Eight
//! segments make a *batch* and advance together, one per vector lane, a cache-sized *chunk* at a
//! time. A sequence that begins inside a segment simply resets its lane.
//!
//! A filter forgets its start, so each segment guesses its first vector by starting a little
//! early. Every guess is then checked against its neighbour's last vector, and redone if it was
//! wrong: no result is an approximation. The cuts depend only on the model and the data, and parts
//! are merged in order, so the number of threads changes no bit.
//!
//! | layer | modules |
//! |---|---|
//! | the questions | `likelihood`, `smooth` and `smoothed`, `tables`, `paths`, `stream` |
//! | a pass over the data | `plan`, `pass`, `seams` |
//! | a chunk | `window`, `chunk`, `densities` |
//! | the recursions | `forward`, `backward`, `backtrack` |
//! | a step of them | `product`, and `matrices` for a step across a hole or an interval |
//! | their terms | `trellis`, `recursion`, `arithmetic`, `lane` |

mod arithmetic;
mod backtrack;
mod backward;
mod chunk;
mod densities;
mod forward;
mod lane;
mod likelihood;
mod matrices;
mod pass;
mod paths;
mod plan;
mod product;
mod recursion;
mod seams;
mod smooth;
mod smoothed;
mod stream;
mod tables;
mod trellis;
mod window;

pub(crate) use arithmetic::Arithmetic;
pub(crate) use matrices::{Cell, Matrices};
pub(crate) use plan::Memo;
pub(crate) use recursion::{Densities, Engine};
pub(crate) use smooth::Collector;
pub(crate) use smoothed::Smoothed;
pub use stream::FilterState;
pub use stream::Messages;
pub(crate) use stream::Stream;
pub use tables::BLOCK_CELLS;
pub(crate) use trellis::{Extent, Hazards, Move, Moves, Openings, RowMatrices, Sparse};
pub(crate) use trellis::{Steps, Substate, Trellis, Unroll, one_matrix};
