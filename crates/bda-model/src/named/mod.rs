//! A hidden Markov model or a mixture, with named columns.

mod autoregression;
mod contexts;
mod effects;
mod fields;
mod fit;
mod forecast;
mod hmm;
mod observed;
mod stream;

pub(crate) use contexts::Contexts;
pub use effects::Effect;
pub use fit::NamedFit;
pub use hmm::{DecodedStates, NamedHmm};
pub use stream::{NamedFilter, NamedSimulator};
