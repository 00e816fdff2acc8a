//! Fitting a state-space model from its specification.

use bda_core::family::Parameter;
use bda_core::parameters::Link;
use bda_core::report::{Report, Table, counted, distinct_name, fixed, number, quoted, with_error};
use bda_core::usage;
use bda_data::Term;
use bda_hmm::{StandardError, Stop};
use bda_state_space::{Component, Estimate, Fit, Fitted, Role, Start, StateSpace, Structure};
use serde_json::{Map, Value, json};

use super::{Candidate, Details, FittedModel, OnProgress, Reported};
use crate::Series;
use crate::figure::Figure;
use crate::kalman::Names;
use crate::restriction::{Glossary, Known, require_method};
use crate::{
    Column, Dataset, Emission, Levels, Model, NamedStateSpace, Specification, StateSpaceOptions,
    Warning,
};
use crate::{Error, Result, Sequences};

/// The most rows and columns of a matrix that the report shows.
const SHOWN: usize = 10;

/// What is reported of a state-space model alone.
#[derive(Debug, Clone)]
pub struct StateSpaceDetails {
    /// The fit.
    pub fit: Fitted,
    /// The parameters, with their standard errors. A predictor's coefficient has its column's name.
    pub estimates: Vec<Estimate>,
    columns: Vec<String>,
    /// The rows with values that the likelihood does not count.
    uncounted: usize,
    /// A line of the report for each prior.
    priors: Vec<String>,
    level: f64,
}

impl StateSpaceOptions {
    fn start(&self) -> Result<Option<&NamedStateSpace>> {
        require_method(self.method, &self.prior)?;
        match &self.init {
            None => Ok(None),
            Some(Model::StateSpace(named)) => Ok(Some(named)),
            Some(other) => Err(Error::Specification(format!(
                "--init holds a {}, which this fit cannot start from",
                other.title()
            ))),
        }
    }

    /// The components that it asks for, if it asks for any that can be read.
    pub(crate) fn components(&self) -> Vec<Component> {
        match (self.start(), self.structure(0)) {
            (Ok(Some(start)), _) => start.model.components().to_vec(),
            (_, Ok(Structure::Components(components))) => components,
            _ => Vec::new(),
        }
    }

    /// The responses, the terms of the inputs, and the levels of those that have `symbols`.
    fn names(
        &self,
        emissions: &[Emission],
        symbols: &dyn Fn(&str) -> Option<Vec<String>>,
    ) -> Result<(Vec<String>, Vec<String>, Levels)> {
        let (mut responses, mut inputs) = (Vec::new(), Vec::new());
        for emission in emissions {
            let own = Emission { predictors: Vec::new(), ..emission.clone() };
            usage!(
                ["", "normal"].into_iter().any(|family| own == Emission::new(family, &own.columns)),
                "this model's columns are normal, with no option but predictors, so it cannot take {}",
                quoted(emission.written_family())
            );
            responses.extend(own.columns);
            inputs.extend_from_slice(&emission.predictors);
        }
        usage!(
            inputs.is_empty() || responses.len() == 1 && self.dimensions.is_none(),
            "predictors need one --column and a --structure"
        );
        let Some(NamedStateSpace { columns, inputs: own, levels, .. }) = self.start()? else {
            let with_levels = |name: String| symbols(&name).map(|levels| (name, levels));
            let levels = Term::columns(&inputs).into_iter().filter_map(with_levels).collect();
            return Ok((responses, inputs, levels));
        };
        usage!(
            columns.starts_with(&responses) && own.starts_with(&inputs),
            "--init has other columns or predictors than --column"
        );
        Ok((columns.clone(), own.clone(), levels.clone()))
    }

