//! Unconstrained coordinates for the values that are free.
//!
//! None depends on the units of the data. Probabilities and rates are taken by their square roots, which
//! puts a boundary at a finite point where the likelihood is smooth. Counting parameters, accelerating
//! EM, quasi-Newton steps and standard errors all use them.

use std::collections::HashSet;
use std::f64::consts::{PI, TAU};
use std::ops::Range;

use nalgebra::DMatrix;

use super::roles::{Role, Roles};
use crate::family::{Domain, Parameter};

/// Coordinates around one model, its anchor, which meets the roles. Whatever is exactly 0 there stays 0.
pub struct Coordinates {
    parts: Vec<Part>,
    centrings: Vec<Centring>,
}

/// A linear predictor among the parameters: its intercepts, which its coefficients follow.
pub struct Line<'a> {
    /// The index of the intercepts.
    pub index: usize,
    /// The mean and the sd of each predictor.
    pub predictors: &'a [[f64; 2]],
}

/// An intercept that is taken at its predictors' means, so that the coordinates are far from collinear.
struct Centring {
    place: usize,
    /// The place of its first coefficient.
    first: usize,
    /// What each coefficient is multiplied by, and its value at the anchor.
    terms: Vec<[f64; 2]>,
}

/// One parameter's share of the coordinates.
struct Part {
    anchor: Parameter,
    /// The place of its first value.
    first: usize,
    /// Each entry that is not free. A tie is to a place among all the values.
    roles: Vec<(usize, Role)>,
    /// The free entries of its [unconstrained](Self::unconstrain) form.
    axes: Vec<(usize, Scale)>,
}

#[derive(Debug, Clone, Copy)]
enum Scale {
    Linear { origin: f64, unit: f64 },
    Angle { origin: f64 },
    Log { origin: f64 },
    Root { unit: f64 },
}

impl Scale {
    fn coordinate(self, value: f64) -> f64 {
        match self {
            Self::Linear { origin, unit } => (value - origin) / unit,
            Self::Angle { origin } => wrapped(value - origin),
            Self::Log { origin } => (value / origin).ln(),
            Self::Root { unit } => (value / unit).sqrt(),
        }
    }

    /// The derivative of the [`value`](Self::value).
    fn slope(self, coordinate: f64) -> f64 {
        match self {
            Self::Linear { unit, .. } => unit,
            Self::Angle { .. } => 1.0,
            Self::Log { .. } => self.value(coordinate),
            Self::Root { unit } => 2.0 * coordinate * unit,
        }
    }

    fn value(self, coordinate: f64) -> f64 {
        match self {
            Self::Linear { origin, unit } => origin + coordinate * unit,
            Self::Angle { origin } => wrapped(origin + coordinate),
            Self::Log { origin } => origin * coordinate.exp(),
            Self::Root { unit } => coordinate * coordinate * unit,
        }
    }
}

fn wrapped(angle: f64) -> f64 {
    (angle + PI).rem_euclid(TAU) - PI
}

impl Part {
    fn new(anchor: Parameter, first: usize, roles: &Roles) -> Self {
        let roles = roles.within(first..first + anchor.values.len()).collect();
        let mut part = Self { anchor, first, roles, axes: Vec::new() };
        let entries = 0..part.anchor.values.len();
        let free = Vec::from_iter(
            entries.filter(|&entry| part.anchor.is_movable(entry) && part.role(entry).is_none()),
        );
        if !free.is_empty() {
            let unconstrained = part.unconstrain(&part.anchor.values);
            let reference = (part.anchor.domain == Domain::Simplex).then(|| part.reference());
            let free = free.into_iter().filter(|&entry| Some(entry) != reference);
            part.axes = free
                .filter_map(|entry| Some((entry, part.scale(entry, &unconstrained)?)))
                .collect();
        }
        part
    }

    fn places(&self) -> Range<usize> {
        self.first..self.first + self.anchor.values.len()
    }

    fn side(&self) -> usize {
        self.anchor.values.len().isqrt()
    }

