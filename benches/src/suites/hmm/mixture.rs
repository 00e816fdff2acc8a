//! EM for a Gaussian mixture of 8 full 10-dimensional components.

use anyhow::Result;
use bda_core::SeededRng;
use bda_hmm::{Fit, Hmm, Sequences};
use rand::SeedableRng;

use super::model::{Emission, Kind};
use super::workload::EM_STEPS;
use crate::harness::{Cell, Inputs};

const COMPONENTS: usize = 8;
const ROWS: usize = 100_000;

pub(super) fn em(cell: &mut Cell) -> Result<()> {
    let rng = &mut SeededRng::seed_from_u64(1);
    let weights = [1.0 / COMPONENTS as f64; COMPONENTS];
    let emission = Emission::new(Kind::Full(10), COMPONENTS, rng);
    let mixture = Hmm::mixture(weights, emission.to_bda()?)?;
    let data = Sequences::from_matrix(mixture.simulate(ROWS, rng)?.rows);
    cell.rows(ROWS * EM_STEPS).target(12.0).bda(
        || Ok(Fit::new().em_steps(EM_STEPS).refine(&mixture, &data)?.model),
        |fitted| fitted.initial().as_slice().to_vec(),
    )?;
    let inputs = Inputs::new().table("rows", data.rows()).value("weights", weights);
    cell.python(
        "scikit-learn",
        "mixture",
        &inputs.value("emission", emission).value("steps", EM_STEPS),
    )
}
