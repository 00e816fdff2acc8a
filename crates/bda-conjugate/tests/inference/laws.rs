//! One kit of laws, which every pair must obey.

use bda_conjugate::{Conjugate, DefaultPrior, MeanField};
use bda_core::{Family, LogDensity, Rows, Statistic, Univariate, family};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{assert_near, rng};

const ROWS: usize = 41;
const MISSING_ROW: usize = 5;
const DRAWS: usize = 4000;

/// A prior, and rows drawn from it.
pub(crate) struct Kit<P> {
    prior: P,
    values: Vec<f64>,
}

pub(crate) fn values_of(member: &impl Family) -> Vec<f64> {
    member.parameters().into_iter().flat_map(|parameter| parameter.values).collect()
}

fn ln_likelihood(member: &impl Family, rows: Rows) -> f64 {
    family::ln_densities(member, rows).unwrap().iter().sum()
}

/// Requires the mean of `samples` to lie within five standard errors of `expected`.
#[track_caller]
fn assert_mean(samples: impl Iterator<Item = f64>, expected: f64) {
    let samples: Vec<f64> = samples.collect();
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    let error = samples.iter().map(|x| (x - mean).powi(2)).sum::<f64>().sqrt() / count;
    assert!((mean - expected).abs() <= 5.0 * error + 1e-12, "{mean} ± {error} is not {expected}");
}

#[track_caller]
fn assert_follows(samples: &[f64], distribution: &dyn Univariate) {
    for at in [0.1, 0.5, 0.8].map(|level| distribution.quantile(level)) {
        assert_mean(samples.iter().map(|&x| f64::from(x <= at)), distribution.cdf(at));
    }
}

impl<P: Conjugate + Serialize + DeserializeOwned> Kit<P> {
    /// `conditions` gives the start of each row: its trials, exposure or predictors.
    pub(crate) fn new(prior: P, conditions: impl Fn(usize, &mut [f64])) -> Self {
        let mut rng = rng();
        let member = prior.draw(&mut rng).unwrap();
        let mut values = vec![0.0; ROWS * member.width()];
        for index in 0..ROWS {
            let mut row = vec![0.0; member.width()];
            conditions(index, &mut row);
            member.draw_row(&mut rng, &mut row);
            if index == MISSING_ROW {
                row[..member.responses()].fill(f64::NAN);
            }
            row.iter().enumerate().for_each(|(column, &x)| values[column * ROWS + index] = x);
        }
        Self { prior, values }
    }

