//! The data that every model takes: rows, divided into independent sequences.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{Error, Result};
use crate::Rows;
use crate::ensure;

/// Rows in time order, divided into independent sequences. NaN is a missing value.
///
/// ```
/// use bda_core::Sequences;
///
/// let counts = [3.0, 5.0, f64::NAN, 12.0, 9.0];
/// let data = Sequences::new(&counts).with_lengths(&[3, 2])?;
/// assert_eq!(data.range(1), 3..5);
/// # Ok::<(), bda_core::sequences::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Sequences<'a> {
    values: Values<'a>,
    /// The first row of each sequence, and then the number of rows.
    bounds: Vec<usize>,
    weights: Option<Vec<f64>>,
    labels: Option<Cow<'a, [f64]>>,
    times: Option<Times>,
}

/// The time from the row before to each row. A sequence's first row has 0.
#[derive(Debug, Clone)]
struct Times {
    elapsed: Arc<[f64]>,
    has_holes: bool,
}

impl Times {
    fn new(mut elapsed: Vec<f64>, bounds: &[usize]) -> Self {
        bounds[..bounds.len() - 1].iter().for_each(|&first| elapsed[first] = 0.0);
        Self { has_holes: elapsed.iter().any(|&time| time > 1.0), elapsed: elapsed.into() }
    }
}

#[derive(Debug, Clone)]
enum Values<'a> {
    Borrowed(Rows<'a>),
    Owned(DMatrix<f64>),
}

impl<'a> Sequences<'a> {
    /// One sequence, borrowed from a slice that is one column, or from a matrix with a row per step.
    pub fn new(rows: impl Into<Rows<'a>>) -> Self {
        let rows = rows.into();
        Self::single(Values::Borrowed(rows), rows.len())
    }

    /// One sequence that owns its rows.
    pub fn from_matrix(rows: DMatrix<f64>) -> Self {
        let len = rows.nrows();
        Self::single(Values::Owned(rows), len)
    }

    /// One sequence, copied from its `rows`: arrays, vectors or the chunks of a flat buffer.
    ///
    /// ```
    /// use bda_core::Sequences;
    ///
    /// let data = Sequences::from_rows([[1.0, 10.0], [2.0, 20.0]])?;
    /// assert_eq!(data.rows().column(1), [10.0, 20.0]);
    /// let flat = [1.0, 10.0, 2.0, 20.0];
    /// assert_eq!(Sequences::from_rows(flat.chunks(2))?.rows().column(1), [10.0, 20.0]);
    /// # Ok::<(), bda_core::sequences::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no rows, or they differ in length.
    pub fn from_rows(rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Result<Self> {
        let (mut values, mut width) = (Vec::new(), None);
        for (row, own) in rows.into_iter().enumerate() {
            let (given, expected) = (own.as_ref().len(), *width.get_or_insert(own.as_ref().len()));
            if given != expected {
                return Err(Error::RowLength { row, given, expected });
            }
            values.extend_from_slice(own.as_ref());
        }
        Self::from_row_major(&values, width.ok_or(Error::NoRows)?)
    }

    /// One sequence, copied from a buffer that has a row of `width` values and then the next.
    ///
    /// # Errors
    /// Unless the values fill whole rows.
    pub fn from_row_major(values: &[f64], width: usize) -> Result<Self> {
        /// The values of a block of rows that stays in the cache while its columns are picked out.
        const BLOCK: usize = 1 << 14;
        ensure!(width > 0, "a row needs at least one value");
        let (len, rest) = (values.len() / width, values.len() % width);
        if rest > 0 {
            return Err(Error::RowLength { row: len, given: rest, expected: width });
        }
        let (mut columns, rows) = (vec![0.0; values.len()], (BLOCK / width).max(8));
        let mut blocks: Vec<_> =
            values.chunks(rows * width).map(|block| (block, Vec::new())).collect();
        for column in columns.chunks_mut(len.max(1)) {
            blocks
                .iter_mut()
                .zip(column.chunks_mut(rows))
                .for_each(|(block, part)| block.1.push(part));
        }
        blocks.into_par_iter().with_min_len(4).for_each(|(block, parts)| {
            for (column, part) in parts.into_iter().enumerate() {
                part.iter_mut()
                    .zip(block[column..].iter().step_by(width))
                    .for_each(|(to, from)| *to = *from);
            }
        });
        Ok(Self::from_matrix(DMatrix::from_vec(len, width, columns)))
    }

    /// One sequence of symbols, numbered from 0. A missing one is `None`.
    pub fn from_symbols(symbols: &[impl Copy + Into<Option<u32>>]) -> Self {
        Self::from_matrix(DMatrix::from_vec(symbols.len(), 1, as_values(symbols)))
    }

    /// The same sequences, with their own copy of anything that was borrowed.
    pub fn into_owned(self) -> Sequences<'static> {
        let values = Values::Owned(match self.values {
            Values::Borrowed(rows) => rows.as_matrix().into_owned(),
            Values::Owned(matrix) => matrix,
        });
        let Self { bounds, weights, labels, times, .. } = self;
        Sequences {
            values,
            bounds,
            weights,
            labels: labels.map(|all| all.into_owned().into()),
            times,
        }
    }

