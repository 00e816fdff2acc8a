//! The likelihood by which fits with different diffuse starts compare.
//!
//! The diffuse likelihood leaves out a row for each diffuse state, so two structures count different
//! rows, and a change of units changes their difference. The profile likelihood counts every row, and
//! takes the start of each diffuse state as one more parameter, at its estimate (Francke, Koopman and
//! de Vos, 2010).

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::model::{Start, StateSpace};
use crate::{Criteria, Result, Sequences};

/// A start whose variance is so many times that of its estimate is as good as diffuse.
const VAGUE: f64 = 1e9;
/// A stationary state whose variance is so many times that of its noise is a random walk.
const WALK: f64 = 1e5;

impl StateSpace {
    /// The profile likelihood of `data`, given the first `condition_on` rows of each sequence, for a
    /// model whose diffuse likelihood has these `criteria`.
    pub(super) fn profile(
        &self,
        data: &Sequences,
        condition_on: usize,
        criteria: Criteria,
    ) -> Result<Criteria> {
        if self.diffuse_states().is_empty() {
            return Ok(criteria);
        }
        let counts =
            |&each: &usize| data.weight(each) > 0.0 && data.range(each).len() > condition_on;
        let weighted = |each: usize| {
            let figures = self.profile_of(&data.sequence(each), condition_on)?;
            Ok(figures.map(|figure| data.weight(each) * figure))
        };
        let sequences = (0..data.count()).into_par_iter().filter(counts);
        let each: Vec<_> = sequences.map(weighted).collect::<Result<_>>()?;
        let total = |place: usize| each.iter().map(|figures| figures[place]).sum::<f64>();
        let rows = total(1).round() as usize;
        // One column spends exactly a row on each direction of the start that the data determine.
        let starts = match self.width() {
            1 => rows.saturating_sub(criteria.n_observations),
            _ => total(2).round() as usize,
        };
        Ok(Criteria::new(total(0), criteria.n_parameters + starts, rows))
    }

    /// The log-likelihood of one `sequence`, its rows, and the states whose start it estimates.
    fn profile_of(&self, sequence: &Sequences, condition_on: usize) -> Result<[f64; 3]> {
        let smoothed = self.posteriors(sequence)?;
        let head = (condition_on > 0).then(|| self.posteriors(&sequence.heads(condition_on)));
        let head = head.transpose()?;
        let size = self.dimensions();
        let mut mean = self.start_mean();
        let mut covariance = self.start_covariance().cloned().unwrap_or(DMatrix::zeros(size, size));
        // The parameters lie two steps before the data, which is how long a slope's noise takes to
        // reach a row. Otherwise the first row could be exact, and its density infinite.
        let noise = self.transition_covariance();
        let noise =
            noise + (self.transition() * noise * self.transition().transpose()).symmetric_part();
        let diffuse = self.diffuse_states();
        // A stationary state that has become a random walk shares the level's start.
        let is_walk = |&state: &usize| covariance[(state, state)] > WALK * noise[(state, state)];
        let walks: Vec<_> = (0..size).filter(is_walk).collect();
        for &state in &walks {
            walks.iter().for_each(|&other| covariance[(state, other)] = noise[(state, other)]);
            mean[state] = smoothed.means()[(0, state)];
        }
        let mut estimated = 0.0;
        for &state in &diffuse {
            diffuse.iter().for_each(|&other| covariance[(state, other)] = noise[(state, other)]);
            mean[state] = smoothed.means()[(0, state)];
            match head.as_ref().map(|head| head.sds()[(0, state)]).filter(|sd| sd.is_finite()) {
                // The rows that are conditioned on determine it, so it is no parameter.
                Some(sd) => covariance[(state, state)] += VAGUE * (sd * sd + noise[(state, state)]),
                None => estimated += f64::from(smoothed.sds()[(0, state)].is_finite()),
            }
        }
        let is_determined =
            |&state: &usize| head.as_ref().is_some_and(|head| head.sds()[(0, state)].is_finite());
        let score = match diffuse.iter().all(is_determined) {
            true => self.score(sequence, condition_on)?,
            false => self
                .clone()
                .with_start(Start::Normal { mean, covariance })?
                .score(sequence, condition_on)?,
        };
        Ok([score.ln_likelihood, score.n_observations as f64, estimated])
    }
}
