//! A monitor that follows a machine's readings, is saved when its process ends, and resumes.

use bda_hmm::distribution::Normal;
use bda_hmm::{Filter, Hmm, Sequences};
use serde::{Deserialize, Serialize};

/// A filter owns its model, so it can be a field like any other.
#[derive(Serialize, Deserialize)]
struct Monitor {
    filter: Filter<Vec<Normal>>,
    ln_likelihood: f64,
}

impl Monitor {
    /// Takes in a reading, and gives the probability that the machine is faulty.
    fn read(&mut self, reading: f64) -> bda_hmm::Result<f64> {
        self.ln_likelihood += self.filter.update(&[reading])?;
        Ok(self.filter.probabilities()[1])
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sound_and_faulty = vec![Normal::new(20.0, 1.0)?, Normal::new(23.0, 2.0)?];
    let model = Hmm::new([0.99, 0.01], [[0.98, 0.02], [0.1, 0.9]], sound_and_faulty)?;
    let readings = [20.3, 19.1, 22.4, f64::NAN, 23.8, 24.5];

    let mut monitor = Monitor { filter: model.filter(), ln_likelihood: 0.0 };
    for &reading in &readings[..3] {
        println!("{reading:5}: {:.3}", monitor.read(reading)?);
    }
    let saved = serde_json::to_string(&monitor)?;

    let mut resumed: Monitor = serde_json::from_str(&saved)?;
    for &reading in &readings[3..] {
        println!("{reading:5}: {:.3}", resumed.read(reading)?);
    }
    let whole = model.ln_likelihood(&Sequences::new(&readings))?;
    assert!((resumed.ln_likelihood - whole).abs() < 1e-12);
    Ok(())
}

#[test]
fn nothing_is_lost_in_saving() -> Result<(), Box<dyn std::error::Error>> {
    main()
}
