//! A run over suites.

use anyhow::Result;

use super::cell::{Cell, Delegate, Timer};
use super::python::Python;
use super::report::Report;

/// A suite's name, and the function that declares its cells.
pub type Suite = (&'static str, fn(&mut Bench));

/// Who is timed, and by what.
pub enum Mode<'a> {
    /// bda and every peer.
    Compare,
    /// bda alone, for tuning.
    Alone,
    /// bda alone, by a function that takes the cell's name, its rows and the job.
    Delegate(&'a mut Delegate<'a>),
}

/// What a suite declares its cells to.
pub struct Bench<'a> {
    mode: Mode<'a>,
    filters: &'a [String],
    suite: &'static str,
    python: Python,
    report: Report,
}

impl<'a> Bench<'a> {
    /// Runs the cells whose `suite/name` contains one of `filters`, or all if there are none. A
    /// `*` in a filter stands for any text.
    pub fn run(suites: &[Suite], filters: &'a [String], mode: Mode<'a>) -> Report {
        let mut bench =
            Self { mode, filters, suite: "", python: Python::default(), report: Report::default() };
        for &(name, declare) in suites {
            bench.suite = name;
            declare(&mut bench);
            // One suite's libraries must not hold memory or threads while the next is timed.
            bench.python = Python::default();
        }
        bench.report
    }

    /// Runs `body` if the cell is selected. An error fails this cell, and the run goes on.
    pub fn cell(&mut self, name: &str, body: impl FnOnce(&mut Cell) -> Result<()>) {
        let name = format!("{}/{name}", self.suite);
        if !(self.filters.is_empty() || self.filters.iter().any(|each| selects(each, &name))) {
            return;
        }
        let timer = match &mut self.mode {
            Mode::Compare => Timer::Compare { python: &mut self.python, suite: self.suite },
            Mode::Alone => Timer::Alone,
            Mode::Delegate(delegate) => Timer::Delegate(&mut **delegate),
        };
        let mut cell = Cell::new(&name, timer);
        let result = body(&mut cell);
        self.report.add(cell.into_outcome(), result);
    }
}

fn selects(filter: &str, name: &str) -> bool {
    filter.split('*').try_fold(name, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

#[test]
fn a_filter_selects_by_parts_in_order() {
    assert!(selects("long", "hmm/long/score"));
    assert!(selects("hmm/*/score", "hmm/long/score"));
    assert!(!selects("score*hmm", "hmm/long/score"));
}
