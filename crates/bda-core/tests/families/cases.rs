//! Two members of each family, for the kit.

use bda_core::distribution::*;
use bda_core::family::*;
use bda_core::nalgebra::{DMatrix, DVector};

use crate::kit::Kit;

macro_rules! cases {
    ($($test:ident: $family:ident $first:tt $second:tt from $placeholder:expr, sharing $shareable:expr, $reference:expr;)+) => {$(
        #[test]
        fn $test() {
            let states = [$family::new $first.unwrap(), $family::new $second.unwrap()];
            Kit { states, placeholder: $placeholder, reference: $reference, shareable: &$shareable }.run();
        }
    )+};
}

fn own<D: Univariate>(state: &D, row: &[f64]) -> f64 {
    state.ln_pdf(row[0])
}

type Glm<F> = GeneralizedRegression<F>;

fn marginal<F: Family>(state: &F, row: &[f64]) -> f64 {
    state.marginal(0, row).unwrap().ln_pdf(row[0])
}

fn binomial_of(trials: f64, p: f64, successes: f64) -> f64 {
    Binomial::new(trials as u64, p).unwrap().ln_pdf(successes)
}

fn joint<const SPHERICAL: bool>(state: &IndependentNormals<SPHERICAL>, row: &[f64]) -> f64 {
    MultivariateNormal::new(state.mean().to_vec(), state.covariance()).unwrap().ln_pdf(row)
}

fn vector(first: f64) -> DVector<f64> {
    DVector::from_fn(5, |i, _| first + i as f64)
}

fn matrix(correlation: f64) -> DMatrix<f64> {
    DMatrix::from_fn(5, 5, |i, j| 2.0 * correlation.powi(i.abs_diff(j) as i32))
}

fn normals(first: f64) -> Vec<Normal> {
    vec![Normal::new(first, 1.0).unwrap(), Normal::new(first + 7.0, 1.5).unwrap()]
}

type Exposed = GeneralizedRegression<NegativeBinomial, true>;

/// The difference of two logistic distribution functions, from the parameters alone.
fn cumulative_logit(state: &OrdinalRegression, row: &[f64]) -> f64 {
    let [thresholds, coefficients] = &state.parameters()[..] else { panic!() };
    let at_most = |symbol: f64| match thresholds.values.get(symbol as usize) {
        _ if symbol < 0.0 => 0.0,
        Some(threshold) => 1.0 / (1.0 + (coefficients.values[0] * row[1] - threshold).exp()),
        None => 1.0,
    };
    (at_most(row[0]) - at_most(row[0] - 1.0)).ln()
}

fn slopes(first: f64) -> Vec<Vec<f64>> {
    vec![vec![first, -0.2], vec![0.1, 2.0 * first]]
}

fn pair(correlation: f64) -> MultivariateNormal {
    MultivariateNormal::new([0.0; 2], [[1.0, correlation], [correlation, 1.0]]).unwrap()
}

fn heavy_pair(df: f64) -> MultivariateT {
    MultivariateT::new(df, [0.0; 2], [[1.0, 0.5], [0.5, 2.0]]).unwrap()
}

fn residuals<N: Noise>(state: &MultivariateRegression<N>, row: &[f64]) -> Vec<f64> {
    state.predict(&row[2..]).iter().zip(row).map(|(mean, y)| y - mean).collect()
}

