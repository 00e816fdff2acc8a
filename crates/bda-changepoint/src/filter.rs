//! The online posterior of the run length.

use bda_conjugate::Conjugate;
use bda_core::{Family, LogDensity, Rows};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::ChangePoints;
use super::merging;
use super::noise::Whitened;
use super::runs::{Merger, Runs, StoredRun};
use crate::Result;

/// Fewer candidates than this are not worth searching for negligible ones.
const FIRST_REVIEW: usize = 192;

/// After so many rows, a posterior's ratio to the prior peaks near its mean.
const SETTLED_ROWS: usize = 64;

/// Odds far enough below rounding error to allow for that being only near.
const LN_NEGLIGIBLE: f64 = -60.0;

/// The posterior of the present segment's length, given only the rows so far. Time per row and
/// memory are bounded by its capacity. It can be saved with serde, and resumed.
///
/// ```
/// use bda_conjugate::PoissonPrior;
/// use bda_changepoint::ChangePoints;
///
/// let mut filter = ChangePoints::new(PoissonPrior::new(1.0, 0.1)?, 50.0)?.filter();
/// for count in [2.0, 1.0, 3.0, 2.0, 19.0, 23.0] {
///     filter.update(&[count])?;
/// }
/// assert_eq!(filter.most_probable_run().unwrap().length, 2);
/// # Ok::<(), bda_changepoint::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Filter<P> {
    prior: P,
    expected_length: f64,
    /// The fewest rows in a segment. Candidates with fewer so far have no probability.
    min_length: usize,
    responses: usize,
    /// The hazard over one step.
    hazard: Hazard,
    capacity: usize,
    /// The number of candidates at which to look for negligible ones.
    next_review: usize,
    has_merged: bool,
    runs: Runs,
    /// Each candidate's posterior, given its own rows.
    posteriors: Vec<P>,
    ln_densities: Vec<f64>,
    rows: usize,
    ln_evidence: f64,
}

/// The chance of a change between two rows.
#[derive(Debug, Clone, Copy)]
pub(super) struct Hazard {
    pub(super) ln_odds: f64,
    /// The log of the probability of none.
    pub(super) ln_none: f64,
}

impl Hazard {
    /// For rows so many `steps` apart. Several changes within a hole are as good as one.
    pub(super) fn over(steps: f64, expected_length: f64) -> Self {
        // Beyond this a change is certain, and larger odds would only cost digits.
        let ln_none = (steps.max(1.0) * (-expected_length.recip()).ln_1p()).max(-500.0);
        Self { ln_odds: (-ln_none).exp_m1().ln(), ln_none }
    }
}

/// One sequence's rows, and the steps into each if there are holes.
#[derive(Clone, Copy)]
pub(super) struct Series<'a> {
    pub(super) rows: Rows<'a>,
    pub(super) elapsed: Option<&'a [f64]>,
    /// The same rows, if their noise is not white.
    pub(super) whitened: Option<&'a Whitened>,
}

impl Series<'_> {
    /// The most earlier rows of its segment that a row is whitened by.
    pub(super) fn order(self) -> usize {
        self.whitened.map_or(0, |whitened| whitened.depths.len())
    }

    /// Writes a row as whitened by `depth` rows before it, and gives what that adds to its log-density.
    pub(super) fn write_row(self, index: usize, depth: usize, row: &mut Vec<f64>) -> f64 {
        row.clear();
        match self.whitened.zip(depth.checked_sub(1)).map(|(all, place)| &all.depths[place]) {
            Some((rows, ln_jacobians)) => {
                row.extend(rows.row(index).iter());
                ln_jacobians[index]
            }
            None => {
                row.extend(self.rows.row(index));
                0.0
            }
        }
    }

    /// The latest row at which a segment can start, and have `depth` observed rows before `index`.
    fn latest_start(self, index: usize, depth: usize) -> Option<usize> {
        let Some(Whitened { observed, .. }) = self.whitened.filter(|_| depth > 0) else {
            return Some(usize::MAX);
        };
        Some(observed[observed.partition_point(|&row| row < index).checked_sub(depth)?])
    }

    pub(super) fn steps_into(self, row: usize) -> f64 {
        self.elapsed.map_or(1.0, |all| all[row])
    }
}

/// A candidate for the segment that holds the latest row.
#[derive(Debug, Clone, Copy)]
pub struct Run<'a, P> {
    /// Its rows so far, the latest among them. 1 means that the latest row began it.
    pub length: usize,
    /// The probability of that length.
    pub probability: f64,
    /// The posterior of its parameters.
    pub posterior: &'a P,
}

impl<P: Conjugate> Filter<P> {
    pub(super) fn new(prior: P, expected_length: f64, min_length: usize, capacity: usize) -> Self {
        Self {
            responses: prior.family().responses(),
            prior,
            expected_length,
            min_length,
            hazard: Hazard::over(1.0, expected_length),
            capacity,
            next_review: FIRST_REVIEW,
            has_merged: false,
            runs: Runs::default(),
            posteriors: Vec::new(),
            ln_densities: Vec::new(),
            rows: 0,
            ln_evidence: 0.0,
        }
    }

