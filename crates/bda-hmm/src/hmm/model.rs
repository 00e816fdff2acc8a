//! The model itself: a chain and its emissions.

use nalgebra::{DMatrix, DVector};

use crate::emission::{Emissions, Product};
use crate::engine::Engine;
use crate::error::ensure;
use crate::{Chain, Result, Sequences};

/// A hidden Markov model: p(x, z) = p(z₁) ∏ p(zₙ | zₙ₋₁) ∏ p(xₙ | zₙ). States count from 0.
///
/// A mixture is the case in which the states are independent: see [`Hmm::mixture`].
///
/// ```
/// use bda_hmm::{Hmm, Sequences, distribution::Normal, nalgebra::dmatrix};
///
/// let emissions = vec![Normal::new(0.0, 1.0)?, Normal::new(5.0, 1.0)?];
/// let hmm = Hmm::new([0.5, 0.5], dmatrix![0.9, 0.1; 0.1, 0.9], emissions)?;
/// let data = Sequences::new(&[0.3, -0.8, 4.6, f64::NAN, 5.2]);
/// assert_eq!(hmm.viterbi(&data)?.states, [0, 0, 1, 1, 1]);
/// assert!(hmm.posteriors(&data)?[(3, 1)] > 0.98);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Hmm<E = Product> {
    pub(crate) chain: Chain,
    pub(crate) emissions: E,
}

impl<E: Emissions> Hmm<E> {
    /// The model with this start, these transitions from row to column, and these emissions.
    ///
    /// # Errors
    /// As [`Chain::new`], or if the emissions have another number of states.
    pub fn new(
        initial: impl AsRef<[f64]>,
        transitions: DMatrix<f64>,
        emissions: E,
    ) -> Result<Self> {
        Self::from_chain(Chain::new(initial, transitions)?, emissions)
    }

    /// A mixture of the emissions. Its cost per row grows with the states, not with their square.
    ///
    /// # Errors
    /// As [`Chain::independent`], or if the emissions have another number of states.
    pub fn mixture(weights: impl AsRef<[f64]>, emissions: E) -> Result<Self> {
        Self::from_chain(Chain::independent(weights)?, emissions)
    }

    /// The model with any kind of chain.
    ///
    /// # Errors
    /// If the emissions have another number of states than the chain.
    pub fn from_chain(chain: Chain, emissions: E) -> Result<Self> {
        let (hidden, emitting) = (chain.states(), emissions.to_product().states()?);
        ensure!(
            hidden == emitting,
            "the chain has {hidden} states, but the emissions have {emitting}"
        );
        Ok(Self { chain, emissions })
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.chain.states()
    }

    /// How the states start and follow one another.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// The distribution of the first state, or a mixture's weights.
    pub fn initial(&self) -> &DVector<f64> {
        self.chain.initial()
    }

    /// The probability of each move, from row to column.
    pub fn transitions(&self) -> &DMatrix<f64> {
        self.chain.transitions()
    }

    /// What each state emits.
    pub fn emissions(&self) -> &E {
        &self.emissions
    }

    /// The same model, with the types of its emissions hidden.
    pub fn erased(&self) -> Hmm {
        Hmm { chain: self.chain.clone(), emissions: self.emissions.to_product() }
    }

    /// The erased model, once `data` is known to suit it.
    pub(crate) fn for_data(&self, data: &Sequences) -> Result<Hmm> {
        let erased = self.erased();
        erased.check(data)?;
        Ok(erased)
    }
}

impl Hmm {
    /// The same model, with emissions of the types of `like`.
    pub(crate) fn typed<E: Emissions>(self, like: &E) -> Hmm<E> {
        Hmm { emissions: like.read_from(&self.emissions, &mut 0), chain: self.chain }
    }

    /// The number of columns: the emissions', and then the predictors of the transitions.
    pub(crate) fn width(&self) -> usize {
        self.emissions.width() + self.chain.predictors().len()
    }

    pub(crate) fn check(&self, data: &Sequences) -> Result<()> {
        let (rows, width) = (data.rows(), self.width());
        ensure!(
            rows.width() == width,
            "the model takes {width} columns, but the data have {}",
            rows.width()
        );
        self.emissions.check(rows)?;
        for column in self.emissions.width()..width {
            for (row, &value) in
                rows.column(column).iter().enumerate().filter(|(_, value)| !value.is_finite())
            {
                require_predictor(value, data.start_of(data.sequence_of(row)) == row, row, column)?;
            }
        }
        let is_state = |label: f64| {
            label.is_nan() || label >= 0.0 && label < self.states() as f64 && label.fract() == 0.0
        };
        for (row, &label) in data.labels().unwrap_or_default().iter().enumerate() {
            ensure!(
                is_state(label),
                "the label of row {row} is {label}, but there are {} states",
                self.states()
            );
        }
        Ok(())
    }

    pub(crate) fn engine<'a>(&'a self, data: &'a Sequences) -> Engine<'a> {
        Engine { chain: &self.chain, densities: &self.emissions, data }
    }

    /// For each sequence, the number of rows after the first `skipped` that add to the likelihood:
    /// those in which some block has a response, and all that it is conditional on.
    pub(crate) fn counted_rows(&self, data: &Sequences, skipped: usize) -> Vec<f64> {
        let (all, blocks) = (data.rows(), self.emissions.layout().collect::<Vec<_>>());
        let counts = |&row: &usize| {
            blocks.iter().any(|(block, columns)| {
                let mut present =
                    all.columns(columns.clone()).row(row).map(|value| !value.is_nan());
                present.by_ref().take(block.responses()).filter(|&present| present).count() > 0
                    && present.all(|present| present)
            })
        };
        let has_gaps =
            |column| all.column(column).iter().fold(false, |any, value| any | value.is_nan());
        let has_gaps = blocks[0].1.clone().any(has_gaps);
        data.ranges_after(skipped)
            .map(|rows| if has_gaps { rows.filter(counts).count() } else { rows.len() } as f64)
            .collect()
    }
}

/// Requires a value for a predictor of the transitions. No move enters a sequence's first row.
pub(super) fn require_predictor(
    value: f64,
    is_first: bool,
    row: usize,
    column: usize,
) -> Result<()> {
    if value.is_finite() || is_first && value.is_nan() {
        return Ok(());
    }
    let expected = "a finite number, since it predicts the move into this row";
    Err(bda_core::Error::Value { row, column, value, expected }.into())
}
