"""SciPy's log-sum-exp, and the ufuncs under its beta and gamma distributions.

The ufuncs are called directly, which is quicker than going through `scipy.stats`.
"""

import numpy as np
from scipy import special


def log_sum_exp(values):
    return lambda: special.logsumexp(values), np.atleast_1d


def beta_cdf(parameters, x):
    a, b = parameters
    return lambda: special.betainc(a, b, x), np.asarray


def beta_quantile(parameters, x):
    a, b = parameters
    return lambda: special.betaincinv(a, b, x), np.asarray


def gamma_cdf(parameters, x):
    shape, rate = parameters
    return lambda: special.gammainc(shape, rate * x), np.asarray


def gamma_quantile(parameters, x):
    shape, rate = parameters
    return lambda: special.gammaincinv(shape, x) / rate, np.asarray
