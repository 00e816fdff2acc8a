"""`bda.hmm`, against hmmlearn itself."""

import _thread
import multiprocessing
import pickle
import signal
import sys
import threading

import numpy as np
import pytest
from bda import hmm
from hmmlearn import hmm as peer
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

FORMS = ["spherical", "diag", "full", "tied"]
KINDS = [
    *((name, form) for name in ("GaussianHMM", "GMMHMM") for form in FORMS),
    *((name, None) for name in ("CategoricalHMM", "MultinomialHMM", "PoissonHMM")),
]
LENGTHS = [250, 100, 150]


def built(module, name, form, **options):
    """A model of three states with every parameter set."""
    rng = np.random.default_rng(1)
    options |= {"covariance_type": form} if form else {}
    options |= {
        "GMMHMM": {"n_mix": 2},
        "MultinomialHMM": {"n_trials": 8},
        "GaussianHMM": {"covars_prior": 0},
    }.get(name, {})
    model = getattr(module, name)(n_components=3, init_params="", **options)
    model.startprob_, model.transmat_ = np.array([0.5, 0.3, 0.2]), 0.05 + 0.85 * np.eye(3)
    if form:
        leading = (3, 2) if name == "GMMHMM" else (3,)
        model.n_features, model.means_ = 2, rng.normal(0, 3, (*leading, 2))
        matrix = np.array([[1.0, 0.3], [0.3, 0.8]])
        model.covars_ = {
            "spherical": rng.uniform(0.5, 1.5, leading),
            "diag": rng.uniform(0.5, 1.5, (*leading, 2)),
            "full": rng.uniform(0.5, 1.5, (*leading, 1, 1)) * matrix,
            "tied": np.tile(matrix, (*leading[:-1], 1, 1)),
        }[form]
        if name == "GMMHMM":
            model.weights_ = rng.dirichlet([5, 5], 3)
    elif name == "PoissonHMM":
        model.lambdas_ = np.array([[1.0, 9.0], [6.0, 2.0], [15.0, 14.0]])
    else:
        model.emissionprob_ = 0.05 + 0.8 * np.eye(4)[:3]
    return model


def drawn(name, form):
    return built(peer, name, form).sample(sum(LENGTHS), random_state=2)[0]


@pytest.mark.parametrize(("name", "form"), KINDS)
def test_answers_are_hmmlearns(name, form):
    X, ours, theirs = drawn(name, form), built(hmm, name, form), built(peer, name, form)
    for method in ("score", "predict_proba", "aic", "bic"):
        assert_allclose(
            getattr(ours, method)(X, LENGTHS), getattr(theirs, method)(X, LENGTHS), atol=1e-9
        )
    for algorithm in ("viterbi", "map"):
        assert_allclose(
            ours.decode(X, LENGTHS, algorithm)[0], theirs.decode(X, LENGTHS, algorithm)[0]
        )
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution())


@pytest.mark.parametrize(("name", "form"), KINDS)
@pytest.mark.parametrize(
    "options",
    [{"n_iter": 4, "tol": -np.inf}, {"n_iter": 99, "tol": 0.5}, {"n_iter": 2, "params": "t"}],
)
def test_steps_from_given_parameters_are_hmmlearns(name, form, options):
    if form and "params" in options:
        # hmmlearn's GaussianHMM loses likelihood if it fits covariances about held means.
        options = options | {"params": "tc" if name == "GMMHMM" else "tm"}
    X = drawn(name, form)
    ours, theirs = (built(module, name, form, **options).fit(X, LENGTHS) for module in (hmm, peer))
    for attribute in (
        "startprob_",
        "transmat_",
        "means_",
        "covars_",
        "weights_",
        "emissionprob_",
        "lambdas_",
    ):
        if hasattr(theirs, attribute):
            mine, expected = getattr(ours, attribute), getattr(theirs, attribute)
            # After a fit, hmmlearn repeats each spherical matrix once for each feature.
            expected = expected[::2] if len(expected) == 2 * len(mine) else expected
            assert_allclose(mine, expected, rtol=1e-6, atol=1e-8, err_msg=attribute)
    assert_allclose(list(ours.monitor_.history), list(theirs.monitor_.history))