    fn role(&self, entry: usize) -> Option<Role> {
        Some(self.roles[self.roles.binary_search_by_key(&entry, |each| each.0).ok()?].1)
    }

    /// Whether an `entry` is set from outside the parameter: it is held, or tied to another's.
    fn is_given(&self, entry: usize) -> bool {
        self.role(entry)
            .is_some_and(|role| !matches!(role, Role::Tied(leader) if leader >= self.first))
    }

    /// Whether its values are their own unconstrained form. A covariance's are if some have roles, since
    /// an entry of its factor stands for no one of them. It may then leave its domain.
    fn is_entrywise(&self) -> bool {
        !self.roles.is_empty()
            && !matches!(self.anchor.domain, Domain::Simplex | Domain::Probability)
    }

    /// The entry of a simplex that the others are measured against: the anchor's largest that is free.
    fn reference(&self) -> usize {
        let values = &self.anchor.values;
        let free = (0..values.len()).filter(|&entry| self.role(entry).is_none());
        free.max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0)
    }

    fn scale(&self, entry: usize, unconstrained: &[f64]) -> Option<Scale> {
        let origin = unconstrained[entry];
        let diagonal = |index: usize| unconstrained[index * (self.side() + 1)];
        let (row, column) = (entry % self.side(), entry / self.side());
        Some(match &self.anchor.domain {
            Domain::Real { units } => Scale::Linear { origin, unit: units[entry] },
            Domain::Increasing if entry == 0 || self.is_entrywise() => {
                Scale::Linear { origin, unit: 1.0 }
            }
            Domain::Angle => Scale::Angle { origin },
            Domain::NonNegative => Scale::Root { unit: origin },
            Domain::Probability | Domain::Simplex | Domain::Increasing => {
                (origin > 0.0).then_some(Scale::Root { unit: 1.0 })?
            }
            Domain::Covariance if row > column && self.is_entrywise() => {
                Scale::Linear { origin, unit: 0.5 * (diagonal(row) * diagonal(column)).sqrt() }
            }
            Domain::Covariance if row > column => Scale::Linear { origin, unit: diagonal(row) },
            _ => Scale::Log { origin },
        })
    }

    /// The values in a form whose entries can move on their own: odds, gaps, or a Cholesky factor.
    fn unconstrain(&self, values: &[f64]) -> Vec<f64> {
        match self.anchor.domain {
            _ if self.is_entrywise() => values.to_vec(),
            Domain::Simplex => {
                let reference = values[self.reference()];
                let odds = |(entry, p): (usize, &f64)| {
                    if self.is_given(entry) { 0.0 } else { p / reference }
                };
                values.iter().enumerate().map(odds).collect()
            }
            Domain::Probability => {
                let odds = |(p, anchor): (&f64, &f64)| {
                    if *anchor <= 0.5 { p / (1.0 - p) } else { (1.0 - p) / p }
                };
                values.iter().zip(&self.anchor.values).map(odds).collect()
            }
            Domain::Increasing => values
                .iter()
                .take(1)
                .copied()
                .chain(values.windows(2).map(|pair| pair[1] - pair[0]))
                .collect(),
            _ if self.anchor.domain.is_covariance() => {
                let factor =
                    DMatrix::from_column_slice(self.side(), self.side(), values).cholesky();
                factor.map_or_else(
                    || vec![f64::NAN; values.len()],
                    |factor| factor.unpack().data.into(),
                )
            }
            _ => values.to_vec(),
        }
    }

    /// The unconstrained form at these coordinates of its axes.
    fn unconstrained_at(&self, coordinates: &[f64]) -> Vec<f64> {
        let mut unconstrained = self.unconstrain(&self.anchor.values);
        for (&(entry, scale), &at) in self.axes.iter().zip(coordinates) {
            unconstrained[entry] = scale.value(at);
        }
        for &(entry, role) in self.roles.iter().filter(|_| self.anchor.domain == Domain::Simplex) {
            if let Role::Tied(leader) = role
                && leader >= self.first
            {
                unconstrained[entry] = unconstrained[leader - self.first];
            }
        }
        unconstrained
    }

    /// The inverse of [`unconstrain`](Self::unconstrain). A simplex sums to 1 without its given entries.
    fn constrain(&self, unconstrained: Vec<f64>) -> Vec<f64> {
        let side = self.side();
        match self.anchor.domain {
            _ if self.is_entrywise() => unconstrained,
            Domain::Simplex => {
                let total: f64 = unconstrained.iter().sum();
                unconstrained.iter().map(|odds| odds / total).collect()
            }
            Domain::Probability => {
                let p = |(odds, anchor): (&f64, &f64)| if *anchor <= 0.5 { *odds } else { 1.0 } / (1.0 + odds);
                unconstrained.iter().zip(&self.anchor.values).map(p).collect()
            }
            Domain::Increasing => running_sums(unconstrained.into_iter()),
            Domain::SphericalCovariance => {
                DMatrix::from_diagonal_element(side, side, unconstrained[0].powi(2)).data.into()
            }
            Domain::Covariance | Domain::DiagonalCovariance => {
                let factor = DMatrix::from_vec(side, side, unconstrained);
                let mut covariance = &factor * factor.transpose();
                covariance.fill_upper_triangle_with_lower_triangle();
                covariance.data.into()
            }
            _ => unconstrained,
        }
    }

    /// Appends its values at `coordinates` to those of the earlier parameters. They are NaN if a simplex has no room.
    fn add_values(&self, coordinates: &[f64], values: &mut Vec<f64>) {
        match coordinates {
            [] => values.extend_from_slice(&self.anchor.values),
            _ => values.extend(self.constrain(self.unconstrained_at(coordinates))),
        }
        let is_simplex = self.anchor.domain == Domain::Simplex;
        for &(entry, role) in
            self.roles.iter().filter(|(entry, _)| !is_simplex || self.is_given(*entry))
        {
            values[self.first + entry] = match role {
                Role::Held(value) => value,
                Role::Tied(leader) => values[leader],
            };
        }
        let own = &mut values[self.first..];
        if self.is_entrywise() {
            (0..own.len()).for_each(|entry| own[entry] = own[self.anchor.canonical(entry)]);
        } else if is_simplex && !self.roles.is_empty() && *own != self.anchor.values[..] {
            let (given, rest) = self.given_and_rest(own);
            let scale = match 1.0 - given {
                left if rest == 0.0 && left.abs() < 1e-9 => 1.0,
                left if rest > 0.0 && left >= 0.0 => left / rest,
                _ => return own.fill(f64::NAN),
            };
            (0..own.len())
                .filter(|&entry| !self.is_given(entry))
                .for_each(|entry| own[entry] *= scale);
        }
    }

    /// The sum of a simplex's given `values`, and that of the others.
    fn given_and_rest(&self, values: &[f64]) -> (f64, f64) {
        let sum = |is_given| {
            (0..values.len())
                .filter(|&entry| self.is_given(entry) == is_given)
                .map(|entry| values[entry])
                .sum()
        };
        (sum(true), sum(false))
    }

    /// The chain rule: the derivatives by its `coordinates`, from those `by_values` of every parameter. What
    /// is due to the leaders of its tied entries is added to theirs.
    fn gradient(&self, coordinates: &[f64], values: &[f64], by_values: &mut [f64]) -> Vec<f64> {
        let side = self.side();
        let own = &mut by_values[self.places()];
        if self.is_entrywise() {
            for entry in (0..own.len()).filter(|&entry| self.anchor.canonical(entry) != entry) {
                own[self.anchor.canonical(entry)] += own[entry];
            }
        }
        let is_simplex = self.anchor.domain == Domain::Simplex;
        let (_, rest) =
            if is_simplex { self.given_and_rest(&values[self.places()]) } else { (0.0, 0.0) };
        if rest > 0.0 {
            // What one entry gains, those that are not given lose in proportion.
            let free = (0..own.len()).filter(|&entry| !self.is_given(entry));
            let mean =
                free.map(|entry| values[self.first + entry] * own[entry]).sum::<f64>() / rest;
            own.iter_mut().for_each(|slope| *slope -= mean);
        }
        for &(entry, role) in &self.roles {
            if let Role::Tied(leader) = role {
                by_values[leader] += by_values[self.first + entry];
            }
        }
        if coordinates.is_empty() {
            return Vec::new();
        }
        let own = &by_values[self.places()];
        let unconstrained = self.unconstrained_at(coordinates);
        let by_unconstrained: Vec<f64> = match self.anchor.domain {
            _ if self.is_entrywise() => own.to_vec(),
            Domain::Simplex => {
                let scale = rest / unconstrained.iter().sum::<f64>();
                own.iter().map(|slope| slope * scale).collect()
            }
            Domain::Probability => {
                let slope = |at: usize| {
                    own[at] * (0.5 - self.anchor.values[at]).signum()
                        / (1.0 + unconstrained[at]).powi(2)
                };
                (0..own.len()).map(slope).collect()
            }
            Domain::Increasing => {
                running_sums(own.iter().rev().copied()).into_iter().rev().collect()
            }
            Domain::SphericalCovariance => {
                vec![2.0 * unconstrained[0] * own.iter().step_by(side + 1).sum::<f64>()]
            }
            Domain::Covariance | Domain::DiagonalCovariance => {
                let own = DMatrix::from_column_slice(side, side, own);
                ((own.transpose() + own) * DMatrix::from_vec(side, side, unconstrained)).data.into()
            }
            _ => own.to_vec(),
        };
        let slope = |(&(entry, scale), &at): (&(usize, Scale), &f64)| {
            by_unconstrained[entry] * scale.slope(at)
        };
        self.axes.iter().zip(coordinates).map(slope).collect()
    }
}

