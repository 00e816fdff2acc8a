//! The Rauch-Tung-Striebel smoother, and draws of whole paths.
//!
//! Both carry back the next state's distance from its prediction. Working in such differences keeps
//! their digits when the means are large. A large state goes by [`disturbance`](super::disturbance)
//! first, from the last row for as long as that is accurate.

use std::ops::Range;

use bda_core::Rows;
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::covariance::Covariance;
use super::disturbance::{Later, is_unchanged};
use super::filter::{Filter, Tape, factors};
use super::padded::{Matrix, Vector};
use super::seam::Seam;
use super::smoother_gains::SmootherGains;
use super::steps::LnLikelihood;
use crate::model::StateSpace;

/// A filtered variance that is this many times the smoothed one has cost the mean six digits.
const ILL_CONDITIONED: f64 = 1e12;

/// Where the smoother writes: the means and sds row after row, and matrices if they are wanted.
pub(crate) struct Output<'a> {
    pub(crate) means: &'a mut [f64],
    pub(crate) sds: &'a mut [f64],
    pub(crate) covariances: Option<&'a mut [DMatrix<f64>]>,
    /// The combinations of the state to write in place of its coordinates, if any. A weight on a
    /// coefficient is multiplied by its predictor.
    pub(crate) combinations: &'a [DVector<f64>],
}

impl Output<'_> {
    /// Gives up the first `rows`, of states of this `size`.
    pub(crate) fn split_off(&mut self, rows: usize, size: usize) -> Self {
        Self {
            means: self.means.split_off_mut(..rows * size).unwrap_or_default(),
            sds: self.sds.split_off_mut(..rows * size).unwrap_or_default(),
            covariances: self.covariances.as_mut().and_then(|all| all.split_off_mut(..rows)),
            combinations: self.combinations,
        }
    }

    #[inline(never)]
    fn write_combinations<const N: usize>(
        &mut self,
        row: usize,
        mean: &Vector<N>,
        covariance: &Covariance<N>,
        factors: &Vector<N>,
    ) {
        for (place, weights) in (row * self.combinations.len()..).zip(self.combinations) {
            let weights = scaled(weights, factors);
            self.means[place] = weights.dot(mean);
            self.sds[place] = covariance.variance_along(&weights).sqrt();
        }
    }

    pub(crate) fn reborrow(&mut self) -> Output<'_> {
        Output {
            means: self.means,
            sds: self.sds,
            covariances: self.covariances.as_deref_mut(),
            combinations: self.combinations,
        }
    }
}

/// The `weights` of a combination in a row that has these `factors`.
fn scaled<const N: usize>(weights: &DVector<f64>, factors: &Vector<N>) -> Vector<N> {
    Vector::new(weights.as_slice())
        .zip_with(factors, |weight, factor| if weight == 0.0 { 0.0 } else { weight * factor })
}

/// Where the disturbance smoother stands.
struct Disturbance<const N: usize> {
    later: Later<N>,
    /// The same at the row after, with its filtered covariance, from which to hand over.
    previous: (Later<N>, Covariance<N>),
}

pub(super) struct Smoother<const N: usize> {
    gains: SmootherGains<N>,
    /// The smoothed covariances of the row at hand and the one after it, in either order.
    covariances: [Covariance<N>; 2],
    /// The sds of the last short sequence with no gaps, which any other as long will share.
    usual_sds: Vec<f64>,
    /// The mean and the variances of the last sequence's first state, if its first rows left the
    /// state so vague that the results lost digits.
    pub(super) rough_start: Option<[Vector<N>; 2]>,
}

/// A pass back over one sequence.
struct Pass<'a, const N: usize> {
    rows: Rows<'a>,
    is_ill_conditioned: bool,
    own: Range<usize>,
    out: Output<'a>,
    /// Whether the sds are the usual ones, so that only the means are needed.
    has_sds: bool,
    distance: Vector<N>,
    /// Which of the smoother's covariances is the latest.
    latest: usize,
    seams: [Seam; 2],
    disturbance: Option<Box<Disturbance<N>>>,
}

impl<const N: usize> Smoother<N> {
    pub(super) fn new(model: &StateSpace) -> Box<Self> {
        let covariances = [(); 2].map(|()| Covariance::zero(model.dimensions()));
        Box::new(Self {
            gains: SmootherGains::new(model),
            covariances,
            usual_sds: Vec::new(),
            rough_start: None,
        })
    }

