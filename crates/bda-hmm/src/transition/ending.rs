//! One matrix, and for each state a probability of ending the sequence.

use std::sync::Arc;

use bda_core::IntoMatrix;
use bda_core::ensure;
use bda_core::family::{Domain, Parameter};
use bda_core::lists::matrix::to_rows;
use bda_core::report::counted;
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};

use super::chain::{require_rows, require_start};
use super::kind::{self, Kind, Limits, Transitions};
use super::{Chain, ChainFields, ExpectedCounts, Sums};
use crate::Result;
use crate::engine::{Extent, Moves, Smoothed, Trellis};

impl Chain {
    /// A chain that also describes how long its sequences are. After a row in state j, the sequence
    /// ends with probability `ends[j]`, and that and row j of `transitions` sum to 1.
    ///
    /// ```
    /// use bda_hmm::{Chain, Sequences};
    ///
    /// let chain = Chain::ending([1.0], [[0.75]], [0.25])?;
    /// let three_rows = chain.ln_likelihood(&Sequences::new(&[0.0; 3]))?;
    /// assert!((three_rows.exp() - 0.75 * 0.75 * 0.25).abs() < 1e-15);
    /// # Ok::<(), bda_hmm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless the sizes agree, and the probabilities sum to 1.
    pub fn ending(
        initial: impl AsRef<[f64]>,
        transitions: impl IntoMatrix,
        ends: impl AsRef<[f64]>,
    ) -> Result<Self> {
        let (initial, transitions, ends) =
            (initial.as_ref(), transitions.into_matrix()?, ends.as_ref());
        require_start(initial, "transitions", &transitions)?;
        ensure!(
            ends.len() == initial.len(),
            "there are {} ends for {} states",
            ends.len(),
            initial.len()
        );
        let ending = Ending { matrix: transitions.into(), ends: DVector::from_column_slice(ends) };
        require_rows("transitions and ends", &ending.outcomes())?;
        Ok(Self::of(initial, ending))
    }

    /// The probability that a sequence ends after a row in each state, if the chain has ends.
    pub fn ends(&self) -> Option<&DVector<f64>> {
        self.kind::<Ending>().map(|ending| &ending.ends)
    }
}

#[derive(Debug)]
struct Ending {
    matrix: Arc<DMatrix<f64>>,
    ends: DVector<f64>,
}

/// `matrix`, with `ends` as one more column.
fn beside(matrix: &DMatrix<f64>, ends: &[f64]) -> DMatrix<f64> {
    DMatrix::from_vec(ends.len(), ends.len() + 1, [matrix.as_slice(), ends].concat())
}

impl Ending {
    fn outcomes(&self) -> DMatrix<f64> {
        beside(&self.matrix, self.ends.as_slice())
    }

    fn from_outcomes(outcomes: DMatrix<f64>) -> Option<Kind> {
        let states = outcomes.nrows();
        let ends = outcomes.column(states).into_owned();
        Some(Arc::new(Self { matrix: outcomes.remove_column(states).into(), ends }))
    }
}

impl Transitions for Ending {
    fn description(&self) -> &'static str {
        "a chain with ends"
    }

    fn title(&self, model: &str) -> String {
        format!("{model} with {} and ends", counted(self.ends.len(), "state"))
    }

    fn models_lengths(&self) -> bool {
        true
    }

    fn draw_end(&self, rng: &mut dyn Rng, state: usize) -> bool {
        rng.random::<f64>() < self.ends[state]
    }

    fn matrix(&self) -> &DMatrix<f64> {
        &self.matrix
    }

    fn trellis(self: Arc<Self>, initial: &[f64], _: Extent) -> Trellis {
        Trellis {
            ends: self.ends.as_slice().to_vec(),
            ..Trellis::new(initial, Moves::Matrix(self.matrix.clone()))
        }
    }

    fn write(&self, fields: &mut ChainFields) -> Result<()> {
        (fields.transitions, fields.ends) =
            (Some(to_rows(&self.matrix)), Some(self.ends.as_slice().to_vec()));
        Ok(())
    }

    fn parameters(&self, _: &[f64]) -> Vec<(usize, Parameter)> {
        kind::row_parameters("transitions", &self.outcomes(), &Domain::Simplex)
    }

    fn with_values(&self, values: &mut &[f64]) -> Result<Option<Kind>> {
        Ok(Self::from_outcomes(kind::take_matrix(&self.outcomes(), values)))
    }

    fn reported(&self) -> Vec<Parameter> {
        let rows = kind::row_parameters("transitions", &self.matrix, &Domain::Probability);
        let rows = rows.into_iter().map(|(_, row)| row);
        rows.chain([Parameter::new("ends", self.ends.as_slice(), Domain::Probability)]).collect()
    }

    fn reordered(&self, order: &[usize]) -> Kind {
        Arc::new(Self {
            matrix: kind::permuted(&self.matrix, order).into(),
            ends: self.ends.select_rows(order),
        })
    }

    fn with_matrix(&self, matrix: DMatrix<f64>) -> Option<Kind> {
        let moves = kind::normalised(&matrix, &matrix, |_| true);
        let matrix = moves.map_with_location(|from, _, p| p * (1.0 - self.ends[from]));
        Some(Arc::new(Self { matrix: matrix.into(), ends: self.ends.clone() }))
    }

    fn accumulate(&self, chunk: &Smoothed, counts: &mut ExpectedCounts, sums: &mut Sums) {
        chunk.add_moves(&mut counts.moves);
        let ends = sums.at(0, self.ends.len(), 1);
        if chunk.counts_ends() {
            chunk.add_ends(ends.as_mut_slice());
        }
    }

    fn maximize(
        &self,
        counts: &ExpectedCounts,
        sums: &Sums,
        limits: Limits,
    ) -> Result<Option<Kind>> {
        let seen = beside(&counts.moves, sums.0[0].as_slice());
        Ok(Self::from_outcomes(kind::normalised(&seen, &self.outcomes(), |from| {
            limits.frees(from)
        })))
    }

    fn gradient(&self, counts: &ExpectedCounts, sums: &Sums) -> Result<Vec<f64>> {
        Ok(kind::count_gradient(&beside(&counts.moves, sums.0[0].as_slice()), &self.outcomes()))
    }

    fn long_run_shares(&self, initial: &DVector<f64>) -> Result<DVector<f64>> {
        // They are those of one sequence after another, without end.
        super::equilibrium(&(&*self.matrix + &self.ends * initial.transpose()))
    }

    fn mean_stays(&self) -> DVector<f64> {
        (kind::leaving(&self.matrix) + &self.ends).map(f64::recip)
    }
}
