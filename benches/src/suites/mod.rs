//! The suites, one to a file.

use crate::harness::Suite;

mod special;
mod vector_math;

/// Every suite. One named `a-b` finds its Python peers in `python/suite_a_b.py`.
#[rustfmt::skip]
pub const ALL: &[Suite] = &[
    ("vector-math", vector_math::run),
    ("special", special::run),
];