cases! {
    normal: Normal (1.0, 2.0) (-3.0, 0.5) from Normal::default(), sharing ["sd", "mean"], own;
    log_normal: LogNormal (1.0, 0.7) (-3.0, 0.5) from LogNormal::default(), sharing ["ln_sd", "ln_mean"], own;
    exponential: Exponential (3.0) (0.2) from Exponential::default(), sharing ["rate"], own;
    gamma: Gamma (0.6, 2.0) (9.0, 0.5) from Gamma::default(), sharing ["shape"], own;
    narrow_gamma: Gamma (2e4, 2e3) (5e3, 490.0) from Gamma::default(), sharing ["shape"], own;
    beta: Beta (2.0, 5.0) (0.7, 0.6) from Beta::default(), sharing [], own;
    narrow_beta: Beta (2e3, 5e3) (3e4, 7e4) from Beta::default(), sharing [], own;
    student_t: StudentT (3.0, 1.0, 2.0) (1.5, -2.0, 0.5) from StudentT::default(), sharing ["df", "scale", "location"], own;
    von_mises: VonMises (2.5, 2.0) (-1.0, 40.0) from VonMises::default(), sharing ["concentration"], own;
    poisson: Poisson (3.5) (40.0) from Poisson::default(), sharing ["rate"], own;
    large_poisson: Poisson (1020.0) (900.0) from Poisson::default(), sharing ["rate"], own;
    negative_binomial: NegativeBinomial (2.5, 0.3) (0.7, 0.6) from NegativeBinomial::default(), sharing ["r"], own;
    large_negative_binomial: NegativeBinomial (3.0, 0.01) (0.8, 1e-4) from NegativeBinomial::default(), sharing ["r"], own;
    categorical: Categorical ([0.2, 0.5, 0.3]) ([0.7, 0.1, 0.2]) from Categorical::uniform(3).unwrap(), sharing ["probabilities"], own;
    bernoulli: Bernoulli (0.3) (0.8) from Bernoulli::default(), sharing ["p"],
        |state, row| binomial_of(1.0, state.p(), row[0]);
    binomial: BinomialWithTrials (0.3) (0.8) from BinomialWithTrials::default(), sharing ["p"],
        |state, row| binomial_of(row[1], state.p(), row[0]);
    poisson_with_exposure: PoissonWithExposure (0.3) (50.0) from PoissonWithExposure::default(), sharing ["rate"],
        |state, row| Poisson::new(state.rate() * row[1]).unwrap().ln_pdf(row[0]);
    gamma_with_zeros: WithZeros (Gamma::new(2.0, 3.0).unwrap(), 0.2) (Gamma::new(0.8, 0.1).unwrap(), 0.4) from WithZeros::default(), sharing ["shape", "zero_probability"],
        |state, row| if row[0] == 0.0 { state.zero_probability().ln() } else { marginal(state, row) };
    poisson_with_zeros: WithZeros (Poisson::new(3.0).unwrap(), 0.2) (Poisson::new(9.0).unwrap(), 0.4) from WithZeros::default(), sharing ["rate", "zero_probability"], marginal;
    regression_with_zeros: WithZeros (Glm::<LogNormal>::new(1.0, [0.05], &[0.5]).unwrap(), 0.2) (Glm::<LogNormal>::new(-1.0, [0.1], &[0.9]).unwrap(), 0.4) from WithZeros::new(Glm::standard(1), 0.5).unwrap(), sharing ["coefficients"], marginal;
    weibull: Weibull (2.5, 3.0) (0.7, 40.0) from Weibull::default(), sharing ["shape"], own;
    narrow_weibull: Weibull (60.0, 3000.0) (25.0, 2000.0) from Weibull::default(), sharing ["shape"], own;
    wrapped_cauchy: WrappedCauchy (2.5, 0.6) (-1.0, 0.95) from WrappedCauchy::default(), sharing ["concentration"], own;
    poisson_regression: Glm (1.0, [0.05, -0.03], &[]) (4.0, [-0.02, 0.01], &[]) from Glm::<Poisson>::standard(2), sharing ["coefficients", "intercept"], marginal;
    exposed_regression: Glm (-2.0, [0.05], &[]) (1.0, [-0.02], &[]) from Glm::<PoissonWithExposure>::standard(1), sharing ["coefficients"], marginal;
    negative_binomial_regression: Glm (1.0, [0.05], &[2.5]) (4.0, [-0.02], &[0.7]) from Glm::<NegativeBinomial>::standard(1), sharing ["coefficients", "r"], marginal;
    logistic_regression: Glm (-2.0, [0.1], &[]) (1.0, [-0.05], &[]) from Glm::<Bernoulli>::standard(1), sharing ["coefficients"], marginal;
    binomial_regression: Glm (-2.0, [0.1], &[]) (1.0, [-0.05], &[]) from Glm::<BinomialWithTrials>::standard(1), sharing ["coefficients"], marginal;
    gamma_regression: Glm (1.0, [0.05], &[2.5]) (4.0, [-0.02], &[0.7]) from Glm::<Gamma>::standard(1), sharing ["coefficients", "shape"], marginal;
    log_normal_regression: Glm (1.0, [0.05], &[0.5]) (4.0, [-0.02], &[1.5]) from Glm::<LogNormal>::standard(1), sharing ["coefficients", "ln_sd"], marginal;
    weibull_regression: Glm (1.0, [0.05], &[2.5]) (4.0, [-0.02], &[0.7]) from Glm::<Weibull>::standard(1), sharing ["coefficients", "shape"], marginal;
    student_t_regression: Glm (3.0, [0.5], &[3.0, 1.5]) (-1.0, [1.0], &[1.5, 4.0]) from Glm::<StudentT>::standard(1), sharing ["coefficients", "df", "scale"], marginal;
    offset_regression: Exposed (-2.0, [0.05], &[2.5]) (1.0, [-0.02], &[0.7]) from Exposed::standard(1), sharing ["coefficients", "r"], marginal;
    exponential_regression: Glm (1.0, [0.05], &[]) (4.0, [-0.02], &[]) from Glm::<Exponential>::standard(1), sharing ["coefficients"], marginal;
    beta_regression: Glm (-1.0, [0.05], &[9.0]) (1.0, [-0.02], &[2.0]) from Glm::<Beta>::standard(1), sharing ["coefficients", "precision"], marginal;
    von_mises_regression: Glm (2.0, [0.04], &[3.0]) (-1.0, [-0.02], &[0.9]) from Glm::<VonMises>::standard(1), sharing ["coefficients", "concentration"], marginal;
    wrapped_cauchy_regression: Glm (2.0, [0.04], &[0.6]) (-1.0, [-0.02], &[0.9]) from Glm::<WrappedCauchy>::standard(1), sharing ["coefficients", "concentration"], marginal;
    categorical_regression: CategoricalRegression ([1.0, -1.0], vec![vec![-0.05], vec![0.05]]) ([-1.0, 0.5], vec![vec![0.02], vec![0.0]]) from CategoricalRegression::standard(3, 1).unwrap(), sharing ["coefficients", "intercept"], marginal;
    multinomial_regression: MultinomialRegression ([1.0, -1.0], vec![vec![-0.05], vec![0.05]]) ([-1.0, 0.5], vec![vec![0.02], vec![0.0]]) from MultinomialRegression::standard(3, 1).unwrap(), sharing ["coefficients"],
        |state, row| Multinomial::new(1, state.probabilities(&row[3..])).unwrap().ln_pdf(&row[..3]);
    ordinal_regression: OrdinalRegression ([0.0, 1.0, 2.5], [0.06]) ([-2.0, -1.5, 1.0], [-0.03]) from OrdinalRegression::standard(4, 1).unwrap(), sharing ["coefficients"], cumulative_logit;
    multivariate_t: MultivariateT (4.0, vector(1.0), matrix(0.7)) (2.0, vector(-4.0), matrix(-0.4)) from MultivariateT::standard(5).unwrap(), sharing ["df"],
        MultivariateT::ln_pdf;
    multivariate_regression: MultivariateRegression ([1.0, 2.0], slopes(0.5), pair(0.7)) ([-3.0, 0.0], slopes(-1.0), pair(-0.4)) from MultivariateRegression::standard(2, 2).unwrap(), sharing ["covariance"],
        |state, row| state.noise().ln_pdf(&residuals(state, row));
    diagonal_regression: MultivariateRegression ([1.0, 2.0], slopes(0.5), DiagonalNormal::new([0.0; 2], [0.5, 2.0]).unwrap()) ([-3.0, 0.0], slopes(-1.0), DiagonalNormal::standard(2).unwrap()) from MultivariateRegression::standard(2, 2).unwrap(), sharing ["covariance"],
        |state, row| joint(state.noise(), &residuals(state, row));
    multivariate_t_regression: MultivariateRegression ([1.0, 2.0], slopes(0.5), heavy_pair(4.0)) ([-3.0, 0.0], slopes(-1.0), heavy_pair(2.0)) from MultivariateRegression::standard(2, 2).unwrap(), sharing ["df"],
        |state, row| state.noise().ln_pdf(&residuals(state, row));
    multinomial: MultinomialCounts (12, [0.2, 0.5, 0.3]) (12, [0.7, 0.1, 0.2]) from MultinomialCounts::uniform(3).unwrap(), sharing ["probabilities"],
        |state, row| Multinomial::new(12, state.probabilities()).unwrap().ln_pdf(row);
    large_multinomial: MultinomialCounts (1100, [0.2, 0.5, 0.3]) (1100, [0.3, 0.4, 0.3]) from MultinomialCounts::uniform(3).unwrap(), sharing [],
        |state, row| Multinomial::new(1100, state.probabilities()).unwrap().ln_pdf(row);
    multivariate_normal: MultivariateNormal (vector(1.0), matrix(0.7)) (vector(-4.0), matrix(-0.4)) from MultivariateNormal::standard(5).unwrap(), sharing ["covariance"],
        MultivariateNormal::ln_pdf;
    diagonal_normal: DiagonalNormal ([1.0, 2.0, 3.0], [0.5, 4.0, 9.0]) ([0.0; 3], [3.0, 2.0, 1.0]) from DiagonalNormal::standard(3).unwrap(), sharing ["covariance"], joint;
    spherical_normal: SphericalNormal ([1.0, 2.0, 3.0], [4.0; 3]) ([0.0; 3], [0.5; 3]) from SphericalNormal::standard(3).unwrap(), sharing ["covariance"], joint;
    regression: Regression (3.0, [0.5, -2.0], 1.5) (-1.0, [1.0, 0.1], 4.0) from Regression::standard(2), sharing ["sd", "intercept", "coefficients"],
        |state, row| Normal::new(state.predict(&row[1..]), state.sd()).unwrap().ln_pdf(row[0]);
    mixture: Mixture ([0.4, 0.6], normals(1.0)) ([0.7, 0.3], normals(-20.0)) from Mixture::of_copies(Normal::default(), 2).unwrap(), sharing ["sd", "weights"], own;
}
