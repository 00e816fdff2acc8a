//! The parts of a model, and each way to combine them.

use bda_hmm::{Method, Topology};
use bda_model::{
    Emission, HmmOptions, Initial, Kind, MarkovOptions, Model, Specification, StayFamily, Timing,
};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Moves {
    Independent,
    Constant,
    LeftRight,
    /// The log-odds depend on the column `x`.
    Predicted,
    Rates,
    /// The rates depend on the column `x`.
    PredictedRates,
}

/// The family of the stays, which may depend on the column `x`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Stays {
    Geometric,
    Poisson,
    NegativeBinomial,
    PredictedPoisson,
    PredictedNegativeBinomial,
}

/// What is awkward about the rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Rows {
    Plain,
    Missing,
    Holes,
    Weighted,
    /// The first [`CONDITIONED`] of each sequence are not counted.
    Conditioned,
    /// A third state is death. Only its rows are labelled, and they have no values.
    Deaths,
}

pub(crate) const CONDITIONED: usize = 3;
/// In place of a family: a Markov chain, whose states are seen.
pub(crate) const SEEN: &str = "seen";

/// A family as `--column` has it, a simpler one that it contains, and its two true states.
const FAMILIES: [(&str, Option<&str>, &str); 25] = [
    (SEEN, None, "[]"),
    ("y:normal(shared=sd)", None, r#"[{"mean":0,"sd":1},{"mean":4,"sd":1}]"#),
    ("y:normal", Some("y:normal(shared=sd)"), r#"[{"mean":0,"sd":1},{"mean":4,"sd":1.5}]"#),
    (
        "y:student-t",
        Some("y:normal"),
        r#"[{"df":6,"location":0,"scale":1},{"df":9,"location":5,"scale":1}]"#,
    ),
    (
        "y:normal(predictors=z)",
        Some("y:normal"),
        r#"[{"intercept":0,"coefficients":[1],"sd":1},{"intercept":5,"coefficients":[-1],"sd":1}]"#,
    ),
    (
        "y:normal(lags=1)",
        None,
        r#"[{"intercept":0,"coefficients":[0.3],"sd":1},{"intercept":5,"coefficients":[0.2],"sd":1}]"#,
    ),
    (
        "y:normal(lags=1,centred=true)",
        None,
        r#"[{"mean":0,"coefficients":[0.3],"sd":1},{"mean":5,"coefficients":[0.2],"sd":1}]"#,
    ),
    (
        "y:normal(components=2)",
        Some("y:normal"),
        r#"[{"weights":[0.5,0.5],"components":[{"mean":0,"sd":1},{"mean":4,"sd":1}]},
            {"weights":[0.4,0.6],"components":[{"mean":9,"sd":1},{"mean":14,"sd":1}]}]"#,
    ),
    (
        "y,v:multivariate-normal",
        Some("y,v:multivariate-normal(covariance=diagonal)"),
        r#"[{"mean":[0,0],"covariance":[[1,0.5],[0.5,1]]},{"mean":[3,-2],"covariance":[[1,0],[0,2]]}]"#,
    ),
    (
        "y,v:multivariate-normal(lags=1)",
        Some("y,v:multivariate-normal(lags=1,covariance=diagonal)"),
        r#"[{"intercept":[0,0],"coefficients":[[0.3,0.1],[0,0.2]],"covariance":[[1,0.5],[0.5,1]]},
            {"intercept":[4,-3],"coefficients":[[0.2,0],[-0.1,0.3]],"covariance":[[1,0],[0,2]]}]"#,
    ),
    (
        "y,v:multivariate-t",
        Some("y,v:multivariate-normal"),
        r#"[{"df":5,"location":[0,0],"scale":[[1,0.5],[0.5,1]]},{"df":8,"location":[4,-3],"scale":[[1,0],[0,2]]}]"#,
    ),
    (
        "y:normal(lags=1,centred=true,predictors=z)",
        Some("y:normal(lags=1,centred=true)"),
        r#"[{"mean":0,"coefficients":[0.3,1],"sd":1,"lags":1},{"mean":6,"coefficients":[0.2,-1],"sd":1,"lags":1}]"#,
    ),
    (
        "y:categorical(predictors=z)",
        Some("y:categorical"),
        r#"[{"intercept":[-2,-3],"coefficients":[[0.8],[0]]},{"intercept":[1,3],"coefficients":[[0],[-0.8]]}]"#,
    ),
    (
        "y:ordinal(predictors=z)",
        Some("y:categorical"),
        r#"[{"thresholds":[2,3],"coefficients":[1]},{"thresholds":[-3,-2],"coefficients":[-1]}]"#,
    ),
    (
        "y:von-mises(predictors=z)",
        Some("y:von-mises"),
        r#"[{"intercept":-1.5,"coefficients":[0.3],"concentration":4},{"intercept":1,"coefficients":[-0.2],"concentration":6}]"#,
    ),
    (
        "y:beta(predictors=z)",
        Some("y:beta"),
        r#"[{"intercept":-1.5,"coefficients":[0.4],"precision":15},{"intercept":1,"coefficients":[-0.3],"precision":20}]"#,
    ),
    (
        "y:binomial(trials=12,zeros=true)",
        Some("y:binomial(trials=12)"),
        r#"[{"p":0.3,"zero_probability":0.3},{"p":0.8,"zero_probability":0.1}]"#,
    ),
    ("y:poisson", None, r#"[{"rate":2},{"rate":12}]"#),
    ("y:negative-binomial", Some("y:poisson"), r#"[{"r":4,"p":0.6},{"r":20,"p":0.5}]"#),
    (
        "y:poisson(zeros=true)",
        Some("y:poisson"),
        r#"[{"rate":3,"zero_probability":0.3},{"rate":15,"zero_probability":0.1}]"#,
    ),
    ("y:binomial(trials=12)", None, r#"[{"p":0.2},{"p":0.7}]"#),
    ("y:exponential", None, r#"[{"rate":10},{"rate":0.1}]"#),
    ("y:gamma", Some("y:exponential"), r#"[{"shape":2,"rate":2},{"shape":9,"rate":1}]"#),
    ("y:von-mises", None, r#"[{"mean":-1.5,"concentration":4},{"mean":1,"concentration":6}]"#),
    (
        "y:categorical",
        None,
        r#"[{"probabilities":[0.8,0.15,0.05]},{"probabilities":[0.05,0.15,0.8]}]"#,
    ),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Case {
    pub(crate) family: &'static str,
    pub(crate) moves: Moves,
    pub(crate) stays: Stays,
    pub(crate) ends: bool,
    pub(crate) start: Initial,
    pub(crate) method: Method,
    pub(crate) rows: Rows,
}

impl Case {
    const PLAIN: Self = Self {
        family: "y:normal",
        moves: Moves::Constant,
        stays: Stays::Geometric,
        ends: false,
        start: Initial::Free,
        method: Method::MaximumLikelihood,
        rows: Rows::Plain,
    };

    /// Every combination of the parts.
    pub(crate) fn all() -> Vec<Self> {
        fn cross<T: Copy>(cases: Vec<Case>, choices: &[T], set: fn(&mut Case, T)) -> Vec<Case> {
            let chosen = |mut case: Case, choice: T| {
                set(&mut case, choice);
                case
            };
            let with_each = |case| choices.iter().map(move |&choice| chosen(case, choice));
            cases.into_iter().flat_map(with_each).collect()
        }
        use {Method::*, Moves::*, Rows::*};
        let moves = [Independent, Constant, LeftRight, Predicted, Rates, PredictedRates];
        let stays = [
            Stays::Geometric,
            Stays::Poisson,
            Stays::NegativeBinomial,
            Stays::PredictedPoisson,
            Stays::PredictedNegativeBinomial,
        ];
        let methods = [MaximumLikelihood, Map, Variational, Gibbs];
        let rows = [Plain, Missing, Holes, Weighted, Conditioned, Deaths];
        let mut all = cross(vec![Self::PLAIN], &FAMILIES, |case, it| case.family = it.0);
        all = cross(all, &moves, |case, it| case.moves = it);
        all = cross(all, &stays, |case, it| case.stays = it);
        all = cross(all, &[false, true], |case, it| case.ends = it);
        all = cross(all, &[Initial::Free, Initial::Stationary], |case, it| case.start = it);
        all = cross(all, &methods, |case, it| case.method = it);
        all = cross(all, &rows, |case, it| case.rows = it);
        all.retain(Self::can_be_asked_for);
        all
    }

    /// A Markov chain has fewer options, and an absorbing state needs a chain with a free start.
    fn can_be_asked_for(&self) -> bool {
        let is_markov = self.start == Initial::Free
            && self.method == Method::MaximumLikelihood
            && !matches!(self.moves, Moves::Independent | Moves::LeftRight)
            && self.rows != Rows::Deaths;
        let can_die = self.moves != Moves::Independent && self.start == Initial::Free && !self.ends;
        (self.family != SEEN || is_markov) && (self.rows != Rows::Deaths || can_die)
    }

    pub(crate) fn is_continuous(&self) -> bool {
        matches!(self.moves, Moves::Rates | Moves::PredictedRates)
    }

    pub(crate) fn is_predicted(&self) -> bool {
        matches!(self.moves, Moves::Predicted | Moves::PredictedRates)
    }

    /// Whether it is a Markov chain of counts. That reports its maximum likelihood, but saves its
    /// posterior, and scores only the rows whose context is seen.
    pub(crate) fn is_counted(&self) -> bool {
        self.family == SEEN && self.moves == Moves::Constant && !self.ends
    }

    /// Words of each reason that it has to be refused. The refusal must give one of them.
    pub(crate) fn refusals(&self) -> Vec<&'static str> {
        let has_stays = self.stays != Stays::Geometric;
        let is_mixture = self.moves == Moves::Independent;
        let has_one_matrix = !has_stays && !self.is_continuous() && !self.is_predicted();
        let is_stationary = self.start == Initial::Stationary && !is_mixture;
        let needs_conjugacy = matches!(self.method, Method::Variational | Method::Gibbs);
        let is_conjugate = ["student-t", "components", "negative", "zeros", "gamma", "von-mises"]
            .iter()
            .chain(&["shared", "centred", "multivariate-t", "al(predictors=z)", "beta"])
            .all(|word| !self.family.contains(word))
            || self.family == "y:normal(predictors=z)";
        let reasons = [
            (self.is_continuous() && (has_stays || self.ends), "in continuous time has neither"),
            (is_mixture && (has_stays || self.ends), "a mixture has no moves"),
            (
                self.is_predicted() && has_stays && self.rows != Rows::Deaths,
                "no state here can lead to two others",
            ),
            (is_stationary && self.ends, "cannot have a stationary start"),
            (is_stationary && self.moves == Moves::LeftRight, "cannot be stationary"),
            (
                needs_conjugacy && (is_stationary || !has_one_matrix || !is_conjugate),
                "no conjugate prior",
            ),
            (self.family == SEEN && has_stays, "for stays, fit an hmm"),
            (self.method == Method::Gibbs && self.rows == Rows::Weighted, "weights"),
        ];
        reasons.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
    }

    /// The models that it contains, each simpler in one part.
    pub(crate) fn simpler(&self) -> Vec<Self> {
        let family = FAMILIES.iter().find(|each| each.0 == self.family).and_then(|each| each.1);
        let moves = match self.moves {
            Moves::Predicted => Some(Moves::Constant),
            Moves::PredictedRates => Some(Moves::Rates),
            Moves::Constant if self.family != SEEN => Some(Moves::LeftRight),
            _ => None,
        };
        let mut all = Vec::from_iter(family.map(|family| Self { family, ..*self }));
        all.extend(moves.map(|moves| Self { moves, ..*self }));
        let stays: &[_] = match self.stays {
            // A geometric stay has no first row, to whose state the rows before a sequence could be put.
            Stays::NegativeBinomial if self.is_predicted() || self.family.contains("centred") => {
                &[Stays::Poisson]
            }
            Stays::NegativeBinomial => &[Stays::Geometric, Stays::Poisson],
            Stays::PredictedPoisson => &[Stays::Poisson],
            Stays::PredictedNegativeBinomial => &[Stays::NegativeBinomial, Stays::PredictedPoisson],
            _ => &[],
        };
        all.extend(stays.iter().map(|&stays| Self { stays, ..*self }));
        if self.start == Initial::Free && self.moves != Moves::Independent && self.family != SEEN {
            all.push(Self { start: Initial::Stationary, ..*self });
        }
        // The dead of a full chain may have died too soon for a left-right one.
        let is_too_slow = |case: &Self| {
            case.rows == Rows::Deaths && case.moves != self.moves && case.moves == Moves::LeftRight
        };
        all.retain(|case| {
            case.can_be_asked_for()
                && case.refusals().is_empty()
                && !case.is_counted()
                && !is_too_slow(case)
        });
        all
    }

    pub(crate) fn specification(&self) -> Specification {
        let has_deaths = self.rows == Rows::Deaths;
        let names = |is_given: bool, name: &str| Vec::from_iter(is_given.then(|| name.to_owned()));
        let transition_predictors = names(self.is_predicted(), "x");
        let timing = Timing {
            continuous: self.is_continuous(),
            exact: names(has_deaths && self.is_continuous(), "dead"),
            stays: Some(match self.stays {
                Stays::Geometric => StayFamily::Geometric,
                Stays::Poisson => StayFamily::Poisson,
                Stays::NegativeBinomial => StayFamily::NegativeBinomial,
                Stays::PredictedPoisson => StayFamily::PoissonRegression(vec!["x".into()]),
                Stays::PredictedNegativeBinomial => {
                    StayFamily::NegativeBinomialRegression(vec!["x".into()])
                }
            })
            .filter(|family| *family != StayFamily::Geometric),
            ends: self.ends,
            ..Timing::default()
        };
        let kind = match self.family {
            SEEN => {
                Kind::Markov(MarkovOptions { timing, transition_predictors, ..Default::default() })
            }
            _ => Kind::Hmm(HmmOptions {
                states: has_deaths.then_some(3..=3),
                labels: has_deaths.then(|| "label".into()),
                topology: match self.moves {
                    Moves::Independent => Topology::Independent,
                    Moves::LeftRight => Topology::LeftRight,
                    _ => Topology::Full,
                },
                initial: self.start,
                method: self.method,
                draws: (self.method == Method::Gibbs).then_some(200),
                timing,
                transition_predictors,
                ..HmmOptions::default()
            }),
        };
        let column = if self.family == SEEN { "y" } else { self.family };
        Specification {
            weights: (self.rows == Rows::Weighted).then(|| "weight".into()),
            condition_on: (self.rows == Rows::Conditioned).then_some(CONDITIONED),
            ..Specification::new(kind, Emission::parse(column).unwrap())
        }
    }

    /// The model that its data are drawn from. Those of a refusal come from a plain chain.
    pub(crate) fn truth(&self) -> Model {
        let chain = if self.refusals().is_empty() {
            *self
        } else {
            Self { rows: self.rows, ..Self::PLAIN }
        };
        let mut file = chain.true_chain();
        file["format"] = json!(3);
        if self.family == SEEN {
            if chain.is_counted() {
                // The true moves, as counts so large that they are certain.
                let after = |symbol: usize, first: f64| json!({"context": [symbol], "next": [[0, 1e9 * first], [1, 1e9 * (1.0 - first)]]});
                let starts =
                    json!([{"context": [0], "count": 6e8}, {"context": [1], "count": 4e8}]);
                let counts = [after(0, 0.84), after(1, 0.24)];
                file = json!({"format": 1, "order": 1, "prior": [1, 1], "counts": counts, "starts": starts});
            }
            file["model"] = json!("markov");
            file["column"] = json!("y");
            file["symbols"] = json!(["a", "b"]);
            return Model::from_json(file).unwrap();
        }
        let states = FAMILIES.iter().find(|each| each.0 == self.family).unwrap().2;
        let mut states: Vec<Value> = serde_json::from_str(states).unwrap();
        if chain.rows == Rows::Deaths {
            states.push(Value::Null);
            file["label_column"] = json!("label");
            file["always_labelled"] = json!([2]);
            file["state_names"] = json!(["1", "2", "dead"]);
        }
        let mut block = json!(Emission::parse(self.family).unwrap()[0]);
        block["states"] = json!(states);
        if ["y:categorical", "y:ordinal"].iter().any(|family| self.family.starts_with(family)) {
            block["symbols"] = json!(["a", "b", "c"]);
        }
        file["emissions"] = json!([block]);
        Model::from_json(file).unwrap()
    }

    fn true_chain(&self) -> Value {
        if self.moves == Moves::Independent {
            return json!({"model": "mixture", "weights": [0.6, 0.4]});
        }
        let is_left_right = self.moves == Moves::LeftRight;
        let mut initial = if is_left_right { vec![1.0, 0.0] } else { vec![0.6, 0.4] };
        // The chance or the rate of each move between different states. It suits that start.
        let mut moves = vec![vec![0.0, 0.16], vec![if is_left_right { 0.0 } else { 0.24 }, 0.0]];
        let mut file = json!({"model": "hmm"});
        if self.rows == Rows::Deaths {
            initial.push(0.0);
            moves[0].push(if is_left_right { 0.0 } else { 0.02 });
            moves[1].push(0.08);
            moves.push(vec![0.0; 3]);
            if self.is_continuous() {
                file["exact"] = json!([2]);
            }
        }
        let states = initial.len();
        file["initial"] = json!(initial);
        if self.is_predicted() {
            let mut slopes = vec![vec![0.0; states]; states];
            slopes[0][1] = 0.8;
            slopes[1][0] = -0.5;
            file["transition_predictors"] = json!([{"column": "x", "slopes": slopes}]);
        }
        if self.is_continuous() {
            file["rates"] = json!(moves);
            return file;
        }
        let mut ends = vec![0.0; states];
        for ((state, row), end) in moves.iter_mut().enumerate().zip(&mut ends) {
            let leaving: f64 = row.iter().sum();
            if self.stays == Stays::Geometric {
                *end = 0.1 * f64::from(self.ends);
                row[state] = 1.0 - leaving - *end;
            } else if leaving > 0.0 {
                *end = 0.3 * f64::from(self.ends);
                row.iter_mut().for_each(|p| *p *= (1.0 - *end) / leaving);
            } else {
                *end = f64::from(self.ends);
                row[state] = 1.0 - *end;
            }
        }
        file["transitions"] = json!(moves);
        if self.ends {
            file["ends"] = json!(ends);
        }
        let lengths = |family: &str, states_by_size: [Value; 3]| json!({"family": family, "states": states_by_size[..states]});
        // The first two mean stays are as 3 to 2, which suits the start.
        let means = [6.5, 4.0, 1.0];
        let line =
            |mean: f64| json!({"intercept": mean.ln(), "coefficients": [0.1 * (mean - 5.0)]});
        let dispersed = |mut state: Value| {
            state["r"] = json!(4);
            state
        };
        file["stays"] = match self.stays {
            Stays::Geometric => return file,
            Stays::Poisson => lengths("poisson", means.map(|rate| json!({"rate": rate}))),
            Stays::NegativeBinomial => lengths(
                "negative-binomial",
                means.map(|mean| dispersed(json!({"p": 4.0 / (4.0 + mean)}))),
            ),
            Stays::PredictedPoisson => lengths("poisson-regression", means.map(line)),
            Stays::PredictedNegativeBinomial => {
                lengths("negative-binomial-regression", means.map(line).map(dispersed))
            }
        };
        if matches!(self.stays, Stays::PredictedPoisson | Stays::PredictedNegativeBinomial) {
            file["stay_predictors"] = json!(["x"]);
            file["stay_centres"] = json!([0]);
        }
        file
    }
}
