//! The Kalman filter and smoother, and fits of state-space models.

use anyhow::Result;
use bda_core::SeededRng;
use bda_hmm::Sequences;
use bda_state_space::{Component, Fit, Start, StateSpace, Structure};
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};

use crate::harness::{Bench, Cell, Inputs};

#[derive(Clone, Copy)]
enum Kind {
    Level,
    Trend,
    /// A trend and twelve seasons: 13 states, with a sparse transition and three sources of noise.
    Seasonal,
    /// So many states and columns.
    General(usize, usize),
}

/// A name, a model, the number of sequences, their length, and the target.
const MODELS: [(&str, Kind, usize, usize, f64); 12] = [
    ("level-textbook", Kind::Level, 1, 100, 20.0),
    ("level", Kind::Level, 1, 50_000, 20.0),
    ("level-tenfold", Kind::Level, 1, 500_000, 20.0),
    ("trend", Kind::Trend, 1, 50_000, 4.0),
    ("seasonal", Kind::Seasonal, 1, 20_000, 1.0),
    ("2-states", Kind::General(2, 1), 1, 30_000, 4.0),
    ("3-states", Kind::General(3, 2), 1, 30_000, 4.0),
    ("3-states-short", Kind::General(3, 2), 400, 50, 1.0),
    ("10-states", Kind::General(10, 5), 1, 20_000, 4.0),
    ("13-states", Kind::General(13, 5), 1, 10_000, 4.0),
    ("40-states", Kind::General(40, 5), 1, 4_000, 3.0),
    ("30-columns", Kind::General(10, 30), 1, 5_000, 1.0),
];

/// A name, a model, its structure and the number of rows.
const FITS: [(&str, Kind, Structure, usize); 6] = [
    ("level-textbook", Kind::Level, Structure::Level, 100),
    ("level", Kind::Level, Structure::Level, 10_000),
    ("trend-textbook", Kind::Trend, Structure::Trend, 100),
    ("trend", Kind::Trend, Structure::Trend, 5_000),
    ("2-states", Kind::General(2, 3), Structure::General(2), 200),
    ("10-states", Kind::General(10, 5), Structure::General(10), 500),
];

/// Gaps keep the filter from its steady state, but are held to the same targets.
const GAPS: [(&str, f64); 2] = [("", 0.0), ("-gaps", 0.1)];

pub(super) fn run(bench: &mut Bench) {
    for (gaps, missing) in GAPS {
        for (name, kind, count, length, target) in MODELS {
            let draw = || Workload::draw(kind, count, length, missing);
            // With gaps, scoring 40 states is little but the products that the peer makes too.
            let least = if (name, gaps) == ("40-states", "-gaps") { 1.0 } else { target };
            bench.cell(&format!("{name}{gaps}/score"), |cell| draw()?.score(cell.target(least)));
            bench.cell(&format!("{name}{gaps}/smooth"), |cell| draw()?.smooth(cell.target(target)));
        }
        for (name, kind, structure, rows) in FITS {
            let draw = || Workload::draw(kind, 1, rows, missing);
            bench.cell(&format!("{name}{gaps}/fit"), |cell| draw()?.fit(cell, structure.clone()));
        }
    }
    for (period, rows, target) in [(12, 10_000, 25.0), (52, 2_000, 50.0)] {
        bench.cell(&format!("seasonal-{period}/fit"), |cell| {
            fit_seasonal(cell.target(target), period, rows)
        });
    }
    for (name, kind) in [("level", Kind::Level), ("10-states", Kind::General(10, 5))] {
        for (verb, run) in VERBS {
            bench.cell(&format!("{name}/{verb}"), |cell| {
                let Workload { model, data } = Workload::draw(kind, 1, 20_000, 0.0)?;
                cell.rows(data.len()).bda(|| run(&model, &data), |sum| vec![sum])
            });
        }
    }
}

type Verb = fn(&StateSpace, &Sequences) -> Result<f64>;

/// The operations that have no peer.
const VERBS: [(&str, Verb); 6] = [
    ("filter", |model, data| {
        let mut filter = model.filter();
        let update = |row| Ok(filter.update(&data.rows().row(row).collect::<Vec<_>>())?);
        (0..data.len()).map(update).sum()
    }),
    ("filtered", |model, data| Ok(model.filtered(data)?.means()[0])),
    ("forecast", |model, data| Ok(model.forecast(data, 100)?[99].mean[0])),
    ("residuals", |model, data| Ok(model.residuals(data)?[1])),
    (
        "sample-path",
        |model, data| Ok(model.sample_path(data, &mut SeededRng::seed_from_u64(2))?[0]),
    ),
    ("simulate", |model, data| {
        Ok(model.simulate(data.len(), &mut SeededRng::seed_from_u64(2))?.rows[0])
    }),
];

struct Workload {
    model: StateSpace,
    data: Sequences<'static>,
}