    /// The responses, and then the columns that any predictors read.
    pub(crate) fn columns(
        &self,
        emissions: &[Emission],
        is_text: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Column>> {
        let (responses, inputs, levels) =
            &self.names(emissions, &|name| is_text(name).then(Vec::new))?;
        let names = Names { responses, inputs, levels };
        names.regressors().map_err(Error::in_specification)?;
        Ok(names.columns())
    }

    fn structure(&self, predictors: usize) -> Result<Structure> {
        let text = match (self.dimensions, self.structure.as_deref()) {
            (Some(dimensions), None) => return Ok(Structure::General(dimensions)),
            (Some(_), Some(_)) => {
                return Err(Error::Specification(
                    "give --structure or --dimensions, not both".into(),
                ));
            }
            (None, text) => text.unwrap_or("level"),
        };
        usage!(
            !text.contains("regression"),
            "name predictors in --column, as in 'y:normal(predictors=a+b)'"
        );
        match predictors {
            0 => text.parse(),
            _ => format!("{text}+{}", Component::Regression(predictors)).parse(),
        }
    }

    pub(crate) fn fit(
        &self,
        specification: &Specification,
        data: &Dataset,
        rows: &Sequences,
        on_progress: OnProgress,
    ) -> Result<FittedModel> {
        let (columns, inputs, levels) =
            self.names(&specification.emissions, &|name| data.symbols(name).map(<[_]>::to_vec))?;
        let names = Names { responses: &columns, inputs: &inputs, levels: &levels };
        let regressors: Vec<_> = names.regressors()?.into_iter().map(|each| each.name).collect();
        let details = names.design().run(rows, |rows| {
            self.estimate(specification, &columns, &regressors, rows, on_progress)
        })?;
        let Fitted { model, criteria, stop, collinear, .. } = details.fit.clone();
        let candidate = Candidate::new(model.dimensions(), criteria);
        let model = Model::StateSpace(NamedStateSpace { columns, inputs, levels, model });
        let mut fitted = FittedModel::new(model, Details::StateSpace(details), stop, data);
        fitted.candidates.push(Candidate { flaw: collinear.then_some("collinear"), ..candidate });
        fitted.warnings.extend(collinear.then_some(Warning::Collinear));
        Ok(fitted)
    }

    /// Fits `rows`, which have the responses in `columns` and then the `inputs`.
    fn estimate(
        &self,
        specification: &Specification,
        columns: &[String],
        inputs: &[String],
        rows: &Sequences,
        on_progress: OnProgress,
    ) -> Result<StateSpaceDetails> {
        let options = Fit::new().condition_on(specification.condition_on.unwrap_or(0));
        let options = self.starts.into_iter().fold(options.seed(specification.seed), Fit::starts);
        let options = self.max_steps.into_iter().fold(options, Fit::max_steps);
        let structure = self.structure(inputs.len());
        let glossary = match (self.start()?, &structure) {
            _ if self.fix.is_empty() && self.prior.is_empty() => Glossary(Vec::new()),
            (Some(start), _) => glossary(&start.model),
            (None, structure) => glossary(&structure.clone()?.blank(columns.len())?),
        };
        let mut restrictions = glossary.fixed(&self.fix, self.init.is_some())?;
        for (name, prior) in &self.prior {
            restrictions.extend(glossary.with_prior(name, prior)?);
        }
        let options = restrictions
            .into_iter()
            .fold(options, |options, (path, restriction)| options.restrict(path, restriction));
        let options = options.on_progress(on_progress);
        let fit = match self.start()? {
            None => options.search(structure?, rows),
            Some(NamedStateSpace { model, .. }) => {
                usage!(
                    self.starts.is_none(),
                    "--init is the only start, so there are no other --starts"
                );
                let is_same = |structure: Structure| match structure {
                    Structure::General(size) => {
                        size == model.dimensions() && model.diffuse_states().is_empty()
                    }
                    Structure::Components(components) => components == model.components(),
                    plain => {
                        model.components().len() <= 1
                            && model.diffuse_states().len()
                                == model.width() * (1 + usize::from(plain == Structure::Trend))
                    }
                };
                let is_given = self.structure.is_some() || self.dimensions.is_some();
                usage!(!is_given || is_same(structure?), "--init has another structure");
                options.refine(model, rows)
            }
        };
        let fit = fit.map_err(|error| glossary.restate(error))?;
        let mut estimates = options.estimates(&fit.model, rows)?;
        let taken: Vec<_> = estimates
            .iter()
            .filter(|each| each.role == Role::Coefficient)
            .map(|each| each.name.clone())
            .collect();
        for each in &mut estimates {
            if let Role::Predictor(index) = each.role {
                each.name = distinct_name(&inputs[index], &taken);
            }
        }
        let has_values = |row: &usize| {
            let values = || rows.rows().row(*row);
            values().take(columns.len()).any(f64::is_finite)
                && values().skip(columns.len()).all(f64::is_finite)
        };
        let counts = |(sequence, own): (usize, std::ops::Range<usize>)| {
            rows.weight(sequence) * own.filter(has_values).count() as f64
        };
        let with_values = rows.ranges().enumerate().map(counts).sum::<f64>().round() as usize;
        let uncounted = with_values.saturating_sub(fit.criteria.n_observations);
        let priors =
            self.prior.iter().map(|(name, prior)| format!("Prior on {name}: {prior}")).collect();
        Ok(StateSpaceDetails {
            fit,
            estimates,
            columns: columns.to_vec(),
            uncounted,
            priors,
            level: specification.level,
        })
    }
}

/// The names of the parameters of a `model`. An entry of a matrix goes by its row and its column.
fn glossary(model: &StateSpace) -> Glossary {
    let known = |Parameter { name, values, .. }| {
        let columns = match name.as_str() {
            "observation_covariance" => model.width(),
            "observation" | "transition" | "transition_covariance" => model.dimensions(),
            _ => 0,
        };
        let entry = |entry: usize| {
            Some((
                format!("{name}.{}.{}", entry.checked_div(columns)? + 1, entry % columns + 1),
                entry,
            ))
        };
        let entries = (0..values.len()).filter_map(entry).collect();
        Known { names: vec![name.clone()], path: name, len: values.len(), entries }
    };
    Glossary(model.parameters().into_iter().map(known).collect())
}

impl StateSpaceDetails {
    fn structure(&self) -> String {
        let model = &self.fit.model;
        let own =
            model.components().iter().filter(|each| !matches!(each, Component::Regression(_)));
        let (own, is_diffuse) = (
            own.map(Component::to_string).collect::<Vec<_>>().join("+"),
            !model.diffuse_states().is_empty(),
        );
        let is_identity = model.observation().is_identity(0.0);
        let name = match (own.as_str(), model.dimensions() / model.width()) {
            ("level", _) => "local level",
            ("trend", _) => "local linear trend",
            ("", 1) if is_diffuse && is_identity && model.transition().is_identity(0.0) => {
                "local level"
            }
            ("", 2) if is_diffuse && is_identity => "local linear trend",
            ("", _) => "general",
            (own, _) => own,
        };
        let start = match model.start() {
            Start::Diffuse { .. } => "diffuse",
            Start::Stationary => "stationary",
            Start::Normal { .. } => "given",
        };
        format!("{name}, from a {start} start")
    }

