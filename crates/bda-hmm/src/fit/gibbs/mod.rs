//! Blocked Gibbs sampling: a whole path given the parameters, and then all parameters given the path.

mod diagnostics;
mod impute;
mod sweep;

use bda_core::SeededRng;
use bda_core::ensure;
use nalgebra::DMatrix;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use self::diagnostics::Mixing;
use super::matching::best_order;
use super::progress::{Stage, Watcher};
use super::step::Em;
use crate::emission::Pick;
use crate::engine::Memo;
use crate::prior::ModelPrior;
use crate::{Hmm, Result};

/// Fixed, so that the draws do not depend on the number of threads.
const CHAINS: usize = 4;
/// On so few rows, where paths are least certain and sweeps cost next to nothing, every other
/// draw is kept from the first.
const FEW_ROWS: usize = 1000;
/// Sampling goes on until the largest R-hat is under this, and the least effective size over that.
const MOST_RHAT: f64 = 1.01;
const LEAST_ESS: f64 = 400.0;
/// It gives up at this many sweeps per draw kept, or this many rows × states × sweeps.
const MOST_THINNING: usize = 64;
const MOST_WORK: f64 = 2e10;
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
    /// Whether the largest R-hat is under 1.01, and the smallest effective size over 400.
    pub fn have_mixed(&self) -> bool {
        self.max_rhat < MOST_RHAT && self.min_ess > LEAST_ESS
    }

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
    pub(super) prior: &'a ModelPrior,
    pub(super) start: &'a Hmm,
    pub(super) watcher: &'a Watcher<'a>,
}

/// One Markov chain of the sampler.
struct Sampler {
    model: Hmm,
    memo: Memo,
    rng: SeededRng,
    sweeps: usize,
    /// The values of each draw that is kept.
    draws: Vec<Vec<f64>>,
}

impl Gibbs<'_> {
    /// At least `count` draws, or as many as there are when the watcher says to stop. While the
    /// chains have not mixed they are made twice as long, and thinned twice as much.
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
            .constraints
            .exchangeable
            .then(|| self.start.viterbi(data))
            .transpose()?
            .map(|path| path.states);
        let mut seeds = SeededRng::seed_from_u64(seed);
        let sampler = |_| Sampler {
            model: self.start.clone(),
            memo: self.em.memo.clone(),
            rng: SeededRng::from_rng(&mut seeds),
            sweeps: 0,
            draws: Vec::new(),
        };
        let mut samplers: Vec<_> = (0..CHAINS).map(sampler).collect();
        let work = (count * (data.len() + 300) * self.start.states()) as f64;
        let mut thinning = if data.len() <= FEW_ROWS { 2 } else { 1 };
        loop {
            samplers.par_iter_mut().with_max_len(1).try_for_each(|sampler| {
                self.extend(sampler, count.div_ceil(CHAINS), thinning, reference.as_deref())
            })?;
            let draws = self.gathered(&samplers);
            thinning *= 2;
            let may_go_on = thinning <= MOST_THINNING
                && work * thinning as f64 <= MOST_WORK
                && count as f64 >= 2.0 * LEAST_ESS;
            if draws.have_mixed() || !may_go_on || self.watcher.is_interrupted() {
                return Ok(draws);
            }
            for Sampler { draws, .. } in &mut samplers {
                *draws = draws.drain(..).skip(1).step_by(2).collect();
            }
        }
    }

    /// Sweeps until `sampler` holds `length` draws, keeping one in every `thinning`.
    fn extend(
        &self,
        sampler: &mut Sampler,
        length: usize,
        thinning: usize,
        reference: Option<&[u32]>,
    ) -> Result<()> {
        let (Sampler { model, memo, rng, sweeps, draws }, warm_up) =
            (sampler, (length / 4).clamp(100, 1000));
        while draws.len() < length {
            let (tally, path) = model.engine(self.em.data).random_path(rng.next_u64(), memo);
            let ln_likelihood = tally.possible()?;
            let seen = sweep::summarise(model, &self.em, &path, rng.next_u64());
            *model =
                self.prior.posterior(&seen.counts, &seen.emissions).pick(model, Pick::Draw(rng))?;
            let stopping = *sweeps % 16 == 0
                && !self.watcher.allows(Stage::Sampling, *sweeps, ln_likelihood)
                || self.watcher.is_interrupted();
            if *sweeps >= warm_up && *sweeps % thinning == 0 || stopping {
                let relabelled = reference.map(|reference| {
                    model.reordered(&matching_order(reference, &path, model.states()))
                });
                draws.push(relabelled.as_ref().unwrap_or(model).values());
            }
            *sweeps += 1;
            if stopping && draws.len() >= 4 {
                break;
            }
        }
        Ok(())
    }

    /// The samplers' draws, cut to one length, with their diagnostics.
    fn gathered(&self, samplers: &[Sampler]) -> Draws {
        let names = self.start.value_paths();
        let length = samplers.iter().map(|sampler| sampler.draws.len()).min().unwrap_or(0);
        let rows = samplers.iter().flat_map(|sampler| &sampler.draws[..length]);
        let values =
            DMatrix::from_row_iterator(CHAINS * length, names.len(), rows.flatten().copied());
        let columns = values.as_slice().par_chunks(CHAINS * length);
        let best = Mixing { rhat: 1.0, ess: (CHAINS * length) as f64 };
        let worst = columns
            .filter_map(|column| Mixing::of(column, CHAINS))
            .reduce(|| best, |a, b| Mixing { rhat: a.rhat.max(b.rhat), ess: a.ess.min(b.ess) });
        Draws { names, values, chains: CHAINS, max_rhat: worst.rhat, min_ess: worst.ess }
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
