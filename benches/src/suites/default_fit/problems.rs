//! Simulated problems on which EM from a careless start usually stops at a poor optimum.

use bda_hmm::distribution::{Categorical, MultivariateNormal, Normal, Poisson};
use bda_hmm::nalgebra::{DMatrix, DVector};
use bda_hmm::rand::{RngExt, SeedableRng};
use bda_hmm::{Fit, Hmm, Product, Result, SeededRng, Sequences};

const ROWS: usize = 3000;
pub(super) const FAMILIES: [&str; 4] = ["normal", "multivariate", "poisson", "categorical"];
const COLUMNS: usize = 3;
const SYMBOLS: usize = 8;

pub(super) struct Problem {
    pub(super) truth: Hmm,
    pub(super) data: Sequences<'static>,
    /// The log-likelihood that EM reaches from the truth.
    pub(super) goal: f64,
    fit: Fit<'static>,
    /// How many states hold a single value there.
    collapsed: usize,
}

impl Problem {
    /// Each run of 16 indices covers 3 to 6 states, sticky or cyclic, apart in level or in spread.
    pub(super) fn new(family: &str, index: usize) -> Result<Self> {
        let rng = &mut SeededRng::seed_from_u64(index as u64);
        let (states, is_cyclic, by_spread) = (3 + index % 4, index & 4 != 0, index & 8 != 0);
        let mut moves = DMatrix::from_fn(states, states, |_, _| rng.random::<f64>());
        for (from, mut row) in moves.row_iter_mut().enumerate() {
            let main =
                if is_cyclic { rng.random_range(0.7..0.9) } else { rng.random_range(0.85..0.98) };
            row *= (1.0 - main) / row.sum();
            row[(from + usize::from(is_cyclic)) % states] += main;
        }
        let initial = vec![1.0 / states as f64; states];
        let truth = Hmm::new(initial, moves, emissions(family, states, by_spread, rng)?)?;
        let data = Sequences::from_matrix(truth.simulate(ROWS, rng)?.rows);
        Self::from_truth(truth, data, Fit::new())
    }

    pub(super) fn from_truth(
        truth: Hmm,
        data: Sequences<'static>,
        fit: Fit<'static>,
    ) -> Result<Self> {
        let fitted = Fit::new().refine(&truth, &data)?;
        let (goal, collapsed) = (fitted.criteria.ln_likelihood, fitted.collapsed.len());
        Ok(Self { truth, data, goal, fit, collapsed })
    }

    /// Raises the goal to the default fit of a `simpler` model, which this one contains.
    pub(super) fn beat(&mut self, simpler: &Fit) -> Result<()> {
        let fitted = simpler.search(self.truth.emissions().clone(), &self.data)?;
        self.goal = self.goal.max(fitted.criteria.ln_likelihood);
        Ok(())
    }

    /// How far the default fit falls short of the goal. A spike that the truth lacks is a failure.
    pub(super) fn shortfall(&self) -> Result<f64> {
        let fitted = self.fit.search(self.truth.emissions().clone(), &self.data)?;
        let has_spike = fitted.collapsed.len() > self.collapsed;
        Ok(if has_spike { f64::MAX } else { self.goal - fitted.criteria.ln_likelihood })
    }
}

fn emissions(family: &str, states: usize, by_spread: bool, rng: &mut SeededRng) -> Result<Product> {
    fn block<F: bda_hmm::family::Family, E>(
        states: usize,
        member: impl FnMut(f64) -> Result<F, E>,
    ) -> Result<Product, E> {
        let mut product = Product::new();
        product.push((0..states).map(|state| state as f64).map(member).collect::<Result<_, _>>()?);
        Ok(product)
    }
    let mut uniform = |low: f64, high: f64| rng.random_range(low..high);
    Ok(match (family, by_spread) {
        ("normal", false) => {
            block(states, |k| Normal::new(1.5 * k + uniform(-0.4, 0.4), uniform(0.6, 1.3)))?
        }
        ("normal", true) => {
            block(states, |k| Normal::new(0.0, 1.9f64.powf(k + uniform(-0.2, 0.2))))?
        }
        ("multivariate", _) => block(states, |_| {
            let mean =
                DVector::from_fn(COLUMNS, |_, _| if by_spread { 0.0 } else { uniform(-2.0, 2.0) });
            let root = DMatrix::from_fn(COLUMNS, COLUMNS, |_, _| uniform(-1.0, 1.0));
            MultivariateNormal::new(
                mean,
                &root * root.transpose() + DMatrix::identity(COLUMNS, COLUMNS) * 0.2,
            )
        })?,
        ("poisson", false) => {
            block(states, |k| Poisson::new((2.0 + 0.8 * k + uniform(-0.2, 0.2)).powi(2)))?
        }
        ("poisson", true) => {
            block(states, |k| Poisson::new(0.3 * 2.6f64.powf(k + uniform(-0.2, 0.2))))?
        }
        _ => block(states, |_| {
            let weights = [(); SYMBOLS]
                .map(|()| (-uniform(1e-9, 1.0).ln()).powf(if by_spread { 1.0 } else { 2.0 }));
            Categorical::from_weights(&weights)
        })?,
    })
}
