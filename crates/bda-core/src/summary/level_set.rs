//! The highest-density region of a density: where it lies above a cut, for the right cut.

use std::cell::RefCell;

use crate::Univariate;
use crate::numeric::{find_increasing_root, find_root};

/// Log-densities as close as this count as level.
const FLAT: f64 = 1e-10;

/// The probability that a search may ignore in each tail, as a share of what the region leaves out.
pub(super) const NEGLIGIBLE: f64 = 1e-6;

pub(super) fn region(
    distribution: &dyn Univariate,
    turning_points: Vec<f64>,
    level: f64,
) -> Vec<[f64; 2]> {
    let profile = Profile::new(distribution, turning_points, level);
    let mass = |edges: &[f64]| profile.mass(&profile.pieces(edges));
    let atoms_alone = profile.edges(f64::INFINITY);
    if mass(&atoms_alone) >= level {
        return profile.pieces(&atoms_alone);
    }
    // The log of what is left out is nearly linear in the cut.
    let miss = |cut: f64| {
        let excess = level - mass(&profile.edges(cut));
        let is_met = excess.abs() < 1e-13 * level.min(1.0 - level) + 1e-15;
        if is_met { 0.0 } else { (excess / (1.0 - level)).max(-1.0).ln_1p() }
    };
    let start = distribution.ln_pdf(distribution.quantile(0.5 * (1.0 - level)));
    let start = if start.is_finite() { start } else { 0.0 };
    let cut = find_increasing_root(miss, start, 0.5).unwrap_or(f64::MIN);
    // On a level stretch the mass jumps at the cut, and the region takes just enough of it.
    let (inner, outer) = (profile.edges(cut + FLAT), profile.edges(cut - FLAT));
    let between = |share: f64| -> Vec<f64> {
        inner.iter().zip(&outer).map(|(inner, outer)| inner + share * (outer - inner)).collect()
    };
    let excess = |share| Some(mass(&between(share)) - level).filter(|by| by.abs() > 1e-13);
    let share = find_root(|share| excess(share).unwrap_or(0.0), 0.0, 1.0).unwrap_or(1.0);
    let mut pieces = profile.pieces(&between(share));
    pieces.retain(|piece| profile.mass(&[*piece]) > FLAT * level.min(1.0 - level));
    // A piece that starts at a jump at 0 would otherwise start at the float below it.
    pieces.iter_mut().filter(|piece| piece[0].next_up() == 0.0).for_each(|piece| piece[0] = 0.0);
    // A peak narrower than the spacing of floats has no width to show.
    if pieces.is_empty() { vec![[distribution.median(); 2]] } else { pieces }
}

/// A stretch on which the density is monotone. Each end is a place and its log-density.
struct Slope {
    top: (f64, f64),
    foot: (f64, f64),
    /// The edges at earlier cuts. They soon bracket the next one closely.
    edges: RefCell<Vec<(f64, f64)>>,
}

impl Slope {
    /// How far down it the log-density stays above `cut`.
    fn edge(&self, distribution: &dyn Univariate, cut: f64) -> f64 {
        let (mut top, mut foot) = (self.top, self.foot);
        if top.1 <= cut {
            return top.0;
        }
        if foot.1 > cut {
            return foot.0;
        }
        let mut edges = self.edges.borrow_mut();
        for &edge in edges.iter() {
            if (foot.1..top.1).contains(&edge.1) {
                *(if edge.1 > cut { &mut top } else { &mut foot }) = edge;
            }
        }
        let height = |x: f64| match [top, foot].into_iter().find(|end| end.0 == x) {
            Some((_, known)) => known,
            None => distribution.ln_pdf(x),
        };
        // Nearer than this, the rounding of the density would only prolong the search.
        let above = |x| Some(height(x) - cut).filter(|gap| gap.abs() > 1e-14).unwrap_or(0.0);
        let edge = find_root(above, top.0, foot.0).unwrap_or(top.0);
        edges.push((edge, cut));
        edge
    }
}

/// A density, cut into slopes.
struct Profile<'a> {
    distribution: &'a dyn Univariate,
    slopes: Vec<Slope>,
    atoms: Vec<f64>,
}

impl<'a> Profile<'a> {
    fn new(distribution: &'a dyn Univariate, mut knots: Vec<f64>, level: f64) -> Self {
        let (mut lower, mut upper) = distribution.support();
        if lower.is_infinite() {
            lower = distribution.quantile(NEGLIGIBLE * (1.0 - level)).max(f64::MIN);
            lower = knots.iter().copied().fold(lower, f64::min);
        }
        if upper.is_infinite() {
            upper = distribution.upper_quantile(NEGLIGIBLE * (1.0 - level)).min(f64::MAX);
            upper = knots.iter().copied().fold(upper, f64::max);
        }
        let (atoms, median) = (distribution.atoms(), distribution.median());
        knots.retain(|x| lower < *x && *x < upper);
        if knots.is_empty() {
            knots.push(median.max(lower).min(upper));
        }
        knots.extend(atoms.iter().chain(&[lower, upper]));
        knots.sort_by(f64::total_cmp);
        knots.dedup();
        let end = |x: f64, inside: f64| {
            (x, distribution.ln_pdf(if atoms.contains(&x) { inside } else { x }))
        };
        let slope = |pair: &[f64]| {
            let (left, right) =
                (end(pair[0], pair[0].next_up()), end(pair[1], pair[1].next_down()));
            let is_level = (left.1 - right.1).abs() < FLAT;
            let rises = if is_level { right.0 <= median } else { left.1 < right.1 };
            let (top, foot) = if rises { (right, left) } else { (left, right) };
            Slope { top, foot, edges: RefCell::default() }
        };
        Self { distribution, slopes: knots.windows(2).map(slope).collect(), atoms }
    }

    fn edges(&self, cut: f64) -> Vec<f64> {
        self.slopes.iter().map(|slope| slope.edge(self.distribution, cut)).collect()
    }

    /// The atoms, and each slope from its top to its edge, joined where they touch.
    fn pieces(&self, edges: &[f64]) -> Vec<[f64; 2]> {
        let parts = self.slopes.iter().map(|slope| slope.top.0).zip(edges);
        let parts = parts
            .filter(|(top, edge)| top != *edge)
            .map(|(top, &edge)| [top.min(edge), top.max(edge)]);
        joined(parts.chain(self.atoms.iter().map(|&atom| [atom; 2])).collect(), 0.0)
    }

    fn mass(&self, pieces: &[[f64; 2]]) -> f64 {
        let below =
            |x: f64| self.distribution.cdf(if self.atoms.contains(&x) { x.next_down() } else { x });
        pieces.iter().map(|&[lower, upper]| self.distribution.cdf(upper) - below(lower)).sum()
    }
}

/// Sorts intervals, and joins those that are no more than `gap` apart.
pub(super) fn joined(mut pieces: Vec<[f64; 2]>, gap: f64) -> Vec<[f64; 2]> {
    pieces.sort_by(|a, b| a[0].total_cmp(&b[0]));
    pieces.dedup_by(|next, kept| {
        let touches = next[0] <= kept[1] + gap;
        if touches {
            kept[1] = kept[1].max(next[1]);
        }
        touches
    });
    pieces
}
