//! The options on how a chain moves in time, and Markov chains that are fitted with them.

use bda_core::distribution::{NegativeBinomial, Poisson};
use bda_core::report::{listed, quoted};
use bda_core::usage;
use bda_hmm::{Chain, Fit, Hold, Method, Restriction, Univariate, absorbing_states};
use nalgebra::{DMatrix, DVector};

use super::{FittedModel, OnProgress};
use crate::design::Design;
use crate::restriction::require_method;
use crate::{
    Column, Dataset, Emission, HmmOptions, MarkovOptions, NamedHmm, Schema, Specification,
    StayFamily, Timing,
};
use crate::{Criteria, Error, Result, Sequences};

/// The state that an `option` names.
pub(super) fn state_called(option: &str, name: &str, names: &[String]) -> Result<usize> {
    let unknown =
        || format!("--{option} is {}, but the states are {}", quoted(name), listed(names));
    names.iter().position(|known| known == name).ok_or_else(|| Error::Specification(unknown()))
}

/// The two states of a move written `FROM-TO`. Their own names may have hyphens.
fn move_called(text: &str, names: &[String]) -> Result<(usize, usize)> {
    let state = |name: &str| names.iter().position(|known| known == name.trim());
    let split = |(place, _)| Some((state(&text[..place])?, state(&text[place + 1..])?));
    text.match_indices('-').find_map(split).ok_or_else(|| {
        let (text, names) = (quoted(text), listed(names));
        Error::Specification(format!(
            "--allow has {text}, which is not FROM-TO among the states {names}"
        ))
    })
}

impl Timing {
    /// Whether `exact` has this `word`, and no state of these `names` is so called.
    fn says(&self, word: &str, names: &[String]) -> bool {
        self.exact.iter().any(|each| each == word) && names.iter().all(|name| name != word)
    }

