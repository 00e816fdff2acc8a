//! An iteration of variational Bayes. bda and hmmlearn have the same priors, and start from a
//! posterior that is all at the true model, so the iterations match.

use anyhow::Result;
use bda_conjugate::{CategoricalPrior, NormalPrior};
use bda_hmm::{Fit, Method, Prior};

use super::model::Kind;
use super::workload::{CERTAINTY, EM_STEPS, Workload};
use crate::harness::Cell;

pub(super) fn iterate(cell: &mut Cell, workload: Workload) -> Result<()> {
    let sample = workload.draw(1)?;
    let prior = match workload.kind {
        Kind::Symbols(count) => Prior::new().emission(0, CategoricalPrior::symmetric(count, 1.0)?),
        _ => Prior::new().emission(0, NormalPrior::new(0.0, 1.0, 1.0, 1.0)?),
    };
    let fit = || Fit::new().method(Method::Variational).prior(prior.clone()).em_steps(EM_STEPS);
    cell.rows(sample.data.len() * EM_STEPS).target(12.0).tolerance(1e-8).bda(
        || Ok(fit().refine(&sample.hmm, &sample.data)?.model),
        |mean| mean.transitions().transpose().as_slice().to_vec(),
    )?;
    let inputs = sample.inputs().value("steps", EM_STEPS).value("certainty", CERTAINTY);
    cell.python("hmmlearn", "variational", &inputs)?;
    #[cfg(feature = "peers")]
    super::hmmlearn_rs::time_variational(cell, &sample)?;
    Ok(())
}
