//! The laws that every family obeys.

use std::fmt::Debug;

use bda_core::family::{Constraints, Domain};
use bda_core::rand::RngExt;
use bda_core::{Family, Rows, Statistic, simd};
use serde::{Serialize, de::DeserializeOwned};

use crate::table::{
    Table, assert_close, floors, ln_densities, rng, simulate, step, steps, values, with_holes,
};

pub(crate) struct Kit<F> {
    pub(crate) states: [F; 2],
    pub(crate) placeholder: F,
    /// The log-density of a complete row, by other code than the family's.
    pub(crate) reference: fn(&F, &[f64]) -> f64,
    pub(crate) shareable: &'static [&'static str],
}

impl<F: Family + Debug + PartialEq + Serialize + DeserializeOwned> Kit<F> {
    pub(crate) fn run(&self) {
        self.densities_match_the_reference();
        self.missing_rows_have_density_one();
        self.outliers_give_no_nan();
        self.merging_is_accumulating();
        self.states_together_are_states_apart();
        self.weightless_rows_add_nothing();
        self.parameters_are_paths_into_the_serialised_form();
        self.marginals_describe_the_draws();
        self.simulated_parameters_come_back();
        self.equal_values_give_a_valid_member();
        for constraints in self.constraints() {
            self.em_climbs_to_a_peak(&constraints);
        }
    }

    fn densities_match_the_reference(&self) {
        for (len, count) in [(1, 2), (7, 1), (83, 2), (83, 5)] {
            let states: Vec<F> = self.states.iter().cycle().take(count).cloned().collect();
            let table = simulate(&self.states, len, 1);
            let row = |i| Rows::from(&table).row(i).collect::<Vec<_>>();
            let want = Table::from_fn(len, count, |i, k| (self.reference)(&states[k], &row(i)));
            self.placeholder.check((&table).into()).unwrap();
            assert_close(&[self.states[0].ln_density(&row(0))], &[want[0]], 1e-11);
            simd::for_each_level(|_| {
                let mut out = vec![0.5; count * len];
                F::write_state_ln_densities(&states, (&table).into(), &mut out);
                assert_close(&out, want.as_slice(), 1e-11);
            });
        }
    }

    fn missing_rows_have_density_one(&self) {
        let mut table = simulate(&self.states, 30, 2);
        let mut want = ln_densities(&self.states, &table);
        for row in [0, 13, 29] {
            table.view_mut((row, 0), (1, self.placeholder.responses())).fill(f64::NAN);
            want.row_mut(row).fill(0.0);
        }
        let got = ln_densities(&self.states, &table);
        assert_close(got.as_slice(), want.as_slice(), 1e-12);
        assert_eq!(got[13], 0.0);
    }

    /// Rows that the family accepts, with one extreme value in each or nothing but.
    fn outliers(&self) -> Table {
        let (plain, width) = (simulate(&self.states, 1, 3), self.placeholder.width());
        let mut rows = Vec::new();
        for extreme in [1e300, -1e300, f64::MAX, 1e-300, 5e-324, 0.0] {
            rows.extend(
                (0..width)
                    .map(|j| plain.map_with_location(|_, k, x| if k == j { extreme } else { x })),
            );
            rows.push(plain.map(|_| extreme));
            rows.push(plain.map_with_location(|_, k, _| if k == 1 { f64::NAN } else { extreme }));
        }
        rows.retain(|row| self.placeholder.check(row.into()).is_ok());
        Table::from_fn(rows.len(), width, |i, j| rows[i][j])
    }

    fn outliers_give_no_nan(&self) {
        let table = self.outliers();
        let densities = ln_densities(&self.states, &table);
        assert!(densities.iter().all(|&x| x < 1e4), "{:?}", densities.as_slice());
        assert!(self.placeholder.check((&table.map(|_| f64::INFINITY)).into()).is_err());
        let fit = steps(&self.placeholder, &table, &floors(1e-6, table.ncols()), 2);
        assert!(values(&fit).iter().all(|value| value.is_finite()));
    }

    fn maximized(&self, parts: &[(Rows, &[f64])]) -> Vec<f64> {
        let (state, mut whole) = (&self.states[0], self.states[0].empty_statistic());
        for (rows, weights) in parts {
            let mut part = state.empty_statistic();
            state.accumulate(&mut part, *rows, weights);
            whole.merge(&part);
        }
        values(&state.maximize(&whole).unwrap())
    }