    /// Adds it to the library's options, for states with these `names`.
    pub(super) fn apply<'a>(&self, mut fit: Fit<'a>, names: &[String]) -> Result<Fit<'a>> {
        usage!(self.exact.is_empty() || self.continuous, "--exact needs --continuous");
        let kinds = [self.continuous, self.stays.is_some(), self.ends];
        usage!(
            kinds.iter().filter(|&&is| is).count() <= 1,
            "a chain can have only one of --continuous, --stays and --ends"
        );
        if !self.allow.is_empty() {
            fit = fit.allow(
                self.allow
                    .iter()
                    .map(|text| move_called(text, names))
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        usage!(
            self.exact.len() == 1 || !self.says("none", names),
            "--exact none goes with no other --exact"
        );
        for name in &self.exact {
            fit = match name.as_str() {
                "all" if self.says("all", names) => fit.event_history(),
                "none" if self.says("none", names) => fit,
                _ => fit.exact(state_called("exact", name, names)?),
            };
        }
        Ok(match self.stays {
            Some(StayFamily::Poisson) => fit.stays(Poisson::default()),
            Some(StayFamily::NegativeBinomial) => fit.stays(NegativeBinomial::default()),
            None if self.continuous => fit.continuous(),
            None if self.ends => fit.ends(),
            None => fit,
        })
    }

    /// Refuses labelled `rows` that were fitted as visits, if they were made because of the moves:
    /// nearly every one is a move, though the fitted `chain` would often have stayed.
    pub(super) fn require_visits(
        &self,
        chain: &Chain,
        rows: &Sequences,
        names: &[String],
    ) -> Result<()> {
        const MOST_REPEATS: f64 = 0.1;
        const SIGNIFICANCE: f64 = 1e-3;
        /// So many intervals decide it.
        const ENOUGH: usize = 2000;
        const FEWEST: usize = 10;
        const ADVICE: &str = "nearly every row is a move, which visits would not show: if each row is \
            at the moment of its move, give --exact all; if they are visits after all, give --exact none";
        if !chain.is_continuous() || self.says("none", names) {
            return Ok(());
        }
        let absorbing = absorbing_states(&chain.possible_moves());
        let state =
            |row| Some(rows.label(row)? as usize).filter(|state| !absorbing.contains(state));
        // An event history's last row may only mark the end of follow-up.
        let inner = rows.ranges().flat_map(|range| range.start + 1..range.end - 1);
        let intervals = inner.filter_map(|row| Some((row, state(row - 1)?, state(row)?)));
        let intervals: Vec<_> = intervals.collect();
        let repeats = |some: &[(usize, usize, usize)]| {
            some.iter().filter(|(_, from, to)| from == to).count() as f64
        };
        // If no row repeats its state, visits would make a rate infinite.
        let ends = rows.ranges().filter(|range| range.len() > 1).map(|range| range.end - 1);
        let is_visit = |state: &usize| !chain.exact().contains(state);
        let ends = ends.filter_map(|row| {
            Some((
                row,
                state(row - 1)?,
                rows.label(row).map(|state| state as usize).filter(is_visit)?,
            ))
        });
        let all: Vec<_> = intervals.iter().copied().chain(ends).collect();
        let are_all_moves = |some: &[_]| some.len() >= FEWEST && repeats(some) == 0.0;
        usage!(!are_all_moves(&intervals) && !are_all_moves(&all), "{ADVICE}");
        if repeats(&intervals) >= MOST_REPEATS * intervals.len() as f64 {
            return Ok(());
        }
        let judged = &intervals[..intervals.len().min(ENOUGH)];
        let chance_of_repeat = |&(row, from, _): &(usize, usize, usize)| {
            let moves = chain.transitions_over(rows.elapsed_before(row), &[])?;
            let absorbed: f64 = absorbing.iter().map(|&to| moves[(from, to)]).sum();
            Ok(moves[(from, from)] / (1.0 - absorbed).max(1e-12))
        };
        let expected: f64 = judged.iter().map(chance_of_repeat).sum::<Result<_>>()?;
        usage!(Poisson::new(expected)?.cdf(repeats(judged)) > SIGNIFICANCE, "{ADVICE}");
        Ok(())
    }

    /// Requires that it says nothing of the chain of `start`, or only what is so.
    pub(super) fn require_true_of(&self, start: &NamedHmm) -> Result<()> {
        let (chain, names) = (start.hmm().chain(), start.state_labels());
        usage!(self.allow.is_empty(), "--init has its own allowed moves: its zeros stay zero");
        let has_stays = |family| match family {
            StayFamily::Poisson => chain.stays::<Poisson>().is_some(),
            StayFamily::NegativeBinomial => chain.stays::<NegativeBinomial>().is_some(),
        };
        let is_exact = |name: &String| match name.as_str() {
            "all" if self.says("all", &names) => chain.is_event_history(),
            "none" if self.says("none", &names) => chain.exact().is_empty(),
            _ => chain.exact().iter().any(|&state| names[state] == *name),
        };
        for (option, holds) in [
            ("continuous", !self.continuous || chain.is_continuous()),
            ("exact", self.exact.iter().all(is_exact)),
            ("stays", self.stays.is_none_or(has_stays)),
            ("ends", !self.ends || chain.ends().is_some()),
        ] {
            usage!(holds, "--init has {}, which is not what --{option} says", chain.description());
        }
        Ok(())
    }
}

impl MarkovOptions {
    /// Whether the chain has no conjugate posterior, and is fitted by maximum likelihood.
    pub(crate) fn is_by_likelihood(&self) -> bool {
        self.timing != Timing::default()
            || !self.transition_predictors.is_empty()
            || !self.fix.is_empty()
            || self.method != Method::MaximumLikelihood
            || !self.priors.is_empty()
    }

    /// The schema of the chain's `column`, given the `symbols` of each column that holds text.
    pub(crate) fn schema(
        &self,
        column: &Column,
        symbols: &dyn Fn(&str) -> Option<Vec<String>>,
    ) -> Result<Schema> {
        let emission = Emission {
            symbols: column.symbols.clone(),
            ..Emission::new("categorical", [&column.name])
        };
        Schema::new(vec![emission], self.transition_predictors.clone())
            .map_err(crate::Error::in_specification)?
            .with_levels(symbols)
    }

