//! The components of a structural model: their matrices, and how they are written.

use std::f64::consts::TAU;
use std::fmt;

use bda_core::ensure;
use bda_core::report::quoted;
use nalgebra::{DMatrix, DVector, Matrix2};

use crate::covariances::stationary_covariance;
use crate::require::MAX_DIMENSIONS;
use crate::{Error, Result};

/// One term of a structural model, which also has an `irregular` term of independent noise. The
/// cycle and the autoregression start stationary, and the rest start diffuse.
///
/// ```
/// use bda_state_space::{Component, Structure};
///
/// let monthly = Structure::Components(vec![Component::Trend, Component::seasonal(12)]);
/// assert_eq!(monthly, "trend+seasonal(12)".parse()?);
/// # Ok::<(), bda_state_space::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Component {
    /// A random walk, whose steps have the variance `level`.
    Level,
    /// A level that also moves by a slope, whose own steps have the variance `slope`.
    Trend,
    /// A pattern that repeats, and drifts by noise of the variance `seasonal`.
    Seasonal {
        /// The rows after which it repeats. Without harmonics it is a whole number.
        period: f64,
        /// The number of sine waves that make it up. With `None` it is in dummy form: each season
        /// has an effect, and those of one period sum to noise.
        harmonics: Option<usize>,
        /// Whether it has no drift.
        fixed: bool,
    },
    /// A wave with a `period`, which shrinks by `damping` at each row and is renewed by noise of the
    /// variance `cycle`.
    Cycle,
    /// Noise of this order, with coefficients `ar_1`… and innovations of the variance `ar`.
    Autoregression(usize),
    /// The effect of so many predictors, which are the data's columns after the response. Their
    /// coefficients are the last dimensions of the state.
    Regression(usize),
}

/// The matrices of one or more components.
pub(crate) struct Block {
    pub(crate) transition: DMatrix<f64>,
    /// The variance of each state's noise.
    pub(crate) noise: DVector<f64>,
    /// 1 for each state that is part of the row, and else 0.
    pub(crate) loading: DVector<f64>,
    /// The covariance of the first state, with 0 for those that start diffuse.
    pub(crate) start: DMatrix<f64>,
}

impl Block {
    pub(super) fn zeros(size: usize) -> Self {
        let (matrix, vector) = (DMatrix::zeros(size, size), DVector::zeros(size));
        Self { transition: matrix.clone(), noise: vector.clone(), loading: vector, start: matrix }
    }

    pub(super) fn append(&mut self, other: &Self) {
        let (first, size) = (self.noise.len(), self.noise.len() + other.noise.len());
        for (all, own) in
            [(&mut self.transition, &other.transition), (&mut self.start, &other.start)]
        {
            all.resize_mut(size, size, 0.0);
            all.view_mut((first, first), own.shape()).copy_from(own);
        }
        self.noise.extend(other.noise.iter().copied());
        self.loading.extend(other.loading.iter().copied());
    }

    /// Makes the first state a combination of all, and each other state the last value of the one
    /// before it.
    fn set_companion(&mut self, coefficient: impl Fn(usize) -> f64) {
        let size = self.noise.len();
        let entry = |to, from| if to == 0 { coefficient(from) } else { f64::from(to == from + 1) };
        self.transition = DMatrix::from_fn(size, size, entry);
    }

    /// Makes two states turn once in `period` rows. A half turn needs only one.
    fn set_rotation(&mut self, first: usize, period: f64, damping: f64) {
        let ((sin, cos), size) = ((TAU / period).sin_cos(), (self.noise.len() - first).min(2));
        let turn = Matrix2::new(cos, sin, -sin, cos) * damping;
        let turn = turn.view((0, 0), (size, size));
        self.transition.view_mut((first, first), (size, size)).copy_from(&turn);
        self.loading[first] = 1.0;
    }
}

impl Component {
    /// A seasonal in dummy form that drifts.
    pub fn seasonal(period: usize) -> Self {
        Self::Seasonal { period: period as f64, harmonics: None, fixed: false }
    }

    pub(super) fn check(&self) -> Result<()> {
        let most = MAX_DIMENSIONS;
        match *self {
            Self::Seasonal { period, harmonics, .. } => {
                ensure!(period >= 2.0 && period.is_finite(), "{self} needs a period of 2 or more");
                ensure!(
                    harmonics.is_some() || period.fract() == 0.0 && period <= most as f64,
                    "{self} needs harmonics, as in seasonal({period},harmonics=3): without them the \
                     period is a whole number up to {most}"
                );
                let most = ((period / 2.0) as usize).min(most / 2);
                let is_allowed = harmonics.is_none_or(|count| (1..=most).contains(&count));
                ensure!(is_allowed, "{self} can have 1 to {most} harmonics");
            }
            Self::Autoregression(count) | Self::Regression(count) => {
                ensure!((1..most).contains(&count), "{self} needs a number from 1 to {}", most - 1);
            }
            Self::Level | Self::Trend | Self::Cycle => {}
        }
        Ok(())
    }

    /// Its period, if it is a seasonal.
    #[doc(hidden)]
    pub fn period(&self) -> Option<f64> {
        if let Self::Seasonal { period, .. } = *self { Some(period) } else { None }
    }

