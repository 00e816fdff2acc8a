//! Giving each sequence to the model that explains it, by Bayes' rule.

use bda_core::log_space::ln_sum_exp;
use bda_core::report::{listed, quoted};
use bda_core::{ensure, usage};
use nalgebra::DMatrix;

use super::{Column, Dataset, Model, TimeScale};
use crate::{Error, Result};

/// A model for each class, with the classes' prior probabilities.
///
/// ```
/// use bda_model::Sequences;
/// use bda_model::{Classifier, Dataset, Model};
///
/// let rate = |rate: f64| format!(r#"{{"format": 1, "model": "mixture", "weights": [1],
///     "emissions": [{{"family": "poisson", "columns": ["n"], "states": [{{"rate": {rate}}}]}}]}}"#);
/// let classifier = Classifier::new(vec![rate(1.0).parse::<Model>()?, rate(9.0).parse()?], None)?;
/// let data = Sequences::new(&[8.0, 11.0, 0.0, 2.0]).with_lengths(&[2, 2])?;
/// let classes = classifier.classify(&Dataset::new(classifier.columns(), data), 0)?;
/// assert_eq!([classes.best(0), classes.best(1)], [Some(1), Some(0)]);
/// # Ok::<(), bda_model::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Classifier {
    models: Vec<Model>,
    ln_prior: Vec<f64>,
}

/// The class of each sequence.
#[derive(Debug, Clone, PartialEq)]
pub struct Classification {
    /// A row for each sequence and a column for each class. A sequence that no model allows has NaN.
    pub probabilities: DMatrix<f64>,
}

impl Classification {
    /// The most probable class of a sequence, and the first of any that tie.
    pub fn best(&self, sequence: usize) -> Option<usize> {
        let row = self.probabilities.row(sequence);
        row.iter().position(|probability| *probability == row.max())
    }
}

impl Classifier {
    /// Classes with these `models`, whose `prior` weights are equal unless they are given.
    ///
    /// # Errors
    /// Unless there are two or more, which describe the same columns, and each has a positive weight.
    pub fn new(models: Vec<Model>, prior: Option<&[f64]>) -> Result<Self> {
        usage!(models.len() > 1, "classes need two models or more");
        let prior = prior.map_or_else(|| vec![1.0; models.len()], <[f64]>::to_vec);
        usage!(
            prior.len() == models.len()
                && prior.iter().all(|weight| weight.is_finite() && *weight > 0.0),
            "the prior needs a positive weight for each of the {} models",
            models.len()
        );
        let described = |model: &Model| {
            let form = |column: Column| {
                column.name + if column.symbols.is_some() { " as symbols" } else { "" }
            };
            let mut columns: Vec<_> = model.responses().into_iter().map(form).collect();
            columns.sort();
            columns
        };
        for (first, other) in
            models.iter().skip(1).map(|model| (described(&models[0]), described(model)))
        {
            ensure!(
                first == other,
                "one model describes {} and another {}, so their likelihoods do not compare",
                listed(&first),
                listed(&other)
            );
        }
        let is_continuous = |model: &Model| model.time_scale() == TimeScale::Continuous;
        ensure!(
            models.iter().all(|model| is_continuous(model) == is_continuous(&models[0])),
            "one model is in continuous time and another is not, so they cannot read the same times"
        );
        Ok(Self { models, ln_prior: prior.into_iter().map(f64::ln).collect() })
    }

    /// What its models make of the times of the data.
    #[doc(hidden)]
    pub fn time_scale(&self) -> TimeScale {
        self.models
            .iter()
            .map(Model::time_scale)
            .find(|&scale| scale != TimeScale::Ignored)
            .unwrap_or(TimeScale::Ignored)
    }

    /// The columns that any of the models takes. An empty list of symbols is for the data to fill.
    pub fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::<Column>::new();
        for column in self.models.iter().flat_map(Model::columns) {
            if columns.iter().all(|known| known.name != column.name) {
                columns.push(Column { symbols: column.symbols.map(|_| Vec::new()), ..column });
            }
        }
        columns
    }

    /// The [columns of labels](Model::label_column) that the models read, where the data have them.
    #[doc(hidden)]
    pub fn label_columns(&self) -> Vec<Column> {
        let mut names: Vec<_> = self.models.iter().filter_map(Model::label_column).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().map(|name| Column::given(name, Some(Vec::new()))).collect()
    }

    /// The probability of each class for each sequence, given its first `condition_on` rows, or as
    /// many as any model has lags. A symbol that a model does not know rules its class out.
    ///
    /// # Errors
    /// If the data do not suit a model, or the models count different rows.
    pub fn classify(&self, data: &Dataset, condition_on: usize) -> Result<Classification> {
        let lags = |model: &Model| model.inner().lags();
        let condition_on = self.models.iter().map(lags).fold(condition_on, usize::max);
        let (rows, mut counted) = (&data.sequences, None);
        let mut table = DMatrix::zeros(rows.count(), self.models.len());
        for (class, model) in self.models.iter().enumerate() {
            let (mut columns, mut values, mut places) = (model.columns(), Vec::new(), Vec::new());
            let labels = model.label_column().filter(|name| data.symbols(name).is_some());
            columns.extend(labels.map(|name| model.labels_in(name)).transpose()?);
            let mut is_unknown = vec![false; rows.len()];
            for Column { name, symbols, .. } in &columns {
                let place = data.columns.iter().position(|column| column.name == *name);
                let place = place
                    .ok_or_else(|| Error::Invalid(format!("the data lack {}", quoted(name))))?;
                let own = |symbol| symbols.as_ref()?.iter().position(|known| known == symbol);
                let indices: Vec<_> =
                    data.symbols(name).unwrap_or_default().iter().map(own).collect();
                values.extend(rows.rows().column(place).iter().zip(&mut is_unknown).map(
                    |(&value, is_unknown)| {
                        let Some(index) = indices.get(value as usize).filter(|_| !value.is_nan())
                        else {
                            return value;
                        };
                        *is_unknown |= index.is_none();
                        index.unwrap_or(0) as f64
                    },
                ));
                places.push(place);
            }
            let own = rows.excerpt_with(
                rows.ranges().collect(),
                DMatrix::from_vec(rows.len(), columns.len(), values),
            );
            let own =
                if labels.is_some() { own.labelled_by_last_column()? } else { own.borrowed() };
            let score = model
                .score(&own, condition_on)
                .map_err(|error| error.relocated(|row| row, |column| places[column]))?;
            ensure!(
                *counted.get_or_insert(score.n_observations) == score.n_observations,
                "the models count different rows; leave out the first few with --condition-on"
            );
            for (sequence, (range, ln_likelihood)) in rows.ranges().zip(score.sequences).enumerate()
            {
                let is_possible = !is_unknown[range].contains(&true);
                table[(sequence, class)] = if is_possible {
                    ln_likelihood + self.ln_prior[class]
                } else {
                    f64::NEG_INFINITY
                };
            }
        }
        for mut row in table.row_iter_mut() {
            let total = ln_sum_exp(row.transpose().as_slice());
            row.apply(|joint| *joint = (*joint - total).exp());
        }
        Ok(Classification { probabilities: table })
    }
}