    fn rows(&self) -> Rows<'_> {
        Rows::from_columns(&self.values, self.values.len() / ROWS)
    }

    fn row(&self, index: usize) -> Vec<f64> {
        self.rows().row(index).collect()
    }

    fn posterior(&self) -> P {
        self.prior.observe(self.rows()).unwrap()
    }

    fn draws(prior: &P, count: usize) -> Vec<P::Family> {
        let mut rng = rng();
        (0..count).map(|_| prior.draw(&mut rng).unwrap()).collect()
    }

    #[track_caller]
    fn assert_same(first: &P, second: &P) {
        for member in Self::draws(first, 5) {
            assert_near(second.ln_pdf(&member), first.ln_pdf(&member), 1e-9);
        }
    }

    pub(crate) fn conjugate_laws(&self) -> &Self {
        self.every_route_gives_one_posterior();
        self.bayes_rule_holds();
        self.predictives_multiply_to_the_evidence();
        self.the_evidence_is_the_mean_likelihood();
        self.draws_follow_the_marginals_and_the_predictive();
        self.nothing_beats_the_mode();
        for prior in [self.prior.clone(), self.posterior()] {
            let text = serde_json::to_string(&prior).unwrap();
            Self::assert_same(&prior, &serde_json::from_str(&text).unwrap());
            let bytes = postcard::to_stdvec(&prior).unwrap();
            Self::assert_same(&prior, &postcard::from_bytes(&bytes).unwrap());
        }
        self
    }

    fn every_route_gives_one_posterior(&self) {
        let (prior, rows, bulk) = (&self.prior, self.rows(), self.posterior());
        let singly = (0..ROWS)
            .fold(prior.clone(), |so_far, row| so_far.observe_row(&self.row(row)).unwrap());
        Self::assert_same(&bulk, &singly);

        let mut merged = prior.statistic(rows.slice(17..ROWS)).unwrap();
        merged.merge(&prior.statistic(rows.slice(0..17)).unwrap());
        Self::assert_same(&bulk, &prior.posterior(&merged));

        let weights: Vec<f64> = (0..ROWS).map(|row| (row % 5) as f64 / 4.0).collect();
        let rest: Vec<f64> = weights.iter().map(|weight| 1.0 - weight).collect();
        let in_parts =
            prior.observe_weighted(rows, &weights).unwrap().observe_weighted(rows, &rest);
        Self::assert_same(&bulk, &in_parts.unwrap());
        Self::assert_same(prior, &prior.observe(rows.slice(0..0)).unwrap());
    }

    fn bayes_rule_holds(&self) {
        let (posterior, evidence) =
            (self.posterior(), self.prior.ln_evidence(self.rows()).unwrap());
        let statistic = self.prior.statistic(self.rows()).unwrap();
        assert_near(self.prior.ln_statistic_evidence(&statistic).unwrap(), evidence, 1e-10);
        for member in Self::draws(&posterior, 5) {
            let joint = self.prior.ln_pdf(&member) + ln_likelihood(&member, self.rows());
            assert_near(joint - posterior.ln_pdf(&member), evidence, 1e-10);
        }
    }

    fn predictives_multiply_to_the_evidence(&self) {
        // One more belief each row, as in change-point detection, so that the lanes differ.
        let (mut beliefs, mut totals) = (Vec::new(), Vec::new());
        for index in 0..ROWS {
            beliefs.push(self.prior.clone());
            totals.push(0.0);
            if index == MISSING_ROW {
                continue;
            }
            let (row, before, mut ln_predictives) =
                (self.row(index), beliefs[0].clone(), totals.clone());
            P::predict_and_update(&mut beliefs, &row, &mut ln_predictives);
            totals.iter_mut().zip(&ln_predictives).for_each(|(total, ln)| *total += ln);
            if before.family().responses() == 1 {
                assert_near(
                    before.predictive_of(0, &row).unwrap().ln_pdf(row[0]),
                    ln_predictives[0],
                    1e-10,
                );
            }
        }
        for (start, total) in totals.into_iter().enumerate() {
            assert_near(
                total,
                self.prior.ln_evidence(self.rows().slice(start..ROWS)).unwrap(),
                1e-10,
            );
        }
        Self::assert_same(&self.posterior(), &beliefs[0]);
    }

    fn the_evidence_is_the_mean_likelihood(&self) {
        let (belief, new) =
            (self.prior.observe(self.rows().slice(2..9)).unwrap(), self.rows().slice(0..2));
        let evidence = belief.ln_evidence(new).unwrap();
        let members = Self::draws(&belief, DRAWS);
        assert_mean(
            members.iter().map(|member| (ln_likelihood(member, new) - evidence).exp()),
            1.0,
        );
    }

    fn draws_follow_the_marginals_and_the_predictive(&self) {
        let belief = self.prior.observe(self.rows().slice(0..4)).unwrap();
        let (members, mean) = (Self::draws(&belief, DRAWS), values_of(&belief.mean().unwrap()));
        let (values, marginals): (Vec<_>, _) =
            (members.iter().map(values_of).collect(), belief.marginals().unwrap());
        assert_eq!(marginals.len(), mean.len());
        for (index, marginal) in marginals.iter().enumerate() {
            let samples: Vec<f64> = values.iter().map(|values| values[index]).collect();
            assert_mean(samples.iter().copied(), mean[index]);
            if let Some(marginal) = marginal {
                assert_follows(&samples, marginal);
                assert_near(marginal.mean().unwrap(), mean[index], 1e-8);
            }
        }
        let mut rng = rng();
        rand::Rng::next_u64(&mut rng);
        for response in 0..members[0].responses() {
            let new_value = |member: &P::Family| {
                let mut row = self.row(9);
                member.draw_row(&mut rng, &mut row);
                row[response]
            };
            let samples: Vec<f64> = members.iter().map(new_value).collect();
            assert_follows(&samples, &belief.predictive_of(response, &self.row(9)).unwrap());
        }
    }

    fn nothing_beats_the_mode(&self) {
        let posterior = self.posterior();
        let mode = posterior.mode().unwrap();
        for member in Self::draws(&posterior, 50) {
            let step = |(from, to): (f64, f64)| from + 1e-3 * (to - from);
            let nearby: Vec<f64> =
                values_of(&mode).into_iter().zip(values_of(&member)).map(step).collect();
            assert!(
                posterior.ln_pdf(&mode.with_parameters(&nearby).unwrap())
                    <= posterior.ln_pdf(&mode) + 1e-12
            );
        }
    }
}

impl<P: MeanField + DefaultPrior + Serialize + DeserializeOwned> Kit<P> {
    pub(crate) fn all_laws(&self) {
        self.conjugate_laws();
        let (posterior, rows) = (self.posterior(), self.rows());
        let expected = |belief: &P| {
            let mut out = vec![0.0; ROWS];
            belief.expected().unwrap().write_ln_densities(rows, &mut out);
            assert_eq!(out[MISSING_ROW], 0.0);
            out.iter().sum::<f64>()
        };
        // The bound touches the evidence at the posterior, and elsewhere falls short by the KL.
        let (evidence, other) =
            (self.prior.ln_evidence(rows).unwrap(), self.prior.observe(rows.slice(0..9)).unwrap());
        let bound = |belief: &P| expected(belief) - belief.kl_divergence(&self.prior).unwrap();
        assert_near(bound(&posterior), evidence, 1e-10);
        assert_near(bound(&other) + other.kl_divergence(&posterior).unwrap(), evidence, 1e-10);
        let members = Self::draws(&other, DRAWS);
        assert_mean(members.iter().map(|member| ln_likelihood(member, rows)), expected(&other));

        let weak = P::weak_for(&self.prior.family(), rows).unwrap();
        assert!(weak.ln_evidence(rows).unwrap().is_finite());
        assert!(weak.ln_pdf(&weak.mode().unwrap()).is_finite());
        assert!(weak.mean().is_ok());
    }
}
