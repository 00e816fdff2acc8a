//! Finds where an unknown density lives, and cuts its support into panels that are easy to integrate.

use crate::distribution::turning_points::scan;
use crate::numeric::find_root;

/// The number of even steps across a finite support.
const EVEN_STEPS: u32 = 512;
/// Ladders reach no nearer to a point than this share of its size, where floats become coarse.
const NEAREST_SHARE: f64 = 4096.0 * f64::EPSILON;
/// The range of a ladder. Beyond it, even a square overflows inside the density.
const RANGE: std::ops::RangeInclusive<f64> = 1e-300..=1e150;
/// A ladder always covers this many of its units each way, and goes on only while it finds mass.
const ALWAYS: f64 = 1e15;
/// The fall in log-mass after which a ladder has found all that there is.
const EXHAUSTED: f64 = 100.0;
/// Log-densities as close as this are nearly level.
const LEVEL: f64 = 0.01;

/// A place, and the log-density there.
pub(super) type Probe = (f64, f64);

pub(super) struct Survey {
    /// In order, strictly inside the support. The density is monotone from each to the next.
    pub(super) probes: Vec<Probe>,
    pub(super) turning_points: Vec<f64>,
}

struct Surveyor<'a> {
    ln_density: &'a dyn Fn(f64) -> f64,
    support: (f64, f64),
    probes: Vec<Probe>,
}

pub(super) fn survey(
    ln_density: &dyn Fn(f64) -> f64,
    support: (f64, f64),
    hints: &[f64],
) -> Survey {
    let mut surveyor = Surveyor { ln_density, support, probes: Vec::new() };
    let (lower, upper) = support;
    for share in (1..EVEN_STEPS).map(|step| f64::from(step) / f64::from(EVEN_STEPS)) {
        surveyor.probe((1.0 - share) * lower + share * upper);
    }
    let origin = Some(0.0).filter(|_| lower < 0.0 && 0.0 < upper);
    for anchor in [lower, upper].into_iter().chain(origin).filter(|x| x.is_finite()) {
        surveyor.ladders(anchor);
    }
    for &point in origin.iter().chain(hints) {
        surveyor.probe(point);
    }
    surveyor.find_edges();
    hints.iter().for_each(|hint| surveyor.surround(*hint));
    surveyor.sort();
    // A second look resolves peaks that are narrower than the first could place.
    for point in scan(ln_density, false, &surveyor.probes) {
        surveyor.surround(point);
    }
    surveyor.sort();
    let turning_points = scan(ln_density, false, &surveyor.probes);
    for &point in &turning_points {
        surveyor.surround(point);
    }
    surveyor.sort();
    Survey { probes: surveyor.probes, turning_points }
}

impl Surveyor<'_> {
    /// Records the log-density at `x`, if that is inside the support.
    fn probe(&mut self, x: f64) -> Option<f64> {
        let height = (self.support.0 < x && x < self.support.1).then(|| (self.ln_density)(x))?;
        self.probes.push((x, height));
        Some(height)
    }

    fn sort(&mut self) {
        self.probes.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.probes.dedup_by_key(|probe| probe.0);
    }

    /// Probes at every scale of distance from `anchor`, on both sides.
    fn ladders(&mut self, anchor: f64) {
        let nearest = NEAREST_SHARE * anchor.abs();
        let unit = anchor.abs().max(1.0).min(0.25 * self.support.1 - 0.25 * self.support.0);
        for (side, outwards) in [(1.0, true), (1.0, false), (-1.0, true), (-1.0, false)] {
            let end = if side > 0.0 { self.support.1 } else { self.support.0 };
            if end == anchor {
                continue;
            }
            let (mut distance, mut most) = (unit, f64::NEG_INFINITY);
            while distance >= nearest && (RANGE.contains(&distance) || (distance > 1.0) != outwards)
            {
                let Some(height) = self.probe(anchor + side * distance) else {
                    if outwards || distance < *RANGE.start() {
                        break;
                    }
                    distance /= 2.0;
                    continue;
                };
                let (ln_mass, reach) =
                    (height + distance.ln(), (distance / unit).max(unit / distance));
                most = most.max(ln_mass);
                if reach > ALWAYS && ln_mass < most - EXHAUSTED {
                    break;
                }
                let ratio = if reach < 1e4 { 1.125 } else { 4.0 };
                distance *= if outwards { ratio } else { 1.0 / ratio };
            }
        }
    }

    /// Probes the last points before the density drops to 0, since a rule can step over a cliff.
    fn find_edges(&mut self) {
        self.sort();
        let side = |height: f64| if height == f64::NEG_INFINITY { -1.0 } else { 1.0 };
        let cliffs = self.probes.windows(2).filter(|pair| side(pair[0].1) != side(pair[1].1));
        let edge = |pair: &[Probe]| find_root(|x| side((self.ln_density)(x)), pair[0].0, pair[1].0);
        for edge in cliffs.filter_map(edge).collect::<Vec<_>>() {
            self.probe(edge);
        }
    }

    /// Probes ever nearer to `point` from both sides, until the density there is nearly level.
    fn surround(&mut self, point: f64) {
        let Some(height) = self.probe(point) else { return };
        let span = (0.5 * self.support.1 - 0.5 * self.support.0).min(point.abs().max(1.0));
        let nearest = (f64::EPSILON * point.abs()).max(*RANGE.start());
        for side in [1.0, -1.0] {
            let mut distance = span / 4.0;
            while distance > nearest {
                let is_level = |seen: f64| seen == height || (seen - height).abs() < LEVEL;
                if self.probe(point + side * distance).is_some_and(is_level) {
                    break;
                }
                distance /= 4.0;
            }
        }
    }
}
