//! The recursions over hidden states.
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
//! | the questions | `score`, `smooth` and `smoothed`, `tables`, `trace`, `stream` |
//! | a pass over the data | `plan`, `pass`, `batch`, `seams`, `entries`, `tally` |
//! | a chunk | `window`, `chunk`, `densities` |
//! | the recursions | `sweep`, `backward`, `chooser` |
//! | a step of them | `kernel`, and a `product` by `tiles`, `rows` or `edges` |
//! | their terms | `recursion`, `moves`, `arithmetic`, `lane` |

mod arithmetic;
mod backward;
mod batch;
mod chooser;
mod chunk;
mod densities;
mod edges;
mod entries;
mod kernel;
mod lane;
mod moves;
mod pass;
mod plan;
mod product;
mod recursion;
mod rows;
mod score;
mod seams;
mod smooth;
mod smoothed;
mod stream;
mod sweep;
mod tables;
mod tally;
mod tiles;
mod trace;
mod window;

pub(crate) use plan::Memo;
pub(crate) use recursion::{Densities, Engine};
pub(crate) use smooth::Collector;
pub(crate) use smoothed::Smoothed;
pub(crate) use stream::Stream;
