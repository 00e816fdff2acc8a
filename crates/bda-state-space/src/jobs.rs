//! Shares sequences out among threads: short ones in batches, and long ones in pieces.
//!
//! A filter forgets its start, so a piece can begin a little early and be right by its own first
//! row. Every seam is checked, and pieces that disagree are joined and done again. Jobs depend on
//! the model and the data alone, so results are the same on any number of threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bda_core::Rows;
use rayon::prelude::*;

use super::kalman::{Recursion, Seam, recursion, tape_rows};
use super::model::StateSpace;

/// A piece is about this many times as long as its overlap with a neighbour, or more.
const LEAST_OVERLAPS: usize = 12;

/// The rows of a sequence, and its weight.
pub(super) type Span = (Range<usize>, f64);

/// Some consecutive sequences, or a piece of one.
#[derive(Clone)]
pub(super) struct Job {
    pub(super) spans: Range<usize>,
    /// The rows of each that it answers for, counted from the start of the sequence.
    piece: Range<usize>,
    overlap: usize,
}

/// A job's share of one sequence.
pub(super) struct Part {
    pub(super) own: Range<usize>,
    /// The same rows, and the overlap on either side.
    pub(super) context: Range<usize>,
}

impl Job {
    fn whole(span: usize) -> Self {
        Self { spans: span..span + 1, piece: 0..usize::MAX, overlap: 0 }
    }

    pub(super) fn part(&self, sequence: &Range<usize>) -> Part {
        let at = |row: usize| sequence.start + row.min(sequence.len());
        let Range { start, end } = self.piece;
        let context = at(start.saturating_sub(self.overlap))..at(end.saturating_add(self.overlap));
        Part { own: at(start)..at(end), context }
    }
}

/// What a job found, and the state where it meets the jobs before and after it.
#[derive(Default)]
pub(super) struct Answer<T> {
    pub(super) value: T,
    pub(super) seams: [Seam; 2],
}

/// Has `run` answer a list of jobs, until there are answers that agree and cover the `spans`.
pub(super) fn solve<T>(
    model: &StateSpace,
    rows: Rows,
    spans: &[Span],
    mut run: impl FnMut(&[Job]) -> Vec<Answer<T>>,
) -> impl Iterator<Item = (Job, T)> {
    let jobs = plan(model, rows, spans);
    let mut done: Vec<_> = run(&jobs).into_iter().zip(jobs).collect();
    // Mending one seam can break the next, so the second try leaves every sequence whole.
    for leaves_whole in [false, true] {
        let holds = |pair: &[(Answer<T>, Job)]| pair[0].0.seams[1].agrees(&pair[1].0.seams[0]);
        let sound: Vec<_> = std::iter::once(true).chain(done.windows(2).map(holds)).collect();
        if sound.iter().all(|&sound| sound) {
            break;
        }
        let mut joined: Vec<(Option<Answer<T>>, Job)> = Vec::new();
        for ((answer, job), sound) in done.into_iter().zip(sound) {
            match joined.last_mut().filter(|_| job.piece.start > 0 && (leaves_whole || !sound)) {
                Some((stale, earlier)) => (*stale, earlier.piece.end) = (None, job.piece.end),
                None => joined.push((Some(answer), job)),
            }
        }
        let pending = joined.iter().filter(|(answer, _)| answer.is_none());
        let mut fresh = run(&pending.map(|(_, job)| job.clone()).collect::<Vec<_>>()).into_iter();
        let filled = |(answer, job): (Option<_>, _)| Some((answer.or_else(|| fresh.next())?, job));
        done = joined.into_iter().filter_map(filled).collect();
    }
    done.into_iter().map(|(answer, job)| (job, answer.value))
}

/// Does each of `jobs` with a filter to itself.
pub(super) fn side_by_side<J: Send, T: Send>(
    model: &StateSpace,
    jobs: impl IntoIterator<Item = J>,
    work: impl Fn(&mut dyn Recursion, J) -> T + Sync,
) -> Vec<T> {
    // Filters are handed on, since a tape's memory costs as much to get as to fill.
    let idle = Mutex::new(Vec::new());
    let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
    let run = |job| {
        let spare = idle().pop();
        let mut filter = spare.unwrap_or_else(|| recursion(model));
        let answer = work(&mut *filter, job);
        idle().push(filter);
        answer
    };
    Vec::from_iter(jobs).into_par_iter().map(run).collect()
}

fn plan(model: &StateSpace, rows: Rows, spans: &[Span]) -> Vec<Job> {
    let tape = tape_rows(model);
    let long: Vec<_> = (0..spans.len()).filter(|&span| spans[span].0.len() > tape).collect();
    let cut = |&span: &usize| pieces(model, span, rows.slice(spans[span].0.clone()));
    let mut cuts = long.par_iter().map(cut).collect::<Vec<_>>().into_iter();
    let (mut jobs, mut room) = (Vec::<Job>::new(), 0);
    for (span, length) in spans.iter().map(|(range, _)| range.len()).enumerate() {
        match jobs.last_mut().filter(|_| length < room) {
            Some(batch) => (batch.spans.end, room) = (span + 1, room - length),
            None => {
                let pieces = if length > tape { cuts.next().flatten() } else { None };
                jobs.extend(pieces.unwrap_or_else(|| vec![Job::whole(span)]));
                room = tape.saturating_sub(length);
            }
        }
    }
    jobs
}

/// The jobs for a long sequence of these `rows`, if it can be cut.
fn pieces(model: &StateSpace, span: usize, rows: Rows) -> Option<Vec<Job>> {
    let (overlap, length) = (overlap(model, rows)?, rows.len());
    // A piece that fits on the tape is filtered only once. But each has seams to keep.
    let least = (LEAST_OVERLAPS * overlap).max(model.dimensions().pow(2) / 2);
    let longest = tape_rows(model).saturating_sub(2 * overlap).max(least);
    let count = length.div_ceil(longest).next_multiple_of(2);
    let piece = |place: usize| place * length / count..(place + 1) * length / count;
    Some((0..count).map(|place| Job { piece: piece(place), overlap, ..Job::whole(span) }).collect())
}

/// Ample rows for the filter to forget its start, unless that takes too many to be worth it.
fn overlap(model: &StateSpace, rows: Rows) -> Option<usize> {
    const HEAD_START: usize = 16;
    let (mut early, mut late) = (recursion(model), recursion(model));
    early.run(rows.slice(0..HEAD_START));
    let mut taken = 0;
    while taken < rows.len() / 16 {
        let more = 8.max(taken / 4);
        let next = rows.slice(HEAD_START + taken..HEAD_START + taken + more);
        early.run(next);
        late.run(next);
        taken += more;
        if early.seam().agrees(&late.seam()) {
            return Some(taken + taken / 2);
        }
    }
    None
}