fn running_sums(terms: impl Iterator<Item = f64>) -> Vec<f64> {
    let add = |sum: &mut f64, term| {
        *sum += term;
        Some(*sum)
    };
    terms.scan(0.0, add).collect()
}

impl Line<'_> {
    /// Gives the coefficients their units, and centres each intercept that `is_alone`. Intercepts have a
    /// row of coefficients each, or else they are thresholds, from which one row is subtracted.
    fn centre(
        &self,
        parameters: &mut [Parameter],
        first: usize,
        is_alone: impl Fn(usize) -> bool,
    ) -> Vec<Centring> {
        let [intercepts, coefficients, ..] = &mut parameters[self.index..] else {
            return Vec::new();
        };
        let Domain::Real { units } = &mut coefficients.domain else { return Vec::new() };
        let count = intercepts.values.len();
        let are_thresholds = intercepts.domain == Domain::Increasing;
        let width = units.len() / if are_thresholds { 1 } else { count.max(1) };
        let are_all_alone = (first..first + count).all(&is_alone);
        let mut centrings = Vec::new();
        for entry in (0..count).filter(|&entry| intercepts.is_movable(entry)) {
            let (row, unit, sign, is_centred) = match &intercepts.domain {
                Domain::Real { units } => {
                    (entry * width, units[entry], 1.0, is_alone(first + entry))
                }
                _ => (0, 1.0, -1.0, are_all_alone),
            };
            for (own, [mean, sd]) in units[row..row + width]
                .iter_mut()
                .zip(self.predictors)
                .filter(|(_, [_, sd])| *sd > 0.0)
            {
                *own = unit / if is_centred { *sd } else { mean.hypot(*sd) };
            }
            let terms = self
                .predictors
                .iter()
                .zip(&coefficients.values[row..row + width])
                .map(|([mean, _], value)| [sign * mean, *value]);
            centrings.extend(is_centred.then(|| Centring {
                place: first + entry,
                first: first + count + row,
                terms: terms.collect(),
            }));
        }
        centrings
    }
}

