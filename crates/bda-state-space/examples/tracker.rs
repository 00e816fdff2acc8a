//! Tracks a cart from positions that are measured at uneven times, given its commanded acceleration.

use bda_state_space::{Result, Sequences};
use bda_state_space::{Start, StateSpace, TimeVarying};

/// The time, the measured position, and the acceleration since the time before.
const LOG: [[f64; 3]; 7] = [
    [0.0, 0.1, 0.0],
    [0.4, 0.3, 0.0],
    [1.5, 1.6, 0.0],
    [1.7, f64::NAN, 0.0],
    [3.0, 2.9, 0.0],
    [4.0, 4.6, 1.0],
    [6.5, 9.4, 0.0],
];

/// Position and velocity over a step of `dt`, with white noise in the acceleration.
fn motion(dt: f64) -> Result<StateSpace> {
    let (noise, sensor_variance) = (0.01, 0.04);
    let [position, shared, velocity] = [dt.powi(3) / 3.0, dt * dt / 2.0, dt].map(|x| noise * x);
    StateSpace::new(
        [[1.0, dt], [0.0, 1.0]],
        [[position, shared], [shared, velocity]],
        [[1.0, 0.0]],
        [[sensor_variance]],
    )?
    .with_control([[dt * dt / 2.0], [dt]])?
    .with_start(Start::normal([0.0, 0.0], [[1.0, 0.0], [0.0, 4.0]])?)
}

fn main() -> Result<()> {
    // As the measurements arrive.
    let (mut filter, mut before, mut models) = (motion(0.0)?.filter(), 0.0, Vec::new());
    for [time, position, acceleration] in LOG {
        let step = motion(time - before)?;
        filter.set_model(&step)?;
        filter.predict(&[acceleration])?;
        let expected = filter.state().0[0];
        filter.update(&[position])?;
        let (mean, covariance) = filter.state();
        let sd = covariance[(0, 0)].sqrt();
        println!("{time:.1} s: expected {expected:.2}, now {:.2} ± {sd:.2}", mean[0]);
        before = time;
        models.push(step);
    }

    // With hindsight.
    let data = Sequences::from_rows(LOG.map(|[_, position, control]| [position, control]))?;
    let smoothed = TimeVarying::new(models)?.posteriors(&data)?;
    println!("it set out at {:.2} ± {:.2} m/s", smoothed.means()[(0, 1)], smoothed.sds()[(0, 1)]);
    // At the last row there is no hindsight to be had.
    assert!((smoothed.means()[(LOG.len() - 1, 0)] - filter.state().0[0]).abs() < 1e-9);
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
