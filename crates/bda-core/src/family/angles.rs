//! What the families of angles share: radians on one circle, and the same family in degrees.

use std::f64::consts::TAU;

use rand::Rng;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::delegate::{boxed, densities_of_one_state};
use super::kernels::counts::usable_responses;
use super::kernels::{derived, with_responses};
use super::{Constraints, Domain, Family, LogDensity, Parameter};
use crate::distribution::Circle;
use crate::simd::{self, LANES, Scratch, f64x8, prelude::*};
use crate::{Result, Rows, Univariate, dispatch};

/// The radians in a degree.
const DEGREE: f64 = TAU / 360.0;

/// Requires radians: at most a turn, as it may have been rounded, on either side of 0.
pub(super) fn require_radians(rows: Rows) -> Result<()> {
    rows.require(0, "in radians, within ±2π; for degrees, give the family unit=degrees", |x| {
        x.abs() <= 6.3
    })
}

/// Each is padded to whole vectors.
pub(super) fn cosines_and_sines(angles: &[f64]) -> [Scratch; 2] {
    let len = angles.len().next_multiple_of(LANES);
    let (mut cosines, mut sines) = (Scratch::new(len), Scratch::new(len));
    let mut outs = cosines.as_chunks_mut().0.iter_mut().zip(sines.as_chunks_mut().0);
    dispatch!(s => simd::fold(s, (), [angles], #[inline(always)] |(), [x]| {
        let (sine, cosine): (f64x8<_>, f64x8<_>) = simd::sin_cos(x);
        if let Some((cosines, sines)) = outs.next() {
            cosine.store_array(cosines);
            sine.store_array(sines);
        }
    }));
    [cosines, sines]
}

/// A draw from a distribution of angles, within half a turn of 0.
pub(super) fn draw_angle(angles: &dyn Univariate, rng: &mut dyn Rng) -> f64 {
    let angle = angles.draw(rng);
    angle - TAU * (angle / TAU).round()
}

/// A family of angles in degrees. Its data, its parameters that are angles and its draws are in
/// degrees, and its density is per degree.
///
/// ```
/// use bda_core::distribution::VonMises;
/// use bda_core::family::{self, Degrees};
///
/// let heading = family::fit(&Degrees::<VonMises>::default(), &[350.0, 10.0, 30.0])?;
/// assert!((heading.in_degrees().mean() - 10.0).abs() < 1e-9);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Degrees<F> {
    /// It only holds the values as they were given, so that they are saved exactly.
    degrees: F,
    radians: F,
}

/// `member`, with each value that is an angle replaced by `convert` of its place and itself.
fn with_angles<F: Family>(member: &F, convert: impl Fn(usize, f64) -> f64) -> Result<F> {
    let mut values = Vec::new();
    for Parameter { values: own, domain, .. } in member.parameters() {
        for value in own {
            // The coefficients of a regression of angles are angles too.
            let is_angle = matches!(domain, Domain::Angle | Domain::Real { .. });
            values.push(if is_angle { convert(values.len(), value) } else { value });
        }
    }
    member.with_parameters(&values)
}

impl<F: Family> Degrees<F> {
    /// The member whose parameters are those of `degrees`, with its angles read as degrees.
    ///
    /// # Errors
    /// If the family refuses the same angles in radians.
    pub fn new(degrees: F) -> Result<Self> {
        Ok(Self { radians: with_angles(&degrees, |_, angle| angle * DEGREE)?, degrees })
    }

    /// Its parameters, with the angles in degrees.
    pub fn in_degrees(&self) -> &F {
        &self.degrees
    }

    /// The same distribution in radians.
    pub fn in_radians(&self) -> &F {
        &self.radians
    }

    /// The member that is `fitted` in radians. An angle that has not moved keeps its every bit.
    fn moved_to(&self, fitted: &F) -> Result<Self> {
        let [old, written] = [&self.radians, &self.degrees].map(|member| {
            member.parameters().into_iter().flat_map(|each| each.values).collect::<Vec<_>>()
        });
        let convert =
            |place, angle| if angle == old[place] { written[place] } else { angle / DEGREE };
        Self::new(with_angles(fitted, convert)?)
    }

    fn all_in_radians(states: &[Self]) -> Vec<F> {
        states.iter().map(|state| state.radians.clone()).collect()
    }
}

/// Runs `task` on the same rows, with the angles in radians.
fn in_radian_rows<T>(rows: Rows, task: impl FnOnce(Rows) -> T) -> T {
    with_responses(rows, &derived!([rows.column(0)] => |[angle]| angle * DEGREE), task)
}

