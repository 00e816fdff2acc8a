//! The ways to start a fit, and its course up to the optimum.

use std::ops::RangeInclusive;

use super::climb::{Ascent, Climb, Summit, walk};
use super::fitted::{Fitted, Selection, Setup};
use super::options::{Fit, Method};
use super::progress::{Stop, Watcher};
use super::rules::Rules;
use super::search::{Search, Starts};
use super::step::Em;
use super::survey;
use crate::chain::require_states;
use crate::emission::{Emissions, Product};
use crate::error::ensure;
use crate::{Hmm, Result, Sequences};

const MAX_STEPS: usize = 5000;
const MAX_STARTS: usize = 100_000;

impl Fit<'_> {
    /// Looks for the best fit with the families and number of states of `emissions`, whose own
    /// parameters do not matter. Unless labels or the topology order the states, they come in order
    /// of the first numeric column's mean.
    ///
    /// # Errors
    /// If the data do not suit the families or cannot support so many states, or the options clash.
    pub fn search<E: Emissions>(&self, emissions: E, data: &Sequences) -> Result<Fitted<E>> {
        Ok(self.search_product(emissions.to_product(), data)?.typed(&emissions))
    }

    /// [`search`](Self::search) with each number of `states`, for the families of `emissions`.
    ///
    /// # Errors
    /// As [`search`](Self::search), for any of them.
    pub fn select<E: Emissions>(
        &self,
        emissions: E,
        states: RangeInclusive<usize>,
        data: &Sequences,
    ) -> Result<Selection<E>> {
        let product = emissions.to_product();
        product.states()?;
        ensure!(
            !states.is_empty(),
            "the range of states from {} to {} is empty",
            states.start(),
            states.end()
        );
        require_states(*states.start()).and(require_states(*states.end()))?;
        // The largest goes first, since it is the one that the data may refuse.
        let fits = states.rev().map(|count| {
            Ok(self.search_product(product.select(&vec![0; count]), data)?.typed(&emissions))
        });
        let mut candidates = fits.collect::<Result<Vec<_>>>()?;
        candidates.reverse();
        Ok(Selection::of(candidates))
    }

    /// Fits from one given model. Its states keep their order, and its zeros stay zero.
    ///
    /// # Errors
    /// If the data do not suit the model or are impossible under it, or the options clash.
    pub fn refine<E: Emissions>(&self, start: &Hmm<E>, data: &Sequences) -> Result<Fitted<E>> {
        Ok(self.refine_product(start.for_data(data)?, data)?.typed(start.emissions()))
    }

    fn refine_product(&self, start: Hmm, data: &Sequences) -> Result<Fitted> {
        data.require_longer_than(self.condition_on)?;
        let (counted, watcher) =
            (data.after(self.condition_on), Watcher::new(self.callback.as_ref()));
        let rules = Rules::new(self, &start, &counted)?;
        let (mut em, start) = (Em::new(&counted, &rules), rules.tied(start)?);
        let summit = match (self.method, self.em_steps) {
            (Method::Variational | Method::Gibbs, _) => {
                Ok(Summit { point: start.clone(), trace: Vec::new(), stop: Stop::Converged })
            }
            (_, Some(steps)) => walk(&mut em, start.clone(), steps, &watcher),
            _ => Climb::new(em, start.clone())
                .and_then(|climb| self.finish(climb, &counted, &watcher)),
        };
        let summit = summit.map_err(|error| {
            error.relocated(|row| data.row_after(self.condition_on, row), |column| column)
        })?;
        self.conclude(
            summit,
            None,
            false,
            Setup { rules, start, condition_on: self.condition_on },
            data,
            &watcher,
        )
    }

    fn search_product(&self, emissions: Product, data: &Sequences) -> Result<Fitted> {
        ensure!(
            self.holds.is_empty(),
            "holding a parameter needs a model to start from, which gives its value"
        );
        ensure!(
            (1..=MAX_STARTS).contains(&self.starts.unwrap_or(1)),
            "a search takes 1 to {MAX_STARTS} starts"
        );
        data.require_longer_than(self.condition_on)?;
        let blank = self.blank(emissions, data)?;
        blank.check(data)?;
        let (counted, watcher) =
            (data.after(self.condition_on), Watcher::new(self.callback.as_ref()));
        survey::require_support(&blank, &counted)?;
        let rules = Rules::new(self, &blank, &counted)?;
        let (summit, starts) = self.optimum(&blank, &rules, &counted, &watcher)?;
        self.conclude(
            summit,
            starts,
            rules.exchangeable,
            Setup { rules, start: blank, condition_on: self.condition_on },
            data,
            &watcher,
        )
    }

    fn optimum(
        &self,
        blank: &Hmm,
        rules: &Rules,
        data: &Sequences,
        watcher: &Watcher,
    ) -> Result<(Summit<Hmm>, Option<Starts>)> {
        let smaller = || {
            let emissions = blank.emissions.select(&vec![0; blank.states() - 1]);
            let blank = self.blank(emissions, data)?;
            Ok(self.optimum(&blank, &Rules::new(self, &blank, data)?, data, watcher)?.0.point)
        };
        let Self { topology, starts, seed, .. } = *self;
        let search =
            Search { data, rules, blank, topology, starts, seed, watcher, smaller: &smaller };
        if let (Some(steps), Method::MaximumLikelihood | Method::Map) = (self.em_steps, self.method)
        {
            return Ok((
                walk(&mut Em::new(data, rules), search.single_start()?, steps, watcher)?,
                None,
            ));
        }
        let (climb, starts) = search.run()?;
        Ok((self.finish(climb, data, watcher)?, Some(starts)))
    }

    pub(super) fn finish<A: Ascent>(
        &self,
        climb: Climb<A>,
        data: &Sequences,
        watcher: &Watcher,
    ) -> Result<Summit<A::Point>> {
        // In nats, so it means the same in any units: about a thousandth of a standard error or less.
        let tolerance = (1e-7 + 1e-9 * data.len() as f64) * data.mean_weight();
        climb.finish(self.max_steps.unwrap_or(MAX_STEPS), tolerance, watcher)
    }
}
