//! Fitting a hidden Markov model or a mixture from its specification.

use std::ops::RangeInclusive;

use bda_conjugate::syntax::{DistributionSpec, dirichlet_shapes};
use bda_core::report::{Report, counted, fixed, quoted};
use bda_core::usage;
use bda_hmm::internal::Durations;
use bda_hmm::{
    Absorption, ByParameter, Chain, Draws, Fit, Fitted, Method, Prior, Selection, StandardError,
    Stop, Topology,
};
use nalgebra::{DMatrix, DVector};
use serde_json::{Value, json};

use super::labels::{Labels, numbered_after};
use super::timing::state_called;
use super::{
    AbsorptionSummary, Candidate, Details, FittedModel, OnProgress, Reported, hmm_estimates,
    hmm_tables, object,
};
use crate::figure::{self, Figure};
use crate::restriction::Glossary;
use crate::{
    Column, Dataset, Emission, HmmOptions, Initial, Model, NamedFit, NamedHmm, ParameterId, Schema,
    Specification, Warning, advice,
};
use crate::{Error, Estimate, Result, Sequences, Series};

/// What is reported of a hidden Markov model or a mixture alone.
#[derive(Debug, Clone)]
pub struct HmmDetails {
    /// The chosen model, and the fit of each size.
    pub fit: NamedFit,
    /// What was maximised or sampled.
    pub method: Method,
    /// The standard errors or the intervals.
    pub uncertainty: Uncertainty,
    /// The chain, with any predictors averaged over the data.
    pub average: Chain,
    /// The mean stay in each state. If the chain has predictors and an absorbing state, it is the mean
    /// of each sequence's own figure, and otherwise that of the `average` chain.
    pub dwell_times: DVector<f64>,
    /// In continuous time, the [expected time](Chain::expected_times) in each state, likewise.
    pub expected_times: Option<DMatrix<f64>>,
    /// The states that are never left, or never seen to be.
    pub absorption: AbsorptionSummary,
    /// In continuous time, what one unit of it is called.
    pub time_unit: String,
    /// For each column of numbers, its name and its mean and sd in each state, or NaN. Any columns
    /// that it depends on are at typical values.
    pub moments: Vec<(String, Vec<[f64; 2]>)>,
    /// The standard error of each figure that follows from the chain, if the parameters have theirs.
    pub(super) derived_errors: Vec<StandardError>,
    pub(super) level: f64,
    /// What the size of each candidate counts.
    pub(super) size_name: &'static str,
    /// The priors that were given by name, as they were written.
    named_priors: Vec<(String, String)>,
}

/// What is known of the error of each estimate.
#[derive(Debug, Clone, PartialEq)]
pub enum Uncertainty {
    /// Nothing.
    Unknown,
    /// Its standard error.
    Errors(ByParameter<StandardError>),
    /// Its central interval, and the probability that each holds.
    Intervals(ByParameter<Option<[f64; 2]>>, f64),
}

impl HmmOptions {
    pub(crate) fn is_mixture(&self) -> bool {
        self.topology == Topology::Independent
    }

    /// The column of labels: the one that is given, or else that of the model to start from.
    pub(crate) fn label_column(&self) -> Option<&str> {
        self.labels.as_deref().or_else(|| self.init.as_ref()?.label_column())
    }