    /// Takes in the next row, and returns the log-density that it had given the rows before.
    /// A missing row lets time pass.
    ///
    /// # Errors
    /// If the family cannot produce the row, which leaves the filter as it was; or if the row is so
    /// large that the arithmetic overflows, after which the filter is of no use.
    pub fn update(&mut self, row: &[f64]) -> Result<f64> {
        self.update_after(1.0, row)
    }

    /// As [`update`](Self::update), for a row that comes so many `steps` after the last. A change in any
    /// of them counts as one at this row.
    ///
    /// # Errors
    /// As [`update`](Self::update).
    pub fn update_after(&mut self, steps: f64, row: &[f64]) -> Result<f64> {
        self.prior.check(Rows::from_row(row)).map_err(|error| error.offset(self.rows))?;
        self.make_room();
        self.advance(steps, row)
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        (self.runs, self.rows, self.ln_evidence) = (Runs::default(), 0, 0.0);
        (self.next_review, self.has_merged) = (FIRST_REVIEW, false);
        self.posteriors.clear();
    }

    /// The candidates, longest first.
    pub fn runs(&self) -> impl Iterator<Item = Run<'_, P>> {
        let weighted = self.runs.starts.iter().zip(&self.runs.probabilities);
        weighted.zip(&self.posteriors).map(|((start, &probability), posterior)| Run {
            length: self.rows - start,
            probability,
            posterior,
        })
    }

    /// The most probable candidate, once there is a row.
    pub fn most_probable_run(&self) -> Option<Run<'_, P>> {
        self.runs().nth(self.runs.most_probable()?)
    }

    /// The log-density of all the rows so far.
    pub fn ln_evidence(&self) -> f64 {
        self.ln_evidence
    }

    /// Whether no candidates have been merged yet.
    pub fn is_exact(&self) -> bool {
        !self.has_merged
    }

    pub(super) fn candidates(&self) -> &Runs {
        &self.runs
    }

    /// How many of the candidates, oldest first, are long enough to end here.
    fn eligible(&self) -> usize {
        self.posteriors.len().saturating_sub(self.min_length - 1).max(self.posteriors.len().min(1))
    }

    /// Now and then prunes the negligible candidates, and if the filter is full, merges away a quarter
    /// of it. Says what became of each candidate, if anything did.
    pub(super) fn make_room(&mut self) -> Option<Vec<Merger>> {
        let eligible = self.eligible();
        let mut survivors = if eligible >= self.capacity {
            self.has_merged = true;
            let (starts, keep) = (&self.runs.starts[..eligible], self.capacity - self.capacity / 4);
            merging::survivors(starts, self.runs.ln_importance(), self.rows, keep)
        } else if eligible >= self.next_review {
            let (leader, importance) = (self.runs.most_probable()?, self.runs.ln_importance());
            let survivor =
                |index| if self.is_negligible(index, importance[index]) { leader } else { index };
            (0..eligible).map(survivor).collect()
        } else {
            return None;
        };
        survivors.extend(eligible..self.posteriors.len());
        let mergers = self.runs.merge(&survivors);
        let mut each = mergers.iter();
        self.posteriors.retain(|_| each.next().is_some_and(|merger| merger.survives));
        self.next_review = FIRST_REVIEW.max(self.eligible() + self.eligible() / 4);
        Some(mergers)
    }

    /// Whether a candidate can never matter again. On any rows to come, it gains on a segment that
    /// starts now by no more than the greatest ratio of its posterior to the prior.
    fn is_negligible(&self, index: usize, ln_importance: f64) -> bool {
        let (posterior, ln_odds) =
            (&self.posteriors[index], ln_importance - self.hazard.ln_odds.min(0.0));
        let ln_ratio = |member| posterior.ln_pdf(&member) - self.prior.ln_pdf(&member);
        ln_odds < LN_NEGLIGIBLE
            && self.rows - self.runs.starts[index] >= SETTLED_ROWS
            && posterior.mean().is_ok_and(|mean| ln_odds + ln_ratio(mean) < LN_NEGLIGIBLE)
    }

    /// Takes in a checked row, for which there is room.
    fn advance(&mut self, steps: f64, row: &[f64]) -> Result<f64> {
        self.advance_by(steps, is_missing(row, self.responses), row[0], |_, posteriors, out| {
            P::predict_and_update(posteriors, row, out);
        })
    }

    /// The same, for the row of this `index` in a `series`. `row` is room to work in.
    pub(super) fn advance_in(
        &mut self,
        series: Series,
        index: usize,
        row: &mut Vec<f64>,
    ) -> Result<f64> {
        series.write_row(index, 0, row);
        let missing = is_missing(row, self.responses);
        self.advance_by(series.steps_into(index), missing, row[0], |starts, posteriors, out| {
            // The older candidates come first, and have more rows to whiten this one by.
            let mut first = 0;
            for depth in (0..=series.order()).rev() {
                let Some(latest) = series.latest_start(index, depth) else { continue };
                let some = first..starts.partition_point(|&start| start <= latest);
                first = some.end;
                let ln_jacobian = series.write_row(index, depth, row);
                P::predict_and_update(&mut posteriors[some.clone()], row, &mut out[some.clone()]);
                if ln_jacobian != 0.0 {
                    out[some].iter_mut().for_each(|ln_density| *ln_density += ln_jacobian);
                }
            }
        })
    }

    /// Takes in a row whose first `value` is this. Unless it is `missing`, `update` is given each
    /// candidate's start and posterior, and writes the row's log-density under it.
    fn advance_by(
        &mut self,
        steps: f64,
        missing: bool,
        value: f64,
        update: impl FnOnce(&[usize], &mut [P], &mut [f64]),
    ) -> Result<f64> {
        let ln_no_change = self.begin_segment(self.hazard_over(steps), missing);
        self.ln_densities.resize(self.posteriors.len(), 0.0);
        if missing {
            self.ln_densities.fill(0.0);
        } else {
            update(&self.runs.starts, &mut self.posteriors, &mut self.ln_densities);
        }
        let ln_predictive = self.runs.weigh(&self.ln_densities, self.eligible()) + ln_no_change;
        if !ln_predictive.is_finite() {
            let expected = "close enough to the prior's scale to have a density";
            let row = self.rows;
            return Err(bda_core::Error::Value { row, column: 0, value, expected }.into());
        }
        self.rows += 1;
        self.ln_evidence += ln_predictive;
        Ok(ln_predictive)
    }

    pub(super) fn hazard_over(&self, steps: f64) -> Hazard {
        if steps > 1.0 { Hazard::over(steps, self.expected_length) } else { self.hazard }
    }

    /// Adds the candidate that starts at the coming row. The others keep their weights, so this
    /// returns the log of the factor that all of them lack.
    fn begin_segment(&mut self, Hazard { ln_odds, ln_none }: Hazard, missing: bool) -> f64 {
        self.posteriors.push(self.prior.clone());
        if self.rows == 0 {
            self.runs.begin(0, 0.0, 0.0);
            return 0.0;
        }
        if self.rows < self.min_length {
            self.runs.begin(self.rows, f64::NEG_INFINITY, f64::NEG_INFINITY);
            return ln_none;
        }
        // A change inside a gap ties with one at the next observed row, which is the one reported.
        let tied = missing && ln_odds <= 0.0;
        let ln_path_odds = if tied { f64::NEG_INFINITY } else { ln_odds };
        self.runs.begin(self.rows, ln_odds, ln_path_odds);
        ln_none
    }
}

