//! Posterior predictive checks.

use bda_core::{Family, LogDensity, Rows, SeededRng};
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::{Conjugate, Error, Result};

/// How some feature of the data compares with the same feature of data drawn from the posterior.
///
/// ```
/// use bda_conjugate::{Conjugate, NormalPrior, PredictiveCheck};
/// use bda_core::{Rows, SeededRng, rand::SeedableRng};
///
/// let mut times: Vec<f64> = (0..60).map(|index| 20.0 + f64::from(index % 12)).collect();
/// times.push(-44.0);
/// let posterior = NormalPrior::reference().observe(&times)?;
/// let least = |rows: Rows| rows.column(0).iter().copied().fold(f64::INFINITY, f64::min);
/// let check = PredictiveCheck::new(&posterior, &times, least, 1000, &mut SeededRng::seed_from_u64(1))?;
/// assert!(check.probability_at_most() < 0.01, "a normal does not explain the outlier");
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct PredictiveCheck {
    /// For each draw, the feature of the real rows and of the replicated ones.
    pairs: Vec<(f64, f64)>,
}

impl PredictiveCheck {
    /// Compares `statistic` of `rows` with that of so many `replicates`. Each replicate keeps the
    /// missing values, and the columns that are not responses.
    ///
    /// # Errors
    /// If the posterior is improper or cannot produce the rows, `replicates` is 0, or the statistic
    /// is NaN.
    pub fn new<'a, P: Conjugate>(
        posterior: &P,
        rows: impl Into<Rows<'a>>,
        statistic: impl Fn(Rows) -> f64 + Sync,
        replicates: usize,
        rng: &mut dyn Rng,
    ) -> Result<Self> {
        Self::from_discrepancy(posterior, rows, |rows, _| statistic(rows), replicates, rng)
    }

    /// [`new`](Self::new), for a `discrepancy` that depends on the parameters too, such as χ².
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn from_discrepancy<'a, P: Conjugate>(
        posterior: &P,
        rows: impl Into<Rows<'a>>,
        discrepancy: impl Fn(Rows, &P::Family) -> f64 + Sync,
        replicates: usize,
        rng: &mut dyn Rng,
    ) -> Result<Self> {
        let rows = rows.into();
        posterior.check(rows)?;
        bda_core::require::positive("replicates", replicates as f64)?;
        let compare = |seed| {
            let mut rng = SeededRng::seed_from_u64(seed);
            let member = posterior.draw(&mut rng)?;
            let values = replicate(&member, rows, &mut rng);
            let replicated = Rows::from_columns(&values, member.width());
            let pair = (discrepancy(rows, &member), discrepancy(replicated, &member));
            if pair.0.is_nan() || pair.1.is_nan() {
                return Err(Error::Invalid("the checked statistic is NaN".into()));
            }
            Ok(pair)
        };
        Self::from_seeds(&compare, (0..replicates).map(|_| rng.next_u64()).collect())
    }

    fn from_seeds(
        compare: &(dyn Fn(u64) -> Result<(f64, f64)> + Sync),
        seeds: Vec<u64>,
    ) -> Result<Self> {
        Ok(Self { pairs: seeds.into_par_iter().map(compare).collect::<Result<_>>()? })
    }

    /// For each draw, the feature of the real rows and then of the replicated ones.
    pub fn pairs(&self) -> &[(f64, f64)] {
        &self.pairs
    }

    /// The posterior predictive p-value: the share of replicates at least as large as the data.
    pub fn probability_at_least(&self) -> f64 {
        self.share(|observed, replicated| replicated >= observed)
    }

    /// The share of replicates at most as large as the data.
    pub fn probability_at_most(&self) -> f64 {
        self.share(|observed, replicated| replicated <= observed)
    }

    fn share(&self, test: fn(f64, f64) -> bool) -> f64 {
        self.pairs.iter().filter(|pair| test(pair.0, pair.1)).count() as f64
            / self.pairs.len() as f64
    }
}

/// The columns of `rows`, with the responses of each complete row drawn afresh.
fn replicate(member: &impl Family, rows: Rows, rng: &mut SeededRng) -> Vec<f64> {
    let mut values = vec![0.0; rows.len() * rows.width()];
    let mut row = Vec::new();
    for index in 0..rows.len() {
        row.clear();
        row.extend(rows.row(index));
        if !row.iter().any(|value| value.is_nan()) {
            member.draw_row(rng, &mut row);
        }
        row.iter()
            .enumerate()
            .for_each(|(column, &value)| values[column * rows.len() + index] = value);
    }
    values
}
