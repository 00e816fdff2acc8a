"""Reading numeric CSV. The log-likelihood, which is not timed, shows that the numbers agree."""

import numpy as np
import polars as pl


def read(path):
    def ln_likelihood(table):
        values = table.to_numpy()
        return float(-0.5 * (np.square(values).sum() + values.size * np.log(2 * np.pi)))

    return lambda: pl.read_csv(path), ln_likelihood
