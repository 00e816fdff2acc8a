"""SciPy's log-densities, with the parameters of `densities.rs`."""

import numpy as np
from scipy import stats


def normal(x):
    return lambda: stats.norm.logpdf(x, 1.0, 2.0), np.asarray


def log_normal(x):
    return lambda: stats.lognorm.logpdf(x, 0.5, scale=np.e), np.asarray


def exponential(x):
    return lambda: stats.expon.logpdf(x, scale=0.5), np.asarray


def gamma(x):
    return lambda: stats.gamma.logpdf(x, 3.5, scale=0.5), np.asarray


def beta(x):
    return lambda: stats.beta.logpdf(x, 2.5, 4.0), np.asarray


def student_t(x):
    return lambda: stats.t.logpdf(x, 4.0), np.asarray


def von_mises(x):
    return lambda: stats.vonmises.logpdf(x, 2.0, np.pi), np.asarray


def poisson(x):
    return lambda: stats.poisson.logpmf(x, 12.0), np.asarray


def negative_binomial(x):
    return lambda: stats.nbinom.logpmf(x, 3.0, 0.2), np.asarray