    pub(crate) fn columns(
        &self,
        emissions: &[Emission],
        is_text: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Column>> {
        self.check()?;
        let mut columns = match self.start(emissions)? {
            Some(start) => start.schema().columns(),
            None => self.schema(emissions, &|name| is_text(name).then(Vec::new))?.columns(),
        };
        columns.extend(self.label_column().map(|name| Column::given(name, Some(Vec::new()))));
        Ok(columns)
    }

    /// Refuses an option that would be ignored.
    fn check(&self) -> Result<()> {
        let has_prior = !self.prior.is_empty() || self.sticky.is_some();
        let has_posterior = matches!(self.method, Method::Variational | Method::Gibbs);
        usage!(
            !has_prior || self.method != Method::MaximumLikelihood,
            "a prior needs --method map, vb or gibbs"
        );
        usage!(self.draws.is_none() || self.method == Method::Gibbs, "draws need --method gibbs");
        usage!(
            !(has_posterior && self.standard_errors),
            "this --method gives intervals in place of --standard-errors"
        );
        usage!(
            self.em_steps.is_none() || self.max_steps.is_none(),
            "--em-steps leaves no use for --max-steps"
        );
        let has_search = self.starts.is_some() || self.topology == Topology::LeftRight;
        usage!(
            self.init.is_none() || !has_search,
            "--init is the only start, and has its own topology"
        );
        Ok(())
    }

    /// The schema of `emissions`, given the `symbols` of each column that holds text.
    fn schema(
        &self,
        emissions: &[Emission],
        symbols: &dyn Fn(&str) -> Option<Vec<String>>,
    ) -> Result<Schema> {
        let complete = |emission: &Emission| {
            let (mut emission, symbols) =
                (emission.clone(), emission.columns.first().and_then(|name| symbols(name)));
            if emission.family.is_empty() {
                emission.family = if symbols.is_some() { "categorical" } else { "normal" }.into();
            }
            if emission.takes_symbols() {
                emission.symbols = emission.symbols.or(symbols).or(Some(Vec::new()));
            }
            emission.with_lags_as_terms()
        };
        emissions
            .iter()
            .map(complete)
            .collect::<Result<_>>()
            .and_then(|all| {
                Schema::new(all, self.transition_predictors.clone())?
                    .with_stay_predictors(self.timing.stay_predictors().to_vec())
            })
            .map_err(Error::in_specification)?
            .with_levels(symbols)
    }

    /// The model of `init`, which the other options may repeat or add to, but not contradict.
    fn start(&self, emissions: &[Emission]) -> Result<Option<NamedHmm>> {
        let start = match &self.init {
            None => return Ok(None),
            Some(Model::Hmm(start)) if start.hmm().chain().has_moves() != self.is_mixture() => {
                start
            }
            Some(other) => {
                let kind = other.title();
                return Err(Error::Invalid(format!(
                    "--init holds a {kind}, which this fit cannot start from"
                )));
            }
        };
        let (schema, states) = (start.schema(), start.hmm().states());
        usage!(
            self.states.as_ref().is_none_or(|asked| *asked == (states..=states)),
            "--init has {states} states, so the fit can have no other number"
        );
        let predictors = schema.transition_predictors();
        usage!(
            self.transition_predictors.is_empty() || self.transition_predictors == predictors,
            "--init has other --transition-predictors"
        );
        let mut blocks = schema.emissions().to_vec();
        for given in emissions {
            for name in &given.columns {
                let block = &mut blocks[schema.block_of(name).map_err(Error::in_specification)?];
                usage!(
                    given.family.is_empty() || given.family == block.family,
                    "--init makes {} {}, not {}",
                    quoted(name),
                    block.family,
                    given.family
                );
                usage!(
                    given.symbols.is_none() || given.symbols == block.symbols,
                    "--init has another order of the symbols of {}",
                    quoted(name)
                );
                let given = Emission { family: block.family.clone(), ..given.clone() }
                    .with_lags_as_terms()?;
                *block = block.with_options(given.options())?;
            }
        }
        if blocks == schema.emissions() {
            return Ok(Some(start.clone()));
        }
        let changed = NamedHmm::new(
            Schema::new(blocks, predictors.to_vec())?
                .with_stay_predictors(schema.stay_predictors().to_vec())?
                .with_levels(|name| schema.levels().get(name).cloned())?,
            start.hmm(),
        )?;
        let mut names = start.state_names().map(<[_]>::to_vec).into_iter();
        names.try_fold(changed, NamedHmm::with_state_names).map(Some)
    }

    /// The conjugate priors, and the others, which are on parameters by name.
    fn priors(&self, schema: &Schema) -> Result<(Prior, Vec<&(String, DistributionSpec)>)> {
        let mut by_name = Vec::new();
        let mut prior = self.sticky.into_iter().fold(Prior::new(), Prior::sticky);
        for given @ (target, written) in &self.prior {
            let is_named = |emission: &Emission| {
                let is_target = |name: &String| name.to_lowercase() == target.to_lowercase();
                emission.columns.iter().any(is_target) || is_target(&emission.columns.join(","))
            };
            let block = schema
                .block_of(target)
                .ok()
                .or_else(|| schema.emissions().iter().position(is_named));
            let is_dirichlet = written.single().is_ok_and(|call| call.name == "dirichlet");
            let shapes = || dirichlet_shapes(written).map_err(Error::from);
            prior = match (target.as_str(), block) {
                (_, Some(block)) => schema.with_prior(prior, block, written),
                ("initial" | "weights", _) if is_dirichlet => {
                    shapes().map(|shapes| prior.initial(shapes))
                }
                ("transitions", _) if is_dirichlet => {
                    shapes().map(|shapes| prior.transitions(shapes))
                }
                _ => {
                    by_name.push(given);
                    continue;
                }
            }
            .map_err(|error| error.within(&format!("the --prior on {}", quoted(target))))?;
        }
        Ok((prior, by_name))
    }

    /// The library's `options`, with all that is held, tied or given a prior by a name in the `glossary`.
    pub(super) fn restricted<'a>(
        &self,
        options: Fit<'a>,
        schema: &Schema,
        glossary: &Glossary,
    ) -> Result<Fit<'a>> {
        let mut restrictions = glossary.fixed(&self.fix, self.init.is_some())?;
        for (name, prior) in self.priors(schema)?.1 {
            restrictions.extend(glossary.with_prior(name, prior)?);
        }
        Ok(restrictions
            .into_iter()
            .fold(options, |options, (path, restriction)| options.restrict(path, restriction)))
    }

    pub(super) fn with_absorbing<'a>(&self, mut fit: Fit<'a>, names: &[String]) -> Result<Fit<'a>> {
        if self.only_declared_absorbing {
            fit = fit.only_declared_absorbing();
        }
        self.absorbing
            .iter()
            .try_fold(fit, |fit, name| Ok(fit.absorbing(state_called("absorbing", name, names)?)))
    }

    /// The library's options, for a model whose first states have these `names`.
    fn options<'a>(
        &self,
        schema: &Schema,
        start: Option<&NamedHmm>,
        names: &[String],
    ) -> Result<Fit<'a>> {
        let mut fit =
            Fit::new().topology(self.topology).method(self.method).prior(self.priors(schema)?.0);
        if self.initial == Initial::Stationary {
            fit = fit.stationary();
        }
        if let Some(written) = &self.order_by {
            let (response, figure) = schema.figure(written).map_err(Error::in_specification)?;
            fit = fit.order_by(response, figure);
        }
        fit = self.with_absorbing(fit, names)?;
        match start {
            Some(start) => self.timing.require_true_of(start)?,
            None => fit = self.timing.apply(fit, schema, names)?,
        }

        fit = self.starts.into_iter().fold(fit, Fit::starts);
        fit = self.em_steps.into_iter().fold(fit, Fit::em_steps);
        fit = self.max_steps.into_iter().fold(fit, Fit::max_steps);
        Ok(self.draws.into_iter().fold(fit, Fit::draws))
    }

    pub(crate) fn fit(
        &self,
        specification: &Specification,
        data: &Dataset,
        rows: &Sequences,
        on_progress: OnProgress,
    ) -> Result<FittedModel> {
        let start = self.start(&specification.emissions)?;
        let schema = match &start {
            Some(start) => start.schema().clone(),
            None => {
                require_categories(&specification.emissions, data)?;
                self.schema(&specification.emissions, &|name| {
                    data.symbols(name).map(<[_]>::to_vec)
                })?
            }
        };
        let width = schema.columns().len();
        let labels = Labels::read(self, rows, &data.columns, width)?;
        let usual = start.as_ref().map_or_else(|| labels.states(), |start| start.hmm().states());
        let states = self.states.clone().unwrap_or(usual..=usual);

        // Where names or the labels' places depend on the number of states, each number is fitted apart.
        let has_names = !self.fix.is_empty() || !self.priors(&schema)?.1.is_empty();
        let is_apart = !states.is_empty()
            && *states.end() <= bda_hmm::MAX_STATES
            && (has_names || !labels.have_fixed_places(*states.start(), self.topology));
        let ranges: Vec<_> = match is_apart {
            true => states.clone().map(|count| count..=count).collect(),
            false => vec![states],
        };
        let is_compared = ranges.len() > 1;
        let mut fit_named = |states: RangeInclusive<usize>,
                             names: Vec<String>|
         -> Result<NamedFit> {
            let rows = labels.attached(rows.leading_columns(width), &names)?;
            let mut options = self.options(&schema, start.as_ref(), &names)?;
            options.is_candidate = is_compared;
            let mut options = options
                .seed(specification.seed)
                .condition_on(specification.condition_on.unwrap_or(0));
            let mut glossary = Glossary(Vec::new());
            if has_names {
                let blank = start.clone().map_or_else(
                    || schema.blank_model(options.clone(), *states.end(), &rows),
                    Ok,
                )?;
                let names = numbered_after(names.clone(), blank.hmm().states());
                glossary = blank.with_state_names(names)?.glossary();
                options = self.restricted(options, &schema, &glossary)?;
            }
            let options = options.on_progress(&mut *on_progress);
            let fit = match &start {
                Some(start) => start.refine(options, &rows),
                None => schema.fit(options, states, &rows),
            };
            let mut fit = fit.map_err(|error| glossary.restate(error))?;
            let names = numbered_after(names, fit.model.hmm().states());
            if let Some(column) = self.label_column() {
                fit.model = fit.model.remembering_labels(column, &labels.named_by_column(&names));
            }
            if self.label_column().is_some() || names != fit.model.state_labels() {
                fit.model = fit.model.with_state_names(names)?;
            }
            Ok(fit)
        };
        let mut fits = Vec::new();
        for states in ranges {
            let namings = match start.as_ref().and_then(NamedHmm::state_names) {
                Some(names) => labels.require_among(names).map(|()| vec![names.to_vec()])?,
                None if start.is_some() => vec![labels.in_first_states(usual)?],
                None => labels.namings(*states.start(), self.topology, rows)?,
            };
            fits.push(likeliest(
                namings.into_iter().map(|names| fit_named(states.clone(), names)),
            )?);
        }
        let fit = chosen_among(fits);
        let rows = labels.attached(rows.leading_columns(width), &fit.model.state_labels())?;
        let guessed_orders = advice::alphabetical_orders(&fit.model, &specification.emissions);
        let mut fitted = self.conclude(fit, specification.level, data, &rows)?;
        fitted.warnings.extend(guessed_orders);
        Ok(fitted)
    }

    pub(super) fn conclude(
        &self,
        fit: NamedFit,
        level: f64,
        data: &Dataset,
        rows: &Sequences,
    ) -> Result<FittedModel> {
        let (named, best) = (&fit.model, fit.fits.best());
        let (names, mut warnings) = (named.state_labels(), Vec::new());
        // Away from an optimum, standard errors and the support for a row mean little.
        let is_optimum = self.em_steps.is_none() && best.stop != Stop::Interrupted;
        let mut derived_errors = Vec::new();
        let uncertainty = match &best.posterior {
            Some(posterior) => Uncertainty::Intervals(posterior.intervals(level)?, level),
            None if self.standard_errors || is_optimum && best.has_cheap_standard_errors() => {
                // The fit is worth having even without them.
                let warn = |cause: &Error| {
                    warnings.push(Warning::NoStandardErrors { cause: cause.to_string() })
                };
                let (errors, derived) =
                    fit.all_standard_errors(rows).inspect_err(warn).ok().unzip();
                derived_errors = derived.unwrap_or_default();
                errors.map_or(Uncertainty::Unknown, Uncertainty::Errors)
            }
            None => Uncertainty::Unknown,
        };
        warnings.extend(
            best.collapsed.iter().map(|&state| Warning::Collapsed { state: names[state].clone() }),
        );

        if !best.widened.is_empty() {
            let states = best.widened.iter().map(|&state| names[state].clone()).collect();
            warnings.push(Warning::Widened { states });
        }

        let average = named.average_chain(rows)?;
        if is_optimum && !named.hmm().chain().is_event_history() {
            self.timing.require_visits(&average, rows, &names)?;
        }
        let mut absorption = AbsorptionSummary::default();
        let durations = named.durations(rows)?;
        let absorbing = durations.as_ref().map_or(&[][..], |found| &found.absorbing);
        let absorbed =
            named.long_contexts().map_or_else(Vec::new, |contexts| contexts.absorbed(&average));
        let others = || {
            (0..names.len()).filter(|state| !absorbing.contains(state) && !absorbed.contains(state))
        };
        if let Some(Durations { absorption: from, .. }) = &durations {
            let name = |state: &usize| {
                let symbol = absorbed.contains(state).then(|| named.last_symbol(*state));
                symbol.unwrap_or(&names[*state]).to_owned()
            };
            // A symbol is absorbing from its first row, some steps before it fills the context.
            let on_entry = |mut figures: Absorption| {
                let ends = absorbing.iter().zip(&figures.probabilities);
                let early: f64 =
                    ends.filter(|(end, _)| absorbed.contains(end)).map(|(_, p)| p).sum();
                figures.mean_steps -= early * named.order().saturating_sub(1) as f64;
                figures
            };
            absorption.absorbing = absorbing.iter().map(name).collect();
            absorption.from = others()
                .map(|state| (names[state].clone(), on_entry(from[state].clone())))
                .collect();
        }
        if is_optimum && average.states() > 1 && (!average.models_lengths() || named.is_observed())
        {
            let unseen = named.unsupported_states(rows)?;
            let is_unsupported =
                |state: &usize| unseen.contains(state) && !best.holds_moves(*state);
            absorption.unsupported =
                others().filter(is_unsupported).map(|state| names[state].clone()).collect();
        }
        warnings.extend(absorption.warning());
        let (dwell_times, expected_times) = match durations {
            Some(found) => (found.dwell_times, found.expected_times),
            None => (average.dwell_times(), average.expected_times().ok()),
        };

        let (model, stop, chosen) = (Model::Hmm(named.clone()), best.stop, fit.fits.chosen);
        let candidates =
            fit.fits.candidates.iter().map(|each| candidate(each, fit.fits.best())).collect();
        let moments = fit.moments(rows)?;
        // Where states are stages, their levels are what is wanted.
        if self.topology == Topology::Full && !self.is_mixture() {
            warnings.extend(advice::wandering(named, data, rows));
        }
        warnings.extend(advice::short_runs(named, data));

        let time_unit = match (data.index.spacing.unit, &data.index.time) {
            (Some(unit), _) => unit.name().to_owned(),
            (None, column) => format!("unit of {}", column.as_deref().unwrap_or("time")),
        };
        let written =
            |(name, prior): &(String, DistributionSpec)| (name.clone(), prior.to_string());
        let named_priors = self.priors(named.schema())?.1.into_iter().map(written).collect();
        let details = Details::Hmm(HmmDetails {
            size_name: if self.is_mixture() { "components" } else { "states" },
            time_unit,
            named_priors,
            derived_errors,
            level,
            moments,
            fit,
            method: self.method,
            uncertainty,
            average,
            dwell_times,
            expected_times,
            absorption,
        });
        let mut fitted =
            FittedModel { candidates, chosen, ..FittedModel::new(model, details, stop, data) };
        fitted.warnings.extend(warnings);
        Ok(fitted)
    }
}