    pub(super) fn smooth(
        &mut self,
        filter: &mut Filter<N>,
        rows: Rows,
        own: Range<usize>,
        mut out: Output,
    ) -> (LnLikelihood, [Seam; 2]) {
        let length = rows.len();
        let is_usual =
            (own.len() == length && length <= Tape::<N>::ROWS && out.covariances.is_none())
                && out.combinations.is_empty()
                && !filter.model.varies()
                && (0..rows.width()).all(|column| rows.column(column).iter().all(|x| !x.is_nan()));
        let has_sds = is_usual && self.usual_sds.len() == out.sds.len();
        let (distance, seams) = (Vector::ZERO, Default::default());
        self.rough_start = None;
        let is_large = N > 12
            && !is_usual
            && out.covariances.is_none()
            && filter.model.row_models().is_empty();
        let disturbance = is_large.then(|| {
            let later = Later::nothing(&filter.model);
            Box::new(Disturbance {
                previous: (later.clone(), Covariance::zero(later.curvature.len())),
                later,
            })
        });
        let mut pass = Pass {
            disturbance,
            rows,
            is_ill_conditioned: false,
            own,
            out: out.reborrow(),
            has_sds,
            distance,
            latest: 0,
            seams,
        };
        let ln_likelihood = filter.play_backwards(rows, &mut |filter, first| {
            let left = if const { N > 12 } {
                self.play_disturbance(filter, first, &mut pass)
            } else {
                usize::MAX
            };
            self.play(filter, first, left, &mut pass);
        });
        if has_sds {
            pass.out.sds.copy_from_slice(&self.usual_sds);
        } else if is_usual && !pass.is_ill_conditioned {
            pass.out.sds.as_ref().clone_into(&mut self.usual_sds);
        }
        (ln_likelihood, pass.seams)
    }

    /// Goes back over the chunk on the tape, which begins at row `first`, for as long as the disturbance
    /// smoother can. Returns the number of its rows that are left.
    fn play_disturbance(
        &mut self,
        filter: &mut Filter<N>,
        first: usize,
        pass: &mut Pass<N>,
    ) -> usize {
        let Filter { steps, tape, model, transition, .. } = filter;
        let Pass { own, out, disturbance, rows: all, .. } = pass;
        let Some(Disturbance { later, previous }) = disturbance.as_deref_mut() else {
            return usize::MAX;
        };
        let size =
            if out.combinations.is_empty() { model.dimensions() } else { out.combinations.len() };
        let mut sds = vec![0.0; size];
        for (slot, rows) in tape.stretches().rev() {
            let mut steady = false;
            for index in rows.clone().rev().take_while(|index| first + index >= own.start) {
                let (row, (predicted, shift)) = (first + index, tape.means[index]);
                let factors = factors(model, *all, row);
                if model.predictors() > 0 {
                    steps.set_loading(scaled(
                        &DVector::from_column_slice(model.observation().as_slice()),
                        &factors,
                    ));
                }
                let (step, observations, gains) = steps.readings(slot);
                let (filtered, weights) =
                    (&step.filtered, |each: usize| scaled(&out.combinations[each], &factors));
                let reaches = |each| match out.combinations {
                    [] => filtered.directions.row(each),
                    _ => filtered.directions.dots(&weights(each)),
                };
                if !steady
                    && (step.predicted.is_diffuse()
                        || !later.write_sds(filtered, &reaches, &mut sds))
                {
                    self.covariances[pass.latest] = previous.0.covariance(&previous.1);
                    *disturbance = None;
                    return index + 1;
                }
                pass.distance = shift + later.shift(filtered);
                let mean = predicted + pass.distance;
                if row == own.end || (row == own.start && row > 0) {
                    pass.seams[usize::from(row == own.end)] = later.covariance(filtered).seam(mean);
                }
                if row < own.end {
                    let places = (row - own.start) * size..(row + 1 - own.start) * size;
                    let part = |each| {
                        if out.combinations.is_empty() {
                            mean[each]
                        } else {
                            weights(each).dot(&mean)
                        }
                    };
                    out.means[places.clone()]
                        .iter_mut()
                        .enumerate()
                        .for_each(|(each, out)| *out = part(each));
                    out.sds[places].copy_from_slice(&sds);
                }
                if !steady {
                    previous.0.clone_from(later);
                    previous.1.copy_from(filtered);
                }
                let innovations = &tape.innovations[index * model.width()..];
                let is_last = index == rows.start;
                later.step_back(
                    (observations, gains, &innovations[..observations.len()]),
                    transition,
                    steady,
                );
                steady =
                    steady || !is_last && is_unchanged(&previous.0.curvature, &later.curvature);
            }
        }
        0
    }