@pytest.mark.parametrize(("name", "form"), KINDS)
def test_the_search_does_as_well_as_the_truth_and_survives_copying(name, form):
    X, truth = drawn(name, form), built(hmm, name, form)
    fitted = clone(truth).set_params(init_params=truth.params).fit(X, LENGTHS)
    assert fitted.score(X, LENGTHS) > truth.score(X, LENGTHS)
    assert pickle.loads(pickle.dumps(fitted)).score(X) == fitted.score(X)
    rows, states = fitted.sample(7, random_state=0)
    assert (rows.shape, states.shape) == ((7, X.shape[1]), (7,))


def test_arrays_of_any_layout_and_missing_values():
    model, X = built(hmm, "PoissonHMM", None), drawn("PoissonHMM", None)
    spaced = np.repeat(X.astype(float), 2, axis=0)[::2]
    for same in (
        np.asfortranarray(X, dtype=float),
        X.astype(np.uint8),
        X.astype(">f4"),
        spaced,
        X.tolist(),
    ):
        assert model.score(same) == pytest.approx(model.score(X))
        assert_array_equal(model.predict(same), model.predict(X))
    assert model.score(np.vstack([X, [np.nan, np.nan]])) == pytest.approx(model.score(X))


def test_a_spherical_variance_is_the_mean_over_all_columns():
    model = hmm.GaussianHMM(1, "spherical", min_covar=1e-9).fit([[1, 5], [3, 5]] * 9)
    assert_allclose(model.covars_[0], 0.5 * np.eye(2), atol=1e-6)


def test_a_constant_column_takes_the_least_variance():
    X = np.column_stack([drawn("GaussianHMM", "diag"), np.full(sum(LENGTHS), 4.0)])
    model = hmm.GaussianHMM(3, min_covar=0.01).fit(X)
    assert_allclose([model.means_[:, 2], model.covars_[:, 2, 2]], [[4.0] * 3, [0.01] * 3])


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: hmm.GaussianHMM(2).score([[1.0]]), "call fit"),
        (lambda: hmm.GaussianHMM(2).fit([1.0, 2.0]), "reshape"),
        (lambda: hmm.GaussianHMM(0).fit([[1.0]]), "n_components"),
        (lambda: hmm.GaussianHMM(2, transmat_prior=3).fit([[1.0]]), "cannot be honoured"),
        (lambda: hmm.GaussianHMM(2).fit([[1.0], [np.inf], [2.0]]), "inf"),
        (lambda: hmm.GaussianHMM(2).fit([[1.0], [2.0]], [5]), "5"),
        (lambda: hmm.PoissonHMM(2).fit([[1], [-2], [3]]), "-2"),
        (lambda: hmm.CategoricalHMM(2).fit([[10**12]]), "limit"),
        (lambda: built(hmm, "PoissonHMM", None).sample(10**17), "memory"),
    ],
)
def test_faults_are_value_errors(action, words):
    with pytest.raises(ValueError, match=words):
        action()


def fitted_score():
    X = drawn("PoissonHMM", None)
    return hmm.PoissonHMM(3).fit(X).score(np.tile(X, (50, 1)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_has_threads_of_its_own():
    expected = fitted_score()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted_score).get(120) == expected


def test_another_thread_runs_during_a_fit_and_can_interrupt_it():
    model = built(hmm, "GaussianHMM", "full", n_iter=10**9, tol=-np.inf)
    X = np.tile(drawn("GaussianHMM", "full"), (20, 1))
    # A background job inherits a SIGINT that is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X)


def test_few_rows_make_no_spikes():
    noise = np.random.default_rng(0).normal(size=(2, 40, 13))
    fits = [hmm.GaussianHMM(k, random_state=0).fit(noise[0]) for k in (1, 2, 4, 8)]
    assert np.argmin([fit.bic(noise[0]) for fit in fits]) == 0
    assert all(np.einsum("kii->ki", fit.covars_).min() > 1e-3 for fit in fits)
