"""Cluster errors where a cluster may span partitions.

Each shard sums the scores of its rows by label. The labels are dealt into buckets, in each of which
one worker adds the shards' sums in order and reduces them to a triangle. So the client's memory
does not grow with the number of clusters. If all fit one bucket, the client does that itself.
"""

import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._distributed.shard import Shard
from gpustat._distributed.shards import Shards
from gpustat._input import arrays
from gpustat._input.labels import near_equal, tidy, warn_if_near_equal

_BUCKET_NUMBERS = 1 << 20
_MAX_BUCKETS = 64  # there is a task for each pair of a shard and a bucket

Share = tuple[NDArray[Any], NDArray[Any]]  # labels, and a row of numbers for each


def _plain(index: Any) -> NDArray[Any]:
    """Give labels as numbers, or as objects, which compare alike whatever their dtype was."""
    import pandas as pd

    own = pd.Index(np.asarray(index)).infer_objects()
    return np.asarray(own if own.dtype.kind in "fiub" else own.astype(object))


def _numbered(fit: str, shard: Shard, given: dict[str, Any]) -> tuple[NDArray[Any], ...]:
    """Give each row's cluster, the clusters' labels, and which hold a row that counts.

    A fit asks three times, and the shard keeps the answer until the last. `given` could not: it may
    be a copy from another worker, which Dask drops at any time.
    """
    if (found := shard.numbered.get(fit)) is None:
        codes, index, counts = shard.rows._groups(given["groups"])
        found = codes, _plain(index), counts
        shard.numbered = {fit: found}
    return found


def _count_labels(fit: str, shard: Shard, given: dict[str, Any]) -> tuple[int, bool]:
    """Give the number of a shard's labels, and whether they are numbers."""
    labels = _numbered(fit, shard, given)[1]
    return len(labels), labels.dtype != object


def _deal(
    fit: str,
    buckets: int,
    question: NDArray[np.float64] | None,
    shard: Shard,
    given: dict[str, Any],
) -> list[Share]:
    """Give each bucket its labels, with their scores, or else with whether a row of each counts."""
    import pandas as pd

    codes, labels, counts = _numbered(fit, shard, given)
    if question is None:
        sums = counts[:, None] * 1.0
    else:
        shard.numbered = {}
        sums = shard.rows._core.answer(arrays.packed(question), codes)
    if buckets == 1:
        return [(labels, sums)]
    # One label may be 1 in one partition and 1.0 in another. Near-equal texts must meet too.
    alike = (
        labels.astype(np.float64) + 0.0
        if labels.dtype != object
        else np.array([tidy(label) for label in labels], object)
    )
    places = pd.util.hash_array(alike) % np.uint64(buckets)
    return [(labels[places == bucket], sums[places == bucket]) for bucket in range(buckets)]


def _add(shares: Sequence[Share]) -> Share:
    import pandas as pd

    is_uniform = len({labels.dtype for labels, _ in shares}) == 1
    codes, labels = pd.factorize(
        np.concatenate([own if is_uniform else own.astype(object) for own, _ in shares])
    )
    totals, first = np.zeros((len(labels), shares[0][1].shape[1])), 0
    for _, sums in shares:
        totals[codes[first : first + len(sums)]] += sums
        first += len(sums)
    return labels, totals


def _count(shares: Sequence[Share]) -> tuple[int, list[Any]]:
    """Give the number of clusters that count, and any of their labels that are near-equal."""
    labels, totals = _add(shares)
    counted = labels[totals[:, 0] > 0]
    return len(counted), near_equal(counted)


def _triangle(shares: Sequence[Share]) -> NDArray[np.float64]:
    return _core.triangle(_add(shares)[1])


class Groups:
    """The clusters of a model's rows. Calling it answers the core's question about them."""

    def __init__(self, shards: Shards, groups: Sequence[Any], parameters: int) -> None:
        from dask import delayed

        self._shards, self._fit = shards, uuid.uuid4().hex
        self._groups = shards.client.compute([delayed(own) for own in groups])  # read once
        found = shards.each(partial(_count_labels, self._fit), self._groups)
        counts, kinds = zip(*found, strict=True)
        if len(set(kinds)) > 1:
            one, other = (shards.live[kinds.index(kind)] for kind in (True, False))
            raise TypeError(
                f"groups holds numbers in partition {one}, but not in partition {other}, so their "
                "clusters cannot be matched; give it one type with astype"
            )
        size = sum(counts) * parameters
        self._buckets = min(size // _BUCKET_NUMBERS + 1, _MAX_BUCKETS)
        counted, alike = zip(*self._reduce(_count, None), strict=True)
        self.count: int = sum(counted)
        warn_if_near_equal(max(alike, key=len), "groups has the clusters")

    def _reduce(self, reduce: Any, question: NDArray[np.float64] | None) -> list[Any]:
        from dask import delayed

        deal = partial(_deal, self._fit, self._buckets, question)
        if self._buckets == 1:
            return [reduce([own[0] for own in self._shards.each(deal, self._groups)])]
        dealt = self._shards.later(deal, self._groups).values()
        results = [
            delayed(reduce)([own[bucket] for own in dealt]) for bucket in range(self._buckets)
        ]
        found: list[Any] = self._shards.client.gather(self._shards.client.compute(results))
        return found

    def __call__(self, question: NDArray[np.float64], size: int) -> list[Any]:
        """Give each bucket's triangle."""
        return self._reduce(_triangle, question)
