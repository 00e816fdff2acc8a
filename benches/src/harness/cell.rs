//! One job, done by bda and by each peer on the same data.

use std::hint::black_box;

use anyhow::{Context, Result, bail, ensure};

use super::python::{Inputs, Python};
use super::report::Outcome;
use super::timing::best_time;

/// Measures a job by other means, given its name, its number of rows and the job itself.
pub(super) type Delegate<'a> = dyn FnMut(&str, usize, &mut dyn FnMut()) + 'a;

pub(super) enum Timer<'a> {
    Compare { python: &'a mut Python, suite: &'static str },
    Alone,
    Delegate(&'a mut Delegate<'a>),
}

/// One job. Describe it, time [`bda`](Self::bda), and then time each peer.
pub struct Cell<'a> {
    timer: Timer<'a>,
    outcome: Outcome,
    tolerance: f64,
    describe: Option<fn(&[f64]) -> String>,
    answer: Option<Vec<f64>>,
}

impl<'a> Cell<'a> {
    pub(super) fn new(name: &str, timer: Timer<'a>) -> Self {
        let outcome = Outcome { name: name.into(), rows: 1, ..Outcome::default() };
        Self { timer, outcome, tolerance: 1e-9, describe: None, answer: None }
    }

    /// Sets the number that times are divided by: rows, or rows × iterations.
    pub fn rows(&mut self, rows: usize) -> &mut Self {
        self.outcome.rows = rows;
        self
    }

    /// Sets the ratio to reach: the fastest peer's time over bda's.
    pub fn target(&mut self, ratio: f64) -> &mut Self {
        self.outcome.target = Some(ratio);
        self
    }

    /// Sets how far the next peers' numbers may lie from bda's: relatively, or absolutely for
    /// numbers below 1. The default is 1e-9.
    pub fn tolerance(&mut self, tolerance: f64) -> &mut Self {
        self.tolerance = tolerance;
        self
    }

    /// Reports each side's answer in these words instead of requiring agreement, for a job whose
    /// quality is part of what is measured.
    pub fn describe_answers(&mut self, describe: fn(&[f64]) -> String) -> &mut Self {
        self.describe = Some(describe);
        self
    }

    /// Whether peers are timed in this run, so that a costly set-up for them can be skipped.
    pub fn has_peers(&self) -> bool {
        matches!(self.timer, Timer::Compare { .. })
    }

    /// Times bda's `run`. `answer`, which is not timed, gives the numbers that peers must match.
    pub fn bda<T>(
        &mut self,
        mut run: impl FnMut() -> Result<T>,
        answer: impl FnOnce(T) -> Vec<f64>,
    ) -> Result<()> {
        if let Timer::Delegate(delegate) = &mut self.timer {
            let mut failure = None;
            let mut job = || failure = black_box(run()).err();
            delegate(&self.outcome.name, self.outcome.rows, &mut job);
            return failure.map_or(Ok(()), Err);
        }
        let (seconds, result) = best_time(run)?;
        self.outcome.seconds = Some(seconds);
        let answer = answer(result);
        self.outcome.notes.extend(self.describe.map(|words| format!("bda {}", words(&answer))));
        self.answer = Some(answer);
        Ok(())
    }

    /// Times a peer that is called from Rust, and checks its answer.
    pub fn peer<T>(
        &mut self,
        peer: &str,
        run: impl FnMut() -> Result<T>,
        answer: impl FnOnce(T) -> Vec<f64>,
    ) -> Result<()> {
        if !self.has_peers() {
            return Ok(());
        }
        let (seconds, result) = best_time(run).with_context(|| format!("{peer} failed"))?;
        self.record(peer, seconds, &answer(result))
    }

    /// Times `function` of the suite's Python file, and checks its answer.
    pub fn python(&mut self, peer: &str, function: &str, inputs: &Inputs) -> Result<()> {
        let timed = self.time_python(function, inputs).with_context(|| format!("{peer} failed"))?;
        timed.map_or(Ok(()), |(seconds, answer)| self.record(peer, seconds, &answer))
    }

    /// In place of [`bda`](Self::bda), times a `function` that calls bda's Python package.
    pub fn bda_in_python(&mut self, function: &str, inputs: &Inputs) -> Result<()> {
        (self.outcome.seconds, self.answer) = self.time_python(function, inputs)?.unzip();
        Ok(())
    }

    fn time_python(&mut self, function: &str, inputs: &Inputs) -> Result<Option<(f64, Vec<f64>)>> {
        let Timer::Compare { python, suite } = &mut self.timer else { return Ok(None) };
        let module = format!("suite_{}", suite.replace('-', "_"));
        python.time(&module, function, inputs).map(Some)
    }

    fn record(&mut self, peer: &str, seconds: f64, theirs: &[f64]) -> Result<()> {
        let ours = self.answer.as_ref().context("bda must be timed before its peers")?;
        match self.describe {
            Some(words) => self.outcome.notes.push(format!("{peer} {}", words(theirs))),
            None => require_agreement(ours, theirs, self.tolerance)
                .with_context(|| format!("{peer} disagrees"))?,
        }
        self.outcome.peers.push((peer.into(), seconds));
        Ok(())
    }

    pub(super) fn into_outcome(self) -> Outcome {
        self.outcome
    }
}

fn require_agreement(ours: &[f64], theirs: &[f64], tolerance: f64) -> Result<()> {
    ensure!(!ours.is_empty(), "there is no answer to compare");
    ensure!(ours.len() == theirs.len(), "bda has {} numbers, not {}", ours.len(), theirs.len());
    for (index, (&our, &their)) in ours.iter().zip(theirs).enumerate() {
        let close = (our - their).abs() / our.abs().max(1.0) <= tolerance;
        if !(close || our == their) {
            bail!("number {index} is {our} for bda, and {their} for the peer");
        }
    }
    Ok(())
}

#[test]
fn answers_agree_only_within_the_tolerance() {
    let agree = |ours: &[f64], theirs: &[f64]| require_agreement(ours, theirs, 1e-9).is_ok();
    assert!(agree(&[1e6, 0.0, f64::INFINITY], &[1e6 + 1e-4, 1e-10, f64::INFINITY]));
    assert!(!agree(&[1.0], &[1.0 + 1e-8]));
    assert!(!agree(&[f64::INFINITY], &[1.0]));
    assert!(!agree(&[f64::NAN], &[f64::NAN]));
    assert!(!agree(&[1.0], &[1.0, 1.0]));
}
