//! The posterior of the population, on a grid that follows its shape.
//!
//! Both directions use the trapezoid rule, whose error on a smooth density falls exponentially with
//! the step. Each slice of constant pooling has its own nodes, since the location's spread varies
//! with the pooling by orders of magnitude.

use bda_core::Univariate;
use bda_core::numeric::find_increasing_root;
use rayon::prelude::*;

use super::merge::{Merged, overlapping};
use super::model::{Bounds, Group, Member, Model};
use crate::tabulated::{DEPTH, Peak, Tabulated, walk};
use crate::{Error, Result};

/// One thread's share of the groups. It is fixed, so that the thread count cannot change a sum.
const GROUPS_PER_TASK: usize = 256;
/// The longest step in a logit or a log, on which scale the densities bend.
const LONGEST_STEP: f64 = 0.6;
/// When the location's spread is over this many times the population's, nodes do not resolve the population.
const MOST_BLUR: f64 = 6.0;
/// A location with a smaller sd is so nearly normal that such a slice needs only its two moments.
const NEARLY_NORMAL: f64 = 0.08;
/// The error in a group's cdf at which all its members are merged.
const MERGING_ERROR: f64 = 1e-5;
/// This far past `Bounds::pooled`, more pooling changes no likelihood.
const FULLY_POOLED: f64 = 20.0;
/// Nodes lighter than this are left out of a group's posterior.
pub(super) const LEAST_WEIGHT: f64 = 1e-8;
/// The steps between nodes, in sds. The rank's is shorter, as its density may end in a cliff.
const LOCATION_STEP: f64 = 1.2;
const RANK_STEP: f64 = 0.7;
/// The error in a group's cdf that one slice may cause, to save its nodes.
const SLICE_ERROR: f64 = 2e-6;
/// Three members in place of a slice's nodes miss a cdf by about this times the location's variance.
const ERROR_OF_THREE: f64 = 0.04;

#[derive(Debug, Clone)]
pub(super) struct Grid {
    bounds: Bounds,
    slices: Vec<Slice>,
    /// The posterior of the *rank*, which is the pooling with its long upper tail drawn in.
    ranks: Tabulated,
}

/// The nodes at one pooling.
#[derive(Debug, Clone)]
struct Slice {
    peak: Peak,
    locations: Tabulated,
    populations: Vec<Member>,
    /// The log of the rank's density, unnormalised.
    ln_density: f64,
    /// About how far off a group's cdf would be, were these nodes merged into one.
    merging_error: f64,
}

impl Slice {
    /// A group's posterior at each node of this slice, which has that `weight`.
    fn nodes(
        &self,
        model: &dyn Model,
        weight: f64,
        group: Option<Group>,
    ) -> impl Iterator<Item = (f64, Member)> {
        let updated =
            move |&member: &Member| group.map_or(member, |group| model.posterior(member, group));
        self.locations
            .nodes()
            .map(move |(_, share)| weight * share)
            .zip(self.populations.iter().map(updated))
    }

    /// That posterior, in as few members as will do.
    fn posterior(
        &self,
        model: &dyn Model,
        weight: f64,
        group: Option<Group>,
    ) -> Vec<(f64, Member)> {
        let nodes: Vec<_> = self.nodes(model, weight, group).collect();
        let merged = Merged::new(model, &nodes);
        if weight * self.merging_error <= SLICE_ERROR {
            return vec![merged.as_one()];
        }
        let three_will_do = weight * ERROR_OF_THREE * self.peak.sd.powi(2) <= SLICE_ERROR;
        merged
            .as_three()
            .filter(|_| three_will_do)
            .map_or_else(|| overlapping(model, &nodes), Vec::from)
    }
}

/// The pooling at a rank, and the log of its derivative. The two are nearly equal until the data
/// are all but pooled. The tail after that falls only as exp(−pooling / 2), and is crossed quickly.
fn stretch(bounds: Bounds, rank: f64) -> (f64, f64) {
    let extra = (0.5 * (rank - bounds.pooled) - 1.0).exp();
    (rank + 2.0 * extra, extra.ln_1p())
}

struct Posterior<'a> {
    model: &'a dyn Model,
    groups: &'a [(Group, f64)],
    bounds: Bounds,
}