impl<F: Family + Default> Default for Degrees<F> {
    /// A placeholder for a fit.
    fn default() -> Self {
        Self::new(F::default()).expect("a family of angles takes any angle")
    }
}

impl<F: Family> LogDensity for Degrees<F> {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.radians.width()
    }

    fn responses(&self) -> usize {
        1
    }

    fn check(&self, rows: Rows) -> Result<()> {
        rows.require(0, "in degrees, within ±360", |x| x.abs() <= 360.0)?;
        in_radian_rows(rows, |rows| self.radians.check(rows))
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        in_radian_rows(rows, |rows| {
            F::write_state_ln_densities(&Self::all_in_radians(states), rows, out)
        });
        let ln_degree = DEGREE.ln();
        let angles = usable_responses(rows);
        for out in out.chunks_exact_mut(rows.len().max(1)) {
            simd::pass!(out, [&angles] => |ln_density, [x]| x.simd_eq(x).select(ln_density + ln_degree, ln_density));
        }
    }
}

impl<F: Family> Family for Degrees<F> {
    type Statistic = F::Statistic;

    fn empty_statistic(&self) -> Self::Statistic {
        self.radians.empty_statistic()
    }

    fn accumulate(&self, statistic: &mut Self::Statistic, rows: Rows, weights: &[f64]) {
        in_radian_rows(rows, |rows| self.radians.accumulate(statistic, rows, weights));
    }

    fn accumulate_states(
        states: &[Self],
        statistics: &mut [Self::Statistic],
        rows: Rows,
        weights: Rows,
    ) {
        let states = Self::all_in_radians(states);
        in_radian_rows(rows, |rows| F::accumulate_states(&states, statistics, rows, weights));
    }

    fn maximize(&self, statistic: &Self::Statistic) -> Result<Self> {
        self.moved_to(&self.radians.maximize(statistic)?)
    }

    fn maximize_states(
        states: &[Self],
        statistics: &[Self::Statistic],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        let limits = in_radians(constraints);
        let fits = F::maximize_states(&Self::all_in_radians(states), statistics, &limits)?;
        states.iter().zip(&fits).map(|(state, fit)| state.moved_to(fit)).collect()
    }

    fn parameters(&self) -> Vec<Parameter> {
        let mut parameters = self.degrees.parameters();
        for each in &mut parameters {
            match &mut each.domain {
                Domain::Angle => {
                    each.domain = Domain::Real { units: vec![DEGREE.recip(); each.values.len()] }
                }
                Domain::Real { units } => units.iter_mut().for_each(|unit| *unit /= DEGREE),
                _ => {}
            }
        }
        parameters
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        Self::new(self.degrees.with_parameters(values)?)
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        self.radians.draw_row(rng, row);
        row[0] = (row[0] / DEGREE).clamp(-180.0, 180.0);
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        boxed(Ok(InDegrees(self.radians.marginal(response, row)?)))
    }

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        self.radians.spread(&in_radians(constraints))
    }
}

fn in_radians(constraints: &Constraints) -> Constraints {
    let floors = constraints.floors.iter().map(|floor| floor * DEGREE).collect();
    Constraints { floors, ..constraints.clone() }
}

impl<F: Serialize> Serialize for Degrees<F> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.degrees.serialize(to)
    }
}

impl<'de, F: Family + Deserialize<'de>> Deserialize<'de> for Degrees<F> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::new(F::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}

/// A distribution of radians, read in degrees.
#[derive(Debug)]
struct InDegrees(Box<dyn Univariate>);

impl Univariate for InDegrees {
    fn ln_pdf(&self, x: f64) -> f64 {
        self.0.ln_pdf(x * DEGREE) + DEGREE.ln()
    }

    fn cdf(&self, x: f64) -> f64 {
        self.0.cdf(x * DEGREE)
    }

    fn sf(&self, x: f64) -> f64 {
        self.0.sf(x * DEGREE)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.0.mean()? / DEGREE)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.0.variance()? / DEGREE.powi(2))
    }

    fn mode(&self) -> Option<f64> {
        Some(self.0.mode()? / DEGREE)
    }

    fn support(&self) -> (f64, f64) {
        let (lower, upper) = self.0.support();
        (lower / DEGREE, upper / DEGREE)
    }

    fn circle(&self) -> Option<Circle> {
        Some(Circle { turn: 360.0, ..self.0.circle()? })
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.0.draw(rng) / DEGREE
    }
}