    fn single(values: Values<'a>, len: usize) -> Self {
        let bounds = if len == 0 { vec![0] } else { vec![0, len] };
        Self { values, bounds, weights: None, labels: None, times: None }
    }

    /// Divides the rows into consecutive sequences.
    ///
    /// # Errors
    /// If a length is 0, the lengths do not add up to the rows, or weights or times were
    /// already given.
    pub fn with_lengths(mut self, lengths: &[usize]) -> Result<Self> {
        ensure!(self.weights.is_none(), "the lengths must be given before the weights");
        ensure!(self.times.is_none(), "the lengths must be given before the times");
        let (rows, mut end) = (self.len(), 0usize);
        self.bounds.truncate(1);
        for (sequence, &length) in lengths.iter().enumerate() {
            ensure!(length > 0, "sequence {sequence} has no rows");
            end = end.saturating_add(length);
            self.bounds.push(end);
        }
        ensure!(end == rows, "the lengths add up to {end}, but there are {rows} rows");
        Ok(self)
    }

    /// Makes each sequence count as if it had been seen so many times.
    ///
    /// # Errors
    /// Unless there is one finite weight of 0 or more per sequence, and one is positive.
    pub fn with_weights(mut self, weights: &[f64]) -> Result<Self> {
        let (given, count) = (weights.len(), self.count());
        ensure!(given == count, "there are {given} weights for {count} sequences");
        for weight in weights {
            ensure!(weight.is_finite() && *weight >= 0.0, "a weight is {weight}, not 0 or more");
        }
        ensure!(weights.iter().any(|&weight| weight > 0.0), "every sequence has weight 0");
        self.weights = Some(weights.to_vec());
        Ok(self)
    }

    /// Gives each row's hidden state, counted from 0 as in a path, or `None` where it is not known.
    ///
    /// # Errors
    /// Unless there is one label per row.
    pub fn with_labels(mut self, labels: &[impl Copy + Into<Option<u32>>]) -> Result<Self> {
        let (given, rows) = (labels.len(), self.len());
        ensure!(given == rows, "there are {given} labels for {rows} rows");
        self.labels = Some(as_values(labels).into());
        Ok(self)
    }

