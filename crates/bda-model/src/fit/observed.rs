//! Fitting a Markov chain by its likelihood, as a hidden Markov model whose every state shows its own symbol.

use bda_conjugate::syntax::DistributionSpec;
use bda_core::usage;
use bda_hmm::{Chain, Fit, Hold, Method, Restriction};
use nalgebra::{DMatrix, DVector};

use super::hmm::chosen_among;
use super::{Details, FittedModel, OnProgress};
use crate::design::Design;
use crate::named::Contexts;
use crate::restriction::require_method;
use crate::{
    Column, Criteria, Dataset, Emission, HmmOptions, MarkovOptions, NamedFit, NamedHmm, Result,
    Schema, Sequences, Specification, Timing,
};

fn is_conjugate((name, prior): &(String, DistributionSpec)) -> bool {
    name == "transitions" && prior.univariate().is_err()
}

impl MarkovOptions {
    /// Whether the chain has no conjugate posterior, and is fitted by maximum likelihood.
    pub(crate) fn is_by_likelihood(&self) -> bool {
        Timing { stays: None, ..self.timing.clone() } != Timing::default()
            || self.timing.asks_for_stays()
            || !self.transition_predictors.is_empty()
            || !self.fix.is_empty()
            || self.method != Method::MaximumLikelihood
            || !self.named_priors().is_empty()
    }

    /// The Dirichlet in every context, which may also be among the `priors`.
    pub(super) fn conjugate_prior(&self) -> Option<&DistributionSpec> {
        self.priors
            .iter()
            .rfind(|each| is_conjugate(each))
            .map(|(_, prior)| prior)
            .or(self.prior.as_ref())
    }

    fn named_priors(&self) -> Vec<(String, DistributionSpec)> {
        self.priors.iter().filter(|each| !is_conjugate(each)).cloned().collect()
    }

    /// The schema of the chain's `column`, given the `symbols` of each column that holds text.
    pub(crate) fn schema(
        &self,
        column: &Column,
        symbols: &dyn Fn(&str) -> Option<Vec<String>>,
    ) -> Result<Schema> {
        let emission = Emission {
            symbols: column.symbols.clone(),
            ..Emission::new("categorical", [&column.name])
        };
        Schema::new(vec![emission], self.transition_predictors.clone())
            .map_err(crate::Error::in_specification)?
            .with_levels(symbols)
    }

