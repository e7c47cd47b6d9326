"""The small functions that a distributed model runs on its shards.

They are at module level so that Dask pickles them by name. The arguments that come before `shard`
are the same for all shards. Any that follow it differ between partitions.
"""

from typing import Any

from numpy.typing import NDArray

from gpustat._distributed.copies import SelectCore
from gpustat._distributed.shard import Shard
from gpustat._glm.fingerprint import Fingerprint
from gpustat._glm.predictor import Predictor
from gpustat._glm.types import FloatArray


def predictor(shard: Shard) -> Predictor:
    """Return the predictor, which is the same on every shard."""
    return shard.model._predictor


def device_name(shard: Shard) -> str:
    """Describe the device that the shard is on now."""
    return str(shard.model.device)


def null_summary(intercept: bool, shard: Shard) -> FloatArray:
    """Return the summary of the shard's null model."""
    return shard.null_core(intercept).shard_summary()


def value_and_grad(
    params: NDArray[Any], shard: Shard, row_arguments: dict[str, Any]
) -> tuple[float | FloatArray, FloatArray]:
    """Compute the shard's log-likelihood and gradient, with another offset."""
    return shard.model._value_and_grad(params, row_arguments["offset"])


def row_result(
    name: str, params: NDArray[Any], shard: Shard, row_arguments: dict[str, Any]
) -> FloatArray:
    """Compute one of the core's results for each of the shard's rows."""
    return shard.model._row_result(name, params, row_arguments["offset"])


def fingerprint(select: SelectCore | None, shard: Shard, first_row: int) -> Fingerprint:
    """Compute the fingerprint of the shard's rows, or of the copy that `select` returns."""
    return shard.model._fingerprint(first_row, select(shard) if select else None)
