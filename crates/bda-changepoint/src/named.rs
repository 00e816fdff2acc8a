//! Change points by the name of a family, with its default prior and its report: what
//! `bda changepoints` does, and the Python package with it.

use std::borrow::Cow;
use std::ops::Range;

use bda_conjugate::known::KnownSd;
use bda_conjugate::named::{Belief, FamilyName, Options, Sample};
use bda_conjugate::prelude::*;
use bda_conjugate::syntax::{self, Written};
use bda_conjugate::{Overdispersion, without_rows};
use bda_core::distribution::{Categorical, MultivariateNormal};
use bda_core::family::Regression;
use bda_core::family::dependent_columns;
use bda_core::report::{
    ByName, Report, Table, counted, fixed, listed, number, number_within, percent, probability,
};
use bda_core::summary::central_interval;
use bda_core::{Family, Rows};
use bda_core::{ensure, usage};
use serde::Serialize;

use super::stabilised::Stabilised;
use super::{ChangePoints, Segmentation};
use crate::{Error, Result, Sequences};

/// The most parameters that a segment may have. Each row copies them all.
const MOST_PARAMETERS: usize = 2_000;
/// The most segments in a report.
const MOST_SEGMENTS: usize = 100;
/// The most parameters of each.
const MOST_COLUMNS: usize = 6;
/// The most outliers that it names.
const MOST_OUTLIERS: usize = 20;

/// What a user calls the rows and the sequences.
pub trait RowNames: std::fmt::Debug + Sync {
    /// The number of a row.
    fn number(&self, row: usize) -> usize;
    /// Its time, if the rows have times.
    fn time(&self, row: usize) -> Option<Cow<'_, str>>;
    /// The name of the column of times.
    fn time_name(&self) -> Option<&str>;
    /// The name of a sequence, if they have names.
    fn sequence(&self, sequence: usize) -> Option<&str>;
}

/// The figures of a search. It serialises as `bda changepoints --json` prints it.
#[derive(Debug, Clone, Serialize)]
pub struct Findings<'a> {
    #[serde(skip)]
    search: &'a Search<'a>,
    #[serde(skip)]
    names: &'a dyn RowNames,
    /// The prior of each segment.
    pub prior: &'a Belief,
    /// If the noise has memory, the coefficients of each response.
    #[serde(skip_serializing_if = "Option::is_none")]
    autoregression: Option<ByName<'a, &'a Vec<f64>>>,
    #[serde(skip)]
    is_stabilised: bool,
    expected_length: f64,
    changes: Vec<Change<'a>>,
    /// The most probable segments.
    pub segments: Vec<Segment<'a>>,
    outliers: Vec<Place<'a>>,
    expected_changes: f64,
    ln_evidence: f64,
    /// Whether no candidates were merged.
    exact: bool,
    level: f64,
    /// The rows that were set aside.
    #[serde(skip)]
    pub outlying_rows: &'a [usize],
    /// The probability of a change at each row.
    #[serde(skip)]
    pub probabilities: &'a [f64],
}

/// A row, as the user numbers and labels it.
#[derive(Debug, Clone, Serialize)]
struct Place<'a> {
    row: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sequence: Option<&'a str>,
}

#[derive(Debug, Clone, Serialize)]
struct Change<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    probability: f64,
    /// An interval for its row, and the same as times.
    central: [usize; 2],
    #[serde(skip_serializing_if = "Option::is_none")]
    central_time: Option<[Cow<'a, str>; 2]>,
}

/// A stretch of rows with no change.
#[derive(Debug, Clone, Serialize)]
pub struct Segment<'a> {
    #[serde(flatten)]
    start: Place<'a>,
    length: usize,
    /// Each parameter's posterior mean.
    parameters: ByName<'a, f64>,
    /// Its rows.
    #[serde(skip)]
    pub rows: Range<usize>,
    /// Whether a change starts it, as opposed to the start of a sequence.
    #[serde(skip)]
    pub follows_change: bool,
}

impl Segment<'_> {
    /// The posterior mean of the parameter with this place. Panics if there is none.
    pub fn mean(&self, parameter: usize) -> f64 {
        self.parameters.0[parameter].1
    }
}

