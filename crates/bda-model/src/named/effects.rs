//! How each state's mean, each probability of a move and each mean stay changes with each predictor.

use bda_core::Univariate;
use bda_core::distribution::Normal;
use bda_core::parameters::Link;
use bda_data::Term;
use bda_hmm::{Hmm, StandardError};

use super::fit::{NamedFit, draws_from};
use crate::{Column, Emission};
use crate::{Result, Sequences};

/// The values of a numeric predictor that a curve passes through.
const POINTS: usize = 49;
/// The most moves that have a curve, and the most outcomes of one family that have an effect.
const MOVES: usize = 12;

/// Some figures of a model against one predictor. The others are at their means, with one trial or
/// one unit of exposure.
#[derive(Debug, Clone, PartialEq)]
pub struct Effect {
    /// The predictor.
    pub predictor: Column,
    /// Its values: over the range of the data, or else the index of each level.
    pub values: Vec<f64>,
    /// The column whose mean each curve gives, or `P(column = symbol)`, or `stay`. If there is none, they give the probabilities of moves.
    pub response: Option<String>,
    /// The name of each state or move, and at each value its estimate and the ends of its interval.
    /// These are NaN if the data do not determine it.
    pub curves: Vec<(String, Vec<[f64; 3]>)>,
}

/// What some curves describe.
#[derive(Clone, Copy)]
enum Subject {
    /// A response or a symbol of a block of the emissions.
    Emission {
        block: usize,
        outcome: usize,
    },
    Moves,
    Stays,
}

/// The scale on which the mean of an `emission` is nearly normal.
fn link_of(emission: &Emission) -> Link {
    match emission.family.as_str() {
        "bernoulli" | "binomial" | "beta" | "categorical" | "ordinal" | "multinomial" => {
            Link::Logit
        }
        "poisson" | "negative-binomial" | "exponential" | "gamma" | "log-normal" | "weibull" => {
            Link::Log
        }
        _ => Link::Identity,
    }
}

