"""Cluster-robust errors when a cluster (a group of rows) may span several partitions.

Each shard sums its rows' scores by cluster label. The labels are hashed into buckets. For each
bucket, one worker adds up the shards' sums in order, and reduces the totals to the triangular
factor of their QR factorisation. The client receives only those factors, so its memory does not
grow with the number of clusters. If there is only one bucket, the client does that work itself.

With thousands of columns, the sums are sparse, and each bucket gives their products instead.
"""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._distributed import wide
from gpustat._distributed.shard import ClusterNumbers, Shard
from gpustat._distributed.shards import Shards
from gpustat._glm.packed import Draw
from gpustat._glm.types import FloatArray, Index, IntArray
from gpustat._input import arrays
from gpustat._input.labels import near_equal, normalized, warn_if_near_equal

_BUCKET_NUMBERS = 1 << 20  # about how many numbers a bucket should hold
_MAX_BUCKETS = 64  # there is a task for each pair of a shard and a bucket

_SPARSE_ENTRIES = 8  # a guess at the entries in a sparse row of sums, as a bucket counts them

# Cluster labels, and a dense or sparse matrix with a row of sums for each.
_LabelSums = tuple[NDArray[Any], Any]
_Summer = Callable[[Shard, IntArray], Any]  # makes that matrix from the rows' cluster numbers
_Reduced = TypeVar("_Reduced")


def comparable_labels(labels: Index) -> NDArray[Any]:
    """Convert labels to numbers or objects, so that they compare alike whatever their dtype was."""
    import pandas as pd

    inferred = pd.Index(np.asarray(labels)).infer_objects()
    return np.asarray(inferred if inferred.dtype.kind in "fiub" else inferred.astype(object))


def _number_clusters(fit_id: str, shard: Shard, arguments: dict[str, object]) -> ClusterNumbers:
    """Assign numbers to a shard's clusters, or return those cached for this fit.

    The shard caches the numbers while the clusters are described and counted, and drops them when
    it first sums scores. They cannot be cached in `arguments`: that may be a copy from another
    worker, which Dask can drop at any time.
    """
    if (numbers := shard.cluster_cache.get(fit_id)) is None:
        codes, labels, has_weight = shard.model._number_clusters(arguments["groups"])
        numbers = codes, comparable_labels(labels), has_weight
        shard.cluster_cache = {fit_id: numbers}
    return numbers


def _describe_labels(fit_id: str, shard: Shard, arguments: dict[str, object]) -> tuple[int, bool]:
    """Return how many labels a shard has, and whether they are numbers."""
    labels = _number_clusters(fit_id, shard, arguments)[1]
    return len(labels), labels.dtype != object


