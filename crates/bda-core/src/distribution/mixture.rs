//! Finite mixtures.

use std::sync::OnceLock;

use rand::Rng;
use rand_distr::Distribution;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Categorical, Circle, Univariate, turning_points};
use crate::log_space::{LnSum, softmax};
use crate::special::normal_cdf;
use crate::{Error, Result, require};

/// Where the search for peaks looks at each component, in its standard deviations from its mean.
const PROBES: [f64; 13] = [-5.0, -3.0, -2.0, -1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0];

/// A draw from one of several distributions, which is chosen by weight.
///
/// The components may be of one type, or `Box<dyn Univariate>`. Mix counts with counts, and
/// densities with densities; a [`PointMass`](super::PointMass) goes with either.
///
/// ```
/// use bda_core::Univariate;
/// use bda_core::distribution::{Mixture, Normal};
///
/// let both = Mixture::new([0.5, 0.5], vec![Normal::new(-4.0, 1.0)?, Normal::new(4.0, 1.0)?])?;
/// assert!((both.quantile(0.25) + 4.0).abs() < 1e-12);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Mixture<D> {
    choice: Categorical,
    components: Vec<D>,
    /// Found when a mixture of many components is first asked about a point.
    reaches: OnceLock<Reaches>,
}

impl<D: PartialEq> PartialEq for Mixture<D> {
    fn eq(&self, other: &Self) -> bool {
        self.choice == other.choice && self.components == other.components
    }
}

/// The range of each component, so that a sum at one point can leave out those far from it.
#[derive(Debug, Clone)]
struct Reaches {
    /// The components that have any weight, in order of the starts of their ranges.
    order: Vec<usize>,
    starts: Vec<f64>,
    /// For each, the furthest that it or an earlier one reaches.
    ends: Vec<f64>,
    /// The most density that a component has outside its range.
    outside: f64,
}

impl Reaches {
    /// With fewer components than this, summing them all is as quick.
    const WORTHWHILE: usize = 64;
    /// The probability beyond each end of a range.
    const TAIL: f64 = 1e-30;
    /// A sum this many times what it may have left out has all its digits.
    const MARGIN: f64 = 1e16;

    fn of<D: Univariate>(weights: &[f64], components: &[D]) -> Self {
        let mut outside = 0.0;
        let range = |index: usize| {
            let (own, (lower, upper)) = (&components[index], components[index].support());
            let ends = [(lower, own.quantile(Self::TAIL)), (upper, own.upper_quantile(Self::TAIL))];
            let ends = ends.map(|(bound, cut)| {
                if bound.is_finite() || !cut.is_finite() {
                    return bound;
                }
                outside = own.pdf(cut).max(outside);
                cut
            });
            (index, ends)
        };
        let mut ranges: Vec<_> =
            (0..weights.len()).filter(|&index| weights[index] > 0.0).map(range).collect();
        ranges.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
        let furthest = |end: &mut f64, (_, own): &(usize, [f64; 2])| {
            *end = end.max(own[1]);
            Some(*end)
        };
        let ends = ranges.iter().scan(f64::NEG_INFINITY, furthest).collect();
        let (order, starts) = ranges.iter().map(|(index, own)| (*index, own[0])).unzip();
        Self { order, starts, ends, outside }
    }
}

impl<D> Mixture<D> {
    /// The mixture with these weights, which are kept exactly as given.
    ///
    /// # Errors
    /// Unless there is one weight for each component, and they are 0 or more and sum to 1.
    pub fn new(weights: impl Into<Vec<f64>>, components: Vec<D>) -> Result<Self> {
        let weights = weights.into();
        if weights.len() != components.len() {
            let (weights, components) = (weights.len(), components.len());
            return Err(Error::Shape(format!(
                "there are {weights} weights for {components} components"
            )));
        }
        require::simplex("weights", &weights)?;
        Ok(Self { choice: Categorical::new(weights)?, components, reaches: OnceLock::new() })
    }

    /// The mixture with weights in proportion to the exponentials of these.
    ///
    /// # Errors
    /// Unless there is one for each component, none is NaN, and one is above −∞.
    pub fn from_ln_weights(ln_weights: impl Into<Vec<f64>>, components: Vec<D>) -> Result<Self> {
        let mut weights = ln_weights.into();
        softmax(&mut weights);
        Self::new(weights, components)
    }