impl Coordinates {
    /// Those around the `anchor`, some of whose parameters make `lines`.
    pub fn new(mut anchor: Vec<Parameter>, roles: &Roles, lines: &[Line]) -> Self {
        let mut firsts = vec![0];
        anchor.iter().for_each(|each| firsts.push(firsts[firsts.len() - 1] + each.values.len()));
        let leaders: HashSet<_> = roles.leaders().filter(|_| !lines.is_empty()).collect();
        let is_alone = |place: usize| !leaders.contains(&place) && roles.is_free(place);
        let centrings = lines
            .iter()
            .flat_map(|line| line.centre(&mut anchor, firsts[line.index], is_alone))
            .collect();
        let parts =
            anchor.into_iter().zip(firsts).map(|(each, first)| Part::new(each, first, roles));
        Self { parts: parts.collect(), centrings }
    }

    /// The number of free parameters.
    pub fn dimension(&self) -> usize {
        self.parts.iter().map(|part| part.axes.len()).sum()
    }

    /// The same, in which the parameters of these indices have no coordinates.
    #[must_use]
    pub fn holding(mut self, parameters: impl IntoIterator<Item = usize>) -> Self {
        for index in parameters {
            let part = &mut self.parts[index];
            self.centrings.retain(|each| !part.places().contains(&each.place));
            part.axes.clear();
        }
        self
    }

