//! The laws of hidden Markov models, mixtures and Markov chains.

use bda_hmm::distribution::Gamma;
use bda_hmm::rand::SeedableRng;
use bda_hmm::rand::seq::{IndexedRandom, SliceRandom};
use bda_hmm::{Method, SeededRng, Sequences, Topology, Univariate};
use bda_model::{FittedModel, HmmOptions, Kind, Model, Outlook, Specification, Warning};
use rayon::prelude::*;

use crate::case::{Case, Moves, Rows, SEEN};
use crate::data::Data;
use crate::{Outcome, assert_none, require, require_near};

/// Two searches have found the same optimum if they agree to so many nats.
const SAME_OPTIMUM: f64 = 0.05;

#[test]
fn a_sample_of_the_combinations_obeys_every_law() {
    let rng = &mut SeededRng::seed_from_u64(1);
    let (sound, refused): (Vec<_>, _) =
        Case::all().into_iter().partition(|case| case.refusals().is_empty());
    assert_none(&faults(&Vec::from_iter(
        sound.sample(rng, 20).chain(refused.sample(rng, 300)).copied(),
    )));
}

#[test]
#[ignore = "slow: `cargo xtask laws` runs it"]
fn every_combination_obeys_every_law() {
    const BATCH: usize = 500;
    let mut all = Vec::new();
    let filter = std::env::var("BDA_CASES").unwrap_or_default();
    let is_wanted = |case: &Case| filter.split('&').all(|part| format!("{case:?}").contains(part));
    let mut cases = Vec::from_iter(Case::all().into_iter().filter(is_wanted));
    let sound = cases.iter().filter(|case| case.refusals().is_empty()).count();
    println!("{sound} of {} combinations are sound, and the rest must be refused", cases.len());
    // In this order, a run that is cut short has tested a fair sample.
    cases.shuffle(&mut SeededRng::seed_from_u64(2));
    for (batch, cases) in cases.chunks(BATCH).enumerate() {
        let found = faults(cases);
        found.iter().for_each(|fault| println!("{fault}"));
        println!("{} tested", batch * BATCH + cases.len());
        all.extend(found);
    }
    assert_none(&all);
}

fn faults(cases: &[Case]) -> Vec<String> {
    let of_case = |case: &Case| {
        let named = |(law, fault)| format!("{law}: {fault}\n    in {case:?}");
        broken_laws(case).into_iter().map(named).collect::<Vec<_>>()
    };
    cases.par_iter().with_max_len(1).flat_map_iter(of_case).collect()
}

fn broken_laws(case: &Case) -> Vec<(&'static str, String)> {
    // A case has the same data whichever others are run.
    let mix = |seed: u64, byte: u8| seed.wrapping_mul(31).wrapping_add(byte.into());
    let data = Data::simulate(case, format!("{case:?}").bytes().fold(0, mix));
    let refusals = case.refusals();
    let fitted = match data.fit(&case.specification()) {
        Ok(fitted) if refusals.is_empty() => fitted,
        Ok(_) => return vec![("refusal", "it was fitted".into())],
        Err(error) if refusals.iter().any(|words| error.to_string().contains(words)) => {
            return Vec::new();
        }
        Err(error) => return vec![("refusal", error.to_string())],
    };
    let saved = fitted.file().to_json().and_then(Model::from_json).unwrap();
    let trial = Trial { case: *case, data, fitted, saved };
    let laws: [Law; 10] = [
        ("score", Trial::the_saved_model_scores_as_it_was_fitted),
        ("filter", Trial::predictives_sum_to_the_score),
        ("decode", Trial::decoding_finds_the_deaths_and_no_others),
        ("forecast", Trial::a_forecast_is_what_the_filter_expects),
        ("check", Trial::residuals_are_standard),
        ("recovery", Trial::the_truth_is_within_the_confidence_region),
        ("nesting", Trial::it_fits_as_well_as_any_model_that_it_contains),
        ("holds", Trial::holding_one_parameter_frees_the_others),
        ("order", Trial::an_order_of_states_is_obeyed_or_refused),
        ("invariance", Trial::units_order_and_names_change_nothing),
    ];
    let broken = |(name, law): Law| Some((name, law(&trial).err()?));
    laws.into_iter().filter_map(broken).map(|(name, fault)| (name, fault.to_string())).collect()
}