/// Whether a row lacks all its `responses`, or anything that they are conditional on.
pub(super) fn is_missing(row: &[f64], responses: usize) -> bool {
    let (responses, conditions) = row.split_at(responses);
    responses.iter().all(|x| x.is_nan()) || conditions.iter().any(|x| x.is_nan())
}

#[derive(Serialize, Deserialize)]
struct Fields<P, Posteriors> {
    prior: P,
    expected_length: f64,
    capacity: usize,
    rows: usize,
    ln_evidence: f64,
    has_merged: bool,
    next_review: usize,
    runs: Vec<StoredRun>,
    posteriors: Posteriors,
}

impl<P: Serialize> Serialize for Filter<P> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self { expected_length, capacity, rows, ln_evidence, has_merged, next_review, .. } =
            *self;
        let (prior, runs, posteriors) = (&self.prior, self.runs.stored(), &self.posteriors);
        Fields {
            prior,
            expected_length,
            capacity,
            rows,
            ln_evidence,
            has_merged,
            next_review,
            runs,
            posteriors,
        }
        .serialize(to)
    }
}

impl<'de, P: Conjugate + Deserialize<'de>> Deserialize<'de> for Filter<P> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Fields::<P, Vec<P>> {
            prior,
            expected_length,
            capacity,
            rows,
            ln_evidence,
            has_merged,
            next_review,
            runs,
            posteriors,
        } = Fields::deserialize(from)?;
        let shape =
            |of: &P| Vec::from_iter(of.family().parameters().iter().map(|each| each.values.len()));
        let runs = Runs::from_stored(&runs);
        let is_sound = runs.starts.len() == posteriors.len()
            && runs.starts.iter().chain([&rows]).is_sorted_by(|a, b| a < b)
            && posteriors.is_empty() == (rows == 0)
            && posteriors.iter().all(|each| shape(each) == shape(&prior));
        if !is_sound {
            return Err(de::Error::custom(
                "the runs must be in order, each with a posterior like the prior",
            ));
        }
        let model = ChangePoints::new(prior, expected_length)
            .and_then(|model| model.with_capacity(capacity));
        let empty = model.map_err(de::Error::custom)?.filter();
        Ok(Self { rows, ln_evidence, has_merged, next_review, runs, posteriors, ..empty })
    }
}
