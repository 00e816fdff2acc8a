//! A model in plain numbers, from which each library builds its own.

use anyhow::Result;
use bda_core::SeededRng;
use bda_core::distribution::{Categorical, MultivariateNormal, Normal, Poisson};
use bda_core::family::DiagonalNormal;
use bda_core::lists::matrix::from_rows;
use bda_hmm::{Hmm, Product};
use nalgebra::DMatrix;
use rand::RngExt;
use serde::Serialize;

/// A matrix, as its rows.
pub(super) type Table = Vec<Vec<f64>>;

#[derive(Clone, Copy)]
pub(super) enum Topology {
    /// This much on the diagonal, and the rest spread at random.
    Sticky(f64),
    /// 0.9 on the diagonal, and the rest within this distance of it.
    Banded(usize),
    /// Starts in the first state, and moves on by one with this probability.
    LeftRight(f64),
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// Means this far apart, with sd 1.
    Normal(f64),
    Poisson,
    Symbols(usize),
    /// This many columns, whose means are standard normal draws.
    Diagonal(usize),
    Full(usize),
}

/// Each field has an entry for each state.
#[derive(Serialize)]
#[serde(tag = "family", rename_all = "lowercase")]
pub(super) enum Emission {
    Diagonal { means: Table, variances: Table },
    Full { means: Table, covariances: Vec<Table> },
    Poisson { rates: Table },
    Symbols { probabilities: Table },
}

#[derive(Serialize)]
pub(super) struct Model {
    pub(super) initial: Vec<f64>,
    pub(super) transitions: Table,
    pub(super) emission: Emission,
}

impl Model {
    pub(super) fn new(states: usize, topology: Topology, kind: Kind, rng: &mut SeededRng) -> Self {
        let initial = match topology {
            Topology::LeftRight(_) => (0..states).map(|state| f64::from(state == 0)).collect(),
            _ => vec![1.0 / states as f64; states],
        };
        let transitions = (0..states).map(|from| topology.row(from, states, rng)).collect();
        Self { initial, transitions, emission: Emission::new(kind, states, rng) }
    }

    pub(super) fn to_bda(&self) -> Result<Hmm> {
        Ok(Hmm::new(&self.initial, from_rows(&self.transitions)?, self.emission.to_bda()?)?)
    }
}

impl Topology {
    fn row(self, from: usize, states: usize, rng: &mut SeededRng) -> Vec<f64> {
        let (stay, reach) = match self {
            Self::Sticky(stay) => (stay, 0..=states),
            Self::Banded(width) => (0.9, from.saturating_sub(width)..=from + width),
            Self::LeftRight(advance) => {
                let next = (states - 1).min(from + 1);
                (1.0 - advance, next..=next)
            }
        };
        let weights = (0..states).map(|to| if reach.contains(&to) { rng.random() } else { 0.0 });
        let mut row = summing_to(1.0 - stay, weights.collect());
        row[from] += stay;
        row
    }
}

fn summing_to(total: f64, weights: Vec<f64>) -> Vec<f64> {
    let scale = total / weights.iter().sum::<f64>();
    weights.into_iter().map(|weight| weight * scale).collect()
}

impl Emission {
    pub(super) fn new(kind: Kind, states: usize, rng: &mut SeededRng) -> Self {
        let mut normals = |rows: usize, columns: usize| -> Table {
            (0..rows)
                .map(|_| (0..columns).map(|_| rng.sample(Normal::default())).collect())
                .collect()
        };
        let per_state =
            |value: &dyn Fn(f64) -> f64| (0..states).map(|k| vec![value(k as f64)]).collect();
        match kind {
            Kind::Normal(apart) => {
                Self::Diagonal { means: per_state(&|k| apart * k), variances: per_state(&|_| 1.0) }
            }
            // 5, 12, 25 and so on.
            Kind::Poisson => Self::Poisson { rates: per_state(&|k| 5.0 + 4.0 * k + 3.0 * k * k) },
            Kind::Symbols(count) => {
                let row = |row: Vec<f64>| summing_to(1.0, row.into_iter().map(f64::exp).collect());
                Self::Symbols {
                    probabilities: normals(states, count).into_iter().map(row).collect(),
                }
            }
            Kind::Diagonal(width) => Self::Diagonal {
                means: normals(states, width),
                variances: vec![vec![1.0; width]; states],
            },
            Kind::Full(width) => {
                let covariances = (0..states).map(|_| covariance(&normals(width, width))).collect();
                Self::Full { means: normals(states, width), covariances }
            }
        }
    }

    pub(super) fn to_bda(&self) -> Result<Product> {
        fn block<F: bda_core::Family>(
            states: impl Iterator<Item = bda_core::Result<F>>,
        ) -> Result<Product> {
            let mut product = Product::new();
            product.push(states.collect::<Result<Vec<_>, _>>()?);
            Ok(product)
        }
        match self {
            Self::Diagonal { means, variances } if means[0].len() == 1 => {
                block(means.iter().zip(variances).map(|(m, v)| Normal::new(m[0], v[0].sqrt())))
            }
            Self::Diagonal { means, variances } => block(
                means.iter().zip(variances).map(|(m, v)| DiagonalNormal::new(m.clone(), v.clone())),
            ),
            Self::Full { means, covariances } => block(
                means
                    .iter()
                    .zip(covariances)
                    .map(|(m, c)| MultivariateNormal::new(m.clone(), from_rows(c)?)),
            ),
            Self::Poisson { rates } => block(rates.iter().map(|rate| Poisson::new(rate[0]))),
            Self::Symbols { probabilities } => {
                block(probabilities.iter().cloned().map(Categorical::new))
            }
        }
    }
}

/// A well-conditioned covariance, with variances near 1.
fn covariance(normals: &Table) -> Table {
    let size = normals.len();
    let root = DMatrix::from_vec(size, size, normals.concat());
    let sum =
        (&root * root.transpose()).symmetric_part() / size as f64 + DMatrix::identity(size, size);
    bda_core::lists::matrix::to_rows(&(sum / 2.0))
}
