//! Free coordinates for a model's parameters.
//!
//! Any coordinates give a valid model, and none depends on the units of the data. Probabilities and
//! rates are taken by their square roots, which puts a boundary at a finite point where the
//! likelihood is smooth. Counting parameters, accelerating EM and standard errors all use them.

use std::f64::consts::{PI, TAU};

use bda_core::family::{Domain, Parameter};
use nalgebra::DMatrix;

/// How a parameter takes part in a fit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Role {
    Free,
    /// Held, or worked out from the others.
    Fixed,
    /// Equal to the earlier parameter with this index in these entries, and free in any others.
    SameAs(usize, Vec<usize>),
}

/// Coordinates around one model, its anchor. Whatever is exactly 0 there stays 0.
pub(super) struct Parameterisation {
    parts: Vec<Part>,
    /// The place among the values of each intercept that is taken at its predictors' means, and those
    /// means with the anchor's coefficients, which follow it. The coordinates are then far from collinear.
    centred: Vec<(usize, Vec<[f64; 2]>)>,
}

/// One parameter's share of the parameterisation.
struct Part {
    anchor: Parameter,
    role: Role,
    /// The free entries of the parameter's [`open`](Self::open) form.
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
    fn new(anchor: Parameter, role: Role) -> Self {
        let mut part = Self { anchor, role, axes: Vec::new() };
        let tied = if let Role::SameAs(_, entries) = &part.role { &entries[..] } else { &[] };
        if part.role != Role::Fixed && tied.len() < part.anchor.values.len() {
            let open = part.open(&part.anchor.values);
            part.axes = (0..open.len())
                .filter(|place| !tied.contains(place))
                .filter_map(|place| Some((place, part.scale(place, &open)?)))
                .collect();
        }
        part
    }

    fn side(&self) -> usize {
        self.anchor.values.len().isqrt()
    }

    /// The entry of a simplex that the others are measured against: the anchor's largest.
    fn reference(&self) -> usize {
        let values = &self.anchor.values;
        (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0)
    }

    fn scale(&self, place: usize, open: &[f64]) -> Option<Scale> {
        let origin = open[place];
        let (row, column) = (place % self.side(), place / self.side());
        match &self.anchor.domain {
            Domain::Real { units } => {
                (units[place] > 0.0).then(|| Scale::Linear { origin, unit: units[place] })
            }
            Domain::Angle => Some(Scale::Angle { origin }),
            Domain::Positive => Some(Scale::Log { origin }),
            Domain::NonNegative => (origin > 0.0).then_some(Scale::Root { unit: origin }),
            Domain::Probability | Domain::Simplex => {
                let is_reference = self.anchor.domain == Domain::Simplex
                    && origin == 1.0
                    && place == self.reference();
                (origin > 0.0 && !is_reference).then_some(Scale::Root { unit: 1.0 })
            }
            Domain::Covariance if row > column => {
                Some(Scale::Linear { origin, unit: open[row * (self.side() + 1)] })
            }
            Domain::Covariance | Domain::DiagonalCovariance => {
                (row == column).then_some(Scale::Log { origin })
            }
            Domain::SphericalCovariance => (place == 0).then_some(Scale::Log { origin }),
        }
    }

