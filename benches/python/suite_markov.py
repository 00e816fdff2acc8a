"""A chain's maximised likelihood in plain NumPy, which checks nothing and allows no gaps."""

import numpy as np


def count(symbols, n_symbols, order):
    symbols = symbols.astype(np.int64)

    def run():
        rows = len(symbols) - order
        codes = symbols[:rows]
        for lag in range(1, order + 1):
            codes = codes * n_symbols + symbols[lag : lag + rows]
        if n_symbols ** (order + 1) <= rows:
            counts = np.bincount(codes)
            seen = np.flatnonzero(counts)
            counts = counts[seen]
        else:
            seen, counts = np.unique(codes, return_counts=True)
        totals = np.add.reduceat(counts, np.flatnonzero(np.diff(seen // n_symbols, prepend=-1)))
        return counts @ np.log(counts) - totals @ np.log(totals)

    return run, float
