//! The hidden states, given the whole of each sequence.

use std::ops::Range;

use bda_core::report::numbered;
use bda_state_space as state_space;

use super::kalman::with_sds;
use super::{Column, DecodedStates, Model, NamedHmm};
use crate::{Error, Result, Sequences};

/// What a model makes of each row's hidden state: a table, with a row for each row of the data.
#[derive(Debug, Clone, PartialEq)]
pub struct Decoded {
    /// The columns of the table.
    pub columns: Vec<Column>,
    /// The same results, in the form that this kind of model gives them.
    pub hidden: Hidden,
}

/// The hidden states of one kind of model.
#[derive(Debug, Clone, PartialEq)]
pub enum Hidden {
    /// The most probable path, and each state's probability.
    States(DecodedStates),
    /// The mean and sd of a continuous state or, if it has several, of its components.
    Smoothed(state_space::Posteriors),
}

impl Model {
    /// The hidden state of each row, given the whole of its sequence.
    ///
    /// # Errors
    /// If the data do not suit the model or are impossible under it, or it has no hidden state.
    pub fn decode(&self, data: &Sequences) -> Result<Decoded> {
        let filled = self.filled(data)?;
        let mut decoded = filled.run(|data| self.decode_steps(data))?;
        match (&mut decoded.hidden, &filled.places) {
            (_, None) => {}
            (Hidden::States(states), Some(rows)) => *states = states.select_rows(rows),
            (Hidden::Smoothed(smoothed), Some(rows)) => *smoothed = smoothed.select_rows(rows),
        }
        Ok(decoded)
    }

    /// Shows the same to `visit` for one range of rows after another, each counted from its start.
    /// Of a table of rows by discrete states, about `cells` values are held at a time.
    ///
    /// # Errors
    /// As [`decode`](Self::decode), before any visit; or the first that `visit` gives.
    pub fn decode_in_blocks(
        &self,
        data: &Sequences,
        cells: usize,
        visit: &mut dyn FnMut(Range<usize>, &Decoded) -> Result<()>,
    ) -> Result<()> {
        let Self::Hmm(named) = self else { return visit(0..data.len(), &self.decode(data)?) };
        let filled = self.filled(data)?;
        filled.run(|steps| {
            named.decode_in_blocks(steps, cells, &mut |mut rows, mut states| {
                if let Some(places) = &filled.places {
                    let [start, end] = [rows.start, rows.end]
                        .map(|step| places.partition_point(|&place| place < step));
                    let own: Vec<_> =
                        places[start..end].iter().map(|place| place - rows.start).collect();
                    (rows, states) = (start..end, states.select_rows(&own));
                }
                visit(rows, &Decoded::of_states(named, states))
            })
        })
    }

    fn decode_steps(&self, data: &Sequences) -> Result<Decoded> {
        match self {
            Self::Hmm(named) => Ok(Decoded::of_states(named, named.decode(data)?)),
            Self::StateSpace(named) => {
                let (model, mut names) = (&named.model, named.estimate_names());
                let smoothed = if named.has_components() {
                    named.run(data, |rows| model.decompose(rows))?
                } else {
                    // The components of a level or a trend alone are its state over again.
                    names.extend(with_sds(
                        model.component_names().into_iter().take(model.dimensions()).collect(),
                    ));
                    named.run(data, |rows| model.posteriors(rows))?
                };
                let columns = names.iter().map(|name| Column::given(name, None)).collect();
                Ok(Decoded { columns, hidden: Hidden::Smoothed(smoothed) })
            }
            Self::Markov(_) => Err(Error::Invalid(
                "a Markov chain has no hidden state to decode; try `filter`".into(),
            )),
        }
    }
}

impl Decoded {
    fn of_states(named: &NamedHmm, states: DecodedStates) -> Self {
        let mut columns = vec![Column::given("state", Some(named.state_labels()))];
        columns.extend(numbered("p", named.hmm().states()).map(|name| Column::given(&name, None)));
        Self { columns, hidden: Hidden::States(states) }
    }

    /// Passes each value of a `row` to `visit`, with its column. A symbol is its index, and a row
    /// that serves only as a lag has NaN throughout. Panics if there is no such row.
    #[inline]
    pub fn visit_row(&self, row: usize, mut visit: impl FnMut(&Column, f64)) {
        let mut columns = self.columns.iter();
        let mut give = |value| columns.next().into_iter().for_each(|column| visit(column, value));
        match &self.hidden {
            Hidden::States(decoded) => match decoded.place_of(row) {
                Some(place) => {
                    give(decoded.states[place].into());
                    decoded.probabilities.row(place).iter().copied().for_each(give);
                }
                None => self.columns.iter().for_each(|_| give(f64::NAN)),
            },
            Hidden::Smoothed(smoothed) => {
                let (means, sds) = (smoothed.means(), smoothed.sds());
                let parts = (0..means.ncols()).map(|each| (means[(row, each)], sds[(row, each)]));
                (0..self.columns.len() / (2 * means.ncols()))
                    .flat_map(|_| estimates(parts.clone()))
                    .for_each(give);
            }
        }
    }
}

/// The means and then the sds of some `parts`. A mean that nothing pins down is missing.
pub(super) fn estimates(
    parts: impl Iterator<Item = (f64, f64)> + Clone,
) -> impl Iterator<Item = f64> {
    let means = parts.clone().map(|(mean, sd)| if sd.is_finite() { mean } else { f64::NAN });
    means.chain(parts.map(|(_, sd)| sd))
}