    /// Goes back over the first so many rows that are `left` of the chunk on the tape.
    fn play(&mut self, filter: &Filter<N>, first: usize, left: usize, pass: &mut Pass<N>) {
        let Filter { steps, tape, model, .. } = filter;
        let Pass { own, out, distance, latest, .. } = pass;
        for (slot, rows) in tape.stretches().rev().filter(|(_, rows)| rows.start < left) {
            let rows = rows.start..rows.end.min(left);
            self.gains.load(model, pass.rows, first + rows.start);
            let given_next = self.gains.at(steps, slot);
            let (size, mut steady, mut sds) = (given_next.gain.len(), pass.has_sds, Vector::ZERO);
            for index in rows.clone().rev() {
                let (row, (predicted, shift)) = (first + index, &tape.means[index]);
                if row < own.start {
                    return;
                }
                if !steady {
                    *latest ^= 1;
                    let [even, odd] = &mut self.covariances;
                    let (covariance, later) = if *latest == 0 { (even, odd) } else { (odd, even) };
                    if row + 1 == pass.rows.len() {
                        covariance.copy_from(&steps.at(slot).filtered);
                    } else {
                        covariance.set_mapped(later, &given_next.gain, &given_next.remaining);
                        if later.is_diffuse() {
                            // The gain's rounding would spread them to coordinates that are known.
                            let unknown = &steps.at(slot).filtered.unknown;
                            let next = model.of_row(pass.rows, row + 1).unwrap_or(model);
                            covariance.unknown =
                                unknown.leading_to(&later.unknown, &Matrix::new(next.transition()));
                        }
                        steady = index > rows.start && covariance.matches(later);
                    }
                    let (smoothed, filtered) = (covariance.diagonal(), &steps.at(slot).filtered);
                    pass.is_ill_conditioned |= (0..size).any(|axis| {
                        smoothed[axis] > 0.0
                            && filtered.variances[axis] > ILL_CONDITIONED * smoothed[axis]
                    });
                    sds = smoothed.zip_with(&sds, |variance, _| variance.sqrt());
                }
                *distance = given_next.gain.dots(distance) + *shift;
                let (mean, covariance) = (*predicted + *distance, &self.covariances[*latest]);
                if row == own.end || (row == own.start && row > 0) {
                    pass.seams[usize::from(row == own.end)] = covariance.seam(mean);
                }
                if row == 0 && pass.is_ill_conditioned {
                    self.rough_start = Some([mean, covariance.diagonal()]);
                }
                if row >= own.end {
                    continue;
                }
                let place = row - own.start;
                if out.combinations.is_empty() {
                    out.means[place * size..][..size].copy_from_slice(&mean[..size]);
                    out.sds[place * size..][..size].copy_from_slice(&sds[..size]);
                } else {
                    out.write_combinations(
                        place,
                        &mean,
                        covariance,
                        &factors(model, pass.rows, row),
                    );
                }
                if let Some(covariances) = &mut out.covariances {
                    covariances[place] = covariance.unpadded();
                }
            }
        }
    }

    pub(super) fn sample(
        &mut self,
        filter: &mut Filter<N>,
        rows: Rows,
        rng: &mut dyn Rng,
        path: &mut [f64],
    ) -> Option<LnLikelihood> {
        let (mut distance, mut known) = (Vector::ZERO, true);
        let ln_likelihood =
            filter.play_backwards(rows, &mut |Filter { steps, tape, model, .. }, first| {
                for (slot, stretch) in tape.stretches().rev() {
                    self.gains.load(model, rows, first + stretch.start);
                    let given_next = self.gains.at(steps, slot);
                    for row in stretch.rev() {
                        let ((predicted, shift), row) = (tape.means[row], first + row);
                        let is_last = row + 1 == rows.len();
                        let spread =
                            if is_last { &steps.at(slot).filtered } else { &given_next.remaining };
                        known &= !spread.is_diffuse();
                        distance = given_next.gain.dots(&distance) + shift + draw(spread, rng);
                        let size = given_next.gain.len();
                        path[row * size..][..size].copy_from_slice(&(predicted + distance)[..size]);
                    }
                }
            });
        known.then_some(ln_likelihood)
    }
}

fn draw<const N: usize>(covariance: &Covariance<N>, rng: &mut dyn Rng) -> Vector<N> {
    let terms = covariance.directions.iter().zip(covariance.variances.iter());
    terms.fold(Vector::ZERO, |sum, (&direction, variance)| {
        sum + direction * (variance.sqrt() * rng.sample::<f64, _>(StandardNormal))
    })
}
