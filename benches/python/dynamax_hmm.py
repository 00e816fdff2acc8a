"""dynamax's recursions under `jit` and `vmap`, with compile time left out.

The densities and M-steps are plain JAX. dynamax's model classes would add priors, so that the
answers would differ, and have no way to mark a value as missing.
"""

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import inference
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import gammaln


def ln_densities(family, emission, rows):
    """A row for each row, and a column for each state."""
    if family == "symbols":
        return jnp.log(emission["probabilities"]).T[rows[:, 0]]
    if family == "poisson":
        rates = emission["rates"].T
        return rows * jnp.log(rates) - rates - gammaln(rows + 1.0)
    if family == "diagonal":
        variances = emission["variances"]
        squares = (rows[:, None] - emission["means"]) ** 2 / variances
        return -0.5 * (squares.sum(-1) + jnp.log(2 * jnp.pi * variances).sum(-1))

    def one_state(mean, covariance):
        root = jnp.linalg.cholesky(covariance)
        whiten = solve_triangular(root, jnp.eye(len(mean)), lower=True)
        squares = (((rows - mean) @ whiten.T) ** 2).sum(-1)
        return -0.5 * (squares + len(mean) * jnp.log(2 * jnp.pi)) - jnp.log(jnp.diag(root)).sum()

    return jax.vmap(one_state, out_axes=1)(emission["means"], emission["covariances"])


def maximize(family, emission, rows, weights):
    totals = weights.sum(0)[:, None]
    if family == "symbols":
        counts = jax.ops.segment_sum(weights, rows[:, 0], emission["probabilities"].shape[1])
        return {"probabilities": counts.T / totals}
    means = weights.T @ rows / totals
    if family == "poisson":
        return {"rates": means}
    if family == "diagonal":
        return {"means": means, "variances": weights.T @ rows**2 / totals - means**2}
    products = jnp.einsum("tk,ti,tj->kij", weights, rows, rows) / totals[:, None]
    return {"means": means, "covariances": products - means[:, None] * means[:, :, None]}


def job(name, batch, family, parameters, steps, stride):
    """`batch` is sequences × length × columns, and `parameters` is (initial, transitions, emission)."""
    has_gaps = np.isnan(batch).any()

    def flat(batch):
        return batch.reshape(-1, batch.shape[-1])

    def densities(emission, batch):
        table = ln_densities(family, emission, flat(batch)).reshape(*batch.shape[:2], -1)
        return jnp.where(jnp.isnan(batch), 0.0, table) if has_gaps else table

    def each(recursion, parameters, batch):
        initial, transitions, emission = parameters
        return jax.vmap(recursion, (None, None, 0))(initial, transitions, densities(emission, batch))

    def em_step(parameters, batch):
        posterior = each(inference.hmm_two_filter_smoother, parameters, batch)
        rows, weights = flat(batch), flat(posterior.smoothed_probs)
        if has_gaps:
            rows, weights = jnp.nan_to_num(rows), jnp.where(jnp.isnan(rows), 0.0, weights)
        moves = posterior.trans_probs.sum(0)
        emission = maximize(family, parameters[2], rows, weights)
        return posterior.initial_probs.mean(0), moves / moves.sum(1, keepdims=True), emission

    def ln_joint(paths):
        initial, transitions, emission = parameters
        emitted = jnp.take_along_axis(densities(emission, batch), paths[..., None], -1).sum()
        moved = np.log(transitions[paths[:, :-1], paths[:, 1:]]).sum()
        return np.log(initial[paths[:, 0]]).sum() + moved + emitted

    function, answer = {
        "score": (lambda *given: each(inference.hmm_filter, *given).marginal_loglik.sum(), float),
        "viterbi": (lambda *given: each(inference.hmm_posterior_mode, *given), ln_joint),
        "posteriors": (
            lambda *given: each(inference.hmm_two_filter_smoother, *given).smoothed_probs,
            lambda table: flat(table)[::stride],
        ),
        "em": (em_step, lambda fitted: fitted[1]),
    }[name]
    start, data = jax.device_put((parameters, batch))
    compiled = jax.jit(function).lower(start, data).compile()

    def run():
        result = compiled(start, data)
        for _ in range(steps - 1 if name == "em" else 0):
            result = compiled(result, data)
        return jax.block_until_ready(result)

    return run, answer