impl Workload {
    fn draw(kind: Kind, count: usize, length: usize, missing: f64) -> Result<Self> {
        let rng = &mut SeededRng::seed_from_u64(1);
        let model = match kind {
            Kind::Level => StateSpace::local_level(0.1, 1.0)?,
            Kind::Trend => StateSpace::local_trend(0.1, 1e-4, 1.0)?,
            Kind::Seasonal => seasonal_matrices()?,
            Kind::General(size, width) => general_model(size, width, rng)?,
        };
        let rows = model.simulate(count * length, rng)?.rows;
        let rows = rows.map(|x| if rng.random_bool(missing) { f64::NAN } else { x });
        Ok(Self { model, data: Sequences::from_matrix(rows).with_lengths(&vec![length; count])? })
    }

    fn score(&self, cell: &mut Cell) -> Result<()> {
        cell.rows(self.data.len())
            .bda(|| Ok(self.model.ln_likelihood(&self.data)?), |sum| vec![sum])?;
        self.peers(cell.tolerance(1e-8), "score")
    }

    fn smooth(&self, cell: &mut Cell) -> Result<()> {
        cell.rows(self.data.len()).bda(
            || Ok(self.model.posteriors(&self.data)?),
            |smoothed| smoothed.means().iter().chain(&smoothed.sds()).copied().collect(),
        )?;
        // The peers stop updating their covariances at a looser tolerance, or add jitter to them.
        self.peers(cell.tolerance(1e-5), "smooth")
    }

    fn peers(&self, cell: &mut Cell, job: &str) -> Result<()> {
        let rows = self.data.rows().as_matrix().into_owned();
        let inputs = Inputs::new().table("rows", &rows).value("model", &self.model);
        let inputs = inputs.value("count", self.data.count());
        cell.python("statsmodels", &format!("statsmodels_{job}"), &inputs)?;
        // dynamax has no missing values, and needs a start and noise of full rank.
        if *self.model.start() == Start::Stationary && !rows.sum().is_nan() {
            cell.python("dynamax", &format!("dynamax_{job}"), &inputs)?;
        }
        Ok(())
    }

    fn fit(&self, cell: &mut Cell, structure: Structure) -> Result<()> {
        cell.rows(self.data.len()).describe_answers(|answer| format!("reaches {:.3}", answer[0]));
        let fit = || Ok(Fit::new().search(structure.clone(), &self.data)?);
        cell.bda(fit, |fit| vec![fit.criteria.ln_likelihood])?;
        let peer = match structure {
            Structure::Level | Structure::Trend => "statsmodels_fit",
            Structure::General(size) if size < self.model.width() => "statsmodels_fit_factors",
            // statsmodels needs more columns than states.
            Structure::General(_) | Structure::Components(_) => return Ok(()),
        };
        let rows = self.data.rows().as_matrix().into_owned();
        let inputs = Inputs::new().table("rows", &rows);
        cell.python("statsmodels", peer, &inputs.value("states", self.model.dimensions()))
    }
}

/// The answer is the gain over the truth, in which conventions for the diffuse start cancel.
fn fit_seasonal(cell: &mut Cell, period: usize, length: usize) -> Result<()> {
    let truth = seasonal_model(period)?;
    let rows = truth.simulate(length, &mut SeededRng::seed_from_u64(1))?.rows;
    let (data, structure) =
        (Sequences::new(&rows), Structure::Components(truth.components().to_vec()));
    let floor = truth.ln_likelihood(&data)?;
    cell.rows(length).describe_answers(|answer| format!("gains {:.3} on the truth", answer[0]));
    let fit = || Ok(Fit::new().search(structure.clone(), &data)?);
    cell.bda(fit, |fit| vec![fit.criteria.ln_likelihood - floor])?;
    let inputs = Inputs::new().table("rows", &rows).value("period", period);
    cell.python(
        "statsmodels",
        "statsmodels_fit_seasonal",
        &inputs.value("truth", SEASONAL.map(|each| each.1)),
    )
}

const SEASONAL: [(&str, f64); 4] =
    [("irregular", 1.0), ("level", 0.1), ("slope", 1e-3), ("seasonal", 0.05)];

fn seasonal_model(period: usize) -> Result<StateSpace> {
    Ok(StateSpace::structural(&[Component::Trend, Component::seasonal(period)], &SEASONAL)?)
}

/// The same model by its matrices, which is how the peers take it, from a known start.
fn seasonal_matrices() -> Result<StateSpace> {
    let model = seasonal_model(12)?;
    let (state_noise, noise) = (model.transition_covariance(), model.observation_covariance());
    let start = Start::normal([0.0; 13], DMatrix::identity(13, 13))?;
    Ok(StateSpace::new(model.transition(), state_noise, model.observation(), noise)?
        .with_start(start)?)
}

pub(super) fn general_model(size: usize, width: usize, rng: &mut SeededRng) -> Result<StateSpace> {
    let mut random =
        |rows, columns| DMatrix::from_fn(rows, columns, |_, _| rng.random_range(-1.0..1.0));
    let (transition, observation) = (random(size, size).qr().q() * 0.9, random(width, size));
    let [state_noise, noise] = [size, width].map(|size| {
        let root = random(size, size);
        &root * root.transpose() / size as f64 + DMatrix::identity(size, size) * 0.1
    });
    Ok(StateSpace::new(transition, state_noise, observation, noise)?
        .with_start(Start::Stationary)?)
}
