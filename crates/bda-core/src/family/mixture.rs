//! A mixture of members of any family, as a family itself.
//!
//! A parameter of the components is held in one of them as `components.1.sd`, and in all of them
//! as `sd`. One that is shared has one value in all components of all states.

use rand::Rng;

use super::delegate::{boxed, densities_of_one_state, maximize_alone, require_len};
use super::kernels::{add_observed, derived, splat, weighted_sums, with_columns, write_observed};
use super::statistics::Weighted;
use super::{Constraints, Counts, Domain, Family, LogDensity, Parameter};
use crate::distribution::{Categorical, Mixture};
use crate::simd::{self, Scratch, prelude::*};
use crate::special::x_over_y;
use crate::{Result, Rows, Univariate};

const WEIGHTS: &str = "weights";

/// When equal components are first told apart, they still share this much of each row, so that
/// none is left with no weight or with a single value.
const COMMON_SHARE: f64 = 0.01;

impl<F: Clone> Mixture<F> {
    /// A placeholder: `count` copies of one component, which the first fit tells apart.
    ///
    /// # Errors
    /// If `count` is 0.
    pub fn of_copies(component: F, count: usize) -> Result<Self> {
        Self::new(vec![1.0 / count as f64; count], vec![component; count])
    }
}

/// Each component's part of each row's density.
struct Terms {
    /// A column per component: its weight × its density, over the row's largest such product.
    parts: Scratch,
    /// The log of that largest product. It is missing for a row that is.
    shifts: Scratch,
    sums: Scratch,
}

impl Terms {
    fn of<F: LogDensity>(mixture: &Mixture<F>, rows: Rows) -> Self {
        let mut parts = Scratch::new(rows.len() * mixture.weights().len());
        F::write_state_ln_densities(mixture.components(), rows, &mut parts);
        Self::from_ln_densities(parts, mixture.weights(), rows.len())
    }

    fn from_ln_densities(mut parts: Scratch, weights: &[f64], len: usize) -> Self {
        let (mut shifts, mut sizes) =
            (Scratch::filled(len, f64::NEG_INFINITY), Scratch::filled(len, 0.0));
        for (column, weight) in parts.chunks_exact(len.max(1)).zip(weights) {
            let ln_weight = weight.ln();
            shifts = derived!([&shifts, column] => |[shift, ln_density]| shift.max(ln_density + ln_weight));
            add_observed!(&mut sizes, [column] => |[ln_density]| ln_density.abs());
        }
        let mut sums = Scratch::filled(len, 0.0);
        for (column, weight) in parts.chunks_exact_mut(len.max(1)).zip(weights) {
            let ln_weight = weight.ln();
            simd::pass!(column, [&shifts] => |ln_density, [shift]| {
                // A row that every component rules out is split by the weights alone.
                let possible = shift.simd_gt(f64::NEG_INFINITY);
                simd::exp_nonpositive(possible.select(ln_density + ln_weight - shift, splat(shift, ln_weight.min(0.0))))
            });
            add_observed!(&mut sums, [column] => |[part]| part);
        }
        // A missing row shows as a log-density of 0 in every component.
        let shifts = derived!([&shifts, &sizes] => |[shift, size]| size.simd_gt(0.0).select(shift, splat(shift, f64::NAN)));
        Self { parts, shifts, sums }
    }

    /// Replaces the parts with bands of equal weight in the order of `values`.
    fn split_by_rank(&mut self, values: &[f64], weights: &[f64], components: usize) {
        let mut order: Vec<_> = (0..values.len()).filter(|&row| !values[row].is_nan()).collect();
        order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        let total: f64 = order.iter().map(|&row| weights[row]).sum();
        self.parts.fill(COMMON_SHARE / components as f64);
        self.sums.fill(COMMON_SHARE);
        let mut below = 0.0;
        for row in order {
            let band = ((below + 0.5 * weights[row]) / total * components as f64) as usize;
            self.parts[band.min(components - 1) * values.len() + row] += 1.0 - COMMON_SHARE;
            self.sums[row] = 1.0;
            below += weights[row];
        }
    }

    /// Each component's share of `weights`, as a column each. Adds their sums to `totals`.
    fn into_responsibilities(mut self, weights: &[f64], totals: &mut [f64]) -> Scratch {
        let scales = derived!([weights, &self.sums] => |[w, sum]| w / sum);
        for (column, total) in self.parts.chunks_exact_mut(weights.len().max(1)).zip(totals) {
            simd::pass!(column, [&scales] => |part, [scale]| part * scale);
            *total += weighted_sums(column, [&self.shifts]).0;
        }
        self.parts
    }
}

fn write_densities(terms: &Terms, out: &mut [f64]) {
    write_observed!(out, [&terms.shifts, &terms.sums] => |[shift, sum]| shift + simd::ln(sum));
}

impl<F: LogDensity> LogDensity for Mixture<F> {
    densities_of_one_state!();

    fn width(&self) -> usize {
        self.components()[0].width()
    }

    fn responses(&self) -> usize {
        self.components()[0].responses()
    }

    fn check(&self, rows: Rows) -> Result<()> {
        let (first, others) = (&self.components()[0], &self.components()[1..]);
        if others.iter().any(|other| other.width() != first.width()) {
            return Err(crate::Error::Shape(
                "the components have different numbers of columns".into(),
            ));
        }
        first.check(rows)
    }