/// What the search gives under any prior.
#[derive(Debug, Clone)]
pub struct Found {
    prior: Belief,
    /// The segments and the probabilities.
    pub segmentation: Segmentation,
    /// A sentence on why the family may not suit the data.
    pub warning: Option<String>,
    /// The coefficients of the noise in each response that was searched, after its name. It is empty
    /// for white noise.
    pub autoregression: Vec<(String, Vec<f64>)>,
    /// Whether counts or times were searched as [`Stabilised`] values.
    is_stabilised: bool,
    /// The names of the parameters, and their means in each segment.
    names: Vec<String>,
    means: Vec<Vec<f64>>,
}

impl<'a> Findings<'a> {
    /// The figures of what `search` `found`, with intervals that hold `level`.
    ///
    /// # Errors
    /// Unless `level` is between 0 and 1.
    pub fn new(
        search: &'a Search,
        found: &'a Found,
        table: &'a dyn RowNames,
        level: f64,
    ) -> Result<Self> {
        let Found { prior, segmentation, names, means, .. } = found;
        let firsts = search
            .lengths
            .iter()
            .scan(0, |end, length| Some(std::mem::replace(end, *end + length)));
        let firsts: Vec<_> = firsts.collect();
        let sequence = |row| firsts.partition_point(|&first| first <= row) - 1;
        let place = |row: usize| Place {
            row: table.number(row),
            time: table.time(row),
            sequence: table.sequence(sequence(row)),
        };
        let changes =
            segmentation.changes().iter().zip(segmentation.places()).map(|(change, row)| {
                let [first, last] = central_interval(row, level)?.map(|row| place(row as usize));
                Ok(Change {
                    place: place(change.row),
                    probability: change.probability,
                    central: [first.row, last.row],
                    central_time: first.time.zip(last.time).map(Into::into),
                })
            });
        let segments = segmentation.segments().zip(means).map(|(rows, means)| Segment {
            start: place(rows.start),
            length: rows.len(),
            parameters: ByName::new(names, means.iter().copied()),
            follows_change: rows.start > firsts[sequence(rows.start)],
            rows,
        });
        Ok(Self {
            prior,
            search,
            names: table,
            autoregression: (!found.autoregression.is_empty()).then(|| {
                ByName(
                    found.autoregression.iter().map(|(name, each)| (name.as_str(), each)).collect(),
                )
            }),
            is_stabilised: found.is_stabilised,
            expected_length: search.expected_length,
            changes: changes.collect::<Result<_>>()?,
            outliers: segmentation.outliers().iter().copied().map(place).collect(),
            outlying_rows: segmentation.outliers(),
            level,
            segments: segments.collect(),
            expected_changes: segmentation.expected_changes(),
            ln_evidence: segmentation.ln_evidence(),
            exact: segmentation.is_exact(),
            probabilities: segmentation.change_probabilities(),
        })
    }

    /// The report, with these words on the `data`.
    pub fn report(&self, data: &str) -> Report {
        let mut report =
            Report::new(format!("Model: {} segments, on {data}", self.search.sample.family));
        let origin = if self.search.options.prior.is_none() { ", scaled to the data" } else { "" };
        report.line(format!(
            "Prior: {}{origin}; a change every {} rows",
            self.prior.text,
            number(self.expected_length)
        ));
        let scale = match self.search.sample.family {
            _ if !self.is_stabilised => "",
            FamilyName::Binomial => " in arcsines",
            FamilyName::Exponential => " in logs",
            _ => " in square roots",
        };
        if let Some(ByName(columns)) = &self.autoregression {
            let describe = |(name, coefficients): &(&str, &Vec<f64>)| {
                let each: Vec<_> = coefficients.iter().map(|each| fixed(*each, 3)).collect();
                format!("{name} {}", if each.is_empty() { "none".into() } else { each.join(", ") })
            };
            let columns: Vec<_> = columns.iter().take(MOST_COLUMNS).map(describe).collect();
            let columns = columns.join("; ");
            report.line(format!("Noise: autoregressive{scale}, with coefficients {columns}"));
        } else if self.is_stabilised {
            report.line(format!(
                "Noise: normal{scale}, which suits the rows better than the family's"
            ));
        }
        let caption = format!(
            "The most probable segmentation has {}:",
            counted(self.changes.len(), "change")
        );
        report.captioned(caption, &self.segment_table());
        if self.segments.len() > MOST_SEGMENTS || self.segments[0].parameters.0.len() > MOST_COLUMNS
        {
            report.line("--json has every segment and every parameter.");
        }
        if !self.outliers.is_empty() {
            let name = |place: &Place| {
                place.time.clone().map_or_else(|| format!("row {}", place.row), String::from)
            };
            let names: Vec<_> = self.outliers.iter().take(MOST_OUTLIERS).map(name).collect();
            let more = if self.outliers.len() > MOST_OUTLIERS { ", …" } else { "" };
            let count = counted(self.outliers.len(), "outlier");
            report.line(format!("Set aside {count}: {}{more}", names.join(", ")));
        }
        report.line(format!(
            "Expected number of changes, over all segmentations: {}",
            fixed(self.expected_changes, 2)
        ));
        report.line(format!("Log evidence: {}", fixed(self.ln_evidence, 3)));
        if !self.exact {
            report.line("The series is long, so nearly alike candidates were merged: the figures are approximate.");
        }
        report
    }

