//! The four jobs that are timed on each workload.

use std::cell::LazyCell;

use anyhow::{Result, anyhow};
use bda_hmm::Fit;

use super::workload::{EM_STEPS, Job, STRIDE, Sample, Workload};
use crate::harness::{Bench, Cell};

const JOBS: [(Job, &str); 4] = [
    (Job::Score, "score"),
    (Job::Viterbi, "viterbi"),
    (Job::Posteriors, "posteriors"),
    (Job::Em, "em"),
];

/// Declares a cell for each job, with its target.
pub(super) fn declare(bench: &mut Bench, name: &str, workload: Workload, targets: [f64; 4]) {
    let sample = LazyCell::new(|| workload.draw(1));
    for ((job, job_name), target) in JOBS.into_iter().zip(targets) {
        bench.cell(&format!("{name}/{job_name}"), |cell| {
            let sample = sample.as_ref().map_err(|error| anyhow!("{error}"))?;
            time_bda(cell.target(target), job, sample)?;
            time_peers(cell, (job, job_name), &workload, sample)
        });
    }
}

/// Declares the same cells with hmmlearn's program on both sides, and only its import changed.
pub(super) fn declare_in_python(
    bench: &mut Bench,
    name: &str,
    workload: Workload,
    targets: [f64; 4],
) {
    let sample = LazyCell::new(|| workload.draw(1));
    for ((job, job_name), target) in JOBS.into_iter().zip(targets) {
        bench.cell(&format!("{name}/{job_name}"), |cell| {
            let sample = sample.as_ref().map_err(|error| anyhow!("{error}"))?;
            let inputs = |package: &str| {
                let inputs = sample.inputs().value("job", job_name).value("steps", EM_STEPS);
                inputs.value("stride", STRIDE).value("package", package)
            };
            let passes = if let Job::Em = job { EM_STEPS } else { 1 };
            cell.rows(sample.data.len() * passes).target(target).tolerance(1e-8);
            cell.bda_in_python("hmm_job", &inputs("bda"))?;
            cell.python("hmmlearn", "hmm_job", &inputs("hmmlearn"))
        });
    }
}

fn time_bda(cell: &mut Cell, job: Job, sample: &Sample) -> Result<()> {
    let Sample { hmm, data, .. } = sample;
    cell.rows(data.len());
    match job {
        Job::Score => cell.bda(|| Ok(hmm.ln_likelihood(data)?), |value| vec![value]),
        Job::Viterbi => cell.bda(|| Ok(hmm.viterbi(data)?), |path| vec![path.ln_joint]),
        Job::Posteriors => cell.bda(
            || Ok(hmm.posteriors(data)?),
            |table| table.matrix().row_iter().step_by(STRIDE).flatten().copied().collect(),
        ),
        Job::Em => cell.rows(data.len() * EM_STEPS).bda(
            || Ok(Fit::new().em_steps(EM_STEPS).refine(hmm, data)?.model),
            |fitted| fitted.transitions().transpose().as_slice().to_vec(),
        ),
    }
}

fn time_peers(
    cell: &mut Cell,
    (job, name): (Job, &str),
    workload: &Workload,
    sample: &Sample,
) -> Result<()> {
    cell.tolerance(1e-8);
    let inputs =
        sample.inputs().value("job", name).value("steps", EM_STEPS).value("stride", STRIDE);
    // Only dynamax can be told of missing values, and only it needs sequences of one length.
    if workload.missing == 0.0 {
        // hmmlearn loops over sequences in Python, and would take many minutes on so many.
        if workload.sequences <= 100_000 {
            cell.python("hmmlearn", "hmmlearn_job", &inputs)?;
        }
        #[cfg(feature = "peers")]
        super::hmmlearn_rs::time(cell, job, sample)?;
    }
    if !workload.ragged {
        // Its E-step leaves out moves into a state whose predicted probability is below 1e-8.
        // The more states there are, the more such moves.
        if let Job::Em = job {
            cell.tolerance(if workload.states > 100 { 1e-4 } else { 1e-6 });
        }
        cell.python("dynamax", "dynamax_job", &inputs)?;
    }
    Ok(())
}