    /// The values in a form whose entries can move on their own: odds, or a Cholesky factor.
    fn open(&self, values: &[f64]) -> Vec<f64> {
        match self.anchor.domain {
            Domain::Simplex => {
                let reference = values[self.reference()];
                values.iter().map(|p| p / reference).collect()
            }
            Domain::Probability => {
                let odds = |(p, anchor): (&f64, &f64)| {
                    if *anchor <= 0.5 { p / (1.0 - p) } else { (1.0 - p) / p }
                };
                values.iter().zip(&self.anchor.values).map(odds).collect()
            }
            Domain::Covariance | Domain::DiagonalCovariance | Domain::SphericalCovariance => {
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

    /// The open form at these coordinates of its axes.
    fn open_at(&self, coordinates: &[f64]) -> Vec<f64> {
        let mut open = self.open(&self.anchor.values);
        self.axes
            .iter()
            .zip(coordinates)
            .for_each(|(&(place, scale), &at)| open[place] = scale.value(at));
        open
    }

    /// The chain rule through [`close`](Self::close): from derivatives by the values, to those by `open`.
    fn by_open(&self, open: Vec<f64>, by_values: &[f64]) -> Vec<f64> {
        let side = self.side();
        match self.anchor.domain {
            Domain::Simplex => {
                let total: f64 = open.iter().sum();
                let mean =
                    open.iter().zip(by_values).map(|(odds, slope)| odds * slope).sum::<f64>()
                        / total;
                by_values.iter().map(|slope| (slope - mean) / total).collect()
            }
            Domain::Probability => {
                let slope = |at: usize| {
                    by_values[at] * (0.5 - self.anchor.values[at]).signum()
                        / (1.0 + open[at]).powi(2)
                };
                (0..open.len()).map(slope).collect()
            }
            Domain::SphericalCovariance => {
                vec![2.0 * open[0] * by_values.iter().step_by(side + 1).sum::<f64>()]
            }
            Domain::Covariance | Domain::DiagonalCovariance => {
                let by_values = DMatrix::from_column_slice(side, side, by_values);
                ((by_values.transpose() + by_values) * DMatrix::from_vec(side, side, open))
                    .data
                    .into()
            }
            _ => by_values.to_vec(),
        }
    }

    /// The inverse of [`open`](Self::open).
    fn close(&self, open: Vec<f64>) -> Vec<f64> {
        match self.anchor.domain {
            Domain::Simplex => {
                let total: f64 = open.iter().sum();
                open.iter().map(|odds| odds / total).collect()
            }
            Domain::Probability => {
                let p = |(odds, anchor): (&f64, &f64)| if *anchor <= 0.5 { *odds } else { 1.0 } / (1.0 + odds);
                open.iter().zip(&self.anchor.values).map(p).collect()
            }
            Domain::SphericalCovariance => {
                DMatrix::from_diagonal_element(self.side(), self.side(), open[0].powi(2))
                    .data
                    .into()
            }
            Domain::Covariance | Domain::DiagonalCovariance => {
                let factor = DMatrix::from_vec(self.side(), self.side(), open);
                let mut covariance = &factor * factor.transpose();
                covariance.fill_upper_triangle_with_lower_triangle();
                covariance.data.into()
            }
            _ => open,
        }
    }
}

impl Parameterisation {
    /// `lines` has the index of each intercept, and the mean and sd of each of its predictors.
    pub(super) fn new<'a>(
        mut anchor: Vec<Parameter>,
        roles: &[Role],
        lines: impl Iterator<Item = (usize, &'a [[f64; 2]])>,
    ) -> Self {
        let mut centred = Vec::new();
        for (index, predictors) in lines {
            let is_shared =
                roles.iter().any(|role| matches!(role, Role::SameAs(first, _) if *first == index));
            let is_own = roles[index] == Role::Free && !is_shared;
            let (before, [intercept, slopes, ..]) = anchor.split_at_mut(index) else { continue };
            let (Domain::Real { units: unit }, Domain::Real { units }) =
                (&intercept.domain, &mut slopes.domain)
            else {
                continue;
            };
            for (own, [mean, sd]) in
                units.iter_mut().zip(predictors).filter(|(_, [_, sd])| *sd > 0.0)
            {
                *own = unit[0] / if is_own { *sd } else { mean.hypot(*sd) };
            }
            if is_own {
                let terms =
                    predictors.iter().zip(&slopes.values).map(|([mean, _], value)| [*mean, *value]);
                centred.push((before.iter().map(|each| each.values.len()).sum(), terms.collect()));
            }
        }
        Self {
            centred,
            parts: anchor
                .into_iter()
                .zip(roles)
                .map(|(parameter, role)| Part::new(parameter, role.clone()))
                .collect(),
        }
    }

    /// The number of free parameters.
    pub(super) fn dimension(&self) -> usize {
        self.parts.iter().map(|part| part.axes.len()).sum()
    }

    /// The same, with the parameters of these indices held.
    pub(super) fn holding(mut self, parameters: impl Iterator<Item = usize>) -> Self {
        for index in parameters {
            let place: usize =
                self.parts[..index].iter().map(|part| part.anchor.values.len()).sum();
            self.centred.retain(|(own, _)| *own != place);
            self.parts[index].axes.clear();
        }
        self
    }

    /// For each coordinate, whether 0 is a boundary of the parameter's domain.
    pub(super) fn bounded(&self) -> impl Iterator<Item = bool> {
        self.parts
            .iter()
            .flat_map(|part| &part.axes)
            .map(|(_, scale)| matches!(scale, Scale::Root { .. }))
    }

    /// The coordinates of a model whose parameters have these values, end to end.
    pub(super) fn coordinates(&self, values: &[f64]) -> Vec<f64> {
        let mut values = &self.shifted(values.to_vec(), 1.0)[..];
        let mut coordinates = Vec::new();
        for part in &self.parts {
            let own = values.split_off(..part.anchor.values.len()).unwrap_or_default();
            if !part.axes.is_empty() {
                let open = part.open(own);
                coordinates
                    .extend(part.axes.iter().map(|&(place, scale)| scale.coordinate(open[place])));
            }
        }
        coordinates
    }

    /// The values of all the parameters at `coordinates`, end to end.
    pub(super) fn values(&self, mut coordinates: &[f64]) -> Vec<f64> {
        let mut values = Vec::<Vec<f64>>::new();
        for part in &self.parts {
            let own = coordinates.split_off(..part.axes.len()).unwrap_or_default();
            let mut own = if own.is_empty() {
                part.anchor.values.clone()
            } else {
                part.close(part.open_at(own))
            };
            if let Role::SameAs(earlier, entries) = &part.role {
                entries.iter().for_each(|&entry| own[entry] = values[*earlier][entry]);
            }
            values.push(own);
        }
        self.shifted(values.concat(), -1.0)
    }

    /// `values`, with each intercept moved to its predictors' means, or back if `sign` is −1.
    fn shifted(&self, mut values: Vec<f64>, sign: f64) -> Vec<f64> {
        for (place, terms) in &self.centred {
            let changes = terms
                .iter()
                .zip(&values[place + 1..])
                .map(|([mean, anchor], value)| mean * (value - anchor));
            values[*place] += sign * changes.sum::<f64>();
        }
        values
    }

    /// The gradient at `coordinates` of a function with these derivatives by the values.
    pub(super) fn gradient(&self, mut coordinates: &[f64], by_values: &[f64]) -> Vec<f64> {
        let mut by_shifted = by_values.to_vec();
        for (place, terms) in &self.centred {
            by_shifted[place + 1..]
                .iter_mut()
                .zip(terms)
                .for_each(|(slope, [mean, _])| *slope -= mean * by_values[*place]);
        }
        let (mut by_values, mut by_part) = (&by_shifted[..], Vec::<Vec<f64>>::new());
        for part in &self.parts {
            let own = by_values.split_off(..part.anchor.values.len()).unwrap_or_default();
            if let Role::SameAs(earlier, entries) = &part.role {
                entries.iter().for_each(|&entry| by_part[*earlier][entry] += own[entry]);
            }
            by_part.push(own.to_vec());
        }
        let mut gradient = Vec::new();
        for (part, by_values) in
            self.parts.iter().zip(by_part).filter(|(part, _)| !part.axes.is_empty())
        {
            let own = coordinates.split_off(..part.axes.len()).unwrap_or_default();
            let by_open = part.by_open(part.open_at(own), &by_values);
            gradient.extend(
                part.axes
                    .iter()
                    .zip(own)
                    .map(|(&(place, scale), &at)| by_open[place] * scale.slope(at)),
            );
        }
        gradient
    }
}