/// A law's name, and its test.
type Law = (&'static str, fn(&Trial) -> Outcome);

struct Trial {
    case: Case,
    data: Data,
    fitted: FittedModel,
    /// The model, read back from its file.
    saved: Model,
}

impl Trial {
    fn ln_likelihood(&self) -> f64 {
        self.fitted.criteria().ln_likelihood
    }

    /// Whether the fit is a maximum of the likelihood. A counted chain's is a posterior mean.
    fn is_maximum(&self) -> bool {
        self.case.method == Method::MaximumLikelihood && matches!(self.saved, Model::Hmm(_))
    }

    /// The log-likelihood of the rows that the fit counted.
    fn score(&self, model: &Model, mut rows: Sequences) -> bda_hmm::Result<f64> {
        if self.case.rows == Rows::Weighted {
            rows = rows.with_weights(&self.data.weights())?;
        }
        let skipped = self.case.specification().condition_on.unwrap_or(0);
        Ok(model.score(&rows, skipped)?.ln_likelihood)
    }

    fn with_options(&self, change: impl FnOnce(&mut HmmOptions)) -> Option<Specification> {
        let mut specification = self.case.specification();
        let Kind::Hmm(options) = &mut specification.kind else { return None };
        change(options);
        Some(specification)
    }

    fn the_saved_model_scores_as_it_was_fitted(&self) -> Outcome {
        let score = self.score(&self.saved, self.data.for_model(&self.saved))?;
        let tolerance = if self.case.is_counted() { SAME_OPTIMUM } else { 1e-7 };
        require_near("the score", score, self.ln_likelihood(), tolerance)
    }

    fn predictives_sum_to_the_score(&self) -> Outcome {
        let rows = self.data.for_model(&self.saved);
        let scores = self.saved.score(&rows, 0)?.sequences;
        let Model::Hmm(named) = &self.saved else { return Ok(()) };

        let lags = named.schema().lags();
        for (range, score) in rows.ranges().zip(scores).filter(|(_, score)| score.is_finite()) {
            let mut filter = named.filter();
            let mut sum = 0.0;
            for row in range.clone() {
                let values: Vec<_> = rows.rows().row(row).collect();
                sum +=
                    filter.update_labelled(rows.elapsed_before(row), &values, rows.label(row))?;
            }
            // A filter takes the sequence to go on.
            let has_ended = self.saved.models_lengths() && range.len() > lags;
            sum += if has_ended { filter.end_probability().ln() } else { 0.0 };
            require_near("the sum of the predictives", sum, score, 1e-6)?;
        }
        Ok(())
    }

    fn decoding_finds_the_deaths_and_no_others(&self) -> Outcome {
        if self.case.rows != Rows::Deaths {
            return Ok(());
        }
        let decoded = self.saved.decode(&self.data.for_model(&self.saved))?;
        let known = self.data.labelled_for(&self.saved);
        let names = self.saved.state_names().unwrap_or_default();
        require!(names[2] == "dead", "the states are {names:?}");
        for row in 0..known.len() {
            let mut values = Vec::new();
            decoded.visit_row(row, |_, value| values.push(value));
            let is_right = (values[0] == 2.0) == known.label(row).is_some();
            require!(is_right || values[0].is_nan(), "row {row} is in state {}", values[0]);
        }
        Ok(())
    }

    /// After all but the last row of a sequence, with that row's predictors.
    fn a_forecast_is_what_the_filter_expects(&self) -> Outcome {
        let rows = self.data.for_model(&self.saved);
        let is_whole = |range: &std::ops::Range<usize>| {
            let last = range.end - 1;
            let has_values = rows.rows().column(0)[range.clone()].iter().rev().take(2);
            range.len() > 3
                && has_values.filter(|y| !y.is_nan()).count() == 2
                && rows.elapsed_before(last) == 1.0
        };
        let Some(range) = rows.ranges().find(is_whole) else { return Ok(()) };
        let past = range.start..range.end - 1;
        let elapsed = past.clone().map(|row| rows.elapsed_before(row)).collect();
        let history = Sequences::new(rows.rows().slice(past.clone())).with_elapsed(elapsed)?;
        let future = rows.rows().slice(past.end..range.end);
        let forecast = self.saved.forecast(&history, 1, Some(future), 0.9)?;
        // Draws from a posterior widen a forecast, and a filter has none.
        if !matches!(self.saved, Model::Hmm(_)) || !self.is_maximum() {
            return Ok(());
        }
        let mut filter = self.saved.filter();
        for row in past {
            let values: Vec<_> = rows.rows().row(row).collect();
            filter.update_after(rows.elapsed_before(row), &values)?;
        }
        let given: Vec<_> = future.row(0).collect();
        let next = self.saved.next_row(&[])?.distribution(&filter, 0, &given)?;
        let density = match &forecast.steps[0].columns[0] {
            Outlook::Number(distribution, _) => distribution.pdf(given[0]),
            outlook => outlook.probabilities()[given[0] as usize],
        };
        require_near("the forecast's density", density, next.pdf(given[0]), 1e-6)
    }

    fn residuals_are_standard(&self) -> Outcome {
        if self.case.rows == Rows::Weighted || self.case.rows == Rows::Conditioned {
            return Ok(());
        }
        let rng = &mut SeededRng::seed_from_u64(1);
        let check = self.saved.check(&self.data.for_model(&self.saved), 5, rng)?;
        let summary = &check.residuals[0].1;
        let error = (summary.count as f64).sqrt().recip();
        require_near("the residuals' mean", summary.mean, 0.0, 4.0 * error)?;
        require_near("the residuals' sd", summary.sd, 1.0, 4.0 * error)
    }

    /// By Wilks's theorem, twice the gain over the truth is chi-squared. Weights of 2 double it.
    fn the_truth_is_within_the_confidence_region(&self) -> Outcome {
        // Hamilton's likelihood is not that of data with gaps, and the fit must say so. Continuous time has no holes.
        let has_holes = self.case.rows == Rows::Holes && !self.case.is_continuous();
        if self.case.family.contains("centred") && (has_holes || self.case.rows == Rows::Missing) {
            let is_bias = |warning: &Warning| matches!(warning, Warning::ShortRuns { .. });
            require!(self.fitted.warnings.iter().any(is_bias), "nothing warns of the bias");
            return Ok(());
        }
        let truth = self.case.truth();
        let gain = self.ln_likelihood() - self.score(&truth, self.data.labelled_for(&truth))?;
        let half = self.fitted.criteria().n_parameters as f64 / 2.0;
        let weight = if self.case.rows == Rows::Weighted { 2.0 } else { 1.0 };
        let most = weight * Gamma::new(half, 1.0)?.upper_quantile(1e-5);
        let least = if self.is_maximum() { -SAME_OPTIMUM } else { -most };
        require!(
            (least..most).contains(&gain),
            "the fit gains {gain} nats over the truth:\n{}",
            self.fitted
        );
        Ok(())
    }

    fn it_fits_as_well_as_any_model_that_it_contains(&self) -> Outcome {
        for simpler in self.case.simpler().into_iter().filter(|_| self.is_maximum()) {
            let other = self.data.fit(&simpler.specification())?.criteria().ln_likelihood;
            let loss = other - self.ln_likelihood();
            require!(loss < SAME_OPTIMUM, "it is {loss} nats below {simpler:?}");
        }
        Ok(())
    }

    /// From the truth, whatever a free fit moves must still move when something else is held.
    fn holding_one_parameter_frees_the_others(&self) -> Outcome {
        let is_plain = self.case.rows == Rows::Plain && self.case.family != SEEN;
        let Model::Hmm(truth) = self.case.truth() else { return Ok(()) };
        if !is_plain || !self.is_maximum() {
            return Ok(());
        }
        let moved = |fix: Vec<String>| -> bda_hmm::Result<Vec<bool>> {
            let specification = self.with_options(|options| {
                options.init = Some(self.case.truth());
                options.fix = fix;
                if options.topology == Topology::LeftRight {
                    options.topology = Topology::Full;
                }
            });
            let Model::Hmm(fitted) = self.data.fit(&specification.unwrap())?.model else {
                unreachable!("a hidden Markov model was asked for")
            };
            let pairs = truth.parameters().into_iter().zip(fitted.parameters());
            let differ = |(a, b): (&f64, &f64)| (a - b).abs() > 1e-9;
            Ok(pairs.map(|(a, b)| a.1.values.iter().zip(&b.1.values).any(differ)).collect())
        };
        let free = moved(Vec::new())?;
        let names =
            Vec::from_iter(truth.parameters().iter().map(|(id, _)| truth.parameter_name(id)));
        for (held, name) in names.iter().enumerate().filter(|(held, _)| free[*held]) {
            let is_tied = self.case.family.contains("shared") && name.contains("sd")
                || self.case.start == bda_model::Initial::Stationary && name == "initial";
            if is_tied {
                continue;
            }
            for (other, has_moved) in moved(vec![name.clone()])?.into_iter().enumerate() {
                let should = free[other] && other != held;
                require!(has_moved == should, "with {name} held, {} is wrong", names[other]);
            }
        }
        let mistyped = moved(vec![format!("transition,{}", names[0])]);
        require!(mistyped.is_err(), "a mistyped name was passed over");
        Ok(())
    }

    /// The moves that are allowed make the states unlike, or leave them alike.
    fn an_order_of_states_is_obeyed_or_refused(&self) -> Outcome {
        if self.case.family != "y:normal" || self.case.moves == Moves::Independent {
            return Ok(());
        }
        for allow in [&["1-2", "2-1"][..], &["2-1"]] {
            let specification = self.with_options(|options| {
                options.order_by = Some("y.sd".into());
                options.timing.allow = allow.iter().map(|each| each.to_string()).collect();
            });
            if let Ok(Model::Hmm(named)) =
                self.data.fit(&specification.unwrap()).map(|fit| fit.model)
            {
                let states = named.state_distributions("y").unwrap_or_default();
                require!(states[0].sd() <= states[1].sd(), "with {allow:?} the order is ignored");
            }
        }
        Ok(())
    }

    fn units_order_and_names_change_nothing(&self) -> Outcome {
        // One column of symbols cannot tell a mixture's components apart, so their draws have no mean. With
        // predictors it barely can, and the likelihood has many peaks at infinite coefficients.
        let case = self.case;
        let is_unidentified = match case.family {
            "y:categorical" => case.method == Method::Gibbs,
            family => ["y:categorical(predictors=z)", "y:ordinal(predictors=z)"].contains(&family),
        };
        if case.moves == Moves::Independent && is_unidentified {
            return Ok(());
        }
        let (other, per_value) = self.data.restated(&self.case);
        let restated = other.fit(&self.case.specification())?.criteria();
        let expected = self.ln_likelihood() + per_value * self.data.counted_values(&self.case);
        let counts = [restated, self.fitted.criteria()].map(|each| each.n_parameters);
        require!(counts[0] == counts[1], "the numbers of parameters are {counts:?}");
        // A mean of few draws is noisy.
        let tolerance = if self.case.method == Method::Gibbs { 3.0 } else { SAME_OPTIMUM };
        require_near("the restated likelihood", restated.ln_likelihood, expected, tolerance)
    }
}
