//! What `posterior`, `compare`, `shrink` and `changepoints` share: the choice of family, the reading of its
//! columns, and the update of its prior.

mod inference;
mod inline;
mod options;
mod sample;

pub(crate) use inference::{Belief, Inference};
pub(crate) use inline::{is_inline, shield_inline};
pub(crate) use options::{ColumnOptions, FamilyName, ModelOptions};
pub(crate) use sample::Sample;