    /// For each coordinate, whether 0 is a boundary of the parameter's domain.
    pub(super) fn bounded(&self) -> Vec<bool> {
        self.parts
            .iter()
            .flat_map(|part| &part.axes)
            .map(|(_, scale)| matches!(scale, Scale::Root { .. }))
            .collect()
    }

    /// The coordinates of the anchor.
    pub fn origin(&self) -> Vec<f64> {
        self.of(&Vec::from_iter(self.parts.iter().flat_map(|part| &part.anchor.values).copied()))
    }

    /// The coordinates of a model whose parameters have these values, end to end.
    pub fn of(&self, values: &[f64]) -> Vec<f64> {
        let values = self.shifted(values.to_vec(), 1.0);
        let mut coordinates = Vec::new();
        for part in self.parts.iter().filter(|part| !part.axes.is_empty()) {
            let unconstrained = part.unconstrain(&values[part.places()]);
            coordinates.extend(
                part.axes.iter().map(|&(entry, scale)| scale.coordinate(unconstrained[entry])),
            );
        }
        coordinates
    }

    /// The values of all the parameters at `coordinates`, end to end.
    pub fn values(&self, mut coordinates: &[f64]) -> Vec<f64> {
        let mut values = Vec::new();
        for part in &self.parts {
            part.add_values(
                coordinates.split_off(..part.axes.len()).unwrap_or_default(),
                &mut values,
            );
        }
        self.shifted(values, -1.0)
    }

    /// `values`, with each intercept moved to its predictors' means, or back if `sign` is −1.
    fn shifted(&self, mut values: Vec<f64>, sign: f64) -> Vec<f64> {
        for Centring { place, first, terms } in &self.centrings {
            let changes = terms
                .iter()
                .zip(&values[*first..])
                .map(|([mean, anchor], value)| mean * (value - anchor));
            values[*place] += sign * changes.sum::<f64>();
        }
        values
    }

    /// The gradient at `coordinates`, which give these `values`, of a function with these derivatives by them.
    pub(super) fn gradient(
        &self,
        mut coordinates: &[f64],
        values: &[f64],
        mut by_values: Vec<f64>,
    ) -> Vec<f64> {
        for Centring { place, first, terms } in &self.centrings {
            let by_intercept = by_values[*place];
            by_values[*first..]
                .iter_mut()
                .zip(terms)
                .for_each(|(slope, [mean, _])| *slope -= mean * by_intercept);
        }
        // A leader comes before all that are tied to it.
        let of_part = |part: &Part| {
            let own =
                coordinates.split_off(coordinates.len() - part.axes.len()..).unwrap_or_default();
            part.gradient(own, values, &mut by_values)
        };
        Vec::from_iter(self.parts.iter().rev().map(of_part)).into_iter().rev().flatten().collect()
    }
}
