//! Fitting a hidden Markov model or a mixture from its specification.

use bda_conjugate::syntax::dirichlet_shapes;
use bda_core::report::{Report, counted, distinct_name, fixed, listed, quoted};
use serde_json::{Value, json};

use super::timing::state_called;
use super::{
    AbsorptionSummary, Candidate, Details, FittedModel, OnProgress, Reported, hmm_tables, object,
};
use crate::absorption::from_each_state;
use crate::error::{ensure, usage};
use crate::model::{
    Column, Dataset, Emission, HmmOptions, Initial, Model, NamedFit, NamedHmm, ParameterId, Schema,
    Specification, Warning, advice,
};
use crate::{
    ByParameter, Chain, Draws, Error, Fit, Fitted, Method, Prior, Result, Sequences, StandardError,
    Stop, Topology, absorbing_states,
};

const USUAL_STATES: usize = 2;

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
    /// The states that are never left, or never seen to be.
    pub absorption: AbsorptionSummary,
    /// In continuous time, what one unit of it is called.
    pub time_unit: String,
    /// For each column of numbers, its name and its mean and sd in each state, or NaN. Any columns
    /// that it depends on are at typical values.
    pub moments: Vec<(String, Vec<[f64; 2]>)>,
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
    pub(in crate::model) fn is_mixture(&self) -> bool {
        self.topology == Topology::Independent
    }

    pub(in crate::model) fn columns(
        &self,
        emissions: &[Emission],
        is_text: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Column>> {
        self.check()?;
        let mut columns = match self.start(emissions)? {
            Some(start) => start.schema().columns(),
            None => self.schema(emissions, &|name| is_text(name).then(Vec::new))?.columns(),
        };
        columns.extend(self.labels.iter().map(|name| Column::given(name, Some(Vec::new()))));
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
        usage!(
            self.fix.is_empty() || self.init.is_some(),
            "--fix needs --init, which gives the values"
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
            emission.symbols =
                (emission.family == "categorical").then(|| symbols.unwrap_or_default());
            emission
        };
        Schema::new(emissions.iter().map(complete).collect(), self.transition_predictors.clone())
            .map_err(Error::in_specification)?
            .with_levels(symbols)
    }

    /// The model of `init`, which the other options may repeat or add to, but not contradict.
    fn start(&self, emissions: &[Emission]) -> Result<Option<NamedHmm>> {
        let start = match &self.init {
            None => return Ok(None),
            Some(Model::Hmm(start))
                if start.hmm().chain().is_independent() == self.is_mixture() =>
            {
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
                *block = block.with_options(given.options())?;
            }
        }
        if blocks == schema.emissions() {
            return Ok(Some(start.clone()));
        }
        let changed = NamedHmm::new(
            Schema::new(blocks, predictors.to_vec())?
                .with_levels(|name| schema.levels().get(name).cloned())?,
            start.hmm(),
        )?;
        let mut names = start.state_names().map(<[_]>::to_vec).into_iter();
        names.try_fold(changed, NamedHmm::with_state_names).map(Some)
    }

    fn prior(&self, schema: &Schema) -> Result<Prior> {
        let mut prior = self.sticky.into_iter().fold(Prior::new(), Prior::sticky);
        for (target, written) in &self.prior {
            let is_named = |emission: &Emission| {
                let is_target = |name: &String| name.to_lowercase() == target.to_lowercase();
                emission.columns.iter().any(is_target) || is_target(&emission.columns.join(","))
            };
            let block = schema
                .block_of(target)
                .or_else(|error| schema.emissions().iter().position(is_named).ok_or(error));
            let shapes = || dirichlet_shapes(written).map_err(Error::from);
            prior = match (target.as_str(), block) {
                (_, Ok(block)) => schema.with_prior(prior, block, written),
                ("initial" | "weights", _) => shapes().map(|shapes| prior.initial(shapes)),
                ("transitions", _) => shapes().map(|shapes| prior.transitions(shapes)),
                (_, Err(error)) => Err(error.in_specification()),
            }
            .map_err(|error| error.within(&format!("the --prior on {}", quoted(target))))?;
        }
        Ok(prior)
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
            Fit::new().topology(self.topology).method(self.method).prior(self.prior(schema)?);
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
            None => fit = self.timing.apply(fit, names)?,
        }
        let holds = start.filter(|_| !self.fix.is_empty()).map(|start| start.holds(&self.fix));
        fit = holds.transpose()?.into_iter().flatten().fold(fit, Fit::hold);
        fit = self.starts.into_iter().fold(fit, Fit::starts);
        fit = self.em_steps.into_iter().fold(fit, Fit::em_steps);
        fit = self.max_steps.into_iter().fold(fit, Fit::max_steps);
        Ok(self.draws.into_iter().fold(fit, Fit::draws))
    }

    pub(super) fn fit(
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
        let labels = self.labels.as_ref().map(|_| Labels {
            values: rows.rows().column(width),
            seen: data.columns[width].symbols.as_deref().unwrap_or_default(),
        });
        let usual = start.as_ref().map(|start| start.hmm().states());
        let usual = usual.or(labels.as_ref().map(Labels::states)).unwrap_or(USUAL_STATES);
        let states = self.states.clone().unwrap_or(usual..=usual);

        let mut names = start.as_ref().and_then(NamedHmm::state_names).map(<[_]>::to_vec);
        let mut rows = rows.leading_columns(width);
        if let Some(labels) = &labels {
            let names =
                names.insert(labels.names(*states.start(), names.clone(), self.topology)?);
            rows = rows.with_labels(&labels.states_among(names))?;
        }
        let known = numbered_after(names.clone(), (*states.start()).min(crate::MAX_STATES));
        let options = self.options(&schema, start.as_ref(), &known)?;
        if start.is_none() {
            rows = self.timing.with_entries(rows, &data.columns, &known)?;
        }
        let options =
            options.seed(specification.seed).condition_on(specification.condition_on.unwrap_or(0));
        let mut fit = match &start {
            Some(start) => start.refine(options.on_progress(on_progress), &rows)?,
            None => schema.fit(options.on_progress(on_progress), states, &rows)?,
        };
        if names.is_some() {
            let names = numbered_after(names, fit.model.hmm().states());
            fit.model = fit.model.with_state_names(names)?;
        }
        self.conclude(fit, specification.level, data, &rows)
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
        let uncertainty = match &best.posterior {
            Some(posterior) => Uncertainty::Intervals(posterior.intervals(level)?, level),
            None if self.standard_errors || is_optimum && best.has_cheap_standard_errors() => {
                // The fit is worth having even without them.
                let warn = |cause: &Error| {
                    warnings.push(Warning::NoStandardErrors { cause: cause.to_string() })
                };
                fit.standard_errors(rows)
                    .inspect_err(warn)
                    .map_or(Uncertainty::Unknown, Uncertainty::Errors)
            }
            None => Uncertainty::Unknown,
        };
        warnings.extend(
            best.collapsed.iter().map(|&state| Warning::Collapsed { state: names[state].clone() }),
        );

        let (average, mut absorption) = (named.average_chain(rows)?, AbsorptionSummary::default());
        if !average.is_independent() && average.states() > 1 {
            let (matrix, step) = average.uniformised();
            let absorbing =
                if average.ends().is_some() { Vec::new() } else { absorbing_states(&matrix) };
            let others = || (0..names.len()).filter(|state| !absorbing.contains(state));
            if !absorbing.is_empty() {
                let mut from = from_each_state(&matrix);
                from.iter_mut().for_each(|each| each.mean_steps *= step);
                absorption.absorbing =
                    absorbing.iter().map(|&state| names[state].clone()).collect();
                absorption.from =
                    others().map(|state| (names[state].clone(), from[state].clone())).collect();
            }
            if is_optimum && average.ends().is_none() {
                let (unseen, holds) = (named.unsupported_states(rows)?, named.holds(&self.fix)?);
                let is_unsupported = |state: &usize| {
                    unseen.contains(state) && !holds.iter().any(|hold| hold.covers_moves(*state))
                };
                absorption.unsupported =
                    others().filter(is_unsupported).map(|state| names[state].clone()).collect();
            }
        }
        warnings.extend(absorption.warning());

        let (model, stop, chosen) = (Model::Hmm(named.clone()), best.stop, fit.fits.chosen);
        let candidates =
            fit.fits.candidates.iter().map(|each| candidate(each, fit.fits.best())).collect();
        let moments = fit.moments(rows)?;
        if !self.is_mixture() {
            warnings.extend(advice::wandering(&model, data));
        }
        let time_unit = match (data.index.spacing.unit, &data.index.time) {
            (Some(unit), _) => unit.name().to_owned(),
            (None, column) => format!("unit of {}", column.as_deref().unwrap_or("time")),
        };
        let details = Details::Hmm(HmmDetails {
            time_unit,
            moments,
            fit,
            method: self.method,
            uncertainty,
            average,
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

/// Any `names`, and then a number for each further one of the `states`.
fn numbered_after(names: Option<Vec<String>>, states: usize) -> Vec<String> {
    let mut names = names.unwrap_or_default();
    for number in names.len() + 1..=states {
        names.push(distinct_name(&number.to_string(), &names));
    }
    names
}

/// A column of known states.
struct Labels<'a> {
    /// Each row's index among the labels `seen`, or NaN.
    values: &'a [f64],
    seen: &'a [String],
}

impl Labels<'_> {
    /// The states that the labels call for. With unlabelled rows, that is at least the usual number.
    fn states(&self) -> usize {
        let is_partial = self.values.iter().any(|value| value.is_nan());
        self.seen.len().max(if is_partial { USUAL_STATES } else { 1 })
    }

    /// The names of the first states, among which are all the labels. Labels that are numbers of
    /// states stand for those states. Left-right states take the labels in order of appearance.
    fn names(
        &self,
        states: usize,
        given: Option<Vec<String>>,
        topology: Topology,
    ) -> Result<Vec<String>> {
        let (seen, count) = (self.seen, self.seen.len());
        ensure!(count <= states, "there are {count} different --labels, but only {states} states");
        let covers = |names: &[String]| seen.iter().all(|label| names.contains(label));
        if let Some(names) = given {
            ensure!(
                covers(&names),
                "the --labels are {}, but --init calls its states {}",
                listed(seen),
                listed(&names)
            );
            return Ok(names);
        }
        let (numbers, mut names) =
            (numbered_after(None, states.min(crate::MAX_STATES)), seen.to_vec());
        if topology == Topology::LeftRight {
            let label = |value: &f64| seen.get(*value as usize).filter(|_| !value.is_nan());
            names.sort_by_cached_key(|name| {
                self.values.iter().position(|value| label(value) == Some(name))
            });
        }
        Ok(if covers(&numbers) { numbers } else { names })
    }

    /// Each row's state, as an index of the states' `names`.
    fn states_among(&self, names: &[String]) -> Vec<Option<u32>> {
        let state = |label| Some(names.iter().position(|name| name == label)? as u32);
        let states: Vec<_> = self.seen.iter().map(state).collect();
        self.values
            .iter()
            .map(|value| *states.get(*value as usize).filter(|_| !value.is_nan())?)
            .collect()
    }
}

fn candidate(fit: &Fitted, best: &Fitted) -> Candidate {
    let flaws = [
        (!fit.collapsed.is_empty(), "collapsed"),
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
    pub fn draw_names(&self) -> Vec<String> {
        self.draws()
            .into_iter()
            .flat_map(|draws| &draws.names)
            .map(|path| self.name(path))
            .collect()
    }

    fn name(&self, path: &str) -> String {
        self.fit.model.parameter_name(&ParameterId::at(path))
    }

    fn priors(&self) -> impl Iterator<Item = (String, &str)> {
        self.fit.fits.best().priors.iter().map(|(path, prior)| (self.name(path), prior.as_str()))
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
        if self.average.is_independent() { "components" } else { "states" }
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

    fn add_tables(&self, report: &mut Report) {
        hmm_tables::add(self, report);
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
        if !self.average.is_independent() {
            let shares = self.average.stationary().ok();
            json.insert(
                "stationary".into(),
                json!(shares.as_ref().map(|shares| shares.as_slice())),
            );
            json.insert("dwell_times".into(), json!(self.average.dwell_times().as_slice()));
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
