//! The vector loops that several families share.

pub(super) mod checks;
pub(super) mod counts;
pub(super) mod lines;
pub(super) mod lookup;
pub(super) mod parabola;
mod passes;
pub(super) mod split;
pub(super) mod tiles;

pub(super) use passes::*;
