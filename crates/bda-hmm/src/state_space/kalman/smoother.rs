//! The Rauch-Tung-Striebel smoother, and draws of whole paths.
//!
//! Both carry back the next state's distance from its prediction. Working in such differences keeps
//! their digits when the means are large.

use std::ops::Range;

use bda_core::Rows;
use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::covariance::Covariance;
use super::filter::Filter;
use super::links::Links;
use super::padded::Vector;
use super::seam::Seam;
use super::tally::Tally;
use super::tape::Tape;
use crate::state_space::model::StateSpace;

/// Where the smoother writes: the means and sds row after row, and matrices if they are wanted.
pub(crate) struct Estimate<'a> {
    pub(crate) means: &'a mut [f64],
    pub(crate) sds: &'a mut [f64],
    pub(crate) covariances: Option<&'a mut [DMatrix<f64>]>,
}

impl Estimate<'_> {
    /// Gives up the first `rows`, of states of this `size`.
    pub(crate) fn split_off(&mut self, rows: usize, size: usize) -> Self {
        Self {
            means: self.means.split_off_mut(..rows * size).unwrap_or_default(),
            sds: self.sds.split_off_mut(..rows * size).unwrap_or_default(),
            covariances: self.covariances.as_mut().and_then(|all| all.split_off_mut(..rows)),
        }
    }

    pub(crate) fn reborrow(&mut self) -> Estimate<'_> {
        Estimate { means: self.means, sds: self.sds, covariances: self.covariances.as_deref_mut() }
    }
}

pub(super) struct Smoother<const N: usize> {
    links: Links<N>,
    /// The smoothed covariances of the row at hand and the one after it, in either order.
    covariances: [Covariance<N>; 2],
    /// The sds of the last short sequence with no gaps, which any other as long will share.
    usual_sds: Vec<f64>,
}

/// A pass back over one sequence.
struct Pass<'a, const N: usize> {
    length: usize,
    own: Range<usize>,
    out: Estimate<'a>,
    /// Whether the sds are the usual ones, so that only the means are needed.
    has_sds: bool,
    distance: Vector<N>,
    /// Which of the smoother's covariances is the latest.
    latest: usize,
    seams: [Seam; 2],
}

impl<const N: usize> Smoother<N> {
    pub(super) fn new(model: &StateSpace) -> Box<Self> {
        let covariances = [(); 2].map(|()| Covariance::zero(model.dimensions()));
        Box::new(Self { links: Links::new(model), covariances, usual_sds: Vec::new() })
    }

    pub(super) fn smooth(
        &mut self,
        filter: &mut Filter<N>,
        rows: Rows,
        own: Range<usize>,
        out: Estimate,
    ) -> (Tally, [Seam; 2]) {
        let length = rows.len();
        let is_usual =
            (own.len() == length && length <= Tape::<N>::ROWS && out.covariances.is_none())
                && (0..rows.width()).all(|column| rows.column(column).iter().all(|x| !x.is_nan()));
        let has_sds = is_usual && self.usual_sds.len() == out.sds.len();
        let (distance, seams) = (Vector::ZERO, Default::default());
        let mut pass = Pass { length, own, out, has_sds, distance, latest: 0, seams };
        let tally =
            filter.play_backwards(rows, &mut |filter, first| self.play(filter, first, &mut pass));
        if has_sds {
            pass.out.sds.copy_from_slice(&self.usual_sds);
        } else if is_usual {
            pass.out.sds.as_ref().clone_into(&mut self.usual_sds);
        }
        (tally, pass.seams)
    }

    /// Goes back over the chunk on the tape, which begins at row `first`.
    fn play(&mut self, filter: &Filter<N>, first: usize, pass: &mut Pass<N>) {
        let Filter { steps, tape, transition, .. } = filter;
        let Pass { own, out, distance, latest, .. } = pass;
        for (slot, rows) in tape.stretches().rev() {
            let link = self.links.at(steps, slot);
            let (size, mut steady, mut sds) = (link.gain.len(), pass.has_sds, Vector::ZERO);
            for index in rows.clone().rev() {
                let (row, (predicted, shift)) = (first + index, &tape.means[index]);
                if row < own.start {
                    return;
                }
                if !steady {
                    *latest ^= 1;
                    let [even, odd] = &mut self.covariances;
                    let (covariance, later) = if *latest == 0 { (even, odd) } else { (odd, even) };
                    if row + 1 == pass.length {
                        covariance.copy_from(&steps.at(slot).filtered);
                    } else {
                        covariance.set_mapped(later, &link.gain, &link.remaining);
                        if later.is_diffuse() {
                            // The gain's rounding would spread them to coordinates that are known.
                            let unknown = &steps.at(slot).filtered.unknown;
                            covariance.unknown = unknown.leading_to(&later.unknown, transition);
                        }
                        steady = index > rows.start && covariance.matches(later);
                    }
                    sds = covariance.diagonal().zip_with(&sds, |variance, _| variance.sqrt());
                }
                *distance = link.gain.dots(distance) + *shift;
                let (mean, covariance) = (*predicted + *distance, &self.covariances[*latest]);
                if row == own.end || (row == own.start && row > 0) {
                    pass.seams[usize::from(row == own.end)] = covariance.seam(mean);
                }
                if row < own.end {
                    let row = row - own.start;
                    out.means[row * size..][..size].copy_from_slice(&mean[..size]);
                    out.sds[row * size..][..size].copy_from_slice(&sds[..size]);
                    if let Some(covariances) = &mut out.covariances {
                        covariances[row] = covariance.unpadded();
                    }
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
    ) -> Option<Tally> {
        let (mut distance, mut known) = (Vector::ZERO, true);
        let tally = filter.play_backwards(rows, &mut |Filter { steps, tape, .. }, first| {
            for (slot, stretch) in tape.stretches().rev() {
                let link = self.links.at(steps, slot);
                for row in stretch.rev() {
                    let ((predicted, shift), row) = (tape.means[row], first + row);
                    let is_last = row + 1 == rows.len();
                    let spread = if is_last { &steps.at(slot).filtered } else { &link.remaining };
                    known &= !spread.is_diffuse();
                    distance = link.gain.dots(&distance) + shift + draw(spread, rng);
                    let size = link.gain.len();
                    path[row * size..][..size].copy_from_slice(&(predicted + distance)[..size]);
                }
            }
        });
        known.then_some(tally)
    }
}

fn draw<const N: usize>(covariance: &Covariance<N>, rng: &mut dyn Rng) -> Vector<N> {
    let terms = covariance.directions.iter().zip(covariance.variances.iter());
    terms.fold(Vector::ZERO, |sum, (&direction, variance)| {
        sum + direction * (variance.sqrt() * rng.sample::<f64, _>(StandardNormal))
    })
}
