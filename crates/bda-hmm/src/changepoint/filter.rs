//! The online posterior of the run length.

use bda_conjugate::Conjugate;
use bda_core::{LogDensity, Rows};

use super::runs::{Fate, Runs};
use super::thinning;
use crate::Result;

/// Fewer candidates than this are not worth searching for hopeless ones.
const FIRST_REVIEW: usize = 192;

/// After so many rows, a posterior's ratio to the prior peaks near its mean.
const SETTLED_ROWS: usize = 64;

/// Odds far enough below rounding error to allow for that being only near.
const LN_NEGLIGIBLE: f64 = -60.0;

/// The posterior of the present segment's length, given only the rows so far. Time per row and
/// memory are bounded by its capacity.
///
/// ```
/// use bda_conjugate::PoissonPrior;
/// use bda_hmm::changepoint::ChangePoints;
///
/// let mut filter = ChangePoints::new(PoissonPrior::new(1.0, 0.1)?, 50.0)?.filter();
/// for count in [2.0, 1.0, 3.0, 2.0, 19.0, 23.0] {
///     filter.update(&[count])?;
/// }
/// assert_eq!(filter.most_probable_run().unwrap().length, 2);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Filter<P> {
    prior: P,
    responses: usize,
    /// ln(hazard / (1 − hazard)).
    ln_change_odds: f64,
    /// ln(1 − hazard).
    ln_no_change: f64,
    capacity: usize,
    /// The number of candidates at which to look for hopeless ones.
    next_review: usize,
    has_merged: bool,
    runs: Runs,
    /// Each candidate's posterior, given its own rows.
    beliefs: Vec<P>,
    ln_densities: Vec<f64>,
    rows: usize,
    ln_evidence: f64,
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
    pub(super) fn new(prior: P, expected_length: f64, capacity: usize) -> Self {
        Self {
            responses: prior.family().responses(),
            prior,
            ln_change_odds: -(expected_length - 1.0).ln(),
            ln_no_change: (-expected_length.recip()).ln_1p(),
            capacity,
            next_review: FIRST_REVIEW,
            has_merged: false,
            runs: Runs::default(),
            beliefs: Vec::new(),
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
        self.prior.check(Rows::from_row(row)).map_err(|error| error.offset(self.rows))?;
        self.make_room();
        self.advance(row)
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        (self.runs, self.rows, self.ln_evidence) = (Runs::default(), 0, 0.0);
        (self.next_review, self.has_merged) = (FIRST_REVIEW, false);
        self.beliefs.clear();
    }

    /// The candidates, longest first.
    pub fn runs(&self) -> impl Iterator<Item = Run<'_, P>> {
        let weighted = self.runs.starts.iter().zip(&self.runs.probabilities);
        weighted.zip(&self.beliefs).map(|((start, &probability), posterior)| Run {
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

    /// Now and then drops the hopeless candidates, and if the filter is full, merges away a quarter
    /// of it. Says what became of each candidate, if anything did.
    pub(super) fn make_room(&mut self) -> Option<Vec<Fate>> {
        let heirs = if self.beliefs.len() >= self.capacity {
            self.has_merged = true;
            let keep = self.capacity - self.capacity / 4;
            thinning::heirs(&self.runs.starts, self.runs.ln_importance(), self.rows, keep)
        } else if self.beliefs.len() >= self.next_review {
            let (leader, importance) = (self.runs.most_probable()?, self.runs.ln_importance());
            let heir =
                |index| if self.is_hopeless(index, importance[index]) { leader } else { index };
            (0..self.beliefs.len()).map(heir).collect()
        } else {
            return None;
        };
        let fates = self.runs.merge(&heirs);
        let mut each = fates.iter();
        self.beliefs.retain(|_| each.next().is_some_and(|fate| fate.survives));
        self.next_review = FIRST_REVIEW.max(self.beliefs.len() + self.beliefs.len() / 4);
        Some(fates)
    }

    /// Whether a candidate can never matter again. On any rows to come, it gains on a segment that
    /// starts now by no more than the greatest ratio of its posterior to the prior.
    fn is_hopeless(&self, index: usize, ln_importance: f64) -> bool {
        let (belief, ln_odds) =
            (&self.beliefs[index], ln_importance - self.ln_change_odds.min(0.0));
        let ln_ratio = |member| belief.ln_pdf(&member) - self.prior.ln_pdf(&member);
        ln_odds < LN_NEGLIGIBLE
            && self.rows - self.runs.starts[index] >= SETTLED_ROWS
            && belief.mean().is_ok_and(|mean| ln_odds + ln_ratio(mean) < LN_NEGLIGIBLE)
    }

    /// Takes in a checked row, for which there is room.
    pub(super) fn advance(&mut self, row: &[f64]) -> Result<f64> {
        let (responses, conditions) = row.split_at(self.responses);
        let missing = responses.iter().all(|x| x.is_nan()) || conditions.iter().any(|x| x.is_nan());
        let ln_no_change = self.begin_segment(missing);
        self.ln_densities.resize(self.beliefs.len(), 0.0);
        if missing {
            self.ln_densities.fill(0.0);
        } else {
            P::predict_and_update(&mut self.beliefs, row, &mut self.ln_densities);
        }
        let ln_predictive = self.runs.weigh(&self.ln_densities) + ln_no_change;
        if !ln_predictive.is_finite() {
            let expected = "close enough to the prior's scale to have a density";
            let (row, value) = (self.rows, row[0]);
            return Err(bda_core::Error::Value { row, column: 0, value, expected }.into());
        }
        self.rows += 1;
        self.ln_evidence += ln_predictive;
        Ok(ln_predictive)
    }

    /// Adds the candidate that starts at the coming row. The others keep their weights, so this
    /// returns the log of the factor that all of them lack.
    fn begin_segment(&mut self, missing: bool) -> f64 {
        self.beliefs.push(self.prior.clone());
        if self.rows == 0 {
            self.runs.begin(0, 0.0, 0.0);
            return 0.0;
        }
        // A change inside a gap ties with one at the next observed row, which is the one reported.
        let tied = missing && self.ln_change_odds <= 0.0;
        let ln_path_odds = if tied { f64::NEG_INFINITY } else { self.ln_change_odds };
        self.runs.begin(self.rows, self.ln_change_odds, ln_path_odds);
        self.ln_no_change
    }
}