/// Refuses text that hardly repeats, unless its family was given. Dates, and numbers with units,
/// would otherwise pass for categories.
fn require_categories(emissions: &[Emission], data: &Dataset) -> Result<()> {
    const FEW_SYMBOLS: usize = 20;
    for (column, Column { name, symbols, .. }) in data.columns.iter().enumerate() {
        let is_guessed =
            |emission: &Emission| emission.family.is_empty() && emission.columns.contains(name);
        if let Some(symbols) = symbols
            && symbols.len() > FEW_SYMBOLS.max(data.sequences.len() / 2)
            && emissions.iter().any(is_guessed)
        {
            let cause = format!(
                "holds text that hardly repeats, such as {}; if it is categories, say so with --column '{name}:categorical'",
                quoted(&symbols[0])
            );
            return Err(Error::Column { column, cause });
        }
    }
    Ok(())
}

/// The one of some `fits` of one size whose likelihood is highest, or else the first error.
fn likeliest(fits: impl Iterator<Item = Result<NamedFit>>) -> Result<NamedFit> {
    let value = |fit: &Result<NamedFit>| {
        fit.as_ref().map_or(f64::NEG_INFINITY, |fit| fit.fits.best().criteria.ln_likelihood)
    };
    fits.reduce(|best, other| if value(&other) > value(&best) { other } else { best })
        .expect("the states can be named in at least one way")
}