    fn segment_table(&self) -> Table {
        let shown = &self.segments[..self.segments.len().min(MOST_SEGMENTS)];
        let columns = shown[0].parameters.0.len().min(MOST_COLUMNS);
        let labels =
            self.names.sequence(0).map(|_| "sequence").into_iter().chain(self.names.time_name());
        let names = shown[0].parameters.0[..columns].iter().map(|(name, _)| *name);
        let central = format!("{} central", percent(self.level));
        let mut lines = Table::new(
            labels.chain(["first row", "rows", "P(change there)", &central]).chain(names),
        );
        let mut changes = self.changes.iter();
        // Digits enough to tell the segments apart.
        let range = |column: usize| {
            shown
                .iter()
                .map(|each| (each.mean(column) - shown[0].mean(column)).abs())
                .fold(0.0, f64::max)
        };
        for segment @ Segment { start, length, follows_change, .. } in shown {
            let (chance, central) = match follows_change.then(|| changes.next()).flatten() {
                Some(change) => {
                    let [first, last] = change
                        .central_time
                        .clone()
                        .map_or(change.central.map(|row| row.to_string()), |times| {
                            times.map(String::from)
                        });
                    (change.probability, format!("[{first}, {last}]"))
                }
                None => (f64::NAN, "-".into()),
            };
            let labels = start.sequence.into_iter().chain(start.time.as_deref()).map(String::from);
            let means =
                (0..columns).map(|column| number_within(segment.mean(column), range(column)));
            lines.row(
                labels
                    .chain([
                        start.row.to_string(),
                        length.to_string(),
                        probability(chance),
                        central,
                    ])
                    .chain(means),
            );
        }
        lines
    }
}

/// A search for changes in a family's rows. The fields are the options of `bda changepoints`.
#[derive(Debug, Clone, Copy)]
pub struct Search<'a> {
    /// The prior. Under the default one, a wild value is set aside as an outlier, and the noise
    /// is autoregressive if the evidence is for that.
    pub options: &'a Options,
    /// The rows.
    pub sample: &'a Sample<'a>,
    /// The length of each sequence.
    pub lengths: &'a [usize],
    /// The steps from the row before to each row, if there are holes.
    pub elapsed: Option<&'a [f64]>,
    /// The rows in a segment, on average and before seeing the data.
    pub expected_length: f64,
    /// The fewest rows in a segment.
    pub min_length: usize,
}

