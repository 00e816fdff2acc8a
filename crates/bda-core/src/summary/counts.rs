//! The highest-probability region of a count, or of a finite set.

use super::level_set::{self, NEGLIGIBLE, joined};
use crate::Univariate;
use crate::distribution::Categorical;

/// Up to this many candidates, ranking them all is quicker than solving for the edges.
const MOST_RANKED: f64 = 1024.0;
/// A sum of probabilities may fall short of the level by this much, from rounding alone.
const ROUNDING: f64 = 1e-13;
/// The smoothed region is off by about one count at each edge; this bounds the repairs.
const MAX_REPAIRS: usize = 256;
/// Neighbouring log-probabilities that differ by this much are not joined by a line.
const JUMP: f64 = 0.5;

pub(super) fn region(count: &dyn Univariate, level: f64) -> Vec<[f64; 2]> {
    let tail = NEGLIGIBLE * (1.0 - level);
    let (lower, upper) = (count.quantile(tail), count.upper_quantile(tail));
    let candidates = upper - lower + 1.0;
    if candidates <= MOST_RANKED || candidates <= count.turning_points().len() as f64 {
        return by_rank(count, level, (0..candidates as usize).map(|index| lower + index as f64));
    }
    let smooth = level_set::region(&Smoothed(count), count.turning_points(), level);
    // Adding 0 turns the −0 that −½ rounds up to into 0.
    let whole = |[lower, upper]: [f64; 2]| {
        [lower.ceil(), upper.floor().max(lower.ceil())].map(|end| end + 0.0)
    };
    let inside = smooth.into_iter().map(whole);
    repaired(count, level, joined(inside.collect(), 1.0))
}

/// The region of a distribution that has all its probability on `atoms`, if this is one.
pub(super) fn among_atoms(
    distribution: &dyn Univariate,
    atoms: &[f64],
    level: f64,
) -> Option<Vec<[f64; 2]>> {
    let held: f64 =
        atoms.iter().map(|&atom| distribution.cdf(atom) - distribution.cdf(atom.next_down())).sum();
    if held < 1.0 - ROUNDING {
        return None;
    }
    let places = Categorical::from_weights(&Vec::from_iter(
        atoms.iter().map(|&atom| distribution.pdf(atom)),
    ));
    let pieces = region(&places.ok()?, level).into_iter();
    Some(pieces.map(|piece| piece.map(|place| atoms[place as usize])).collect())
}

fn by_rank(count: &dyn Univariate, level: f64, values: impl Iterator<Item = f64>) -> Vec<[f64; 2]> {
    let median = count.median();
    let mut ranked: Vec<(f64, f64)> = values.map(|value| (value, count.pdf(value))).collect();
    // Probabilities that are equal on paper differ in their last bits, so those are left out.
    let rank = |&(value, p): &(f64, f64)| {
        (std::cmp::Reverse((p.ln() * 1e10).round() as i64), (value - median).abs() as u64)
    };
    ranked.sort_by_cached_key(rank);
    let mut mass = 0.0;
    let is_needed = |(_, p): &(f64, f64)| {
        mass += p;
        mass - p < level * (1.0 - ROUNDING)
    };
    joined(ranked.into_iter().take_while(is_needed).map(|(value, _)| [value; 2]).collect(), 1.0)
}

/// Adds the likeliest neighbours and drops the least likely ends, until the region just holds `level`.
fn repaired(count: &dyn Univariate, level: f64, mut pieces: Vec<[f64; 2]>) -> Vec<[f64; 2]> {
    let held = pieces.iter().map(|&[lower, upper]| count.cdf(upper) - count.cdf(lower - 1.0));
    let mut surplus = held.sum::<f64>() - level * (1.0 - ROUNDING);
    let with_probability = |value: f64| (value, count.pdf(value));
    for _ in 0..MAX_REPAIRS {
        let neighbours = pieces.iter().flat_map(|[lower, upper]| [lower - 1.0, upper + 1.0]);
        let best = neighbours.map(with_probability).max_by(|a, b| a.1.total_cmp(&b.1));
        let ends = pieces.iter().flatten().copied().map(with_probability).enumerate();
        let worst = ends.min_by(|a, b| a.1.1.total_cmp(&b.1.1));
        let Some(((value, gained), (end, (_, lost)))) = best.zip(worst) else { break };
        if lost <= surplus {
            pieces[end / 2][end % 2] += if end % 2 == 0 { 1.0 } else { -1.0 };
            pieces.retain(|[lower, upper]| lower <= upper);
            surplus -= lost;
        } else if surplus < 0.0 || gained > lost * (1.0 + 1e-9) {
            pieces.push([value; 2]);
            (pieces, surplus) = (joined(pieces, 1.0), surplus + gained);
        } else {
            break;
        }
    }
    pieces
}

/// A count with its log-probabilities and its cdf joined by straight lines, as if it had a density.
#[derive(Debug)]
struct Smoothed<'a>(&'a dyn Univariate);

impl Univariate for Smoothed<'_> {
    fn ln_pdf(&self, x: f64) -> f64 {
        let (lower, upper) = self.0.support();
        let x = x.max(lower).min(upper);
        let (below, share) = (self.0.ln_pdf(x.floor()), x - x.floor());
        let above = if share > 0.0 { self.0.ln_pdf(x.ceil()) } else { below };
        // A line across a jump would leave out half of a count that is far above the cut.
        match above - below {
            rise if rise.abs() < JUMP => below + share * rise,
            _ if share < 0.5 => below,
            _ => above,
        }
    }

    fn cdf(&self, x: f64) -> f64 {
        let (count, share) = ((x - 0.5).floor(), x - 0.5 - (x - 0.5).floor());
        let below = self.0.cdf(count);
        if share > 0.0 { below + share * self.0.pdf(count + 1.0) } else { below }
    }

    fn mean(&self) -> Option<f64> {
        self.0.mean()
    }

    fn variance(&self) -> Option<f64> {
        self.0.variance()
    }

    fn quantile(&self, p: f64) -> f64 {
        self.0.quantile(p)
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.0.upper_quantile(p) + 0.5
    }

    fn support(&self) -> (f64, f64) {
        let (lower, upper) = self.0.support();
        (lower - 0.5, upper + 0.5)
    }
}
