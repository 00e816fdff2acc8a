//! Watching a fit, and why it ended.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;

/// Why a fit ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stop {
    /// Further steps gain nothing, or the chains of a sampler agree.
    Converged,
    /// The exact number of steps that was asked for has been made.
    StepsDone,
    /// It was still gaining at the limit on steps.
    StepLimit,
    /// The callback asked it to stop.
    Interrupted,
    /// A step lowered the objective, which a family with a faulty M-step can do.
    Decreased,
    /// A sampler gave up before R-hat was under 1.01 and the effective size over 400.
    NotMixed,
}

impl fmt::Display for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Converged => "converged",
            Self::StepsDone => "made the steps asked for",
            Self::StepLimit => "reached the limit on steps before converging",
            Self::Interrupted => "was interrupted",
            Self::Decreased => "stopped because a step lowered the likelihood",
            Self::NotMixed => "could not bring R-hat under 1.01 and the effective size over 400",
        })
    }
}

/// What a fit is busy with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Running many starts, perhaps on a sample of the data.
    Searching,
    /// Taking one model to its optimum on all the data.
    Climbing,
    /// Drawing from the posterior.
    Sampling,
}

/// A report to the callback that watches a fit.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// What the fit is busy with.
    pub stage: Stage,
    /// The steps or sweeps that the leading run has made.
    pub step: usize,
    /// Its log-likelihood, log-posterior or bound.
    pub objective: f64,
}

type Listener<'a> = dyn FnMut(&Progress) -> ControlFlow<()> + Send + 'a;

/// The user's function, which the clones of a fit share.
#[derive(Clone)]
pub struct Callback<'a>(Arc<Mutex<Listener<'a>>>);

impl fmt::Debug for Callback<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Callback").finish_non_exhaustive()
    }
}

impl<'a> Callback<'a> {
    pub fn new(listener: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'a) -> Self {
        Self(Arc::new(Mutex::new(listener)))
    }
}

/// Passes progress to the user's callback, and remembers if it ever said to stop.
pub struct Watcher<'a> {
    report: Box<dyn Fn(&Progress) -> bool + Sync + 'a>,
    interrupted: AtomicBool,
}

impl<'a> Watcher<'a> {
    pub fn new(callback: Option<&'a Callback>) -> Self {
        let report = move |progress: &Progress| {
            callback.is_some_and(|callback| {
                callback.0.lock().unwrap_or_else(PoisonError::into_inner)(progress).is_break()
            })
        };
        Self { report: Box::new(report), interrupted: AtomicBool::new(false) }
    }

    /// Whether to go on.
    pub fn allows(&self, stage: Stage, step: usize, objective: f64) -> bool {
        if !self.is_interrupted() && (self.report)(&Progress { stage, step, objective }) {
            self.interrupted.store(true, Ordering::Relaxed);
        }
        !self.is_interrupted()
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}