    /// The probability of each component.
    pub fn weights(&self) -> &[f64] {
        self.choice.probabilities()
    }

    /// The components.
    pub fn components(&self) -> &[D] {
        &self.components
    }

    /// A component chosen at random, by weight.
    pub fn choose(&self, rng: &mut dyn Rng) -> &D {
        &self.components[self.choice.sample(rng)]
    }

    /// The components that have any weight, each after its weight.
    fn active(&self) -> impl Iterator<Item = (f64, &D)> {
        self.weights().iter().copied().zip(&self.components).filter(|(weight, _)| *weight > 0.0)
    }

    fn average(&self, f: impl Fn(&D) -> f64) -> f64 {
        self.active().map(|(weight, each)| weight * f(each)).sum::<f64>() / self.choice.total()
    }
}

impl<D: Univariate> Mixture<D> {
    /// The average of `f`, a density or a tail at `x`. It is 1 for a component wholly below `x` if
    /// `counted[0]`, and for one wholly above if `counted[1]`.
    fn average_at(&self, x: f64, counted: [bool; 2], f: impl Fn(&D) -> f64) -> f64 {
        if self.components.len() >= Reaches::WORTHWHILE && !x.is_nan() {
            let weights = self.weights();
            let Reaches { order, starts, ends, outside } =
                self.reaches.get_or_init(|| Reaches::of(weights, &self.components));
            let (reached, above) = order.split_at(starts.partition_point(|&start| start <= x));
            let (below, near) =
                reached.split_at(ends[..reached.len()].partition_point(|&end| end < x));
            let whole = [below, above]
                .into_iter()
                .zip(counted)
                .filter(|(_, is)| *is)
                .flat_map(|(part, _)| part);
            let near = near.iter().map(|&index| weights[index] * f(&self.components[index]));
            let sum = whole.map(|&index| weights[index]).sum::<f64>() + near.sum::<f64>();
            if sum
                > Reaches::MARGIN * if counted.contains(&true) { Reaches::TAIL } else { *outside }
            {
                return (sum / self.choice.total()).min(if counted.contains(&true) {
                    1.0
                } else {
                    f64::INFINITY
                });
            }
        }
        self.average(f)
    }

    /// The values on both sides of each place where a component starts or ends inside another.
    fn jumps(&self) -> Vec<f64> {
        let ((lower, upper), is_discrete) = (self.support(), self.is_discrete());
        let sides = |(start, end): (f64, f64)| {
            let outer = if is_discrete {
                [start - 1.0, end + 1.0]
            } else {
                [start.next_down(), end.next_up()]
            };
            [(start > lower).then_some([outer[0], start]), (end < upper).then_some([end, outer[1]])]
        };
        let supports = self.active().map(|(_, each)| each.support());
        supports
            .filter(|(start, end)| is_discrete || start < end)
            .flat_map(sides)
            .flatten()
            .flatten()
            .collect()
    }

    /// Points close enough together to show every peak, given that each component is smooth on the
    /// scale of its own spread.
    fn grid(&self) -> Vec<f64> {
        let mut probes: Vec<_> = self.active().flat_map(|(_, each)| probes(each)).collect();
        if self.is_discrete() {
            probes.iter_mut().for_each(|(x, _)| *x = x.round());
        }
        probes.retain(|(x, _)| x.is_finite());
        probes.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Overlapping components would otherwise multiply the work without showing more.
        probes.dedup_by(|(x, slack), (kept, own)| *x - *kept <= slack.min(*own));
        probes.into_iter().map(|(x, _)| x).collect()
    }
}