impl NamedFit {
    /// The effect of each predictor on the data that were fitted, with pointwise intervals that hold
    /// `level`: by the delta method or from the posterior's spread, on the scale of the link.
    ///
    /// # Errors
    /// If the data do not suit the model, or `level` is not a probability.
    pub fn effects(&self, data: &Sequences, level: f64) -> Result<Vec<Effect>> {
        let (named, best, names) = (&self.model, self.fits.best(), self.model.state_labels());
        let (schema, hmm, design) = (&named.schema, &named.hmm, named.design.apply(data)?);
        let reach =
            Normal::default().quantile(0.5 + 0.5 * bda_core::require::probability("level", level)?);
        let present =
            |values: &[f64]| Vec::from_iter(values.iter().copied().filter(|x| !x.is_nan()));
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        let means: Vec<_> =
            (0..hmm.width()).map(|column| mean(present(design.rows().column(column)))).collect();
        let pairs =
            named.sources().into_iter().flat_map(|from| (0..names.len()).map(move |to| (from, to)));
        let moves: Vec<_> = pairs
            .filter(|&(from, to)| from != to && hmm.transitions()[(from, to)] > 0.0)
            .take(MOVES)
            .collect();

        // For each effect: its subject, its link, and the model's row at each value.
        let (mut effects, mut plans) = (Vec::new(), Vec::new());
        let blocks = schema.emissions().iter().enumerate().flat_map(|(block, own)| {
            let outcomes = own.symbols.as_ref().unwrap_or(&own.columns).len().min(MOVES);
            (0..outcomes)
                .map(move |outcome| (Subject::Emission { block, outcome }, &own.predictors[..]))
        });
        let of_chain = [
            (Subject::Moves, schema.transition_predictors()),
            (Subject::Stays, schema.stay_predictors()),
        ];
        let of_moves = hmm.emissions().width()..hmm.width() - hmm.chain().stay_centres().len();
        for (subject, terms) in blocks.chain(of_chain) {
            let is_used =
                |(_, column): &(usize, Column)| Term::columns(terms).contains(&column.name);
            for (index, predictor) in schema.columns().into_iter().enumerate().filter(is_used) {
                let seen = present(data.rows().column(index));
                let [low, high] =
                    [f64::min, f64::max].map(|end| seen.iter().copied().fold(f64::NAN, end));
                let values: Vec<_> = match &predictor.symbols {
                    Some(levels) => (0..levels.len()).map(|level| level as f64).collect(),
                    None => (0..POINTS)
                        .map(|point| low + (high - low) * point as f64 / (POINTS - 1) as f64)
                        .collect(),
                };
                let row_at = |mut row: Vec<f64>| {
                    row.iter_mut()
                        .zip(&means)
                        .filter(|(x, _)| x.is_nan())
                        .for_each(|(x, mean)| *x = *mean);
                    let block = match subject {
                        Subject::Emission { block, .. } => block,
                        Subject::Moves => return row[of_moves.clone()].to_vec(),
                        Subject::Stays => return row.split_off(of_moves.end),
                    };
                    let columns =
                        hmm.emissions().layout().nth(block).map_or(0..0, |(_, columns)| columns);
                    let emission = &schema.emissions()[block];
                    if emission.trials.is_some() || emission.exposure.is_some() {
                        row[columns.end - 1] = 1.0;
                    }
                    if emission.family == "multinomial" {
                        row[columns.start..][..emission.columns.len()].fill(0.0);
                        row[columns.start] = 1.0;
                    }
                    row[columns].to_vec()
                };
                let (link, response) = match subject {
                    Subject::Emission { block, outcome } => {
                        let own = &schema.emissions()[block];
                        let response = match &own.symbols {
                            Some(symbols) => {
                                format!("P({} = {})", own.columns[0], symbols[outcome])
                            }
                            None => own.columns[outcome].clone(),
                        };
                        (link_of(own), Some(response))
                    }
                    Subject::Moves => (Link::Logit, None),
                    Subject::Stays => (Link::Log, Some("stay".into())),
                };
                plans.push((
                    subject,
                    link,
                    Vec::from_iter(
                        named.design.rows_along(index, &values, data).into_iter().map(row_at),
                    ),
                ));
                let curves = match response {
                    Some(_) => names.iter().map(|name| (name.clone(), Vec::new())).collect(),
                    None => moves
                        .iter()
                        .map(|&(from, to)| (format!("{} → {}", names[from], names[to]), Vec::new()))
                        .collect(),
                };
                effects.push(Effect { predictor, values, response, curves });
            }
        }
        if effects.is_empty() {
            return Ok(effects);
        }

        let figures = |model: &Hmm| {
            let mut figures = Vec::new();
            for ((subject, link, rows), effect) in plans.iter().zip(&effects) {
                let figure = |curve: usize, row: &[f64]| match *subject {
                    Subject::Emission { block, outcome }
                        if schema.emissions()[block].symbols.is_some() =>
                    {
                        let own = model.emissions().blocks[block].marginal(curve, 0, row);
                        own.map_or(f64::NAN, |own| own.pdf(outcome as f64))
                    }
                    Subject::Emission { block, outcome } => {
                        let own = model.emissions().blocks[block].marginal(curve, outcome, row);
                        own.map_or(f64::NAN, |own| own.mean().unwrap_or_else(|| own.median()))
                    }
                    Subject::Moves => model.chain().transitions_at(row)[moves[curve]],
                    Subject::Stays => {
                        let further = model.chain().stay_at(curve, row).and_then(|own| own.mean());
                        1.0 + further.unwrap_or(f64::NAN)
                    }
                };
                (0..effect.curves.len()).for_each(|curve| {
                    figures.extend(rows.iter().map(|row| link.apply(figure(curve, row))))
                });
            }
            figures
        };
        let estimates = figures(hmm);
        let variances = match &best.posterior {
            Some(posterior) => {
                let draws: Vec<_> = draws_from(&posterior.form, hmm)?.iter().map(figures).collect();
                let variance = |(place, own): (usize, &f64)| {
                    mean(draws.iter().map(|draw| (draw[place] - own).powi(2)).collect())
                };
                estimates.iter().enumerate().map(variance).collect()
            }
            None => match best.standard_errors_of(&design, &figures) {
                Ok(errors) => errors
                    .into_iter()
                    .map(|error| match error {
                        StandardError::Undetermined => f64::NAN,
                        error => error.value().unwrap_or(0.0).powi(2),
                    })
                    .collect(),
                Err(_) => vec![f64::NAN; estimates.len()],
            },
        };
        let mut points = estimates.into_iter().zip(variances);
        for (effect, (.., link, rows)) in effects.iter_mut().zip(&plans) {
            for (_, curve) in &mut effect.curves {
                curve.extend(points.by_ref().take(rows.len()).map(|(eta, variance)| {
                    let half =
                        if variance.is_finite() { reach * variance.sqrt() } else { f64::NAN };
                    [eta, eta - half, eta + half].map(|eta| link.invert(eta))
                }));
            }
        }
        for (effect, (subject, ..)) in effects.iter_mut().zip(&plans) {
            let is_silent = |state: usize| match *subject {
                Subject::Emission { block, .. } => {
                    hmm.emissions().visibility.is_silent(block, state)
                }
                Subject::Moves => false,
                Subject::Stays => hmm.chain().stay_at(state, hmm.chain().stay_centres()).is_none(),
            };
            let mut states = 0..;
            effect.curves.retain(|_| !states.next().is_some_and(is_silent));
        }
        effects.retain(|effect| !effect.curves.is_empty());
        Ok(effects)
    }
}
