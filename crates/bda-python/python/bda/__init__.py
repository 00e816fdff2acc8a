"""Bayesian data analysis and models of sequences, under the names of the `bda` command.

>>> import bda
>>> fit = bda.fit_hmm([2, 1, 3, 21, 19, 20, 2], family="poisson", states=2)
>>> fit.decode([2, 20]).state.tolist()
['1', '2']

`bda.hmm` has hmmlearn's classes.
"""

from . import hmm
from ._exact import changepoints, compare, posterior, shrink
from ._models import Filter, Fit, Model, fit_hmm, fit_markov, fit_mixture, fit_state_space, load
from ._native import __version__
from ._results import BdaWarning, Distribution, Result

__all__ = [
    "BdaWarning",
    "Distribution",
    "Filter",
    "Fit",
    "Model",
    "Result",
    "__version__",
    "changepoints",
    "compare",
    "fit_hmm",
    "fit_markov",
    "fit_mixture",
    "fit_state_space",
    "hmm",
    "load",
    "posterior",
    "shrink",
]