impl Search<'_> {
    /// Finds the most probable segments.
    ///
    /// # Errors
    /// If the options do not suit the family, the prior is improper or a size passes its limit.
    pub fn run(&self) -> Result<Found> {
        let length = self.expected_length;
        usage!(
            length > 1.0 && length.is_finite(),
            "--expected-length is {length}, but must be finite and above 1"
        );
        self.options.check(self.sample.family)?;
        let (width, symbols) = (self.sample.columns.len(), self.sample.symbols.len());
        let size = symbols.max(width * width);
        ensure!(
            size <= MOST_PARAMETERS,
            "a segment would keep {size} numbers, but the limit is {MOST_PARAMETERS}: use fewer columns or symbols"
        );
        ensure!(
            self.sample.rows().column(0).iter().any(|value| !value.is_nan()),
            "the series has no observed rows"
        );
        self.require_squarable()?;
        match (self.sample.family, self.options.known_sd) {
            (FamilyName::Binomial, _) => self.with::<BinomialPrior>(Default::default()),
            (FamilyName::Poisson, _) => {
                let found = self.with::<ExposurePrior>(Default::default())?;
                let varied = Overdispersion::in_series(self.sample.rows()).require_poisson().err();
                let warning = varied.filter(|_| found.autoregression.is_empty());
                Ok(Found { warning: warning.map(|error| error.to_string()), ..found })
            }
            (FamilyName::NegativeBinomial, _) => {
                let unknown = "negative-binomial segments take no --prior: theirs follows from the dispersion, which is measured";
                usage!(self.options.prior.is_none(), "{unknown}");
                self.by_default(&Default::default(), &|posterior: &OverdispersedPrior| {
                    Ok(vec![posterior.mean_count()])
                })
            }
            (FamilyName::LogNormal, _) => Err(Error::Specification(
                "for changes in log-normal values, use normal on their logs: --column 'log(COL)'"
                    .into(),
            )),
            (FamilyName::Exponential, _) => self.with::<ExponentialPrior>(Default::default()),
            (FamilyName::Normal, None) => self.with::<NormalPrior>(Default::default()),
            (FamilyName::Normal, Some(sd)) => self.with::<NormalMeanPrior>(KnownSd::new(0.0, sd)?),
            (FamilyName::Categorical, _) => {
                self.with::<CategoricalPrior>(Categorical::uniform(symbols)?)
            }
            (FamilyName::Regression, _) => {
                self.with::<RegressionPrior>(Regression::standard(width - 1))
            }
            (FamilyName::MultivariateNormal, _) => self.with_informative_columns(),
        }
    }

    /// Under the default prior, leaves out each column that is constant or a linear function of the
    /// others. Its variance would seem smaller the longer its segment, which outweighs any change.
    fn with_informative_columns(&self) -> Result<Found> {
        let (rows, names) = (self.sample.rows(), &self.sample.columns);
        let family = MultivariateNormal::standard(rows.width())?;
        let ordinary = &without_rows(rows, &MultivariateNormalPrior::outliers(rows));
        let dependent = dependent_columns(ordinary.into(), rows.width());
        let is_idle =
            |column: &usize| dependent.contains(&((column + rows.width() - 1) % rows.width()));
        let (idle, kept): (Vec<_>, Vec<_>) = (0..rows.width()).partition(is_idle);
        if self.options.prior.is_some()
            || idle.is_empty()
            || kept.is_empty()
            || rows.len() <= 2 * rows.width()
        {
            return self.with::<MultivariateNormalPrior>(family);
        }
        let named =
            |columns: &[usize]| Vec::from_iter(columns.iter().map(|&column| names[column].clone()));
        let values = &rows.as_matrix().select_columns(&kept);
        let fewer =
            if kept.len() == 1 { FamilyName::Normal } else { FamilyName::MultivariateNormal };
        let sample = &Sample::new(fewer, values.into(), named(&kept), Vec::new())?;
        let found = Search { sample, ..*self }.run()?;
        let whole = ChangePoints::new(
            MultivariateNormalPrior::for_series(&family, rows)?,
            self.expected_length,
        )?;
        let posteriors = whole.posteriors(&found.segmentation, &self.sequences()?)?;
        let cause = "constant, or a linear function of the other columns";
        Ok(Found {
            names: self.sample.parameter_names(),
            means: posteriors.iter().map(means).collect::<Result<_>>()?,
            warning: Some(format!("left out of the search as {cause}: {}", listed(&named(&idle)))),
            ..found
        })
    }

    fn sequences(&self) -> Result<Sequences<'_>> {
        self.as_sequences(self.sample.rows())
    }

    fn as_sequences<'a>(&self, rows: Rows<'a>) -> Result<Sequences<'a>> {
        let data = Sequences::new(rows).with_lengths(self.lengths)?;
        self.elapsed.into_iter().try_fold(data, |data, steps| data.with_elapsed(steps.to_vec()))
    }

    /// Names the first measurement that is too large to square.
    fn require_squarable(&self) -> Result<()> {
        use FamilyName::{MultivariateNormal, Normal, Regression};
        let rows = self.sample.rows();
        if !matches!(self.sample.family, Normal | Regression | MultivariateNormal) {
            return Ok(());
        }
        let check = |column| rows.require(column, "below 1e154 in size", |x| x.abs() < 1e154);
        Ok((0..rows.width()).try_for_each(check)?)
    }

    fn with<P: Written + DefaultPrior + Serialize>(&self, family: P::Family) -> Result<Found> {
        match &self.options.prior {
            None => self.by_default::<P>(&family, &means),
            Some(spec) if spec.components.len() == 1 => {
                self.under(syntax::single::<P>(spec, &family)?)
            }
            Some(spec) => self.under(syntax::mixture::<P>(spec, &family)?),
        }
    }

    fn by_default<P: DefaultPrior + Serialize>(
        &self,
        family: &P::Family,
        means: &Means<P>,
    ) -> Result<Found> {
        let prior = P::for_series(family, self.sample.rows());
        let prior = prior.map_err(|error| self.sample.explain(error))?;
        let (white, data) = (self.model(prior)?, self.sequences()?);
        let is_measured = matches!(
            self.sample.family,
            FamilyName::Normal | FamilyName::Regression | FamilyName::MultivariateNormal
        );
        let model = match is_measured && self.options.known_sd.is_none() {
            true => white.clone().with_likeliest_noise(&data)?,
            false => white.clone(),
        };
        let segmentation = model.segment_without_outliers(&data)?;
        let stabilised = self.stabilised(&segmentation)?;
        let is_stabilised = stabilised.is_some();
        let (prior, noise, segmentation) = match stabilised {
            Some((normal, found)) => (Belief::of(normal.prior())?, normal.noise().clone(), found),
            None => (Belief::of(model.prior())?, model.noise().clone(), segmentation),
        };
        let coefficients = noise.0.into_iter().map(|each| each.coefficients);
        Ok(Found {
            prior,
            is_stabilised,
            autoregression: self.sample.columns.iter().cloned().zip(coefficients).collect(),
            // A segment is described by its rows as they are, and not as whitened.
            ..self.describe(&white, segmentation, means)?
        })
    }

    /// A model of counts or times as [`Stabilised`] values with normal noise, and its segments,
    /// if the family misfits the segments that were found in `independent` rows, and has less evidence.
    fn stabilised(
        &self,
        independent: &Segmentation,
    ) -> Result<Option<(ChangePoints<NormalPrior>, Segmentation)>> {
        let stabilised = Stabilised::of(self.sample).filter(|_| !independent.changes().is_empty());
        let Some(rows) = stabilised.filter(|rows| !rows.bears_out(independent)) else {
            return Ok(None);
        };
        let values = rows.values();
        let data = self.as_sequences((&values).into())?;
        let prior = NormalPrior::for_series(&Default::default(), data.rows())?;
        let model = self.model(prior)?.with_likeliest_noise(&data)?;
        // Independent counts that vary too much have a family of their own.
        let is_counted =
            matches!(self.sample.family, FamilyName::Poisson | FamilyName::NegativeBinomial);
        if is_counted && model.noise().order() == 0 {
            return Ok(None);
        }
        let found = model.segment_without_outliers(&data)?;
        let ln_jacobian = rows.ln_jacobian(&found);
        let found = found.with_jacobian(ln_jacobian);
        // The two may have set aside different rows.
        let observed = rows.observed();
        let per_row = |found: &Segmentation, cost: f64| {
            (found.ln_evidence() - cost) / (observed - found.outliers().len()) as f64
        };
        let is_likelier = per_row(&found, model.noise().cost(observed)) > per_row(independent, 0.0);
        Ok(is_likelier.then_some((model, found)))
    }

    fn under<P: Conjugate + Serialize>(&self, prior: P) -> Result<Found> {
        let model = self.model(prior)?;
        self.describe(&model, model.segment(&self.sequences()?)?, &means)
    }

    fn model<P: Conjugate>(&self, prior: P) -> Result<ChangePoints<P>> {
        prior.require_proper().map_err(|_| {
            Error::Invalid(format!(
                "the prior {prior} is improper, but change points need a proper one"
            ))
        })?;
        ChangePoints::new(prior, self.expected_length)?.with_min_length(self.min_length)
    }

    fn describe<P: Conjugate + Serialize>(
        &self,
        model: &ChangePoints<P>,
        segmentation: Segmentation,
        means: &Means<P>,
    ) -> Result<Found> {
        let posteriors = model.posteriors(&segmentation, &self.sequences()?)?;
        Ok(Found {
            prior: Belief::of(model.prior())?,
            names: self.sample.parameter_names(),
            means: posteriors.iter().map(means).collect::<Result<_>>()?,
            segmentation,
            warning: None,
            autoregression: Vec::new(),
            is_stabilised: false,
        })
    }
}

/// What a report shows of a segment's posterior.
type Means<P> = dyn Fn(&P) -> Result<Vec<f64>>;

fn means<P: Conjugate>(posterior: &P) -> Result<Vec<f64>> {
    Ok(posterior.mean()?.parameters().into_iter().flat_map(|parameter| parameter.values).collect())
}