    fn merging_is_accumulating(&self) {
        let (table, mut rng) = (with_holes(simulate(&self.states[..1], 200, 4)), rng(4));
        let (rows, weights) =
            (Rows::from(&table), (0..200).map(|_| rng.random()).collect::<Vec<f64>>());
        let want = self.maximized(&[(rows, &weights)]);
        let parts =
            [0..0, 0..1, 1..90, 90..200].map(|part| (rows.slice(part.clone()), &weights[part]));
        simd::for_each_level(|_| assert_close(&self.maximized(&parts), &want, 1e-8));
        let faint: Vec<_> = weights.iter().map(|weight| weight * 1e-280).collect();
        assert_close(&self.maximized(&[(rows, &faint)]), &want, 1e-8);
    }

    fn states_together_are_states_apart(&self) {
        let (complete, mut rng) = (simulate(&self.states[..1], 203, 10), rng(10));
        let (weights, states) =
            (Table::from_fn(203, 7, |_, _| rng.random()), vec![self.states[0].clone(); 7]);
        for table in [complete.clone(), with_holes(complete)] {
            for (state, fit) in
                step(&states, &table, &weights, &Constraints::default()).iter().enumerate()
            {
                let one_by_one = (0..203).map(|row| {
                    (
                        Rows::from(&table).slice(row..row + 1),
                        &Rows::from(&weights).column(state)[row..=row],
                    )
                });
                assert_close(&values(fit), &self.maximized(&Vec::from_iter(one_by_one)), 1e-8);
            }
        }
    }

    fn weightless_rows_add_nothing(&self) {
        let (table, outliers) = (simulate(&self.states[..1], 50, 5), self.outliers());
        let len = 52 + outliers.nrows();
        let mut padded = table.clone().resize_vertically(len, f64::NAN);
        padded.rows_mut(52, outliers.nrows()).copy_from(&outliers);
        let weights: Vec<_> = (0..len).map(|row| f64::from(row < 52)).collect();
        let want = self.maximized(&[((&table).into(), &[1.0; 50])]);
        assert_close(&self.maximized(&[((&padded).into(), &weights)]), &want, 1e-8);
        assert!(self.states[0].maximize(&self.states[0].empty_statistic()).is_err());
        assert_eq!(
            step(&self.states, &table, &Table::zeros(50, 2), &Constraints::default()),
            self.states
        );
    }

    fn parameters_are_paths_into_the_serialised_form(&self) {
        fn numbers(value: &serde_json::Value) -> Vec<f64> {
            value.as_array().map_or_else(
                || vec![value.as_f64().unwrap()],
                |all| all.iter().flat_map(numbers).collect(),
            )
        }
        let state = &self.states[1];
        let json = serde_json::to_value(state).unwrap();
        for parameter in state.parameters() {
            let path = format!("/{}", parameter.name.replace('.', "/"));
            assert_eq!(numbers(json.pointer(&path).unwrap()), parameter.values);
        }
        assert_eq!(&serde_json::from_value::<F>(json).unwrap(), state);
        assert_eq!(
            &postcard::from_bytes::<F>(&postcard::to_stdvec(state).unwrap()).unwrap(),
            state
        );
        assert_eq!(&self.states[0].with_parameters(&values(state)).unwrap(), state);
        assert!(state.with_parameters(&values(state)[1..]).is_err());
        assert!(state.with_parameters(&vec![f64::NAN; values(state).len()]).is_err());
    }

    /// Halfway through any jump, a marginal's cdf averages 1/2 at the draws.
    fn marginals_describe_the_draws(&self) {
        let (state, table) = (&self.states[0], simulate(&self.states[..1], 400, 6));
        for response in 0..state.responses() {
            let middle = |i| {
                let row: Vec<_> = Rows::from(&table).row(i).collect();
                let (marginal, x) = (state.marginal(response, &row).unwrap(), row[response]);
                let x = marginal.circle().map_or(x, |circle| circle.wrap(x, marginal.median()));
                0.5 * (marginal.cdf(x) + marginal.cdf(x - 1e-9))
            };
            assert_close(&[(0..400).map(middle).sum::<f64>() / 400.0], &[0.5], 0.05);
        }
        assert!(state.marginal(state.responses(), &vec![1.0; state.width()]).is_none());
    }