/// Points that show the shape of one component, each with how far it could move and still do so.
fn probes(component: &dyn Univariate) -> Vec<(f64, f64)> {
    let (lower, upper) = component.support();
    let mut points = component.turning_points();
    let heights = points.iter().map(|x| component.pdf(*x)).filter(|height| height.is_finite());
    let peak_width = heights.fold(0.0, f64::max).recip();
    let (centre, spread) = match component.mean().zip(component.sd()) {
        Some((mean, sd)) if sd < 2.0 * peak_width => (mean, sd),
        // The moments say little of a sharp peak with heavy tails.
        _ => {
            points.extend(PROBES.map(|z| component.quantile(normal_cdf(z))));
            (
                component.median(),
                0.4 * peak_width.min(component.quantile(0.6) - component.quantile(0.4)),
            )
        }
    };
    points.extend(
        PROBES.map(|z| centre + z * spread).into_iter().filter(|x| lower < *x && *x < upper),
    );
    for end in [lower, upper] {
        points.push(end);
        if (centre - end).abs() < 3.0 * spread {
            points.extend([0.5, 0.1, 1e-2, 1e-4, 1e-8].map(|share| end + share * (centre - end)));
        }
    }
    points.into_iter().map(|x| (x, 0.3 * spread.min(x - lower).min(upper - x))).collect()
}

impl<D: Univariate> Univariate for Mixture<D> {
    fn ln_pdf(&self, x: f64) -> f64 {
        let density = self.pdf(x);
        if (1e-280..1e280).contains(&density) {
            return density.ln();
        }
        let terms = self.active().map(|(weight, each)| weight.ln() + each.ln_pdf(x));
        terms.collect::<LnSum>().value() - self.choice.total().ln()
    }

    fn pdf(&self, x: f64) -> f64 {
        self.average_at(x, [false; 2], |each| each.pdf(x))
    }

    fn cdf(&self, x: f64) -> f64 {
        self.average_at(x, [true, false], |each| each.cdf(x))
    }

    fn sf(&self, x: f64) -> f64 {
        self.average_at(x, [false, true], |each| each.sf(x))
    }

    fn mean(&self) -> Option<f64> {
        Some(self.average(|each| each.mean().unwrap_or(f64::NAN))).filter(|mean| !mean.is_nan())
    }

    fn variance(&self) -> Option<f64> {
        let mean = self.mean()?;
        let about_mean = |each: &D| Some(each.variance()? + (each.mean()? - mean).powi(2));
        Some(self.average(|each| about_mean(each).unwrap_or(f64::NAN))).filter(|sum| !sum.is_nan())
    }

    fn mode(&self) -> Option<f64> {
        turning_points::highest_point(self)
    }

    fn turning_points(&self) -> Vec<f64> {
        let (jumps, mut grid) = (self.jumps(), self.grid());
        grid.extend(&jumps);
        let mut points = turning_points::find_turning_points(self, grid);
        points.extend(jumps);
        turning_points::tidy(&mut points);
        points
    }

    fn atoms(&self) -> Vec<f64> {
        let mut atoms = self.active().flat_map(|(_, each)| each.atoms()).collect();
        turning_points::tidy(&mut atoms);
        atoms
    }

    fn support(&self) -> (f64, f64) {
        let supports = self.active().map(|(_, each)| each.support());
        supports.fold((f64::INFINITY, f64::NEG_INFINITY), |a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    fn largest_count(&self) -> f64 {
        self.active().map(|(_, each)| each.largest_count()).fold(f64::NEG_INFINITY, f64::max)
    }

    fn circle(&self) -> Option<Circle> {
        let mut sum = Circle { moment: [0.0; 2], ..self.components[0].circle()? };
        for (weight, each) in self.active() {
            let own = each.circle().filter(|own| own.turn == sum.turn)?;
            sum.moment = [0, 1].map(|part| sum.moment[part] + weight * own.moment[part]);
        }
        Some(sum)
    }

    fn is_discrete(&self) -> bool {
        self.active().all(|(_, each)| each.is_discrete())
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.choose(rng).draw(rng)
    }
}

sample_through_draw!(Mixture<D>);

impl<D: Serialize> Serialize for Mixture<D> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut fields = to.serialize_struct("Mixture", 2)?;
        fields.serialize_field("weights", self.weights())?;
        fields.serialize_field("components", &self.components)?;
        fields.end()
    }
}

impl<'de, D: Deserialize<'de>> Deserialize<'de> for Mixture<D> {
    fn deserialize<F: Deserializer<'de>>(from: F) -> Result<Self, F::Error> {
        #[derive(Deserialize)]
        struct Fields<D> {
            weights: Vec<f64>,
            components: Vec<D>,
        }
        let Fields { weights, components } = Fields::deserialize(from)?;
        Self::new(weights, components).map_err(serde::de::Error::custom)
    }
}
