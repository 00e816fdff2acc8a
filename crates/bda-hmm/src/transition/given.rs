//! The user's own matrix for each row.

use std::sync::Arc;

use bda_core::require;
use bda_core::simd;
use nalgebra::DMatrix;

use super::kind::{Kind, Rule, Transitions};
use super::{Chain, ChainFields, require_states};
use crate::Result;
use crate::engine::{Moves, RowMatrices, Steps, Trellis};

impl Chain {
    /// A chain that reads the matrix of the move into each row from that row's last K² columns, one
    /// row of the matrix after another. They are weights from 0 to 1e100, which need not sum to 1, and
    /// a sequence's first row may lack them.
    ///
    /// ```
    /// use bda_hmm::{Chain, Sequences};
    ///
    /// // Two log-densities, and then the matrix.
    /// let rows = [[0.0, -9.0, 0.0, 0.0, 0.0, 0.0], [-1.0, -1.0, 0.25, 0.75, 0.5, 0.5]];
    /// let table = Sequences::from_rows(&rows)?;
    /// let posteriors = Chain::given([1.0, 0.0])?.posteriors(&table)?;
    /// assert!((posteriors[(1, 1)] - 0.75).abs() < 1e-15);
    /// # Ok::<(), bda_hmm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless `initial` is probabilities that sum to 1.
    pub fn given(initial: impl AsRef<[f64]>) -> Result<Self> {
        let initial = initial.as_ref();
        let states = require_states(initial.len())?;
        require::simplex("initial", initial)?;
        Ok(Self::of(initial, Given(DMatrix::repeat(states, states, 1.0 / states as f64))))
    }
}

/// It has no matrix of its own, and shows a uniform one.
#[derive(Debug)]
struct Given(DMatrix<f64>);

impl RowMatrices for Given {
    fn columns(&self) -> usize {
        self.0.len()
    }

    fn write(&self, steps: Steps, in_logs: bool, out: &mut [f64]) {
        for (entry, out) in out.chunks_exact_mut(steps.len()).enumerate() {
            simd::pass!(out, [steps.predictors().column(entry)] => |_, [p]| simd::observed(p, p));
        }
        if in_logs {
            simd::pass!(out, [] => |p, []| simd::ln(p));
        }
    }
}

impl Transitions for Given {
    fn description(&self) -> &'static str {
        "a chain with a given matrix for each row"
    }

    fn matrix(&self) -> &DMatrix<f64> {
        &self.0
    }

    fn trellis(self: Arc<Self>, initial: &[f64]) -> Trellis {
        Trellis::new(initial, Moves::ByRow(self))
    }

    fn write(&self, fields: &mut ChainFields) -> Result<()> {
        fields.given = Some(true);
        Ok(())
    }

    fn reordered(&self, _: &[usize]) -> Kind {
        Arc::new(Self(self.0.clone()))
    }

    fn by_row(&self) -> Option<&dyn RowMatrices> {
        Some(self)
    }

    fn intensities(&self) -> Option<&DMatrix<f64>> {
        None
    }

    /// The engine multiplies two weights together before it scales them.
    fn rule(&self) -> Rule {
        (0.0..=1e100, "a number from 0 to 1e100, since it is the weight of a move into this row")
    }

    fn numbers_states(&self) -> bool {
        true
    }
}
