"""Spline flows in flowjax, compiled by JAX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox
import jax
import optax
import paramax
from flowjax import bijections, distributions, flows
from timing import best_batch, median

KEY = jax.random.key(0)


def flow(kind: str, features: int, context: int | None = None, layers: int = 6) -> Any:
    """The layers of `peers.spline_flow` or `peers.autoregressive_flow`."""
    build = flows.coupling_flow if kind == "coupling" else flows.masked_autoregressive_flow
    return build(
        KEY,
        base_dist=distributions.StandardNormal((features,)),
        transformer=bijections.RationalQuadraticSpline(knots=7, interval=4),
        cond_dim=context,
        flow_layers=layers,
        nn_width=64,
        nn_depth=2,
        nn_activation=jax.nn.hard_swish,
    )


def _batch(model: Any, rows: int) -> tuple[Any, Any]:
    return jax.random.normal(KEY, (rows, *model.shape)), model.cond_shape and jax.numpy.ones((rows, *model.cond_shape))


def step_time(model: Any, rows: int = 512) -> float:
    optimiser = optax.adamw(1e-4)
    weights, fixed = equinox.partition(model, equinox.is_inexact_array)

    @jax.jit
    def step(weights: Any, state: Any, x: Any, context: Any) -> Any:
        def loss(own: Any) -> Any:
            return -paramax.unwrap(equinox.combine(own, fixed)).log_prob(x, context).mean()

        updates, state = optimiser.update(jax.grad(loss)(weights), state, weights)
        return optax.apply_updates(weights, updates), state

    return _seconds(step, weights, optimiser.init(weights), *_batch(model, rows))


def _seconds(work: Callable[..., Any], *arguments: Any) -> float:
    return median(lambda: jax.block_until_ready(work(*arguments)))


def apply_time(model: Any, task: str, rows: int) -> float:
    """The seconds to score or to sample so many rows."""
    weights, fixed = equinox.partition(paramax.unwrap(model), equinox.is_inexact_array)

    @jax.jit
    def work(weights: Any, x: Any, context: Any) -> Any:
        own = equinox.combine(weights, fixed)
        return (
            own.log_prob(x, context)
            if task == "score"
            else own.sample(KEY, () if own.cond_shape else (len(x),), context)
        )

    timed = partial(_seconds, work, weights)
    return best_batch(lambda size: timed(*_batch(model, size)), rows)[0]
