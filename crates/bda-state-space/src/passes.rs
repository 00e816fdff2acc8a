//! The likelihood, the smoother and the gradient over many sequences, on all threads.

use bda_core::Rows;

use super::jobs::{Answer, Job, Part, Span, side_by_side, solve};
use super::kalman::{Gradient, LnLikelihood, Output, Recursion, Seam};
use super::model::StateSpace;
use crate::Sequences;

pub(super) fn spans(data: &Sequences) -> Vec<Span> {
    data.ranges().enumerate().map(|(sequence, range)| (range, data.weight(sequence))).collect()
}

/// The log-likelihood of each span's rows after its first `skipped`.
pub(super) fn ln_likelihoods(
    model: &StateSpace,
    rows: Rows,
    spans: &[Span],
    skipped: usize,
) -> Vec<LnLikelihood> {
    let work = |filter: &mut dyn Recursion, job: &Job| {
        let mut answer = Answer::<Vec<LnLikelihood>>::default();
        for (sequence, _) in &spans[job.spans.clone()] {
            let Part { own, context } = job.part(sequence);
            let counted = sequence.start.saturating_add(skipped).clamp(own.start, own.end);
            filter.restart();
            if context.start < own.start {
                filter.run(rows.slice(context.start..own.start));
                answer.seams[0] = filter.seam();
            }
            if own.start < counted {
                filter.run(rows.slice(own.start..counted));
            }
            answer.value.push(filter.run(rows.slice(counted..own.end)));
            if own.end < context.end {
                answer.seams[1] = filter.seam();
            }
        }
        answer
    };
    let mut totals = vec![LnLikelihood::default(); spans.len()];
    for (job, parts) in solve(model, rows, spans, |jobs| side_by_side(model, jobs, work)) {
        totals[job.spans].iter_mut().zip(parts).for_each(|(total, part)| *total += part);
    }
    totals
}

/// Smooths every sequence into `out`, which has `size` values to a row. The log-likelihood is finite if all went well.
pub(super) fn smooth(
    model: &StateSpace,
    data: &Sequences,
    size: usize,
    mut out: Output,
) -> LnLikelihood {
    let (rows, spans) = (data.rows(), spans(data));
    let work = |filter: &mut dyn Recursion, (job, mut out): (&Job, Output)| {
        let mut answer = Answer::<LnLikelihood>::default();
        for (sequence, _) in &spans[job.spans.clone()] {
            let Part { own, context } = job.part(sequence);
            let (first, out) = (own.start - context.start, out.split_off(own.len(), size));
            let (ln_likelihood, seams) =
                filter.smooth(rows.slice(context), first..first + own.len(), out);
            answer.value += ln_likelihood;
            answer.seams = unless_faulty(ln_likelihood, seams);
        }
        answer
    };
    let run = |jobs: &[Job]| {
        let (mut rest, mut taken) = (out.reborrow(), 0);
        let with_output = jobs.iter().map(|job| {
            let own = |span: usize| job.part(&spans[span].0).own;
            let (start, end) = (own(job.spans.start).start, own(job.spans.end - 1).end);
            rest.split_off(start - std::mem::replace(&mut taken, end), size);
            (job, rest.split_off(end - start, size))
        });
        side_by_side(model, with_output, work)
    };
    let mut total = LnLikelihood::default();
    solve(model, rows, &spans, run).for_each(|(_, ln_likelihood)| total += ln_likelihood);
    total
}

/// The gradient of the weighted sum of the spans' log-densities. `None` if there are no spans.
pub(super) fn gradient(model: &StateSpace, rows: Rows, spans: &[Span]) -> Option<Gradient> {
    let work = |filter: &mut dyn Recursion, job: &Job| {
        let mut seams = <[Seam; 2]>::default();
        for (sequence, weight) in &spans[job.spans.clone()] {
            // The density of a piece is that of the piece with its lead, over that of the lead.
            let Part { own, context } = job.part(sequence);
            if context.start < own.start {
                filter.add_gradient(rows.slice(context.start..own.start), -weight);
                seams[0] = filter.seam();
            }
            let ln_likelihood = filter.add_gradient(rows.slice(context.start..own.end), *weight);
            if own.end < context.end {
                seams[1] = filter.seam();
            }
            seams = unless_faulty(ln_likelihood, seams);
        }
        Answer { value: filter.take_gradient(), seams }
    };
    let parts = solve(model, rows, spans, |jobs| side_by_side(model, jobs, work));
    parts.map(|(_, part)| part).reduce(|total, part| total + part)
}

/// A fault may come only of starting in the middle of a sequence, so it spoils the first seam.
fn unless_faulty(ln_likelihood: LnLikelihood, [entry, exit]: [Seam; 2]) -> [Seam; 2] {
    [if ln_likelihood.ln_density().is_finite() { entry } else { Seam::default() }, exit]
}
