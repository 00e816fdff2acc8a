//! The suites, one to a file.

use crate::harness::Suite;

mod change_points;
mod commands;
mod conjugate;
mod default_fit;
mod densities;
mod distributions;
mod families;
mod hmm;
mod inference;
mod markov;
mod scaling;
mod special;
mod state_space;
mod time;
mod vector_math;

/// Every suite. One named `a-b` finds its Python peers in `python/suite_a_b.py`.
#[rustfmt::skip]
pub const ALL: &[Suite] = &[
    ("densities", densities::run),
    ("distributions", distributions::run),
    ("families", families::run),
    ("default-fit", default_fit::run),
    ("markov", markov::run),
    ("state-space", state_space::run),
    ("conjugate", conjugate::run),
    ("inference", inference::run),
    ("change-points", change_points::run),
    ("hmm", hmm::run),
    ("time", time::run),
    ("python", hmm::run_in_python),
    ("scaling", scaling::run),
    ("vector-math", vector_math::run),
    ("special", special::run),
    ("commands", commands::run),
];