/// One fit with the candidates of all the `fits`, of which there is one, or one for each size.
pub(super) fn chosen_among(mut fits: Vec<NamedFit>) -> NamedFit {
    if fits.len() == 1 {
        return fits.remove(0);
    }
    let selection = Selection::of(fits.iter().map(|fit| fit.fits.best().clone()).collect());
    NamedFit { model: fits.swap_remove(selection.chosen).model, fits: selection }
}

fn candidate(fit: &Fitted, best: &Fitted) -> Candidate {
    let flaws = [
        (!fit.collapsed.is_empty(), "collapsed"),
        (!fit.widened.is_empty(), "too few rows"),
        (fit.penalty > best.penalty && fit.criteria.bic < best.criteria.bic, "narrow by chance"),
        (Warning::of_stop(fit.stop).is_some(), "not converged"),
    ];
    Candidate {
        elbo: fit.posterior.as_ref().and_then(|posterior| posterior.elbo()),
        flaw: flaws.into_iter().find_map(|(has, flaw)| has.then_some(flaw)),
        ..Candidate::new(fit.model.states(), fit.criteria)
    }
}

impl HmmDetails {
    /// The draws of Gibbs sampling.
    pub fn draws(&self) -> Option<&Draws> {
        self.fit.fits.best().posterior.as_ref()?.draws()
    }

