//! Rank-normalised split R-hat and effective sample size (Vehtari and others, 2021).

use bda_core::special::normal_quantile;

/// How well the chains of one parameter have mixed.
#[derive(Debug, Clone, Copy)]
pub(super) struct Mixing {
    pub(super) rhat: f64,
    pub(super) ess: f64,
}

impl Mixing {
    /// For `chains` of equal length, one after another. `None` if the parameter never varies.
    pub(super) fn of(draws: &[f64], chains: usize) -> Option<Self> {
        let (length, mut halves) = (draws.len() / chains / 2, Vec::new());
        draws
            .chunks_exact(draws.len() / chains)
            .for_each(|chain| halves.extend(&chain[chain.len() - 2 * length..]));
        let (bulk, median) = normal_scores(&halves)?;
        let bulk = Spread::of(&bulk, length);
        let folded: Vec<_> = halves.iter().map(|draw| (draw - median).abs()).collect();
        let tails =
            normal_scores(&folded).map_or(1.0, |(scores, _)| Spread::of(&scores, length).rhat());
        Some(Self { rhat: bulk.rhat().max(tails), ess: bulk.ess() })
    }
}

/// The normal quantile of each value's rank, with ties averaged, and the median value.
fn normal_scores(values: &[f64]) -> Option<(Vec<f64>, f64)> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut scores, mut below) = (vec![0.0; values.len()], 0.0);
    for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
        let rank = below + (tied.len() + 1) as f64 / 2.0;
        let score = normal_quantile((rank - 0.375) / (values.len() as f64 + 0.25));
        tied.iter().for_each(|&index| scores[index] = score);
        below += tied.len() as f64;
    }
    (values[order[0]] < values[order[values.len() - 1]])
        .then(|| (scores, values[order[values.len() / 2]]))
}

/// Chains, each less its own mean, and their variance within and in all.
struct Spread {
    centred: Vec<Vec<f64>>,
    within: f64,
    total: f64,
}

impl Spread {
    fn of(values: &[f64], length: usize) -> Self {
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let centre =
            |values: &[f64]| values.iter().map(|value| value - mean(values)).collect::<Vec<_>>();
        let variance = |centred: &[f64]| {
            centred.iter().map(|x| x * x).sum::<f64>() / (centred.len() - 1) as f64
        };
        let means: Vec<_> = values.chunks_exact(length).map(mean).collect();
        let centred: Vec<Vec<_>> = values
            .chunks_exact(length)
            .zip(&means)
            .map(|(chain, mean)| chain.iter().map(|x| x - mean).collect())
            .collect();
        let within = mean(&centred.iter().map(|chain| variance(chain)).collect::<Vec<_>>());
        Self {
            centred,
            within,
            total: within * (length - 1) as f64 / length as f64 + variance(&centre(&means)),
        }
    }

    fn rhat(&self) -> f64 {
        (self.total / self.within).sqrt()
    }

    /// Sums autocorrelations in pairs while those stay positive and falling (Geyer, 1992).
    fn ess(&self) -> f64 {
        const LONGEST_LAG: usize = 4000;
        let length = self.centred[0].len();
        let count = (length * self.centred.len()) as f64;
        let correlation = |lag: usize| {
            let products = self
                .centred
                .iter()
                .flat_map(|chain| chain.iter().zip(&chain[lag..]).map(|(a, b)| a * b));
            if lag == 0 {
                1.0
            } else {
                1.0 - (self.within - products.sum::<f64>() / count) / self.total
            }
        };
        let (mut time, mut pair) = (-1.0, f64::INFINITY);
        for lag in (0..length.min(LONGEST_LAG) - 1).step_by(2) {
            pair = pair.min(correlation(lag) + correlation(lag + 1));
            if pair <= 0.0 {
                break;
            }
            time += 2.0 * pair;
        }
        count / time.max(1.0 / count.log10())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::Mixing;

    /// Four autoregressive chains, each then passed through `distort` with its index.
    fn mixing(memory: f64, distort: impl Fn(usize, f64) -> f64) -> Mixing {
        let (mut rng, mut x) = (bda_core::SeededRng::seed_from_u64(1), 0.0);
        let draws = (0..40_000).map(|index| {
            x = memory * x + rng.sample::<f64, _>(rand_distr::StandardNormal);
            distort(index / 10_000, x)
        });
        Mixing::of(&draws.collect::<Vec<_>>(), 4).unwrap()
    }

    #[test]
    fn an_autoregression_has_its_known_effective_size() {
        let Mixing { rhat, ess } = mixing(0.8, |_, x| x.exp());
        assert!(rhat < 1.005 && (ess / (40_000.0 * 0.2 / 1.8) - 1.0).abs() < 0.12, "{rhat} {ess}");
    }

    #[test]
    fn chains_that_differ_in_level_or_spread_are_caught() {
        assert!(mixing(0.0, |chain, x| x + f64::from(chain == 0)).rhat > 1.05);
        assert!(mixing(0.0, |chain, x| if chain == 0 { 4.0 * x } else { x }).rhat > 1.05);
    }
}
