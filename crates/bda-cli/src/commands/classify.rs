//! `bda classify`: the model that explains each sequence.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bda_model::{Classifier, Column, Dataset, ModelFile, Warning};
use clap::Args;

use crate::common::Common;
use crate::failure::{note, quoted, usage, warn};
use crate::output::{distinct_name, write_table};
use crate::report::counted;
use crate::series::told;
use bda_data::Reader;

/// Give each sequence's class, from a model for each class, as CSV
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda classify walks.csv --model healthy.json --model injured.json --sequence subject")]
pub(crate) struct Classify {
    /// The file of data, or - for standard input
    data: PathBuf,

    /// The model of a class, which takes the file's name; give two or more
    #[arg(long = "model", value_name = "FILE", required = true)]
    models: Vec<PathBuf>,

    /// How common each class is, in the order of the models [default: equally]
    #[arg(long, value_name = "WEIGHT,…", value_delimiter = ',')]
    prior: Option<Vec<f64>>,

    /// Count only the rows after the first N of each sequence, given those
    #[arg(long, value_name = "N", default_value_t = 0)]
    condition_on: usize,
}

impl Classify {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        common.refuse_plot("classify")?;
        let (mut classes, mut models, mut remembered) = (Vec::new(), Vec::new(), None);
        for path in &self.models {
            let class = path.file_stem().unwrap_or_default().to_string_lossy();
            ensure!(
                !classes.contains(&class),
                usage(format!("two models are called {}", quoted(&*class)))
            );
            let ModelFile { model, index } = ModelFile::load(path)?;
            remembered.get_or_insert(index);
            models.push(model.for_new_data().0);
            classes.push(class);
        }
        let classifier = Classifier::new(models, self.prior.as_deref())?;
        let mut columns = classifier.columns();
        let options = common.read.remembering(&remembered.unwrap_or_default());
        let reader = Reader::open(&self.data, &options, &Column::to_read(&columns))?;
        for labels in classifier.label_columns() {
            match reader.has(&labels.name) {
                true => columns.push(labels),
                false => note(Warning::NoLabels { column: labels.name }),
            }
        }
        let series = told(reader.load_series(&Column::to_read(&columns), classifier.time_scale())?);
        let found = series.run(|data| {
            classifier.classify(&Dataset::of(&series, columns, data), self.condition_on)
        })?;

        let (table, count) = (&series.table, found.probabilities.nrows());
        match (0..count).filter(|sequence| found.best(*sequence).is_none()).count() {
            0 => {}
            lost => {
                warn(format!("no model allows {}, whose class is NA", counted(lost, "sequence")))
            }
        }
        let mut header = vec!["class".to_owned()];
        header.extend(classes.iter().map(|class| format!("p_{class}")));
        if let Some(name) = table.index_columns().sequence {
            header.insert(0, distinct_name(&name, &header));
        }
        let mut out = common.csv_destination()?;
        write_table(&mut out, &header, count, |sequence, line| {
            table.sequence_names().into_iter().for_each(|names| line.text(names.get(sequence)));
            line.text(found.best(sequence).map_or("NA", |class| &classes[class]));
            found.probabilities.row(sequence).iter().for_each(|each| line.number(*each));
        })?;
        out.finish()
    }
}
