"""SciPy's cdfs and quantiles: its bare ufuncs where it has them, and else `scipy.stats`."""

import numpy as np
from scipy import special, stats

# Each distribution's cdf and quantile, given its size and the argument.
TAILS = {
    "normal": (lambda n, x: special.ndtr((x - n) / 2), lambda n, p: n + 2 * special.ndtri(p)),
    "log_normal": (
        lambda n, x: special.ndtr(2 * np.log(x / n)),
        lambda n, p: n * np.exp(special.ndtri(p) / 2),
    ),
    "exponential": (lambda n, x: -np.expm1(-n * x), lambda n, p: -np.log1p(-p) / n),
    "lomax": (lambda n, x: stats.lomax.cdf(x, n, scale=2), lambda n, p: stats.lomax.ppf(p, n, scale=2)),
    "student_t": (special.stdtr, special.stdtrit),
    "beta": (lambda n, x: special.betainc(n, 2 * n, x), lambda n, p: special.betaincinv(n, 2 * n, p)),
    "gamma": (special.gammainc, special.gammaincinv),
    "inverse_gamma": (lambda n, x: special.gammaincc(n, 1 / x), lambda n, p: 1 / special.gammainccinv(n, p)),
    "poisson": (lambda n, x: special.pdtr(x, n), lambda n, p: stats.poisson.ppf(p, n)),
    "binomial": (lambda n, x: stats.binom.cdf(x, n, 0.3), lambda n, p: stats.binom.ppf(p, n, 0.3)),
    "negative_binomial": (lambda n, x: stats.nbinom.cdf(x, n, 0.3), lambda n, p: stats.nbinom.ppf(p, n, 0.3)),
}


def job(function):
    return lambda size, x: (lambda: function(size, x), np.asarray)


for name, (cdf, quantile) in TAILS.items():
    globals().update({f"{name}_cdf": job(cdf), f"{name}_quantile": job(quantile)})
