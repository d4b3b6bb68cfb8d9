"""Fits the small networks that `seqindex.base.models.network_logits` applies."""

import numpy as np
from scipy import optimize, special

from seqindex.base.types import Floats, Model


def fit_network(
    features: Floats,
    labels: Floats,
    weights: Floats,
    *,
    units: int,
    decay: float,
    seed: int,
    steps: int = 600,
) -> Model:
    """Minimise the weighted log loss with L-BFGS. `decay` is the weight of the squares of the parameters."""
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs, dims = ((features - mean) / scale).astype(np.float32), features.shape[1]
    shares = (weights / weights.sum()).astype(np.float32)

    def unpacked(parameters: Floats) -> list[Floats]:
        hidden, *rest = np.split(parameters.astype(np.float32), np.cumsum([dims * units, units, units, dims]))
        return [hidden.reshape(dims, units), *rest]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        hidden, hidden_bias, output, linear, bias = unpacked(parameters)
        activations = np.tanh(inputs @ hidden + hidden_bias)
        logits = activations @ output + inputs @ linear + bias
        errors = (shares * (special.expit(logits) - labels)).astype(np.float32)
        inner = np.outer(errors, output) * (1 - activations * activations)
        gradient = [
            (inputs.T @ inner).ravel(),
            inner.sum(axis=0),
            errors @ activations,
            errors @ inputs,
            [errors.sum()],
        ]
        value = np.dot(shares, np.logaddexp(0, logits * (1 - 2 * labels)).astype(np.float64))
        decayed = np.append(parameters[:-1], 0)
        return value + decay * decayed @ decayed, np.concatenate(gradient) + 2 * decay * decayed

    start = np.random.default_rng(seed).normal(0, dims**-0.5, (dims + 2) * units + dims + 1)
    fitted = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": steps}).x
    hidden, hidden_bias, output, linear, bias = (each.astype(np.float64) for each in unpacked(fitted))
    hidden, linear = hidden / scale[:, None], linear / scale
    return {
        "hidden": hidden,
        "hidden_bias": hidden_bias - mean @ hidden,
        "output": output,
        "linear": linear,
        "bias": bias[0] - mean @ linear,
    }


def averaged(models: list[Model]) -> Model:
    """Return one network whose output is the mean of theirs."""
    return {
        "hidden": np.hstack([model["hidden"] for model in models]),
        "hidden_bias": np.hstack([model["hidden_bias"] for model in models]),
        "output": np.hstack([model["output"] for model in models]) / len(models),
        "linear": np.mean([model["linear"] for model in models], axis=0),
        "bias": np.mean([model["bias"] for model in models]),
    }
