//! Fitting, and what comes after a fit.

mod absorbing;
mod angles;
mod bayes;
mod em;
mod gradient;
mod parts;
mod search;
mod support;
mod time;

use self::support::*;
