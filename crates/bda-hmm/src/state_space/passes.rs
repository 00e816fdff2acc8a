//! The likelihood, the smoother and the gradient over many sequences, on all threads.

use bda_core::Rows;

use super::jobs::{Answer, Job, Part, Span, side_by_side, solve};
use super::kalman::{Estimate, Gradient, Recursion, Seam, Tally};
use super::model::StateSpace;
use crate::Sequences;

pub(super) fn spans(data: &Sequences) -> Vec<Span> {
    data.ranges().enumerate().map(|(sequence, range)| (range, data.weight(sequence))).collect()
}

/// The tally of each span's rows after its first `skipped`.
pub(super) fn tallies(
    model: &StateSpace,
    rows: Rows,
    spans: &[Span],
    skipped: usize,
) -> Vec<Tally> {
    let work = |filter: &mut dyn Recursion, job: &Job| {
        let mut answer = Answer::<Vec<Tally>>::default();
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
    let mut totals = vec![Tally::default(); spans.len()];
    for (job, parts) in solve(model, rows, spans, |jobs| side_by_side(model, jobs, work)) {
        totals[job.spans].iter_mut().zip(parts).for_each(|(total, part)| *total += part);
    }
    totals
}

/// Smooths every sequence into `out`. The tally is finite if all went well.
pub(super) fn smooth(model: &StateSpace, data: &Sequences, mut out: Estimate) -> Tally {
    let (rows, spans, size) = (data.rows(), spans(data), model.dimensions());
    let work = |filter: &mut dyn Recursion, (job, mut out): (&Job, Estimate)| {
        let mut answer = Answer::<Tally>::default();
        for (sequence, _) in &spans[job.spans.clone()] {
            let Part { own, context } = job.part(sequence);
            let (first, out) = (own.start - context.start, out.split_off(own.len(), size));
            let (tally, seams) = filter.smooth(rows.slice(context), first..first + own.len(), out);
            answer.value += tally;
            answer.seams = unless_faulty(tally, seams);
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
    let mut total = Tally::default();
    solve(model, rows, &spans, run).for_each(|(_, tally)| total += tally);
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
            let tally = filter.add_gradient(rows.slice(context.start..own.end), *weight);
            if own.end < context.end {
                seams[1] = filter.seam();
            }
            seams = unless_faulty(tally, seams);
        }
        Answer { value: filter.take_gradient(), seams }
    };
    let parts = solve(model, rows, spans, |jobs| side_by_side(model, jobs, work));
    parts.map(|(_, part)| part).reduce(|total, part| total + part)
}

/// A fault may come only of starting in the middle of a sequence, so it spoils the first seam.
fn unless_faulty(tally: Tally, [entry, exit]: [Seam; 2]) -> [Seam; 2] {
    [if tally.ln_density().is_finite() { entry } else { Seam::default() }, exit]
}
