//! Blocked Gibbs sampling: a whole path given the parameters, and then all parameters given the path.

mod diagnostics;
mod impute;
mod sweep;

use bda_core::SeededRng;
use nalgebra::DMatrix;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use self::diagnostics::Mixing;
use super::matching::best_order;
use super::progress::{Stage, Watcher};
use super::step::Em;
use crate::emission::Pick;
use crate::error::ensure;
use crate::prior::Belief;
use crate::{Hmm, Result};

/// Fixed, so that the draws do not depend on the number of threads.
const CHAINS: usize = 4;
/// On so few rows, where paths are least certain and sweeps cost next to nothing, every other
/// draw is kept.
const FEW_ROWS: usize = 1000;
const MAX_VALUES: usize = 1 << 27;
/// The most rows on which a path is compared with the reference, to undo label switching.
const COMPARED_ROWS: usize = 2000;

/// Draws from the posterior of a model's parameters, with label switching undone.
#[derive(Debug, Clone, PartialEq)]
pub struct Draws {
    /// The path of each column in the model file, counted from 0, such as `transitions.0.1`.
    pub names: Vec<String>,
    /// A row per draw, one chain after another.
    pub values: DMatrix<f64>,
    /// The number of chains, which are of equal length.
    pub chains: usize,
    /// The largest rank-normalised split R-hat of any parameter. It should be under 1.01.
    pub max_rhat: f64,
    /// The smallest bulk effective sample size of any parameter.
    pub min_ess: f64,
}

impl Draws {
    /// The mean of each column, which is exact for one that never varies.
    pub fn means(&self) -> Vec<f64> {
        let means = self.values.column_iter().map(|column| {
            column[0] + column.iter().map(|x| x - column[0]).sum::<f64>() / column.len() as f64
        });
        means.collect()
    }
}

pub(super) struct Gibbs<'a> {
    pub(super) em: Em<'a>,
    pub(super) prior: &'a Belief,
    pub(super) start: &'a Hmm,
    pub(super) watcher: &'a Watcher<'a>,
}

impl Gibbs<'_> {
    /// At least `count` draws, or as many as there are when the watcher says to stop.
    pub(super) fn run(&self, count: usize, seed: u64) -> Result<Draws> {
        let (data, width) = (self.em.data, self.start.values().len());
        let most = MAX_VALUES / width;
        ensure!(
            (4 * CHAINS..=most).contains(&count),
            "this model takes {} to {most} draws, not {count}",
            4 * CHAINS
        );
        ensure!(
            (0..data.count()).all(|sequence| data.weight(sequence) == 1.0),
            "Gibbs sampling draws a path for each sequence, so it takes no weights: ml, map and vb do"
        );
        let reference = self
            .em
            .rules
            .exchangeable
            .then(|| self.start.viterbi(data))
            .transpose()?
            .map(|path| path.states);
        let mut seeds = SeededRng::seed_from_u64(seed);
        let generators: Vec<_> = (0..CHAINS).map(|_| SeededRng::from_rng(&mut seeds)).collect();
        let chain = |mut rng| self.chain(count.div_ceil(CHAINS), reference.as_deref(), &mut rng);
        let mut chains =
            generators.into_par_iter().with_max_len(1).map(chain).collect::<Result<Vec<_>>>()?;

        let length = chains.iter().map(|chain| chain.len() / width).min().unwrap_or(0);
        chains.iter_mut().for_each(|chain| chain.truncate(length * width));
        let values =
            DMatrix::from_row_iterator(CHAINS * length, width, chains.into_iter().flatten());
        let mixing = values
            .as_slice()
            .par_chunks(CHAINS * length)
            .filter_map(|column| Mixing::of(column, CHAINS));
        let best = Mixing { rhat: 1.0, ess: (CHAINS * length) as f64 };
        let worst = mixing
            .reduce(|| best, |a, b| Mixing { rhat: a.rhat.max(b.rhat), ess: a.ess.min(b.ess) });
        Ok(Draws {
            names: self.start.value_paths(),
            values,
            chains: CHAINS,
            max_rhat: worst.rhat,
            min_ess: worst.ess,
        })
    }

    /// The values of `length` draws, one after another.
    fn chain(
        &self,
        length: usize,
        reference: Option<&[u32]>,
        rng: &mut SeededRng,
    ) -> Result<Vec<f64>> {
        let warm_up = (length / 4).clamp(100, 1000);
        let (mut model, mut memo, mut values, mut kept) =
            (self.start.clone(), self.em.memo.clone(), Vec::new(), 0);
        let thinning = if self.em.data.len() <= FEW_ROWS { 2 } else { 1 };
        for sweep in 0..warm_up + thinning * length {
            let (tally, path) = model.engine(self.em.data).random_path(rng.next_u64(), &mut memo);
            let ln_likelihood = tally.possible()?;
            let seen = sweep::summarise(&model, &self.em, &path, rng.next_u64());
            model = self
                .prior
                .posterior(&seen.counts, &seen.emissions)
                .pick(&model, Pick::Draw(rng))?;
            let stopping = sweep % 16 == 0
                && !self.watcher.allows(Stage::Sampling, sweep, ln_likelihood)
                || self.watcher.is_interrupted();
            if sweep >= warm_up && sweep % thinning == 0 || stopping {
                let relabelled = reference.map(|reference| {
                    model.reordered(&matching_order(reference, &path, model.states()))
                });
                values.extend(relabelled.as_ref().unwrap_or(&model).values());
                kept += 1;
            }
            if stopping && kept >= 4 {
                break;
            }
        }
        Ok(values)
    }
}

/// The numbering under which `path` agrees best with `reference` (Papastamoulis and Iliopoulos, 2010).
fn matching_order(reference: &[u32], path: &[u32], states: usize) -> Vec<usize> {
    let mut agreement = DMatrix::zeros(states, states);
    for (&wanted, &drawn) in reference.iter().zip(path).step_by((path.len() / COMPARED_ROWS) | 1) {
        agreement[(wanted as usize, drawn as usize)] += 1.0;
    }
    best_order(&agreement)
}