    /// The same rows without their last column, which has their [labels](Self::with_labels) or NaN.
    ///
    /// # Errors
    /// If there is no column.
    #[doc(hidden)]
    pub fn labelled_by_last_column(&self) -> Result<Sequences<'_>> {
        ensure!(self.rows().width() > 0, "the data have no column of labels");
        let column = self.rows().width() - 1;
        let labels = Some(self.rows().column(column).into());
        Ok(Sequences { labels, ..self.leading_columns(column) })
    }

    /// Gives each row's time. For a chain in continuous time it is in the
    /// unit of the rates. Otherwise it counts steps, and a step that has no row is a missing one: a hole.
    ///
    /// ```
    /// use bda_core::Sequences;
    ///
    /// let with_a_hole = Sequences::new(&[0.3, 4.6]).with_times(&[1990.0, 1993.0])?;
    /// assert_eq!(with_a_hole.elapsed_before(1), 3.0);
    /// # Ok::<(), bda_core::sequences::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless there is one finite time per row, and none falls within a sequence.
    pub fn with_times(self, times: &[f64]) -> Result<Self> {
        self.with_elapsed(
            (0..times.len()).map(|row| times[row] - times[row.saturating_sub(1)]).collect(),
        )
    }

    /// As [`with_times`](Self::with_times), from the time between each row and the one before it.
    /// That of a sequence's first row is ignored.
    ///
    /// # Errors
    /// Unless there is one for each row, which is finite and not negative.
    pub fn with_elapsed(mut self, elapsed: Vec<f64>) -> Result<Self> {
        let (given, rows) = (elapsed.len(), self.len());
        ensure!(given == rows, "there are {given} times for {rows} rows");
        let times = Times::new(elapsed, &self.bounds);
        if let Some(row) = times.elapsed.iter().position(|time| !(time.is_finite() && *time >= 0.0))
        {
            return Err(Error::Interval { row, elapsed: times.elapsed[row] });
        }
        self.times = Some(times);
        Ok(self)
    }

    /// The time from the row before to each row, if times were given. A sequence's first row has 0.
    #[inline]
    pub fn elapsed(&self) -> Option<&[f64]> {
        self.times.as_ref().map(|times| &*times.elapsed)
    }

    /// The time from the row before to `row`, which is 1 if no times were given.
    #[inline]
    #[doc(hidden)]
    pub fn elapsed_before(&self, row: usize) -> f64 {
        self.elapsed().map_or(1.0, |all| all[row])
    }

    /// Whether any row comes more than 1 after the row before.
    #[doc(hidden)]
    pub fn has_holes(&self) -> bool {
        self.times.as_ref().is_some_and(|times| times.has_holes)
    }

    /// The number of steps into each row, if there is a hole. Its times must be whole numbers of steps.
    #[doc(hidden)]
    pub fn holes(&self) -> Result<Option<&[f64]>> {
        let Some(elapsed) = self.elapsed() else { return Ok(None) };
        let is_step = |row: &usize| elapsed[*row] >= 1.0 && elapsed[*row].fract() == 0.0;
        match self.ranges_after(1).flatten().find(|row| !is_step(row)) {
            Some(row) => Err(Error::Interval { row, elapsed: elapsed[row] }),
            None => Ok(self.has_holes().then_some(elapsed)),
        }
    }

    /// All the rows, one sequence after another.
    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        match &self.values {
            Values::Borrowed(rows) => *rows,
            Values::Owned(matrix) => matrix.into(),
        }
    }

    /// The number of rows in all.
    #[inline]
    pub fn len(&self) -> usize {
        self.bounds[self.count()]
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of sequences.
    #[inline]
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The rows of one sequence. Panics if there is no such sequence.
    #[inline]
    pub fn range(&self, sequence: usize) -> Range<usize> {
        self.bounds[sequence]..self.bounds[sequence + 1]
    }

    /// The rows of each sequence in turn.
    #[inline]
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> + '_ {
        self.bounds.windows(2).map(|pair| pair[0]..pair[1])
    }

    /// The weight of one sequence: 1 unless weights were given.
    #[inline]
    pub fn weight(&self, sequence: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[sequence])
    }

    /// The weight of the sequence that holds `row`.
    #[doc(hidden)]
    #[inline]
    pub fn row_weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[self.sequence_of(row)])
    }

    /// The sequences whose weight is above 0.
    #[doc(hidden)]
    pub fn without_weightless(self) -> Self {
        if !self.weights.as_ref().is_some_and(|weights| weights.contains(&0.0)) {
            return self;
        }
        self.excerpt(self.ranges().filter(|rows| self.row_weight(rows.start) > 0.0))
    }

    #[doc(hidden)]
    pub fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    /// The known state of a row, if it has one.
    #[inline]
    pub fn label(&self, row: usize) -> Option<u32> {
        self.labels()?.get(row).filter(|label| !label.is_nan()).map(|label| *label as u32)
    }

    /// The known states or NaN, if any were given.
    #[doc(hidden)]
    #[inline]
    pub fn labels(&self) -> Option<&[f64]> {
        self.labels.as_deref()
    }

    /// The sequence that holds `row`, or the number of sequences if it is past the end.
    #[inline]
    #[doc(hidden)]
    pub fn sequence_of(&self, row: usize) -> usize {
        self.bounds.partition_point(|&start| start <= row) - 1
    }

    /// The same sequences, without a copy of the rows.
    #[doc(hidden)]
    pub fn borrowed(&self) -> Sequences<'_> {
        let (bounds, weights) = (self.bounds.clone(), self.weights.clone());
        Sequences {
            values: Values::Borrowed(self.rows()),
            bounds,
            weights,
            labels: self.labels().map(Cow::from),
            times: self.times.clone(),
        }
    }

    /// The same sequences, with only the first `width` columns.
    #[doc(hidden)]
    pub fn leading_columns(&self, width: usize) -> Sequences<'_> {
        Sequences { values: Values::Borrowed(self.rows().columns(0..width)), ..self.borrowed() }
    }

    /// The other columns, with each sequence's weight from the last. If the rows are `independent`
    /// and in one sequence, each becomes a sequence with a weight of its own.
    #[doc(hidden)]
    pub fn weighted_by_last_column(&self, independent: bool) -> Result<Sequences<'_>> {
        ensure!(self.rows().width() > 0, "the data have no column of weights");
        let column = self.rows().width() - 1;
        let (values, mut data) = (self.rows().column(column), self.leading_columns(column));
        if independent && self.count() == 1 {
            data = data.with_lengths(&vec![1; self.len()])?;
        }
        for (first, row) in
            data.ranges().flat_map(|rows| rows.clone().map(move |row| (rows.start, row)))
        {
            let expected = match values[row] {
                0.0.. if values[row] == values[first] => continue,
                0.0.. => "the same as in the rest of its --sequence",
                _ => "a weight of 0 or more",
            };
            return Err(crate::Error::Value { row, column, value: values[row], expected }.into());
        }
        let weights: Vec<_> = data.ranges().map(|rows| values[rows.start]).collect();
        data.with_weights(&weights)
    }

    /// The same sequences, with no labels and no weights.
    #[doc(hidden)]
    pub fn bare(&self) -> Sequences<'_> {
        Sequences { labels: None, weights: None, ..self.borrowed() }
    }

    /// One sequence alone, without its weight.
    #[doc(hidden)]
    pub fn sequence(&self, sequence: usize) -> Sequences<'_> {
        let rows = self.range(sequence);
        let labels = self.labels().map(|all| all[rows.clone()].into());
        let times =
            self.elapsed().map(|all| Times::new(all[rows.clone()].to_vec(), &[0, rows.len()]));
        Sequences { labels, times, ..Sequences::new(self.rows().slice(rows)) }
    }

    /// The rows after the first `skipped` of each sequence. A sequence with no more is left out.
    #[doc(hidden)]
    pub fn after(&self, skipped: usize) -> Sequences<'_> {
        match skipped {
            0 => self.borrowed(),
            _ => self.excerpt(self.ranges_after(skipped)),
        }
    }

    /// The first `count` rows of each sequence.
    #[doc(hidden)]
    pub fn heads(&self, count: usize) -> Sequences<'static> {
        self.excerpt(
            self.ranges().map(|rows| rows.start..rows.end.min(rows.start.saturating_add(count))),
        )
    }

    #[doc(hidden)]
    pub fn ranges_after(&self, skipped: usize) -> impl Iterator<Item = Range<usize>> + '_ {
        self.ranges().map(move |rows| rows.end.min(rows.start.saturating_add(skipped))..rows.end)
    }

    /// The row that [`after`](Self::after) puts at `row`.
    #[doc(hidden)]
    pub fn row_after(&self, skipped: usize, row: usize) -> usize {
        self.ranges_after(skipped).flatten().nth(row).unwrap_or(row)
    }

    /// The first row of `sequence`, or the number of rows if it is one past the last.
    #[inline]
    #[doc(hidden)]
    pub fn start_of(&self, sequence: usize) -> usize {
        self.bounds[sequence]
    }

    #[doc(hidden)]
    pub fn mean_weight(&self) -> f64 {
        self.weights
            .as_ref()
            .map_or(1.0, |weights| weights.iter().sum::<f64>() / weights.len() as f64)
    }

    /// The length of the longest sequence.
    #[doc(hidden)]
    pub fn longest(&self) -> usize {
        self.ranges().map(|rows| rows.len()).max().unwrap_or(0)
    }

    /// The length of every sequence, if they all have the same.
    #[doc(hidden)]
    pub fn common_length(&self) -> Option<usize> {
        let length = *self.bounds.get(1)?;
        (length * self.count() == self.len() && self.ranges().all(|rows| rows.len() == length))
            .then_some(length)
    }

    /// Whether the state of every row is known.
    #[doc(hidden)]
    pub fn is_fully_labelled(&self) -> bool {
        self.labels().is_some_and(|labels| !labels.iter().any(|label| label.is_nan()))
    }

    /// Requires that some rows are left after the first `skipped` of each sequence.
    #[doc(hidden)]
    pub fn require_longer_than(&self, skipped: usize) -> Result<()> {
        let longest = self.longest();
        if longest == 0 {
            return Err(Error::NoRows);
        }
        ensure!(
            longest > skipped,
            "the first {skipped} rows of each sequence are conditioned on, but the longest has only {longest}"
        );
        Ok(())
    }

    /// A copy of some stretches, each within one sequence and each becoming a sequence of its own.
    #[doc(hidden)]
    pub fn excerpt(&self, parts: impl Iterator<Item = Range<usize>>) -> Sequences<'static> {
        let (parts, rows) = (parts.collect::<Vec<_>>(), self.rows());
        let len = parts.iter().map(Range::len).sum();
        let mut values = Vec::with_capacity(len * rows.width());
        (0..rows.width()).for_each(|column| copy_parts(rows.column(column), &parts, &mut values));
        self.excerpt_with(parts, DMatrix::from_vec(len, rows.width(), values))
    }

    /// As [`excerpt`](Self::excerpt), with other `values` in those rows.
    #[doc(hidden)]
    pub fn excerpt_with(
        &self,
        mut parts: Vec<Range<usize>>,
        values: DMatrix<f64>,
    ) -> Sequences<'static> {
        parts.retain(|part| !part.is_empty());
        let mut bounds = vec![0];
        parts.iter().for_each(|part| bounds.push(bounds[bounds.len() - 1] + part.len()));
        let labels = self.labels().map(|all| {
            let mut labels = Vec::with_capacity(values.nrows());
            copy_parts(all, &parts, &mut labels);
            labels.into()
        });
        let weights = (self.weights.as_ref())
            .map(|all| parts.iter().map(|part| all[self.sequence_of(part.start)]).collect());
        let times = self.elapsed().map(|all| {
            let mut elapsed = Vec::with_capacity(values.nrows());
            copy_parts(all, &parts, &mut elapsed);
            Times::new(elapsed, &bounds)
        });
        Sequences { values: Values::Owned(values), bounds, weights, labels, times }
    }
}

fn as_values(symbols: &[impl Copy + Into<Option<u32>>]) -> Vec<f64> {
    symbols.iter().map(|&symbol| symbol.into().map_or(f64::NAN, f64::from)).collect()
}

fn copy_parts(column: &[f64], parts: &[Range<usize>], into: &mut Vec<f64>) {
    parts.iter().for_each(|part| into.extend_from_slice(&column[part.clone()]));
}
