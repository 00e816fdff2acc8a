"""hmmlearn's default fit, given enough iterations to meet its own test of convergence."""

import numpy as np
from hmmlearn import hmm


def fit_each(family, tables, states, goals):
    kind, options = {
        "normal": (hmm.GaussianHMM, {}),
        "multivariate": (hmm.GaussianHMM, {"covariance_type": "full"}),
        "poisson": (hmm.PoissonHMM, {}),
        "categorical": (hmm.CategoricalHMM, {}),
    }[family]
    tables = [np.array(table, dtype=float if kind is hmm.GaussianHMM else int) for table in tables]

    def shortfall(table, count, goal):
        model = kind(count, n_iter=1000, random_state=0, implementation="scaling", **options)
        try:
            return goal - model.fit(table).score(table)
        except ValueError:  # It raises this when its own fit has gone to NaN.
            return 1e9

    return lambda: list(map(shortfall, tables, states, goals)), lambda shortfalls: shortfalls