    fn write_state_ln_densities(states: &[Self], rows: Rows, out: &mut [f64]) {
        for (state, out) in with_columns(states, rows, out) {
            write_densities(&Terms::of(state, rows), out);
        }
    }
}

impl<F: Family + PartialEq> Family for Mixture<F> {
    /// The weight that each component took, and its own statistic.
    type Statistic = (Counts, Vec<F::Statistic>);

    fn empty_statistic(&self) -> Self::Statistic {
        (
            Counts::new(self.weights().len()),
            self.components().iter().map(F::empty_statistic).collect(),
        )
    }

    fn accumulate(&self, (totals, statistics): &mut Self::Statistic, rows: Rows, weights: &[f64]) {
        let (components, mut terms) = (self.components(), Terms::of(self, rows));
        // EM alone would keep equal components equal for ever.
        if components.len() > 1 && components.iter().all(|each| *each == components[0]) {
            terms.split_by_rank(rows.column(0), weights, components.len());
        }
        let shares = terms.into_responsibilities(weights, &mut totals.counts);
        F::accumulate_states(
            components,
            statistics,
            rows,
            Rows::from_columns(&shares, components.len()),
        );
    }

    fn maximize(&self, statistic: &Self::Statistic) -> Result<Self> {
        maximize_alone(self, statistic, statistic.0.total_weight())
    }

    fn maximize_states(
        states: &[Self],
        statistics: &[Self::Statistic],
        constraints: &Constraints,
    ) -> Result<Vec<Self>> {
        let components: Vec<_> = states.iter().flat_map(Self::components).cloned().collect();
        let parts: Vec<_> = statistics.iter().flat_map(|(_, parts)| parts).cloned().collect();
        let sizes = states.iter().map(|state| state.weights().len());
        let mut fits =
            F::maximize_states(&components, &parts, &for_components(constraints, sizes))?
                .into_iter();
        let weights: Vec<_> = states.iter().map(|state| state.weights().to_vec()).collect();
        let totals: Vec<_> = statistics.iter().map(|(totals, _)| totals.clone()).collect();
        let fitted = constraints.fit_each(WEIGHTS, &weights, &totals, |_, pooled| {
            Ok(Categorical::from_weights(&pooled.counts)?.probabilities().to_vec())
        });
        let assemble = |(fitted, present): (Result<_>, Vec<_>)| {
            let components = fits.by_ref().take(present.len()).collect();
            Self::new(fitted.unwrap_or(present), components)
        };
        fitted.into_iter().zip(weights).map(assemble).collect()
    }

    fn gradient(&self, (totals, statistics): &Self::Statistic) -> Option<Vec<f64>> {
        let mut gradient: Vec<_> =
            totals.counts.iter().zip(self.weights()).map(|(&n, &p)| x_over_y(n, p)).collect();
        for (component, statistic) in self.components().iter().zip(statistics) {
            gradient.extend(component.gradient(statistic)?);
        }
        Some(gradient)
    }

    fn parameters(&self) -> Vec<Parameter> {
        let mut parameters = vec![Parameter::new(WEIGHTS, self.weights(), Domain::Simplex)];
        for (index, component) in self.components().iter().enumerate() {
            let own = component.parameters().into_iter();
            parameters.extend(own.map(|each| each.within(format_args!("components.{index}"))));
        }
        parameters
    }

    fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let size =
            |component: &F| component.parameters().iter().map(|each| each.values.len()).sum();
        let sizes: Vec<usize> = self.components().iter().map(size).collect();
        require_len(values, sizes.len() + sizes.iter().sum::<usize>())?;
        let (weights, mut rest) = values.split_at(sizes.len());
        let next = |(component, size): (&F, usize)| {
            component.with_parameters(rest.split_off(..size).unwrap_or_default())
        };
        Self::new(weights, self.components().iter().zip(sizes).map(next).collect::<Result<_>>()?)
    }

    fn draw_row(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        self.choose(rng).draw_row(rng, row);
    }

    fn marginal_reads_responses(&self) -> bool {
        self.components()[0].marginal_reads_responses()
    }

    fn marginal(&self, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        let marginals = self.components().iter().map(|each| each.marginal(response, row));
        boxed(Mixture::new(self.weights(), marginals.collect::<Option<_>>()?))
    }

    fn spread(&self, constraints: &Constraints) -> Option<f64> {
        let used =
            self.components().iter().zip(self.weights()).filter(|(_, weight)| **weight > 0.0);
        used.filter_map(|(component, _)| component.spread(constraints)).reduce(f64::min)
    }
}

/// The same constraints, on the components of all the states laid end to end.
fn for_components(constraints: &Constraints, sizes: impl Iterator<Item = usize>) -> Constraints {
    let (mut held, mut first) = (Vec::new(), 0);
    for (state, size) in sizes.enumerate() {
        for (name, _) in
            constraints.held.iter().filter(|(name, of)| *of == state && name != WEIGHTS)
        {
            let within = |index| match name.strip_prefix("components.") {
                Some(path) => path.strip_prefix(&format!("{index}.")),
                None => Some(name.as_str()),
            };
            held.extend(
                (0..size).filter_map(|index| Some((within(index)?.to_owned(), first + index))),
            );
        }
        first += size;
    }
    let shared = constraints.shared.iter().filter(|name| *name != WEIGHTS).cloned().collect();
    Constraints { floors: constraints.floors.clone(), held, shared }
}
