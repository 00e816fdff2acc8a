//! The model itself: a chain and its emissions.

use std::sync::Arc;

use bda_core::IntoMatrix;
use bda_core::ensure;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Deserializer, Serialize};

use crate::emission::{Emissions, Product};
use crate::engine::Engine;
use crate::{Chain, Result, Sequences};

/// A hidden Markov model: p(x, z) = p(z₁) ∏ p(zₙ | zₙ₋₁) ∏ p(xₙ | zₙ). States count from 0.
///
/// A mixture is the case in which the states are independent: see [`Hmm::mixture`]. For the
/// other ways in which they can follow one another, see [`Chain`]. A model has serde if its emissions do,
/// and any stays are Poisson, negative binomial or categorical.
///
/// ```
/// use bda_hmm::{Hmm, Sequences, distribution::Normal};
///
/// let emissions = vec![Normal::new(0.0, 1.0)?, Normal::new(5.0, 1.0)?];
/// let hmm = Hmm::new([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], emissions)?;
/// let data = Sequences::new(&[0.3, -0.8, 4.6, f64::NAN, 5.2]);
/// assert_eq!(hmm.viterbi(&data)?.states, [0, 0, 1, 1, 1]);
/// assert!(hmm.posteriors(&data)?[(3, 1)] > 0.98);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Hmm<E = Product> {
    pub(crate) chain: Chain,
    pub(crate) emissions: E,
}

impl<'de, E: Emissions + Deserialize<'de>> Deserialize<'de> for Hmm<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename = "Hmm", deny_unknown_fields)]
        struct Fields<E> {
            chain: Chain,
            emissions: E,
        }
        let Fields { chain, emissions } = Fields::deserialize(deserializer)?;
        Self::from_chain(chain, emissions).map_err(serde::de::Error::custom)
    }
}

/// The model that a filter or a sampler owns, and shares with its clones.
#[derive(Debug)]
pub(super) struct Shared<E> {
    pub(super) typed: Hmm<E>,
    pub(super) erased: Hmm,
}

impl<E: Emissions> Shared<E> {
    pub(super) fn new(model: &Hmm<E>) -> Arc<Self> {
        Arc::new(Self { typed: model.clone(), erased: model.erased() })
    }
}

impl<E: Emissions> Hmm<E> {
    /// The model with this start, these transitions from row to column, and these emissions.
    ///
    /// # Errors
    /// As [`Chain::new`], or if the emissions have another number of states.
    pub fn new(
        initial: impl AsRef<[f64]>,
        transitions: impl IntoMatrix,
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
        let model = Self { chain, emissions };
        model.erased().check_memory()?;
        Ok(model)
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
    #[doc(hidden)]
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
    #[doc(hidden)]
    pub fn width(&self) -> usize {
        self.emissions.width() + self.chain.columns()
    }

    /// Replaces the distribution of the first state.
    #[doc(hidden)]
    pub fn set_initial(&mut self, initial: DVector<f64>) {
        self.chain = self.chain.with_initial(initial);
    }

    /// Has a row be in one of these `states` only if its label says so.
    #[doc(hidden)]
    pub fn announce(&mut self, states: &[usize]) {
        let announced = &mut self.emissions.visibility.announced;
        announced.extend(states);
        announced.sort_unstable();
        announced.dedup();
    }

    pub(crate) fn check(&self, data: &Sequences) -> Result<()> {
        let (rows, width) = (data.rows(), self.width());
        crate::Error::require_width(width, rows.width())?;
        self.emissions.check(rows)?;
        self.chain.check(data)?;
        self.check_memory()?;
        ensure!(
            self.paths() == 1
                || self.chain.clock() == crate::transition::Clock::Continuous
                || !data.has_holes(),
            "a centred autoregression needs a row of missing values for each step of a hole"
        );
        check_labels(data, self.states())
    }

    pub(crate) fn engine<'a>(&'a self, data: &'a Sequences) -> Engine<'a> {
        Engine { chain: self, densities: &self.emissions, data, is_finished: true }
    }

    /// For each sequence, the number of rows after the first `skipped` that add to the likelihood:
    /// those that have a label, or that some block counts.
    pub(crate) fn counted_rows(&self, data: &Sequences, skipped: usize) -> Vec<f64> {
        let (all, blocks) = (data.rows(), self.emissions.layout().collect::<Vec<_>>());
        let counts = |&row: &usize| {
            data.label(row).is_some()
                || blocks
                    .iter()
                    .any(|(block, columns)| block.counts(all.columns(columns.clone()), row))
        };
        let has_gaps =
            |column| all.column(column).iter().fold(false, |any, value| any | value.is_nan());
        let has_gaps = blocks[0].1.clone().any(has_gaps);
        data.ranges_after(skipped)
            .map(|rows| if has_gaps { rows.filter(counts).count() } else { rows.len() } as f64)
            .collect()
    }
}

pub(super) fn check_labels(data: &Sequences, states: usize) -> Result<()> {
    let mut labels = data.labels().unwrap_or_default().iter().enumerate();
    labels.try_for_each(|(row, &label)| require_label(label, row, states))
}

/// Requires the `label` of a `row` to be NaN, or one of so many `states`.
pub(super) fn require_label(label: f64, row: usize, states: usize) -> Result<()> {
    let is_state = label.is_nan() || label >= 0.0 && label < states as f64 && label.fract() == 0.0;
    ensure!(is_state, "the label of row {row} is {label}, but there are {states} states");
    Ok(())
}
