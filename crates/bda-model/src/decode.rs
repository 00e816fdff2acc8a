//! The hidden states, given the whole of each sequence.

use std::ops::Range;

use bda_data::Table;
use bda_state_space as state_space;

use super::{Column, DecodedStates, Model};
use crate::figure::Figure;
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
        let decoded = filled.run(|data| self.inner().decode(data))?;
        Ok(filled.places.iter().fold(decoded, |decoded, rows| decoded.select_rows(rows)))
    }

    /// Shows the same to `visit` for one range of rows after another, each counted from its start.
    /// Of a table of rows by discrete states, about `cells` values are held at a time.
    ///
    /// # Errors
    /// As [`decode`](Self::decode), before any visit; or the first that `visit` gives.
    #[doc(hidden)]
    pub fn decode_in_blocks(
        &self,
        data: &Sequences,
        cells: usize,
        visit: &mut dyn FnMut(Range<usize>, &Decoded) -> Result<()>,
    ) -> Result<()> {
        let filled = self.filled(data)?;
        filled.run(|steps| {
            self.inner().decode_in_blocks(steps, cells, &mut |rows, decoded| {
                let Some(places) = &filled.places else { return visit(rows, &decoded) };
                let [start, end] = [rows.start, rows.end]
                    .map(|step| places.partition_point(|&place| place < step));
                let kept =
                    Vec::from_iter(places[start..end].iter().map(|place| place - rows.start));
                visit(start..end, &decoded.select_rows(&kept))
            })
        })
    }
}

impl Decoded {
    fn select_rows(self, rows: &[usize]) -> Self {
        let hidden = match self.hidden {
            Hidden::States(states) => Hidden::States(states.select_rows(rows)),
            Hidden::Smoothed(smoothed) => Hidden::Smoothed(smoothed.select_rows(rows)),
        };
        Self { hidden, ..self }
    }

    /// A picture of it over the `table` that the `model` decoded, with intervals that hold `level`.
    ///
    /// # Errors
    /// If it came from another kind of model, or `level` is not a probability.
    pub fn figure(&self, model: &Model, table: &Table, level: f64) -> Result<Figure> {
        let foreign =
            || Err(Error::Invalid(format!("a {} did not decode these states", model.title())));
        model.inner().decoded_figure(table, self, level).unwrap_or_else(foreign)
    }

    /// Passes each value of a `row` to `visit`, with its column. A symbol is its index, and a row
    /// that serves only as a lag has NaN throughout. Panics if there is no such row.
    #[inline]
    #[doc(hidden)]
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
