"""NumPy's exp and log."""

import numpy as np


def exp(x):
    return lambda: np.exp(x), np.asarray


def ln(x):
    return lambda: np.log(x), np.asarray
