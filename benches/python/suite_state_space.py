"""statsmodels' and dynamax's Kalman filters, asked for no more than bda returns."""

import numpy as np
from scipy.linalg import solve_discrete_lyapunov
from statsmodels.tsa.statespace import dynamic_factor, kalman_smoother, structural


def matrices(model):
    names = "transition", "transition_covariance", "observation", "observation_covariance"
    return [np.array(model[name]) for name in names]


def statsmodels_model(rows, model):
    transition, state_noise, observation, noise = matrices(model)
    peer = kalman_smoother.KalmanSmoother(
        k_endog=rows.shape[1],
        k_states=len(transition),
        design=observation,
        obs_cov=noise,
        transition=transition,
        selection=np.eye(len(transition)),
        state_cov=state_noise,
    )
    start = model["start"]
    if start["kind"] == "normal":
        peer.initialize_known(np.array(start["mean"]), np.array(start["covariance"]))
    else:
        peer.initialize(start["kind"])
    peer.bind(rows)
    return peer


def diffuse_terms(values, states):
    """What statsmodels counts for the rows that pin down a level or a trend, and bda does not."""
    first = np.flatnonzero(~np.isnan(values))[:states]
    return -0.5 * states * np.log(2 * np.pi) - np.log(np.diff(first)).sum()


def statsmodels_models(rows, model, count):
    return [statsmodels_model(sequence, model) for sequence in np.split(rows, count)]


def statsmodels_score(rows, model, count):
    diffuse = model["start"]["kind"] == "diffuse"
    excess = diffuse_terms(rows, len(model["transition"])) if diffuse else 0
    peers = statsmodels_models(rows, model, count)
    return lambda: sum(peer.loglike() for peer in peers), lambda total: total - excess


def means_and_sds(means, covariances):
    """From the means and covariances of each sequence."""
    variances = np.diagonal(np.concatenate(covariances), axis1=1, axis2=2)
    return [np.concatenate(means).T, np.sqrt(variances).T]


def statsmodels_smooth(rows, model, count):
    peers = statsmodels_models(rows, model, count)
    wanted = kalman_smoother.SMOOTHER_STATE | kalman_smoother.SMOOTHER_STATE_COV
    return (
        lambda: [peer.smooth(smoother_output=wanted) for peer in peers],
        lambda results: means_and_sds(
            [each.smoothed_state.T for each in results],
            [each.smoothed_state_cov.T for each in results],
        ),
    )


def statsmodels_fit(rows, states):
    kind = "local level" if states == 1 else "local linear trend"
    peer = structural.UnobservedComponents(rows, kind, use_exact_diffuse=True)
    return (
        lambda: peer.fit(disp=False, return_params=True),
        lambda parameters: peer.loglike(parameters) - diffuse_terms(rows, states),
    )


def statsmodels_fit_seasonal(rows, period, truth):
    peer = structural.UnobservedComponents(
        rows, "local linear trend", seasonal=period, use_exact_diffuse=True
    )
    return (
        lambda: peer.fit(disp=False, return_params=True),
        lambda parameters: peer.loglike(parameters) - peer.loglike(np.array(truth)),
    )


def statsmodels_fit_factors(rows, states):
    """The general model, but that its offset is the mean of the rows."""
    centred = rows - np.nanmean(rows, axis=0)
    peer = dynamic_factor.DynamicFactor(centred, states, 1, error_cov_type="unstructured")
    return lambda: peer.fit(disp=False, maxiter=500, return_params=True), peer.loglike


def dynamax_job(function, rows, model, count):
    import jax
    from dynamax.linear_gaussian_ssm import inference

    transition, state_noise, observation, noise = matrices(model)
    start = np.zeros(len(transition)), solve_discrete_lyapunov(transition, state_noise)
    parameters = inference.make_lgssm_params(*start, transition, state_noise, observation, noise)
    arguments = jax.device_put((parameters, np.stack(np.split(rows, count))))
    compiled = jax.jit(jax.vmap(function, (None, 0))).lower(*arguments).compile()
    return lambda: jax.block_until_ready(compiled(*arguments))


def dynamax_score(rows, model, count):
    from dynamax.linear_gaussian_ssm import lgssm_filter

    job = dynamax_job(lambda *given: lgssm_filter(*given).marginal_loglik, rows, model, count)
    return job, lambda each: float(each.sum())


def dynamax_smooth(rows, model, count):
    from dynamax.linear_gaussian_ssm import lgssm_smoother

    def smooth(*given):
        posterior = lgssm_smoother(*given)
        return posterior.smoothed_means, posterior.smoothed_covariances

    job = dynamax_job(smooth, rows, model, count)
    return job, lambda result: means_and_sds(*map(np.asarray, result))