def hash_labels(labels: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash a canonical form, since a label may be 1 in one partition and 1.0 in another.

    Near-equal texts, such as "a" and "A ", get the same hash too, so that they can be reported.
    """
    import pandas as pd

    canonical = (
        labels.astype(np.float64) + 0.0  # which turns -0.0 into 0.0
        if labels.dtype != object
        else np.array([normalized(label) for label in labels], object)
    )
    return pd.util.hash_array(canonical)


def check_one_type(shards: Shards, is_numeric: Sequence[bool], argument: str) -> None:
    """Refuse labels that are numbers in some shards only."""
    if len(set(is_numeric)) > 1:
        numeric, other = (shards.nonempty[is_numeric.index(flag)] for flag in (True, False))
        raise TypeError(
            f"{argument} holds numbers in partition {numeric}, but not in partition {other}, so "
            "their labels cannot be matched; give it one type with astype"
        )


def _standardization(shard: Shard) -> FloatArray:
    return shard.model._core.standardization()


def _answer(message: FloatArray, shard: Shard, codes: IntArray) -> FloatArray:
    return shard.model._core.answer(arrays.contiguous(message), codes)


def _random_gram(
    target: FloatArray, draw: Draw, shard: Shard, arguments: dict[str, object] | None = None
) -> FloatArray:
    if arguments is None:
        keys = np.arange(shard.model.nobs, dtype=np.uint64) + np.uint64(shard.number << 40)
        return wide.gram(shard, target, draw.weights(keys))
    codes, labels, _ = shard.model._number_clusters(arguments["groups"])
    return wide.gram(shard, target, draw.weights(hash_labels(comparable_labels(labels)))[codes])


def _sum_into_buckets(
    fit_id: str,
    bucket_count: int,
    summer: _Summer | None,
    shard: Shard,
    arguments: dict[str, object],
) -> list[_LabelSums]:
    """Return a shard's labels and their summed scores, for each bucket.

    With no `summer`, a label's sum is 1 if it has a row of positive weight, and otherwise 0.
    """
    codes, labels, has_weight = _number_clusters(fit_id, shard, arguments)
    if summer is None:
        sums = has_weight[:, None].astype(np.float64)
    else:
        shard.cluster_cache = {}
        sums = summer(shard, codes)
    if bucket_count == 1:
        return [(labels, sums)]
    buckets = hash_labels(labels) % np.uint64(bucket_count)
    return [(labels[buckets == b], sums[buckets == b]) for b in range(bucket_count)]


def _add_by_label(by_shard: Sequence[_LabelSums]) -> _LabelSums:
    import pandas as pd

    is_one_dtype = len({labels.dtype for labels, _ in by_shard}) == 1
    all_labels = [labels if is_one_dtype else labels.astype(object) for labels, _ in by_shard]
    codes, distinct = pd.factorize(np.concatenate(all_labels))
    if not isinstance(by_shard[0][1], np.ndarray):
        from scipy import sparse

        adding = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
        return distinct, adding @ sparse.vstack([sums for _, sums in by_shard], "csr")
    totals, start = np.zeros((len(distinct), by_shard[0][1].shape[1])), 0
    for _, sums in by_shard:
        totals[codes[start : start + len(sums)]] += sums
        start += len(sums)
    return distinct, totals


def _count_clusters(by_shard: Sequence[_LabelSums]) -> tuple[int, list[object]]:
    """Count a bucket's clusters of positive weight. Also returns their near-equal labels."""
    labels, totals = _add_by_label(by_shard)
    with_weight = labels[totals[:, 0] > 0]
    return len(with_weight), near_equal(with_weight)


def _triangular_factor(by_shard: Sequence[_LabelSums]) -> FloatArray:
    return _core.r_factor(_add_by_label(by_shard)[1])


def _products(by_shard: Sequence[_LabelSums]) -> Any:
    if not any(len(labels) for labels, _ in by_shard):
        return 0
    scores = _add_by_label(by_shard)[1]
    return (scores.T @ scores).toarray()


class Groups:
    """The clusters of a distributed model's rows. The core calls this object for their scores."""

    def __init__(self, shards: Shards, groups: Sequence[object], parameter_count: int) -> None:
        from dask import delayed

        self._shards, self._fit_id = shards, uuid.uuid4().hex
        # As futures, so that the groups are read only once.
        self._groups = shards.client.compute([delayed(arguments) for arguments in groups])
        descriptions = shards.each(partial(_describe_labels, self._fit_id), self._groups)
        label_counts, is_numeric = zip(*descriptions, strict=True)
        check_one_type(shards, is_numeric, "groups")
        self._label_count, self._parameter_count = sum(label_counts), parameter_count
        counts, near_equal_labels = zip(*self._reduce_buckets(_count_clusters, None), strict=True)
        self.count: int = sum(counts)
        warn_if_near_equal(max(near_equal_labels, key=len), "groups has the clusters")

    def _reduce_buckets(
        self,
        reduce: Callable[[Sequence[_LabelSums]], _Reduced],
        summer: _Summer | None,
        width: int | None = None,
    ) -> list[_Reduced]:
        from dask import delayed

        shards = self._shards
        size = self._label_count * (width or self._parameter_count)
        bucket_count = min(size // _BUCKET_NUMBERS + 1, _MAX_BUCKETS)
        sum_shard = partial(_sum_into_buckets, self._fit_id, bucket_count, summer)
        if bucket_count == 1:
            return [reduce([buckets[0] for buckets in shards.each(sum_shard, self._groups)])]
        by_shard = shards.each_delayed(sum_shard, self._groups).values()
        tasks = [delayed(reduce)([buckets[b] for buckets in by_shard]) for b in range(bucket_count)]
        return list(shards.client.gather(shards.client.compute(tasks)))

    def __call__(self, message: FloatArray, answer_size: int) -> list[FloatArray]:
        """Return, for each bucket, the triangular factor of its clusters' scores."""
        return self._reduce_buckets(_triangular_factor, partial(_answer, message))

    def meat(self, params: FloatArray, whole: FloatArray, blocks: int) -> FloatArray:
        """Sum the outer products of the clusters' scores, in the `whole` standardization.

        That centres every column. The sums use one shard's centres instead, to stay sparse.
        """
        common, first = whole.copy(), self._shards.nonempty[:1]
        common[1::2] = self._shards.each(_standardization, None, first)[0][1::2]
        summer = partial(wide.cluster_scores, params, common)
        meat = np.asarray(sum(self._reduce_buckets(_products, summer, _SPARSE_ENTRIES)))
        return wide.convert(meat, wide.conversion(common, whole, len(meat), blocks))


def random_gram(
    shards: Shards, whole: FloatArray, clusters: Groups | None, draw: Draw
) -> FloatArray:
    """Return X'WX in the `whole` standardization, with a random weight for each cluster or row."""
    on_shard = partial(_random_gram, whole, draw)
    return np.asarray(sum(shards.each(on_shard, clusters._groups if clusters else None)))
