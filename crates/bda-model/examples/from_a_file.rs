//! Reads a file, fits a model, prints it, saves it, loads it again and forecasts.

use bda_model::{
    Emission, ForecastOptions, HmmOptions, Kind, ModelFile, ReadOptions, Specification,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const STORMS: &str = "year,storms
2001,2\n2002,1\n2003,3\n2004,2\n2005,11\n2006,14\n2007,12\n2008,2\n2009,1\n2010,3\n2011,13\n2012,10
";

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let data = folder.path().join("storms.csv");
    let saved = folder.path().join("storms.json");
    std::fs::write(&data, STORMS)?;

    let specification =
        Specification::new(Kind::Hmm(HmmOptions::default()), Emission::parse("storms:poisson")?);
    let fitted = specification.fit(&data, &ReadOptions::new().time("year"))?;
    println!("{fitted}");
    fitted.file().save(&saved)?;

    // The model finds its columns by name, and remembers that of the times.
    let file = ModelFile::load(&saved)?;
    let series = file.read(&data, &ReadOptions::new())?;
    let score = series.run(|rows| file.model.score(rows, 0))?;
    assert!((score.ln_likelihood - fitted.criteria().ln_likelihood).abs() < 1e-9);
    let forecast = file.forecast(&series, &ForecastOptions::default())?;
    assert_eq!(forecast.times[0], "2013");
    println!("2013: {:?}", forecast.steps[0].columns[0].summary());
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
