//! The oracle: all the states and rows of a short sequence, as one normal distribution.

use std::f64::consts::TAU;

use bda_state_space::{Start, StateSpace};
use nalgebra::{DMatrix, DVector};

pub(crate) struct Posterior {
    /// With a diffuse start, the integral over a flat prior.
    pub(crate) ln_likelihood: f64,
    /// Of all the states, end to end.
    pub(crate) mean: DVector<f64>,
    pub(crate) covariance: DMatrix<f64>,
}

/// The posterior of the states at all the rows, given the first `seen` rows.
pub(crate) fn posterior(model: &StateSpace, rows: &DMatrix<f64>, seen: usize) -> Posterior {
    let (size, length) = (model.dimensions(), rows.nrows());
    let power = |steps: usize| model.transition().pow(steps as u32);
    let (start_mean, start_covariance) = match model.start() {
        Start::Normal { mean, covariance } => (mean.clone(), covariance.clone()),
        Start::Diffuse { .. } => (DVector::zeros(size), DMatrix::zeros(size, size)),
        Start::Stationary => {
            let step = |sum: DMatrix<f64>, _| {
                model.transition() * sum * model.transition().transpose()
                    + model.transition_covariance()
            };
            (DVector::zeros(size), (0..250).fold(DMatrix::zeros(size, size), step))
        }
    };
    // The states are a linear function of the start and of each step's noise.
    let mut spread = DMatrix::zeros(size * length, size * length);
    for (to, from) in (0..length).flat_map(|to| (0..=to).map(move |from| (to, from))) {
        spread.view_mut((to * size, from * size), (size, size)).copy_from(&power(to - from));
    }
    let each_row = |matrix: &DMatrix<f64>| DMatrix::identity(length, length).kronecker(matrix);
    let mut sources = each_row(model.transition_covariance());
    sources.view_mut((0, 0), (size, size)).copy_from(&start_covariance);
    let (prior, from_start) = (&spread * sources * spread.transpose(), spread.columns(0, size));

    let values = rows.transpose();
    let present: Vec<_> = (0..seen * model.width()).filter(|&at| !values[at].is_nan()).collect();
    let centred =
        present.iter().map(|&at| values[at] - model.observation_offset()[at % model.width()]);
    let reading = each_row(model.observation()).select_rows(&present);
    let noise =
        each_row(model.observation_covariance()).select_rows(&present).select_columns(&present);
    let variance = (&reading * &prior * reading.transpose() + noise).cholesky().unwrap();
    let gain = variance.solve(&(&reading * &prior)).transpose();
    let errors =
        DVector::from_iterator(present.len(), centred) - &reading * from_start * &start_mean;
    let mut mean = from_start * start_mean + &gain * &errors;
    let mut covariance = &prior - &gain * &reading * &prior;
    let mut deviance = variance.ln_determinant() + errors.dot(&variance.solve(&errors));

    if let Start::Diffuse { .. } = model.start() {
        // Generalised least squares for the first state.
        let design = &reading * from_start;
        let information = design.tr_mul(&variance.solve(&design)).cholesky().unwrap();
        let slope = design.tr_mul(&variance.solve(&errors));
        let effect = from_start - &gain * design;
        mean += &effect * information.solve(&slope);
        covariance += &effect * information.inverse() * effect.transpose();
        deviance += information.ln_determinant() - slope.dot(&information.solve(&slope));
    }
    Posterior {
        ln_likelihood: -0.5 * (deviance + present.len() as f64 * TAU.ln()),
        mean,
        covariance,
    }
}