    fn simulated_parameters_come_back(&self) {
        let table = with_holes(simulate(&self.states[..1], 4000, 7));
        let rough = steps(&self.placeholder, &table, &Constraints::default(), 5);
        let fit = steps(&rough, &table, &Constraints::default(), 40);
        let sums = ln_densities(&[self.states[0].clone(), rough, fit.clone()], &table).row_sum();
        assert!(sums[2] > sums[0] && sums[1] > sums[2] - 20.0, "{sums}");
        assert_close(&values(&fit), &values(&self.states[0]), 0.15);
    }

    fn equal_values_give_a_valid_member(&self) {
        let row = simulate(&self.states[..1], 1, 8);
        let table = Table::from_fn(20, row.ncols(), |_, j| row[j]);
        let constraints = floors(1e-5, row.ncols());
        let fit = steps(&self.placeholder, &table, &constraints, 5);
        let ln_likelihoods = ln_densities(&[self.states[0].clone(), fit], &table).row_sum();
        assert!(ln_likelihoods[1].is_finite() && ln_likelihoods[1] > ln_likelihoods[0]);
        assert!(self.states[0].spread(&constraints).is_none_or(|spread| spread > 100.0));
    }

    /// None, each parameter held in one state, and each that can be shared.
    fn constraints(&self) -> Vec<Constraints> {
        let unknown = Constraints { shared: vec!["nothing".into()], ..Constraints::default() };
        assert!(
            F::maximize_states(
                &self.states,
                &self.states.each_ref().map(F::empty_statistic),
                &unknown
            )
            .is_err()
        );
        let names = self.placeholder.parameters().into_iter().map(|parameter| parameter.name);
        let held =
            names.map(|name| Constraints { held: vec![(name, 1)], ..Constraints::default() });
        let shared = self
            .shareable
            .iter()
            .map(|&name| Constraints { shared: vec![name.into()], ..Constraints::default() });
        held.chain(shared).chain([Constraints::default()]).collect()
    }

    fn em_climbs_to_a_peak(&self, constraints: &Constraints) {
        let (table, mut rng) = (with_holes(simulate(&self.states, 300, 9)), rng(9));
        let weights = Table::from_fn(300, 2, |i, k| if i % 2 == k { rng.random() } else { 1e-9 });
        let objective = |states: &[F]| ln_densities(states, &table).dot(&weights);
        let mut states = step(&self.states, &table, &weights, constraints);
        let mut best = objective(&states);
        for _ in 0..2000 {
            states = step(&states, &table, &weights, constraints);
            let gain = objective(&states) - best;
            assert!(gain > -1e-8, "{constraints:?} lost {gain} at {states:?}");
            best += gain;
            if gain < 1e-8 {
                break;
            }
        }
        let mut offset = 0;
        for (index, fitted) in states[1].parameters().into_iter().enumerate() {
            let shared =
                constraints.shared.iter().any(|name| fitted.name.rsplit('.').next() == Some(name));
            if shared {
                assert_eq!(fitted.values, states[0].parameters()[index].values);
            }
            if constraints.holds(&fitted.name, 1) {
                assert_eq!(fitted.values, self.states[1].parameters()[index].values);
            } else if !(shared && fitted.name.contains('.')) {
                for nudge in [-1e-3, 1e-3] {
                    let mut moved = states.clone();
                    for state in &mut moved[usize::from(!shared)..] {
                        *state = nudged(
                            state,
                            offset..offset + fitted.values.len(),
                            &fitted.domain,
                            nudge,
                        );
                    }
                    let gain = objective(&moved) - best;
                    assert!(
                        gain < 1e-5,
                        "{constraints:?} left {gain} in {} of {states:?}",
                        fitted.name
                    );
                }
            }
            offset += fitted.values.len();
        }
    }
}

/// The state with one parameter moved a little within its domain.
fn nudged<F: Family>(
    state: &F,
    parameter: std::ops::Range<usize>,
    domain: &Domain,
    nudge: f64,
) -> F {
    let mut all = values(state);
    let own = &mut all[parameter];
    match domain {
        Domain::Simplex => {
            let moved = nudge * own[0].min(own[1]);
            (own[0], own[1]) = (own[0] + moved, own[1] - moved);
        }
        Domain::Probability => own[0] += nudge * own[0] * (1.0 - own[0]),
        Domain::Real { units } => own[0] += nudge * units[0],
        _ => own.iter_mut().for_each(|value| *value *= 1.0 + nudge),
    }
    state.with_parameters(&all).unwrap()
}
