"""What an analyst would run in place of a bda command. Imports are not timed."""

import numpy as np


def read(path, names):
    import polars

    def score(table):
        """Under the model that bda is given: fixed shares of the weather, or standard normals."""
        if names == ["sky"]:
            shares = {"sun": 0.1, "rain": 0.2, "cloud": 0.3, "fog": 0.4}
            return [table["sky"].replace_strict(shares).log().sum()]
        values = table.drop("id", strict=False).to_numpy()
        return [-0.5 * (np.square(values).sum() + values.size * np.log(2 * np.pi))]

    reader = polars.read_parquet if path.endswith(".parquet") else polars.read_csv
    return lambda: reader(path, columns=names), score


def fit(path, goal):
    import pandas
    from hmmlearn.hmm import GaussianHMM

    def run():
        """Restarts until one comes within half a nat of bda's likelihood."""
        rows, best = pandas.read_csv(path)[["x"]].to_numpy(), -np.inf
        for seed in range(10):
            model = GaussianHMM(4, n_iter=200, random_state=seed, implementation="scaling")
            best = max(best, model.fit(rows).score(rows))
            if best > goal - 0.5:
                break
        return best

    return run, lambda best: [best]