    /// The place of its kind in the state.
    pub(super) fn rank(&self) -> usize {
        match self {
            Self::Level | Self::Trend => 0,
            Self::Seasonal { .. } => 1,
            Self::Cycle => 2,
            Self::Autoregression(_) => 3,
            Self::Regression(_) => 4,
        }
    }

    pub(super) fn name(&self) -> &'static str {
        ["level", "seasonal", "cycle", "ar", "regression"][self.rank()]
    }

    pub(crate) fn states(&self) -> usize {
        match *self {
            Self::Level => 1,
            Self::Trend | Self::Cycle => 2,
            Self::Seasonal { period, harmonics: None, .. } => period as usize - 1,
            Self::Seasonal { period, harmonics: Some(count), .. } => {
                2 * count - usize::from(2.0 * count as f64 == period)
            }
            Self::Autoregression(count) | Self::Regression(count) => count,
        }
    }

    /// The names of its parameters. Its variances come first.
    pub(super) fn parameters(&self) -> Vec<String> {
        let mut names = vec![self.name().to_owned()];
        match *self {
            _ if !self.is_random() => names.clear(),
            Self::Trend => names.push("slope".into()),
            Self::Cycle => names.extend(["period".into(), "damping".into()]),
            Self::Autoregression(order) => names.extend((1..=order).map(|lag| format!("ar_{lag}"))),
            _ => {}
        }
        names
    }

    /// Whether any noise drives it.
    pub(super) fn is_random(&self) -> bool {
        !matches!(self, Self::Seasonal { fixed: true, .. } | Self::Regression(_))
    }

    pub(crate) fn is_stationary(&self) -> bool {
        matches!(self, Self::Cycle | Self::Autoregression(_))
    }

    /// Its matrices at these values of its parameters. `None` if it should be stationary and is not.
    pub(crate) fn block(&self, values: &[f64]) -> Option<Block> {
        let (size, variance) = (self.states(), values.first().copied().unwrap_or(0.0));
        let mut block = Block::zeros(size);
        (block.loading[0], block.noise[0]) = (1.0, variance);
        match *self {
            Self::Level | Self::Trend => {
                block.transition.fill_upper_triangle(1.0, 0);
                block.noise.copy_from_slice(values);
            }
            Self::Seasonal { harmonics: None, .. } => block.set_companion(|_| -1.0),
            Self::Seasonal { period, harmonics: Some(count), .. } => {
                (0..count).for_each(|j| block.set_rotation(2 * j, period / (j + 1) as f64, 1.0));
                block.noise.fill(variance);
            }
            Self::Cycle => {
                let (period, damping) = (values[1], values[2]);
                block.set_rotation(0, period, damping);
                block.noise.fill(variance);
                block.start.fill_diagonal(variance / ((1.0 - damping) * (1.0 + damping)));
            }
            Self::Autoregression(_) => {
                block.set_companion(|lag| values[1 + lag]);
                let noise = DMatrix::from_diagonal(&block.noise);
                block.start = stationary_covariance(&block.transition, &noise)?;
            }
            Self::Regression(_) => {
                block.transition.fill_diagonal(1.0);
                block.loading.fill(1.0);
            }
        }
        Some(block)
    }

    fn parse(term: &str) -> Option<Self> {
        let (name, arguments) = match term.split_once('(') {
            Some((name, rest)) => (name, rest.strip_suffix(')')?.split(',').collect()),
            None => (term, Vec::new()),
        };
        Some(match (name, &arguments[..]) {
            ("level", []) => Self::Level,
            ("trend", []) => Self::Trend,
            ("cycle", []) => Self::Cycle,
            ("ar", [order]) => Self::Autoregression(order.parse().ok()?),
            ("regression", [count]) => Self::Regression(count.parse().ok()?),
            ("seasonal", [period, options @ ..]) => {
                let (mut harmonics, mut fixed) = (None, false);
                for option in options {
                    match option.split_once('=')? {
                        ("harmonics", count) => harmonics = Some(count.parse().ok()?),
                        ("fixed", answer) => fixed = answer.parse().ok()?,
                        _ => return None,
                    }
                }
                Self::Seasonal { period: period.parse().ok()?, harmonics, fixed }
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Component {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Trend => formatter.write_str("trend"),
            Self::Level | Self::Cycle => formatter.write_str(self.name()),
            Self::Autoregression(count) | Self::Regression(count) => {
                write!(formatter, "{}({count})", self.name())
            }
            Self::Seasonal { period, harmonics, fixed } => {
                let harmonics = harmonics.map_or(String::new(), |n| format!(",harmonics={n}"));
                let fixed = if fixed { ",fixed=true" } else { "" };
                write!(formatter, "seasonal({period}{harmonics}{fixed})")
            }
        }
    }
}

/// The components of a sum such as `trend+seasonal(12)`.
pub(crate) fn parse(text: &str) -> Result<Vec<Component>> {
    let known = "level, trend, seasonal(PERIOD[,harmonics=N][,fixed=true]), cycle or ar(ORDER)";
    let component = |term: &str| {
        Component::parse(&term.split_whitespace().collect::<String>()).ok_or_else(|| {
            Error::Specification(format!("the structure has {}, not {known}", quoted(term.trim())))
        })
    };
    text.split('+').map(component).collect()
}

pub(crate) fn written(components: &[Component]) -> String {
    components.iter().map(Component::to_string).collect::<Vec<_>>().join("+")
}
