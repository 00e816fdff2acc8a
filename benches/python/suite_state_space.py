"""statsmodels' and dynamax's Kalman filters, asked for no more than bda returns."""

import numpy as np
from scipy.linalg import solve_discrete_lyapunov
from statsmodels.tsa.statespace import kalman_smoother, structural


def matrices(model):
    names = "transition", "transition_covariance", "observation", "observation_covariance"
    return [np.array(model[name]) for name in names]


def statsmodels_model(rows, model):
    transition, state_noise, observation, noise = matrices(model)
    peer = kalman_smoother.KalmanSmoother(
        k_endog=rows.shape[1],
        k_states=len(transition),
        initialization=model["start"]["kind"],
        design=observation,
        obs_cov=noise,
        transition=transition,
        selection=np.eye(len(transition)),
        state_cov=state_noise,
    )
    peer.bind(rows)
    return peer


def diffuse_terms(values, states):
    """What statsmodels counts for the rows that pin down a level or a trend, and bda does not."""
    first = np.flatnonzero(~np.isnan(values))[:states]
    return -0.5 * states * np.log(2 * np.pi) - np.log(np.diff(first)).sum()


def statsmodels_score(rows, model):
    diffuse = model["start"]["kind"] == "diffuse"
    excess = diffuse_terms(rows, len(model["transition"])) if diffuse else 0
    return statsmodels_model(rows, model).loglike, lambda total: total - excess


def means_and_sds(means, covariances):
    return [means.T, np.sqrt(np.diagonal(covariances, axis1=1, axis2=2)).T]


def statsmodels_smooth(rows, model):
    peer = statsmodels_model(rows, model)
    wanted = kalman_smoother.SMOOTHER_STATE | kalman_smoother.SMOOTHER_STATE_COV
    return (
        lambda: peer.smooth(smoother_output=wanted),
        lambda result: means_and_sds(result.smoothed_state.T, result.smoothed_state_cov.T),
    )


def statsmodels_fit(rows, states):
    kind = "local level" if states == 1 else "local linear trend"
    peer = structural.UnobservedComponents(rows, kind, use_exact_diffuse=True)
    return (
        lambda: peer.fit(disp=False, return_params=True),
        lambda parameters: peer.loglike(parameters) - diffuse_terms(rows, states),
    )


def dynamax_job(function, rows, model):
    import jax
    from dynamax.linear_gaussian_ssm import inference

    transition, state_noise, observation, noise = matrices(model)
    start = np.zeros(len(transition)), solve_discrete_lyapunov(transition, state_noise)
    parameters = inference.make_lgssm_params(*start, transition, state_noise, observation, noise)
    arguments = jax.device_put((parameters, rows))
    compiled = jax.jit(function).lower(*arguments).compile()
    return lambda: jax.block_until_ready(compiled(*arguments))


def dynamax_score(rows, model):
    from dynamax.linear_gaussian_ssm import lgssm_filter

    return dynamax_job(lambda *given: lgssm_filter(*given).marginal_loglik, rows, model), float


def dynamax_smooth(rows, model):
    from dynamax.linear_gaussian_ssm import lgssm_smoother

    def smooth(*given):
        posterior = lgssm_smoother(*given)
        return posterior.smoothed_means, posterior.smoothed_covariances

    return dynamax_job(smooth, rows, model), lambda result: means_and_sds(*map(np.asarray, result))
