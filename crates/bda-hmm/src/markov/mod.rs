//! Markov chains of any order, over symbols numbered from 0.
//!
//! ```
//! use bda_hmm::Sequences;
//! use bda_hmm::markov::Fit;
//!
//! // Two dry days and a wet one, over and over: yesterday alone does not predict today.
//! let weather = [0, 0, 1].repeat(20);
//! let data = Sequences::from_symbols(&weather);
//! let fit = Fit::new().select(2, 0..=3, &data)?;
//! assert_eq!(fit.model.order(), 2);
//! assert!(fit.model.probabilities(&[0, 0])?[1] > 0.9);
//!
//! let forecasts = fit.model.forecast(&data, 3)?;
//! assert!(forecasts[2].probabilities()[1] > 0.8);
//! # Ok::<(), bda_hmm::Error>(())
//! ```

mod automaton;
mod candidate;
mod chain;
mod counting;
mod counts;
mod file;
mod filter;
mod fit;
mod long_run;
mod runs;
mod score;
mod simulate;
mod table;

pub use self::filter::MAX_PROBABILITIES;
pub use self::runs::require_symbol_rows;

pub use candidate::Candidate;
pub use chain::{MAX_ORDER, MAX_SYMBOLS, MarkovChain};
pub use filter::Filter;
pub use fit::{Fit, Fitted};