    /// Fits the chain as a hidden Markov model whose every state shows its own symbol.
    pub(super) fn fit_by_likelihood(
        &self,
        specification: &Specification,
        data: &Dataset,
        rows: &Sequences,
        on_progress: OnProgress,
    ) -> Result<FittedModel> {
        const WITH: &str =
            "with --continuous, --allow, --ends, --fix, --method or --transition-predictors";
        require_method(self.method, &self.priors)?;
        usage!(
            self.order.as_ref().is_none_or(|order| *order == (1..=1)),
            "{WITH}, a chain has --order 1"
        );
        usage!(
            self.prior.is_none(),
            "{WITH}, a chain is fitted by its likelihood, and takes a --prior only on single parameters"
        );
        usage!(
            self.timing.stays.is_none(),
            "for stays, fit an hmm with the symbols as its labels too"
        );
        let symbols = data.columns[0].symbols.clone().unwrap_or_default();
        let schema =
            self.schema(&data.columns[0], &|name| data.symbols(name).map(<[_]>::to_vec))?;
        let options = HmmOptions {
            absorbing: self.absorbing.clone(),
            only_declared_absorbing: self.only_declared_absorbing,
            standard_errors: self.standard_errors,
            timing: self.timing.clone(),
            fix: self.fix.clone(),
            method: self.method,
            prior: self.priors.clone(),
            ..HmmOptions::default()
        };
        let fit = || options.with_absorbing(Fit::new(), &symbols);

        bda_hmm::internal::require_symbol_rows(rows.rows().columns(0..1), symbols.len())?;
        if rows.rows().column(0).iter().all(|symbol| symbol.is_nan()) {
            return Err(crate::Error::Column { column: 0, cause: "has no values".into() });
        }
        let labels =
            rows.rows().column(0).iter().map(|&symbol| (!symbol.is_nan()).then_some(symbol as u32));
        let rows = &rows.borrowed().with_labels(&labels.collect::<Vec<_>>())?;
        let blank = self
            .timing
            .apply(fit()?, &symbols)?
            .transition_predictors(schema.transition_regressors().len());
        let identity = NamedHmm::identity(symbols.len())?;
        let (starts, moves) = successions(rows, symbols.len());
        let start = Design::new(&schema).run(rows, |design| blank.blank(identity, design))?;
        let chain = start.chain().clone();
        let chain = chain.resembling(&starts, &moves)?.with_initial(&starts / starts.sum());
        let start = NamedHmm::observed_in(schema, chain)?;

        // The start is no part of the likelihood, so holding it conditions on the first rows.
        let condition_on = specification.condition_on.filter(|&rows| rows > 1).unwrap_or(0);
        let glossary = start.glossary();
        let mut restricted = options
            .restricted(fit()?, start.schema(), &glossary)?
            .method(self.method)
            .hold(Hold::Initial);
        if self.method == Method::Map {
            // What each state shows is no parameter, and must get no default prior.
            restricted = restricted.restrict("emissions", Restriction::Held);
        }
        let mut fit = start
            .refine(restricted.condition_on(condition_on).on_progress(on_progress), rows)
            .map_err(|error| glossary.restate(error))?;
        let (score, criteria) =
            (fit.model.score(rows, condition_on)?, &mut fit.fits.candidates[0].criteria);
        *criteria = Criteria::new(score.ln_likelihood, criteria.n_parameters, score.n_observations);
        options.conclude(fit, specification.level, data, rows)
    }
}

/// How often each symbol starts a sequence, and follows each other. Nothing is left impossible.
fn successions(rows: &Sequences, symbols: usize) -> (DVector<f64>, DMatrix<f64>) {
    let share = 1.0 / symbols as f64;
    let (mut starts, mut moves) =
        (DVector::repeat(symbols, share), DMatrix::repeat(symbols, symbols, share));
    for (sequence, own) in rows.ranges().enumerate() {
        let seen = rows.rows().column(0)[own].iter().filter(|value| !value.is_nan());
        seen.map(|&value| value as usize).fold(None, |last, symbol| {
            *last.map_or(&mut starts[symbol], |last| &mut moves[(last, symbol)]) +=
                rows.weight(sequence);
            Some(symbol)
        });
    }
    (starts, moves)
}
