//! One matrix for every row, with the Baum-Welch update; and a start that is tied to it.

use std::sync::Arc;

use bda_core::IntoMatrix;
use bda_core::family::{Domain, Parameter};
use bda_core::lists::matrix::to_rows;
use bda_core::special::{x_ln_y, x_over_y};
use nalgebra::DMatrix;

use super::chain::{require_rows, require_start};
use super::kind::{self, Kind, Limits, Transitions};
use super::logit::Logit;
use super::{Chain, ChainFields, ExpectedCounts, Predictor, Sums, equilibrium, stationary};
use crate::Result;
use crate::engine::{Moves, Trellis};

impl Chain {
    /// A Markov chain. Row j of `transitions` is the distribution of the state after state j.
    ///
    /// # Errors
    /// Unless the sizes agree, and `initial` and each row are probabilities that sum to 1.
    pub fn new(initial: impl AsRef<[f64]>, transitions: impl IntoMatrix) -> Result<Self> {
        let (initial, transitions) = (initial.as_ref(), transitions.into_matrix()?);
        require_start(initial, "transitions", &transitions)?;
        require_rows("transitions", &transitions)?;
        Ok(Self::of(initial, Fixed(transitions.into())))
    }
}

#[derive(Debug)]
pub(super) struct Fixed(pub(super) Arc<DMatrix<f64>>);

impl Fixed {
    pub(super) fn kind(matrix: DMatrix<f64>) -> Kind {
        Arc::new(Self(matrix.into()))
    }
}

impl Transitions for Fixed {
    fn description(&self) -> &'static str {
        "a chain with one matrix"
    }

    fn matrix(&self) -> &DMatrix<f64> {
        &self.0
    }

    fn trellis(self: Arc<Self>, initial: &[f64]) -> Trellis {
        Trellis::new(initial, Moves::Matrix(self.0.clone()))
    }

    fn write(&self, fields: &mut ChainFields) -> Result<()> {
        fields.transitions = Some(to_rows(&self.0));
        Ok(())
    }

    fn parameters(&self, _: &[f64]) -> Vec<(usize, Parameter)> {
        kind::row_parameters("transitions", &self.0, &Domain::Simplex)
    }

    fn with_values(&self, values: &mut &[f64]) -> Result<Option<Kind>> {
        Ok(self.with_matrix(kind::take_matrix(&self.0, values)))
    }

    fn reordered(&self, order: &[usize]) -> Kind {
        Self::kind(kind::permuted(&self.0, order))
    }

    fn with_matrix(&self, matrix: DMatrix<f64>) -> Option<Kind> {
        Some(Self::kind(matrix))
    }

    fn with_predictors(&self, predictors: Vec<Predictor>, has_ends: bool) -> Result<Kind> {
        Ok(Logit::kind((*self.0).clone(), predictors, has_ends))
    }

    fn maximize(&self, counts: &ExpectedCounts, _: &Sums, limits: Limits) -> Result<Option<Kind>> {
        Ok(self.with_matrix(kind::normalised(&counts.moves, &self.0, |from| limits.frees(from))))
    }

    fn gradient(&self, counts: &ExpectedCounts, _: &Sums) -> Vec<f64> {
        kind::count_gradient(&counts.moves, &self.0)
    }

    fn is_conjugate(&self) -> bool {
        true
    }
}

/// For a chain that starts from its stationary distribution π: the moves that, alone, have the
/// gradient of Σ moves · ln A + Σ starts · ln π(A).
///
/// A constant may be added to a row's derivatives, and one is chosen that leaves none negative.
fn tied_moves(chain: &Chain, counts: &ExpectedCounts) -> DMatrix<f64> {
    let matrix = chain.transitions();
    let pull = stationary::gradient(
        matrix,
        chain.initial(),
        &counts.starts.zip_map(chain.initial(), x_over_y),
    );
    let least = Vec::from_iter(pull.row_iter().map(|row| row.min()));
    &counts.moves + matrix.map_with_location(|from, to, p| p * (pull[(from, to)] - least[from]))
}

/// Its M-step: the usual update of those counts, which points uphill, halved until Q is no lower.
pub(super) fn raise_tied(chain: &Chain, counts: &ExpectedCounts, limits: Limits) -> Chain {
    let q = |chain: &Chain| -> f64 {
        let moves = counts.moves.iter().zip(chain.transitions());
        moves.chain(counts.starts.iter().zip(chain.initial())).map(|(&n, &p)| x_ln_y(n, p)).sum()
    };
    let (old, least) = (chain.transitions(), q(chain));
    let update = kind::normalised(&tied_moves(chain, counts), old, |from| limits.frees(from));
    let proposals = std::iter::successors(Some(update), |matrix| Some((matrix + old) / 2.0));
    let tied = |matrix| Some(chain.with_probabilities(equilibrium(&matrix).ok()?, matrix));
    proposals
        .take(8)
        .filter_map(tied)
        .find(|tried| q(tried) >= least)
        .unwrap_or_else(|| chain.clone())
}