    /// The estimates of each matrix that is not wholly fixed, by its name.
    fn matrices(&self) -> impl Iterator<Item = &[Estimate]> {
        let all = self.estimates.chunk_by(|a, b| a.name == b.name);
        all.filter(|own| matches!(own[0].role, Role::Entry(..)))
            .filter(|own| own.iter().any(|each| each.standard_error != StandardError::Fixed))
    }

    fn variances(&self) -> impl Iterator<Item = &Estimate> {
        self.estimates.iter().filter(|each| each.role == Role::Variance)
    }

    fn coefficients(&self) -> impl Iterator<Item = &Estimate> {
        self.estimates
            .iter()
            .filter(|each| matches!(each.role, Role::Coefficient | Role::Predictor(_)))
    }

    fn matrix_table(&self, entries: &[Estimate]) -> Table {
        let Role::Entry(last_row, last_column) = entries[entries.len() - 1].role else {
            return Table::new([""]);
        };
        let state = |index: usize| format!("state {}", index + 1);
        let name = entries[0].name.as_str();
        let heading = |column: usize| match name {
            "observation_covariance" => self.columns[column].clone(),
            "observation_offset" => String::new(),
            _ => state(column),
        };
        let shown = 0..SHOWN.min(last_column + 1);
        let more = (last_column >= SHOWN).then(|| "…".to_owned());
        let mut table =
            Table::new([String::new()].into_iter().chain(shown.clone().map(heading)).chain(more));
        for row in 0..=last_row {
            let label = if name.starts_with("observation") {
                self.columns[row].clone()
            } else {
                state(row)
            };
            table.row(
                [label].into_iter().chain(
                    shown.clone().map(|column| cell(&entries[column * (last_row + 1) + row])),
                ),
            );
        }
        table
    }
}

fn cell(estimate: &Estimate) -> String {
    match estimate.standard_error {
        StandardError::Value(error) => with_error(estimate.value, error),
        StandardError::Fixed if !matches!(estimate.role, Role::Entry(..)) => {
            format!("{} (fixed)", number(estimate.value))
        }
        _ => number(estimate.value),
    }
}

fn by_name<'a>(estimates: impl Iterator<Item = &'a Estimate>) -> Map<String, Value> {
    let entry = |each: &Estimate| json!({"estimate": each.value, "standard_error": each.standard_error.value()});
    estimates.map(|each| (each.name.clone(), entry(each))).collect()
}

