"""hmmlearn, dynamax and scikit-learn, each at its fastest, with no priors and no stopping test."""

import logging
import warnings

import numpy as np
from hmmlearn import hmm, vhmm
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

logging.getLogger("hmmlearn").setLevel(logging.ERROR)
warnings.simplefilter("ignore", ConvergenceWarning)


def arrays(emission):
    return {name: np.array(value) for name, value in emission.items() if name != "family"}


def hmmlearn_model(model, **options):
    family, given = model["emission"]["family"], arrays(model["emission"])
    options.update(n_components=len(model["initial"]), init_params="")
    if family == "poisson":
        peer = hmm.PoissonHMM(**options)
        peer.lambdas_ = given["rates"]
    elif family == "symbols":
        peer = hmm.CategoricalHMM(n_features=given["probabilities"].shape[1], **options)
        peer.emissionprob_ = given["probabilities"]
    else:
        kind, spread = ("full", "covariances") if family == "full" else ("diag", "variances")
        peer = hmm.GaussianHMM(covariance_type=kind, covars_prior=0, **options)
        peer.means_, peer.covars_ = given["means"], given[spread]
    peer.startprob_, peer.transmat_ = np.array(model["initial"]), np.array(model["transitions"])
    return peer


def typed(rows, model):
    discrete = model["emission"]["family"] in ("poisson", "symbols")
    return rows.astype(np.int64) if discrete else rows


def hmmlearn_job(job, rows, lengths, model, steps, stride):
    rows, lengths = typed(rows, model), np.array(lengths)
    options = dict(implementation="scaling", n_iter=steps, tol=-np.inf)
    peer = hmmlearn_model(model, **options)
    return {
        "score": (lambda: peer.score(rows, lengths), float),
        "viterbi": (lambda: peer.decode(rows, lengths), lambda path: path[0]),
        "posteriors": (lambda: peer.predict_proba(rows, lengths), lambda table: table[::stride]),
        "em": (
            lambda: hmmlearn_model(model, **options).fit(rows, lengths),
            lambda fitted: fitted.transmat_,
        ),
    }[job]


def dynamax_job(job, rows, lengths, model, steps, stride):
    import dynamax_hmm

    return dynamax_hmm.job(
        job,
        typed(rows, model).reshape(len(lengths), lengths[0], -1),
        model["emission"]["family"],
        (np.array(model["initial"]), np.array(model["transitions"]), arrays(model["emission"])),
        steps,
        stride,
    )


def mixture(rows, weights, emission, steps):
    given = arrays(emission)
    peer = GaussianMixture(
        len(weights),
        weights_init=weights,
        means_init=given["means"],
        precisions_init=np.linalg.inv(given["covariances"]),
        init_params="random_from_data",
        reg_covar=0,
        tol=0,
        max_iter=steps,
    )
    return lambda: peer.fit(rows), lambda fitted: fitted.weights_


def variational(rows, lengths, model, steps, certainty):
    rows, given, states = typed(rows, model), arrays(model["emission"]), len(model["initial"])
    options = dict(n_components=states, implementation="scaling", n_iter=steps, tol=-np.inf)

    def run():
        if model["emission"]["family"] == "symbols":
            peer = vhmm.VariationalCategoricalHMM(**options)
            peer.n_features = given["probabilities"].shape[1]
            peer.emissionprob_prior_ = np.ones_like(given["probabilities"])
            peer.emissionprob_posterior_ = given["probabilities"] * certainty
        else:
            peer = vhmm.VariationalGaussianHMM(covariance_type="full", **options)
            peer.n_features = 1
            peer.means_prior_, peer.means_posterior_ = np.zeros((states, 1)), given["means"].copy()
            peer.beta_prior_, peer.beta_posterior_ = np.ones(states), np.full(states, certainty)
            peer.dof_prior_, peer.dof_posterior_ = np.ones(states), np.full(states, certainty)
            peer.scale_prior_ = np.ones((states, 1, 1))
            peer.scale_posterior_ = given["variances"][:, None] * certainty
            peer.covars_ = given["variances"][:, None].copy()
        peer.startprob_prior_, peer.transmat_prior_ = np.ones(states), np.ones((states, states))
        peer.startprob_posterior_ = np.array(model["initial"]) * certainty
        peer.transmat_posterior_ = np.array(model["transitions"]) * certainty
        peer._init = lambda *_: None  # It would run k-means, whatever it is given.
        return peer.fit(rows, lengths)

    return run, lambda fitted: fitted.transmat_