    pub(crate) fn fit_by_likelihood(
        &self,
        specification: &Specification,
        data: &Dataset,
        rows: &Sequences,
        on_progress: OnProgress,
    ) -> Result<FittedModel> {
        const WITH: &str =
            "with --continuous, --allow, --ends, --fix, --method or --transition-predictors";
        require_method(self.method, &self.named_priors())?;
        let orders = self.order.clone().unwrap_or(1..=1);
        usage!(
            *orders.start() > 0 && !orders.is_empty(),
            "{WITH}, a chain has --order 1 or more; symbols with no memory are a mixture of one component"
        );
        usage!(
            !self.timing.continuous || orders == (1..=1),
            "a chain in continuous time has --order 1"
        );
        usage!(
            self.conjugate_prior().is_none(),
            "{WITH}, a chain is fitted by its likelihood, and takes a --prior only on single parameters"
        );
        usage!(
            !self.timing.asks_for_stays(),
            "for stays, fit an hmm with the symbols as its labels too"
        );
        let symbols = data.columns[0].symbols.clone().unwrap_or_default();
        let schema =
            self.schema(&data.columns[0], &|name| data.symbols(name).map(<[_]>::to_vec))?;
        let options = HmmOptions {
            absorbing: self.absorbing.clone(),
            only_declared_absorbing: self.only_declared_absorbing,
            standard_errors: self.standard_errors,
            timing: self.timing.clone(),
            fix: self.fix.clone(),
            method: self.method,
            prior: self.named_priors(),
            ..HmmOptions::default()
        };

        bda_hmm::internal::require_symbol_rows(rows.rows().columns(0..1), symbols.len())?;
        if rows.rows().column(0).iter().all(|symbol| symbol.is_nan()) {
            return Err(crate::Error::Column { column: 0, cause: "has no values".into() });
        }
        let labels =
            rows.rows().column(0).iter().map(|&symbol| (!symbol.is_nan()).then_some(symbol as u32));
        let labelled = &rows.borrowed().with_labels(&labels.collect::<Vec<_>>())?;

        let blank = self
            .timing
            .apply(options.with_absorbing(Fit::new(), &symbols)?, &schema, &symbols)?
            .transition_predictors(schema.transition_regressors().len());
        let identity = Contexts::of_symbols(symbols.len()).emissions(symbols.len())?;
        let first_order = Design::new(&schema)
            .run(labelled, |design| blank.blank(identity, design))?
            .chain()
            .clone();

        let condition_on = specification.condition_on.unwrap_or(0).max(*orders.end());
        let mut of_order = |order: usize| {
            let contexts = Contexts::allowed_by(&first_order, order)?;
            let (chain, fit, rows) = match order {
                1 => (
                    resembling(&first_order, rows)?,
                    options.with_absorbing(Fit::new(), &symbols)?,
                    labelled,
                ),
                _ => (contexts.chain_like(&first_order, rows)?, Fit::new(), rows),
            };
            // The start and the opening moves are no part of the likelihood, so holding them conditions on the first rows.
            let holds = contexts
                .openings()
                .map(|state| Hold::Transitions(Some(state)))
                .chain([Hold::Initial]);
            let fit = holds.fold(fit, Fit::hold).condition_on(if condition_on > order {
                condition_on
            } else {
                0
            });
            let start = NamedHmm::observed_in(schema.clone(), contexts, chain)?;
            options.refine_observed(&start, fit.on_progress(&mut *on_progress), rows, condition_on)
        };
        let fit = chosen_among(orders.clone().map(&mut of_order).collect::<Result<_>>()?);
        let rows = if fit.model.order() == 1 { labelled } else { rows };
        let mut fitted = options.conclude(fit, specification.level, data, rows)?;
        if let (Details::Hmm(details), 2..) = (&mut fitted.details, *orders.end()) {
            details.size_name = "order";
            fitted
                .candidates
                .iter_mut()
                .zip(orders)
                .for_each(|(candidate, order)| candidate.size = order);
        }
        Ok(fitted)
    }
}

impl HmmOptions {
    /// Fits a Markov chain from `start`, and scores it given the first `condition_on` rows of each sequence.
    fn refine_observed(
        &self,
        start: &NamedHmm,
        fit: Fit,
        rows: &Sequences,
        condition_on: usize,
    ) -> Result<NamedFit> {
        let glossary = start.glossary();
        let mut fit = self.restricted(fit, start.schema(), &glossary)?.method(self.method);
        if self.method == Method::Map {
            // What each state shows is no parameter, and must get no default prior.
            fit = fit.restrict("emissions", Restriction::Held);
        }
        let mut fit = start.refine(fit, rows).map_err(|error| glossary.restate(error))?;
        let score = fit.model.score(rows, condition_on)?;
        let criteria = &mut fit.fits.candidates[0].criteria;
        *criteria = Criteria::new(score.ln_likelihood, criteria.n_parameters, score.n_observations);
        Ok(fit)
    }
}

/// A `blank` chain of order 1, made to move about as the symbols of `rows` do.
fn resembling(blank: &Chain, rows: &Sequences) -> Result<Chain> {
    let (starts, moves) = successions(rows, blank.states());
    Ok(blank.resembling(&starts, &moves)?.with_initial(&starts / starts.sum()))
}

/// How often each symbol starts a sequence, and follows each other. Nothing is left impossible.
fn successions(rows: &Sequences, symbols: usize) -> (DVector<f64>, DMatrix<f64>) {
    let share = 1.0 / symbols as f64;
    let (mut starts, mut moves) =
        (DVector::repeat(symbols, share), DMatrix::repeat(symbols, symbols, share));
    for (sequence, own) in rows.ranges().enumerate() {
        let seen = rows.rows().column(0)[own].iter().filter(|value| !value.is_nan());
        seen.map(|&value| value as usize).fold(None, |last, symbol| {
            *last.map_or(&mut starts[symbol], |last| &mut moves[(last, symbol)]) +=
                rows.weight(sequence);
            Some(symbol)
        });
    }
    (starts, moves)
}