impl Reported for StateSpaceDetails {
    fn method(&self) -> &'static str {
        if self.priors.is_empty() { "maximum likelihood" } else { "posterior mode" }
    }

    fn estimates(&self, most: usize) -> Vec<crate::Estimate> {
        let row = |each: &Estimate| {
            let (name, link) = match (each.role, each.name.as_str()) {
                (Role::Entry(row, _), name @ "observation_offset") => {
                    (format!("{name}.{}", row + 1), Link::Identity)
                }
                (Role::Entry(row, column), name) => {
                    let is_variance = row == column && name.ends_with("covariance");
                    (
                        format!("{name}.{}.{}", row + 1, column + 1),
                        if is_variance { Link::Log } else { Link::Identity },
                    )
                }
                (Role::Variance, name) | (Role::Coefficient, name @ "period") => {
                    (name.into(), Link::Log)
                }
                (Role::Coefficient, name @ "damping") => (name.into(), Link::Logit),
                (_, name) => (name.into(), Link::Identity),
            };
            crate::Estimate::new(name, each.value).with_error(each.standard_error, link, self.level)
        };
        let is_repeat = |each: &Estimate| {
            matches!(each.role, Role::Entry(row, column) if row > column)
                && each.name.ends_with("covariance")
        };
        let entries = self.matrices().flatten().filter(|each| !is_repeat(each));
        self.variances().chain(self.coefficients()).chain(entries).take(most).map(row).collect()
    }

    fn size_name(&self) -> &'static str {
        "dimensions"
    }

    fn remarks(&self, stop: Stop) -> Vec<String> {
        let mut remarks =
            vec![format!("Structure: {}", self.structure()), format!("Search: {stop}")];
        remarks.extend_from_slice(&self.priors);
        if self.uncounted > 0 {
            remarks.push(format!(
                "Likelihood: of {}, given the other {}",
                counted(self.fit.criteria.n_observations, "row"),
                self.uncounted
            ));
        }
        let Fitted { criteria, profile, .. } = self.fit;
        if profile.n_parameters > criteria.n_parameters {
            remarks.push(format!(
                "AIC and BIC: of {}, whose log-likelihood is {} with {} for the diffuse start",
                counted(profile.n_observations, "row"),
                fixed(profile.ln_likelihood, 2),
                counted(profile.n_parameters - criteria.n_parameters, "more parameter")
            ));
        }
        remarks
    }

    fn add_tables(&self, report: &mut Report) {
        if self.variances().next().is_some() {
            let mut table = Table::new(["", "variance", "sd"]);
            for each in self.variances() {
                table.row([each.name.clone(), cell(each), number(each.value.sqrt())]);
            }
            report.captioned("Noise per step", &table);
        }
        if self.coefficients().next().is_some() {
            let mut table = Table::new(["", "estimate"]);
            for each in self.coefficients() {
                table.row([each.name.clone(), cell(each)]);
            }
            report.captioned("Coefficients", &table);
        }
        for entries in self.matrices() {
            report.captioned(&entries[0].name, &self.matrix_table(entries));
        }
        let has = |error| self.estimates.iter().any(|each| each.standard_error == error);
        let notes = [
            (true, "Estimates are ± one standard error."),
            (has(StandardError::OnBoundary), " One on its boundary has none."),
            (has(StandardError::Undetermined), " One that the data do not determine has none."),
        ];
        report.line(notes.iter().filter(|note| note.0).map(|note| note.1).collect::<String>());
    }

    fn figure(&self, model: &Model, series: &Series, level: f64) -> Result<Figure> {
        series.run(|data| model.decode(data))?.figure(model, &series.table, level)
    }

    fn to_json(&self) -> Result<Value> {
        let mut json = json!({"steps": self.fit.steps, "n_uncounted": self.uncounted, "profile": self.fit.profile});
        if self.variances().next().is_some() {
            json["variances"] = by_name(self.variances()).into();
            json["coefficients"] = by_name(self.coefficients()).into();
        }
        for entries in self.matrices() {
            let mut rows = Vec::<Vec<_>>::new();
            for each in entries {
                let Role::Entry(row, _) = each.role else { continue };
                rows.resize(rows.len().max(row + 1), Vec::new());
                rows[row].push(each.standard_error.value());
            }
            let name = &entries[0].name;
            json["standard_errors"][name] =
                if name.ends_with("offset") { json!(rows.concat()) } else { json!(rows) };
        }
        Ok(json)
    }
}
