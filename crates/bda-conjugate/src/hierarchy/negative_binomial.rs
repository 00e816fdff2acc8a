//! Counts of unknown dispersion. Each row has its own Poisson rate from one gamma population, so this
//! is the hierarchical model with a group for each row.

use bda_core::distribution::{Gamma, Mixture, NegativeBinomial};
use bda_core::family::{PoissonWithExposure, require_width};
use bda_core::{LogDensity, Rows, Univariate, require};

use super::grid::Grid;
use super::model::{Group, Model};
use super::poisson::Rates;
use super::tally;
use crate::Result;
use crate::display::List;
use crate::tabulated::{FINE_STEP, LogTabulated, Tabulated};

/// The most steps across the table of a parameter.
const MOST_STEPS: f64 = 2000.0;

/// The posterior of negative binomial counts whose mean and dispersion are both unknown, by quadrature.
///
/// A row is a count and then its exposure. A count of mean m has the variance m + dispersion × m².
/// The root of the dispersion has a half-Cauchy prior.
///
/// ```
/// use bda_conjugate::hierarchy::NegativeBinomialPosterior;
/// use bda_core::{Rows, Univariate};
///
/// let visits = [0.0, 31.0, 2.0, 0.0, 12.0, 1.0, 5.0, 0.0, 3.0, 6.0];
/// let with_exposures = [visits, [1.0; 10]].concat();
/// let posterior = NegativeBinomialPosterior::new(Rows::from_columns(&with_exposures, 2), None)?;
/// assert!(posterior.mean().sf(12.0) > 0.05, "a Poisson would rule that out");
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct NegativeBinomialPosterior {
    model: Rates,
    grid: Grid,
}

impl NegativeBinomialPosterior {
    /// The posterior given `rows`, with any `prior` for the mean count per unit of exposure. The default
    /// is that of [`Hierarchy::poisson`](super::Hierarchy::poisson).
    ///
    /// # Errors
    /// Unless the rows are counts and exposures, or if there is neither a prior nor any exposure.
    pub fn new(rows: Rows, prior: Option<Gamma>) -> Result<Self> {
        Self::weighted(rows, prior, 1.0)
    }

    /// The same, with each row counting for this `weight`.
    pub(crate) fn weighted(rows: Rows, prior: Option<Gamma>, weight: f64) -> Result<Self> {
        let family = PoissonWithExposure::default();
        require_width(&family, rows).and_then(|()| family.check(rows))?;
        let pairs =
            rows.column(0).iter().zip(rows.column(1)).map(|(count, exposure)| [*count, *exposure]);
        let observed: Vec<Group> =
            pairs.filter(|row| !row[0].is_nan() && !row[1].is_nan()).collect();
        let model = Rates::new(&observed, prior)?;
        let (mut distinct, _) = tally(&observed);
        distinct.iter_mut().for_each(|(_, count)| *count *= weight);
        Ok(Self { grid: Grid::new(&model, &distinct)?, model })
    }

    /// The distribution of the mean count per unit of exposure.
    pub fn mean(&self) -> impl Univariate + Clone + use<> {
        let (weights, tables): (Vec<_>, Vec<_>) = self.grid.locations().unzip();
        let narrowest = tables.iter().filter_map(|table| table.sd()).fold(1.0, f64::min);
        let location = Mixture::new(weights, tables).expect("the weights sum to 1");
        let ln_unit = self.model.unit.ln();
        let cover =
            [location.quantile(1e-6), location.upper_quantile(1e-6)].map(|end| end + ln_unit);
        tabulate(cover, narrowest, &|ln_mean| location.ln_pdf(ln_mean - ln_unit))
    }

    /// The distribution of the dispersion, which is 1 / r, and 0 for a Poisson.
    pub fn dispersion(&self) -> impl Univariate + Clone + use<> {
        let ranks = self.grid.ranks();
        let cover =
            [ranks.upper_quantile(1e-6), ranks.quantile(1e-6)].map(|rank| -self.grid.pooling(rank));
        let sd = ranks.sd().map_or(0.5, |sd| sd.min(0.5));
        tabulate(cover, sd, &|ln_dispersion| self.grid.ln_pooling_density(-ln_dispersion))
    }

    /// The distribution of the count in a new row of this `exposure`.
    ///
    /// # Errors
    /// If the exposure is negative.
    pub fn predictive(&self, exposure: f64) -> Result<impl Univariate + Clone + use<>> {
        let scale = self.model.unit * require::non_negative("exposure", exposure)?;
        let (weights, members): (Vec<f64>, Vec<_>) =
            self.grid.posterior(&self.model, None).into_iter().unzip();
        let count = |member: [f64; 2]| {
            NegativeBinomial::from_mean(member[0], scale * self.model.moments(member)[0])
        };
        let counts = members.into_iter().map(count).collect::<Result<_, _>>()?;
        let counts = Mixture::from_ln_weights(
            Vec::from_iter(weights.iter().map(|weight| weight.ln())),
            counts,
        )?;
        let mean = self.mean();
        let has_variance = mean.variance().is_some() && self.dispersion().mean().is_some();
        Ok(Predictive { counts, has_mean: mean.mean().is_some(), has_variance })
    }

    /// The prior, in words.
    pub fn prior(&self) -> String {
        let mean = match self.model.prior {
            None => "mean/(mean + the observed rate) uniform".into(),
            Some(mean) => format!("mean ~ gamma({})", List(&[mean.shape(), mean.rate()])),
        };
        format!("{mean}, and √dispersion half-Cauchy")
    }

    /// ln p(rows). The default prior is scaled to the rows, and so has none.
    pub fn ln_evidence(&self) -> Option<f64> {
        self.model.prior.map(|_| self.grid.ranks().ln_mass())
    }
}

fn tabulate(cover: [f64; 2], sd: f64, ln_density: &dyn Fn(f64) -> f64) -> LogTabulated {
    let step = (FINE_STEP * sd).max((cover[1] - cover[0]) / MOST_STEPS);
    LogTabulated(Tabulated::covering(cover, step, ln_density))
}

/// A finite mixture that stands for an endless one, whose moments may be infinite.
#[derive(Debug, Clone)]
struct Predictive {
    counts: Mixture<NegativeBinomial>,
    has_mean: bool,
    has_variance: bool,
}

impl Univariate for Predictive {
    fn ln_pdf(&self, x: f64) -> f64 {
        self.counts.ln_pdf(x)
    }

    fn cdf(&self, x: f64) -> f64 {
        self.counts.cdf(x)
    }

    fn sf(&self, x: f64) -> f64 {
        self.counts.sf(x)
    }

    fn mean(&self) -> Option<f64> {
        self.counts.mean().filter(|_| self.has_mean)
    }

    fn variance(&self) -> Option<f64> {
        self.counts.variance().filter(|_| self.has_variance)
    }

    fn turning_points(&self) -> Vec<f64> {
        self.counts.turning_points()
    }

    fn support(&self) -> (f64, f64) {
        self.counts.support()
    }

    fn is_discrete(&self) -> bool {
        true
    }
}
