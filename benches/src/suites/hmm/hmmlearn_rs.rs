//! The crate hmmlearn-rs, with no priors and no stopping test.

use anyhow::Result;
use hmmlearn::core::{Em, EmissionModel, Fitted, Implementation};
use hmmlearn::covariance::CovarStore;
use hmmlearn::models::{CategoricalHmm, GaussianHmm, PoissonHmm, VariationalCategoricalHmm};
use hmmlearn::ndarray::{Array1, Array2, Array3};

use super::model::{Emission, Table};
use super::workload::{CERTAINTY, EM_STEPS, Job, STRIDE, Sample};
use crate::harness::Cell;

const NAME: &str = "hmmlearn-rs";

fn array(table: &Table) -> Array2<f64> {
    Array2::from_shape_fn((table.len(), table[0].len()), |(row, column)| table[row][column])
}

fn rows(sample: &Sample) -> Array2<f64> {
    let rows = sample.data.rows();
    Array2::from_shape_fn((rows.len(), rows.width()), |(row, column)| rows.column(column)[row])
}

pub(super) fn time(cell: &mut Cell, job: Job, sample: &Sample) -> Result<()> {
    let (model, rows, lengths) = (&sample.model, rows(sample), &sample.lengths[..]);
    let states = model.initial.len();
    // The builders have these methods in common, but no trait.
    macro_rules! time {
        ($builder:expr) => {{
            let builder = || {
                $builder
                    .implementation(Implementation::Scaling)
                    .init_params("")
                    .n_iter(EM_STEPS)
                    .tol(f64::NEG_INFINITY)
                    .start_prob(model.initial.clone().into())
                    .trans_mat(array(&model.transitions))
            };
            let fit = || Ok(builder().fit(rows.view(), Some(lengths))?);
            time_job(cell, job, &builder().into_fitted()?, fit, &rows, lengths)
        }};
    }
    let gaussian = |means: &Table, covariances: CovarStore| {
        let builder = GaussianHmm::new(states).covariance_type(covariances.covariance_type());
        builder.covars_prior(0.0).means(array(means)).covars(covariances)
    };
    match &model.emission {
        Emission::Diagonal { means, variances } => {
            time!(gaussian(means, CovarStore::Diag(array(variances))))
        }
        Emission::Full { means, covariances } => {
            let shape = (states, rows.ncols(), rows.ncols());
            let covariances = Array3::from_shape_vec(shape, covariances.concat().concat())?;
            time!(gaussian(means, CovarStore::Full(covariances.clone())))
        }
        Emission::Poisson { rates } => time!(PoissonHmm::new(states).lambdas(array(rates))),
        Emission::Symbols { probabilities } => {
            time!(
                CategoricalHmm::new(states)
                    .n_features(probabilities[0].len())
                    .emissionprob(array(probabilities))
            )
        }
    }
}

fn time_job<E: EmissionModel<Inference = Em>>(
    cell: &mut Cell,
    job: Job,
    model: &Fitted<E>,
    fit: impl FnMut() -> Result<Fitted<E>>,
    rows: &Array2<f64>,
    lengths: &[usize],
) -> Result<()> {
    let (rows, lengths) = (rows.view(), Some(lengths));
    match job {
        Job::Score => cell.peer(NAME, || Ok(model.score(rows, lengths)?), |value| vec![value]),
        Job::Viterbi => {
            cell.peer(NAME, || Ok(model.decode(rows, lengths, None)?), |path| vec![path.0])
        }
        Job::Posteriors => cell.peer(
            NAME,
            || Ok(model.predict_proba(rows, lengths)?),
            |table| table.outer_iter().step_by(STRIDE).flatten().copied().collect(),
        ),
        Job::Em => cell.peer(NAME, fit, |fitted| fitted.trans_mat().iter().copied().collect()),
    }
}

/// Only for symbols, as its variational fit of normals always begins with k-means. It cannot be
/// given emissions to start from, so it does the same work but comes to another answer.
pub(super) fn time_variational(cell: &mut Cell, sample: &Sample) -> Result<()> {
    let (model, rows) = (&sample.model, rows(sample));
    let Emission::Symbols { probabilities } = &model.emission else { return Ok(()) };
    let (states, symbols) = (probabilities.len(), probabilities[0].len());
    let fit = || {
        let builder = VariationalCategoricalHmm::new(states)
            .n_features(symbols)
            .implementation(Implementation::Scaling)
            .init_params("")
            .n_iter(EM_STEPS)
            .tol(f64::NEG_INFINITY)
            .startprob_prior(Array1::ones(states))
            .transmat_prior(Array2::ones((states, states)))
            .startprob_posterior(Array1::from(model.initial.clone()) * CERTAINTY)
            .transmat_posterior(array(&model.transitions) * CERTAINTY);
        Ok(builder.fit(rows.view(), Some(&sample.lengths))?)
    };
    cell.describe_answers(|_| "starts at random, so its answer is not checked".into());
    cell.peer(NAME, fit, |_| Vec::new())
}
