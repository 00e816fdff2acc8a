"""What an analyst would run in place of a bda command. Imports are not timed."""

import numpy as np


def read(path, columns):
    import polars

    names = [f"x{column}" for column in range(columns)]

    def standard_normal_score(table):
        values = table.to_numpy()
        return [-0.5 * (np.square(values).sum() + values.size * np.log(2 * np.pi))]

    return lambda: polars.read_csv(path, columns=names), standard_normal_score


def fit(path, goal):
    import pandas
    from hmmlearn.hmm import GaussianHMM

    def run():
        """Restarts until one comes within half a nat of bda's likelihood."""
        rows, best = pandas.read_csv(path)[["x0"]].to_numpy(), -np.inf
        for seed in range(10):
            model = GaussianHMM(4, n_iter=200, random_state=seed, implementation="scaling")
            best = max(best, model.fit(rows).score(rows))
            if best > goal - 0.5:
                break
        return best

    return run, lambda best: [best]