    /// What people call each column of the [`draws`](Self::draws).
    #[doc(hidden)]
    pub fn draw_names(&self) -> Vec<String> {
        self.draws()
            .into_iter()
            .flat_map(|draws| &draws.names)
            .map(|path| self.name(path))
            .collect()
    }

    pub(super) fn name(&self, path: &str) -> String {
        self.fit.model.parameter_name(&ParameterId::at(path))
    }

    fn priors(&self) -> impl Iterator<Item = (String, &str)> {
        let conjugate = self
            .fit
            .fits
            .best()
            .priors
            .iter()
            .map(|(path, prior)| (self.name(path), prior.as_str()));
        conjugate
            .chain(self.named_priors.iter().map(|(name, prior)| (name.clone(), prior.as_str())))
    }
}

impl Reported for HmmDetails {
    fn method(&self) -> &'static str {
        match self.method {
            Method::MaximumLikelihood => "maximum likelihood",
            Method::Map => "posterior mode",
            Method::Variational => "variational Bayes",
            Method::Gibbs => "Gibbs sampling",
        }
    }

    fn size_name(&self) -> &'static str {
        self.size_name
    }

    fn remarks(&self, stop: Stop) -> Vec<String> {
        let search = match (self.draws(), self.fit.fits.best().starts) {
            (Some(draws), _) => format!(
                "Sampling: {} in {}; largest R-hat {}, smallest effective size {}",
                counted(draws.values.nrows(), "draw"),
                counted(draws.chains, "chain"),
                fixed(draws.max_rhat, 3),
                fixed(draws.min_ess, 0)
            ),
            (None, Some(starts)) => format!(
                "Search: {stop}; of {}, the best {} were finished and {} agreed",
                counted(starts.tried, "start"),
                starts.finished,
                starts.agreed
            ),
            (None, None) => format!("Search: {stop}, from one start"),
        };
        self.priors()
            .map(|(name, prior)| format!("Prior on {name}: {prior}"))
            .chain([search])
            .collect()
    }

    fn estimates(&self, most: usize) -> Vec<Estimate> {
        hmm_estimates::table(self, most)
    }

    fn add_tables(&self, report: &mut Report) {
        hmm_tables::add(self, report);
    }

    fn named_draws(&self) -> Option<(&Draws, Vec<String>)> {
        Some((self.draws()?, self.draw_names()))
    }

    fn figure(&self, model: &Model, series: &Series, level: f64) -> Result<Figure> {
        figure::states(self, model, series, level)
    }

    fn to_json(&self) -> Result<Value> {
        let (named, best, mut json) =
            (&self.fit.model, self.fit.fits.best(), serde_json::Map::new());
        json.extend(best.starts.map(|starts| ("starts".into(), json!(starts))));
        if !best.priors.is_empty() {
            json.insert("priors".into(), self.priors().collect());
        }
        if let Some(Draws { max_rhat, min_ess, .. }) = self.draws() {
            json.extend(object(json!({"max_rhat": max_rhat, "min_ess": min_ess})));
        }
        if self.average.has_moves() {
            let shares = self.average.stationary().ok();
            json.insert(
                "stationary".into(),
                json!(shares.as_ref().map(|shares| shares.as_slice())),
            );
            json.insert("dwell_times".into(), json!(self.dwell_times.as_slice()));
            json.extend(self.absorption.to_json());
            json.extend(hmm_tables::continuous_json(self));
        }
        let of_states = |states: &[[f64; 2]]| -> Value {
            states.iter().map(|[mean, sd]| json!({"mean": mean, "sd": sd})).collect()
        };
        let moments = self.moments.iter().map(|(name, states)| (name.as_str(), of_states(states)));
        json.insert("moments".into(), moments.collect());
        json.insert("trace".into(), json!(best.trace));
        match &self.uncertainty {
            Uncertainty::Unknown => {}
            Uncertainty::Errors(errors) => {
                let with = |kind| {
                    errors
                        .iter()
                        .filter(|(_, each)| each.contains(&kind))
                        .map(|(path, _)| path.as_str())
                        .collect()
                };
                json.insert(
                    "standard_errors".into(),
                    named.shaped(errors, |error| json!(error.value()))?,
                );
                json.insert("on_boundary".into(), with(StandardError::OnBoundary));
                json.insert("undetermined".into(), with(StandardError::Undetermined));
            }
            Uncertainty::Intervals(intervals, _) => {
                json.insert("intervals".into(), named.shaped(intervals, |ends| json!(ends))?);
            }
        }
        Ok(json.into())
    }
}
