//! Saving and presenting a fitted hidden Markov model or mixture.

use std::path::Path;

use anyhow::Result;
use bda_hmm::model::{Model, NamedFit, NamedHmm};
use bda_hmm::{Chain, Draws, Fitted, Posterior, Stop};
use serde_json::{Value, json};

use super::names::parameter_name;
use super::options::Options;
use super::picture;
use super::tables::Tables;
use super::uncertainty::Uncertainty;
use crate::commands::fit::outcome::{Candidate, Outcome};
use crate::common::Common;
use crate::failure::warn;
use crate::output::{Destination, write_table};
use crate::report::{counted, fixed};
use crate::series::{Series, state_names};

pub(super) fn deliver(
    fit: &NamedFit,
    series: &Series,
    options: &Options,
    common: &Common,
) -> Result<()> {
    let (named, best) = (&fit.model, fit.fits.best());
    let draws = best.posterior.as_ref().and_then(Posterior::draws);
    let uncertainty = Uncertainty::of(fit, series, options, common.level)?;
    let warnings = warnings(named, best);
    warnings.iter().for_each(warn);
    if let (Some(draws), Some(path)) = (draws, &options.save_draws) {
        save_draws(named, draws, path)?;
    }
    common.draw(|| picture::figure(named, series, draws))?;

    let priors: Vec<_> = best
        .priors
        .iter()
        .map(|(path, prior)| (parameter_name(named, path), prior.as_str()))
        .collect();
    let average = series.run(|data| named.average_chain(data))?;
    let mut details = details(&average, best, &priors);
    details["method"] = json!(options.method.name());
    details["warnings"] = json!(warnings);
    uncertainty.to_json(named)?.into_iter().for_each(|(key, value)| details[key] = value);

    let mut remarks: Vec<_> =
        priors.iter().map(|(name, prior)| format!("Prior on {name}: {prior}")).collect();
    remarks.push(progress_remark(best, draws));
    remarks.extend(warnings.iter().map(|warning| format!("Warning: {warning}")));
    let model = Model::Hmm(named.clone());
    let file = model.to_json()?;
    let outcome = Outcome {
        model,
        data: &series.table,
        method: options.method.name(),
        size_name: if named.hmm().chain().is_independent() { "components" } else { "states" },
        candidates: fit.fits.candidates.iter().map(candidate).collect(),
        chosen: fit.fits.chosen,
        remarks,
        details,
    };
    outcome
        .deliver(common, |report| Tables::new(named, &file, &uncertainty).add_to(report, &average))
}

/// What JSON says of the search, the priors and the chain.
fn details(chain: &Chain, fit: &Fitted, priors: &[(String, &str)]) -> Value {
    let mut details = json!({"stop": fit.stop});
    if let Some(starts) = fit.starts {
        details["starts"] = json!(starts);
    }
    if !priors.is_empty() {
        details["priors"] = priors.iter().cloned().collect();
    }
    if let Some(draws) = fit.posterior.as_ref().and_then(Posterior::draws) {
        details["max_rhat"] = json!(draws.max_rhat);
        details["min_ess"] = json!(draws.min_ess);
    }
    if !chain.is_independent() {
        details["stationary"] =
            json!(chain.stationary().ok().as_ref().map(|shares| shares.as_slice()));
        details["dwell_times"] = json!(chain.dwell_times().as_slice());
    }
    details["trace"] = json!(fit.trace);
    details
}

fn candidate(fit: &Fitted) -> Candidate {
    let is_unfinished = !matches!(fit.stop, Stop::Converged | Stop::StepsDone);
    Candidate {
        evidence: fit.posterior.as_ref().and_then(Posterior::elbo).map(|elbo| ("elbo", elbo)),
        flaw: if fit.collapsed.is_empty() {
            is_unfinished.then_some("not converged")
        } else {
            Some("collapsed")
        },
        ..Candidate::new(fit.model.states(), fit.criteria)
    }
}

fn warnings(named: &NamedHmm, fit: &Fitted) -> Vec<String> {
    let names = state_names(named);
    let collapsed = fit.collapsed.iter().map(|state| {
        format!("state {} has collapsed onto a few equal values or collinear columns, so the likelihood means little", names[*state])
    });
    let unfinished = match fit.stop {
        Stop::Converged | Stop::StepsDone => None,
        Stop::StepLimit => Some(format!("the fit {}; raise --max-steps", fit.stop)),
        Stop::NotMixed => Some(format!("the fit {}; raise --draws, or try fewer states", fit.stop)),
        _ => Some(format!("the fit {}", fit.stop)),
    };
    let crowded = fit.starts.filter(|starts| fit.collapsed.is_empty() && 2 * starts.collapsed > starts.tried).map(|starts| {
        format!(
            "{} of {} starts collapsed onto a few equal values or an outlier; this is the best fit that did not, and fewer states or another family may suit the data better",
            starts.collapsed, starts.tried
        )
    });
    collapsed.chain(crowded).chain(unfinished).collect()
}

fn progress_remark(fit: &Fitted, draws: Option<&Draws>) -> String {
    match (draws, fit.starts) {
        (Some(draws), _) => format!(
            "Sampling: {} in {}; largest R-hat {}, smallest effective size {}",
            counted(draws.values.nrows(), "draw"),
            counted(draws.chains, "chain"),
            fixed(draws.max_rhat, 3),
            fixed(draws.min_ess, 0)
        ),
        (None, Some(starts)) => format!(
            "Search: {}; of {}, the best {} were finished and {} agreed",
            fit.stop,
            counted(starts.tried, "start"),
            starts.finished,
            starts.agreed
        ),
        (None, None) => format!("Search: {}, from one start", fit.stop),
    }
}

fn save_draws(named: &NamedHmm, draws: &Draws, path: &Path) -> Result<()> {
    let (mut out, rows) = (Destination::open(Some(path))?, draws.values.nrows());
    let names = draws.names.iter().map(|path| parameter_name(named, path));
    let header: Vec<_> = ["chain", "draw"].map(String::from).into_iter().chain(names).collect();
    let length = rows / draws.chains;
    write_table(&mut out, &header, rows, |row, line| {
        line.count(row / length + 1);
        line.count(row % length + 1);
        draws.values.row(row).iter().for_each(|value| line.number(*value));
    })?;
    out.finish()
}
