//! Reading the columns that a model takes from any [`Source`], by their names.

use std::ops::ControlFlow;

use bda_data::{Kind as Held, Reader};

use crate::fit::OnProgress;
use crate::{
    Column, Dataset, Emission, Error, FittedModel, Model, ModelFile, ReadOptions, Result,
    Sequences, Series, Source, Specification, Warning,
};

impl Specification {
    /// Reads its columns from `source`, and fits them. The fit's warnings include those of the reading.
    ///
    /// ```
    /// use bda_model::{Emission, Frame, HmmOptions, Kind, ReadOptions, Specification};
    ///
    /// let data = Frame::new()
    ///     .with("year", [2001, 2002, 2003, 2004, 2007, 2008, 2009, 2010])
    ///     .with("count", [2, 1, 3, 2, 21, 19, 20, 23]);
    /// let specification = Specification::new(Kind::Hmm(HmmOptions::default()), Emission::parse("count:poisson")?);
    /// let fitted = specification.fit(data, &ReadOptions::new().time("year"))?;
    /// assert_eq!(fitted.index.time.as_deref(), Some("year"));
    /// # Ok::<(), bda_model::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the options clash, or the data cannot be read or do not suit the model. The message names the place.
    pub fn fit(&self, source: impl Into<Source>, options: &ReadOptions) -> Result<FittedModel> {
        let mut specification = self.clone();
        let mut series = specification.read(source, options)?;
        let mut fitted =
            specification.fit_series(&mut series, &mut |_| ControlFlow::Continue(()))?;
        let read = series.table.warnings().into_iter().chain(series.unevenness().map(String::from));
        fitted.warnings.splice(..0, read.map(|message| Warning::Reading { message }));
        Ok(fitted)
    }

    /// Reads its [`columns`](Self::columns). If it describes none, it is given the only one that is free.
    ///
    /// # Errors
    /// If the options clash, or the data cannot be read.
    pub fn read(&mut self, source: impl Into<Source>, options: &ReadOptions) -> Result<Series> {
        let needs_column = self.emissions.is_empty() && !self.options().has_start();
        let mut responses = if needs_column { Vec::new() } else { self.columns(&|_| false)? };
        responses.retain(|column| column.is_response);
        let names = responses.iter().map(|column| column.name.as_str());
        let reader = Reader::open(
            source,
            options,
            &Vec::from_iter(names.clone().map(bda_data::Column::number)),
        )?;
        reader.require_distinct(names)?;
        if needs_column {
            let others = self.other_columns();
            let only = reader.only_column(&Vec::from_iter(others.iter().map(String::as_str)))?;
            self.emissions.push(Emission::new("", [only]));
        }
        let reader = std::cell::RefCell::new(reader);
        let is_text =
            |name: &str| reader.borrow_mut().kind_of(name).is_ok_and(|kind| kind != Held::Number);
        let columns = self.columns(&is_text)?;
        reader.into_inner().load_series(&Column::to_read(&columns), self.time_scale())
    }

    /// Fits the `series` that [`read`](Self::read) gave, which is left with just the model's columns.
    /// `on_progress` is as for [`Model::fit_watched`].
    ///
    /// # Errors
    /// If the data do not suit the model. The message names the place, and any remedy.
    pub fn fit_series(&self, series: &mut Series, on_progress: OnProgress) -> Result<FittedModel> {
        let table = &series.table;
        let has_symbols = |name: &str| {
            (0..table.rows().width())
                .any(|column| table.asked_name(column) == name && table.symbols(column).is_some())
        };
        let columns = self.columns(&has_symbols)?;
        let read = columns.len();
        let mut advice = None;
        let fitted = series.run(|sequences| {
            let data = Dataset::of(series, columns, sequences);
            Model::fit_watched(self, &data, on_progress)
                .inspect_err(|error| advice = self.advice(error, &data))
        });
        let fitted = fitted.map_err(|error| match advice {
            Some(advice) => Error::Invalid(format!("{error}; {advice}")),
            None => error,
        })?;
        (fitted.model.columns().len()..read).for_each(|_| drop(series.table.pop_column()));
        Ok(fitted)
    }
}

impl<'a> Dataset<'a> {
    /// The `rows` of a `series` under the names of `columns`, with the symbols that they turned out to have.
    pub fn of(series: &Series, mut columns: Vec<Column>, rows: &Sequences<'a>) -> Self {
        for (index, column) in columns.iter_mut().enumerate() {
            column.symbols = series.table.symbols(index).map(<[_]>::to_vec);
        }
        Self { columns, sequences: rows.clone(), index: series.index() }
    }
}

/// Columns to read besides a model's own.
#[derive(Debug, Clone, Copy, Default)]
pub struct ExtraColumns<'a> {
    /// That of known states. The default is the model's, if it needs one, and an empty name asks for none.
    pub labels: Option<&'a str>,
    /// That of each sequence's weight, which comes last in the table: see [`Model::weighted`].
    pub weights: Option<&'a str>,
}

impl Model {
    /// The column of labels to read from data that `have` some columns: the one `asked` for, or else its
    /// own. If the data lack its own there is a warning in its place.
    ///
    /// # Errors
    /// If labels are asked for, and it has no hidden states.
    #[doc(hidden)]
    pub fn labels_to_read(
        &self,
        asked: Option<&str>,
        have: impl Fn(&str) -> bool,
    ) -> Result<(Option<Column>, Option<Warning>)> {
        Ok(match (asked, self.label_column()) {
            (Some(""), _) | (None, None) => (None, None),
            (None, Some(name)) if !have(name) => {
                (None, Some(Warning::NoLabels { column: name.into() }))
            }
            (Some(name), _) | (None, Some(name)) => (Some(self.labels_in(name)?), None),
        })
    }
}

impl ModelFile {
    /// Reads the model's columns from `source`, arranged as its own data were unless the `options` say
    /// otherwise. [`Series::run`] then hands them to any of the model's verbs.
    ///
    /// # Errors
    /// If the data cannot be read, or lack a column.
    pub fn read(&self, source: impl Into<Source>, options: &ReadOptions) -> Result<Series> {
        let (series, warning) = self.read_with(source, options, ExtraColumns::default())?;
        warning.into_iter().for_each(|warning| series.table.warn(warning.to_string()));
        Ok(series)
    }

    /// The same with `extra` columns, and any warning that the model's labels are absent.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    #[doc(hidden)]
    pub fn read_with(
        &self,
        source: impl Into<Source>,
        options: &ReadOptions,
        extra: ExtraColumns,
    ) -> Result<(Series, Option<Warning>)> {
        let mut columns = self.model.columns();
        let reader =
            Reader::open(source, &options.remembering(&self.index), &Column::to_read(&columns))?;
        let (labels, warning) = self.model.labels_to_read(extra.labels, |name| reader.has(name))?;
        columns.extend(
            extra.weights.map(|name| Column::given(name, None)).into_iter().chain(labels.clone()),
        );
        let series = reader.load_series(&Column::to_read(&columns), self.model.time_scale())?;
        Ok((if labels.is_some() { series.labelled_by_last_column() } else { series }, warning))
    }
}