impl Posterior<'_> {
    fn population(&self, location: f64, rank: f64) -> Member {
        self.model.population(
            location,
            stretch(self.bounds, rank).0.min(self.bounds.pooled + FULLY_POOLED),
        )
    }

    fn ln_density(&self, location: f64, rank: f64) -> f64 {
        let ((pooling, ln_slope), population) =
            (stretch(self.bounds, rank), self.population(location, rank));
        let sum = |groups: &[(Group, f64)]| {
            groups
                .iter()
                .map(|&(group, copies)| copies * self.model.ln_evidence(population, group))
                .sum::<f64>()
        };
        let ln_likelihood = match self.groups.len() {
            ..=GROUPS_PER_TASK => sum(self.groups),
            _ => self.groups.par_chunks(GROUPS_PER_TASK).map(sum).collect::<Vec<_>>().iter().sum(),
        };
        ln_likelihood + self.model.ln_hyperprior(location, pooling) + ln_slope
    }

    /// A normal location has no scale of its own.
    fn longest_step(&self) -> f64 {
        if self.model.is_normal() { f64::INFINITY } else { LONGEST_STEP }
    }

    fn peak(&self, rank: f64, near: Peak) -> Peak {
        near.refit(&mut |location| self.ln_density(location, rank), self.longest_step())
    }

    /// The location's peak at each of a coarse series of ranks, since the rank may have several.
    fn survey(&self) -> Vec<(f64, Peak)> {
        let Bounds { location, loosest, pooled } = self.bounds;
        let mut peak = Peak::near(location, 0.1);
        let ranks = (0..)
            .map(|step| pooled + 2.0 - 2.0 * f64::from(step))
            .take_while(|rank| *rank >= loosest);
        let at_rank = |rank| {
            peak = self.peak(rank, peak);
            (rank, peak)
        };
        ranks.map(at_rank).filter(|(_, peak)| peak.ln_mass().is_finite()).collect()
    }

    fn slice(&self, rank: f64, near: Peak) -> Slice {
        let peak = self.peak(rank, near);
        let blur = peak.sd / self.model.resolution(self.population(peak.at, rank));
        let needs_nodes = !self.model.is_normal() && (blur < MOST_BLUR || peak.sd > NEARLY_NORMAL);
        // A group's posterior at each node must overlap the next, or their mixture would ripple.
        let finer = if needs_nodes { blur.min(MOST_BLUR).hypot(1.0) } else { 1.0 };
        let step = (LOCATION_STEP * peak.sd / finer).min(self.longest_step());
        let locations =
            Tabulated::covering([peak.at; 2], step, &|location| self.ln_density(location, rank));
        Slice {
            peak,
            populations: locations
                .nodes()
                .map(|(location, _)| self.population(location, rank))
                .collect(),
            ln_density: locations.ln_mass(),
            locations,
            // Merging keeps two moments. It misses about sd × blur / (1 + blur²)^1.5 of skewness, and
            // the location's own shape.
            merging_error: f64::from(needs_nodes)
                * (0.1 * peak.sd * blur.max(peak.sd) / blur.hypot(1.0).powi(3)
                    + 0.03 * peak.sd.powi(3)),
        }
    }
}

impl Grid {
    pub(super) fn new(model: &dyn Model, groups: &[(Group, f64)]) -> Result<Self> {
        let out_of_range =
            || Error::Invalid("the groups' values are too far apart to integrate over".into());
        let bounds = model.bounds();
        let posterior = Posterior { model, groups, bounds };
        let survey = posterior.survey();
        let best = survey.iter().max_by(|a, b| a.1.ln_mass().total_cmp(&b.1.ln_mass()));
        let &(rank, mut near) = best.ok_or_else(out_of_range)?;
        let mut ln_marginal = |rank| {
            near = posterior.peak(rank, near);
            near.ln_mass()
        };
        let top = Peak::near(rank, 0.5).refit(&mut ln_marginal, LONGEST_STEP);
        let ranks = survey
            .iter()
            .filter(|(_, peak)| peak.ln_mass() > top.height - DEPTH)
            .map(|seen| seen.0);
        let cover =
            ranks.fold([top.at; 2], |[lower, upper], rank| [lower.min(rank), upper.max(rank)]);
        let step = (RANK_STEP * top.sd).max((cover[1] - cover[0]) / 1000.0);
        let slice = |rank, last: Option<&Slice>| {
            posterior.slice(rank, last.map_or(near, |slice| slice.peak))
        };
        let (first, slices) = walk(top.at, step, cover, slice, |slice| slice.ln_density);
        let ranks =
            Tabulated::new(first, step, slices.iter().map(|slice| slice.ln_density).collect());
        let is_sound = ranks.ln_mass().is_finite() && slices.len() > 2;
        is_sound.then_some(Self { bounds, slices, ranks }).ok_or_else(out_of_range)
    }

    pub(super) fn ranks(&self) -> &Tabulated {
        &self.ranks
    }

    pub(super) fn pooling(&self, rank: f64) -> f64 {
        stretch(self.bounds, rank).0
    }

    fn weighted_slices(&self) -> impl Iterator<Item = (f64, &Slice)> {
        self.ranks.nodes().map(|(_, weight)| weight).zip(&self.slices)
    }

    /// The log-density of the pooling itself.
    pub(super) fn ln_pooling_density(&self, pooling: f64) -> f64 {
        let rank = find_increasing_root(
            |rank| self.pooling(rank) - pooling,
            pooling.min(self.bounds.pooled),
            1.0,
        );
        rank.map_or(f64::NEG_INFINITY, |rank| {
            self.ranks.ln_pdf(rank) - stretch(self.bounds, rank).1
        })
    }

    /// The location's posterior at each pooling, after its weight.
    pub(super) fn locations(&self) -> impl Iterator<Item = (f64, &Tabulated)> {
        self.weighted_slices().map(|(weight, slice)| (weight, &slice.locations))
    }

    /// The posterior of a group with these data, or with none, as members after their weights.
    pub(super) fn posterior(&self, model: &dyn Model, group: Option<Group>) -> Vec<(f64, Member)> {
        // Among thousands of groups the population is all but known, and a few members stand for all.
        if self.ranks.sd().is_some_and(|sd| sd < 0.1) {
            let all = self
                .weighted_slices()
                .flat_map(|(weight, slice)| slice.nodes(model, weight, group));
            if let Some(few) = Merged::new(model, &Vec::from_iter(all)).within(MERGING_ERROR) {
                return few;
            }
        }
        let of_slice = |(weight, slice): (f64, &Slice)| slice.posterior(model, weight, group);
        let mut parts: Vec<_> = self.weighted_slices().flat_map(of_slice).collect();
        parts.retain(|(weight, _)| *weight > LEAST_WEIGHT);
        parts
    }
}
