# The types of the C extension, whose source is in csrc/python/.

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import (
    Any,
    ClassVar,
    Final,
    Literal,
    NotRequired,
    Protocol,
    TypeAlias,
    TypedDict,
    final,
    type_check_only,
)

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpustat._api import methods as _methods
from gpustat._array.types import ArrayLike

MAX_DIMENSIONS: Final[int]
MAX_DIM_LENGTH: Final[int]
CONVERGED: Final[int]
SEPARATED: Final[int]
ON_BOUNDARY: Final[int]
EQUIDISPERSED: Final[int]
COEF_ALIASED: Final[int]
COEF_SEPARATED: Final[int]
GLM_MAX_COLUMNS: Final[int]  # dense ones
GLM_MAX_TERM_COLUMNS: Final[int]  # with those of factors, and sparse ones
GLM_MAX_CLASSES: Final[int]
GLMM_MAX_GROUPS: Final[int]
GLMM_MAX_GROUP_COLUMNS: Final[int]
GLMM_MAX_DEVICE_COLUMNS: Final[int]  # of a group that is sampled on an OpenCL device
GLMM_MAX_QUADRATURE_POINTS: Final[int]
IN_MEMORY: Final[int]
IN_PRIVATE_FILE: Final[int]
IN_SHARED_FILE: Final[int]
PRIOR_FLAT: Final[int]
PRIOR_NORMAL: Final[int]
PRIOR_STUDENT: Final[int]
PRIOR_GAMMA: Final[int]
PRIOR_LAPLACE: Final[int]
PRIOR_BETA: Final[int]
PRIOR_HORSESHOE: Final[int]
CAR_RW1: Final[int]
CAR_RW2: Final[int]
CAR_GRAPH: Final[int]
CAR_DEFINITE: Final[int]
CAR_MATRIX: Final[int]
CAR_MAX_FIELD_TAUS: Final[int]
CAR_MAX_AXIS_LENGTH: Final[int]
CAR_MAX_CELLS: Final[int]
CAR_MAX_COLUMNS: Final[int]
CAR_MAX_DENSE_LENGTH: Final[int]
CAR_MAX_GAPS: Final[int]
RAMP: Final[int]
UNIFORM: Final[int]
NORMAL: Final[int]

class DeviceError(RuntimeError): ...

@final
class Device:
    @property
    def spec(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def driver(self) -> str: ...
    @property
    def _address(self) -> str: ...
    @property
    def _unusable_reason(self) -> str: ...
    @property
    def kind(self) -> Literal["gpu", "accelerator", "cpu"]: ...
    @property
    def memory(self) -> int: ...
    @property
    def compute_units(self) -> int: ...
    @property
    def has_float64(self) -> bool: ...
    def synchronize(self) -> None: ...
    def memory_stats(self) -> dict[str, int]: ...
    def trim(self) -> None: ...

@final
class Array:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def precision(self) -> Literal["half", "single", "double"] | None: ...
    @property
    def device(self) -> Device: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def T(self) -> Array: ...
    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array: ...
    def copy(self) -> Array: ...
    def host_view(self) -> AbstractContextManager[NDArray[Any]]: ...
    def numpy(self) -> NDArray[Any]: ...
    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __len__(self) -> int: ...
    def __bool__(self) -> bool: ...
    def __float__(self) -> float: ...
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...
    def __iter__(self) -> Iterator[Array]: ...
    def __contains__(self, value: object, /) -> bool: ...
    def __getitem__(self, key: object, /) -> Array: ...
    def __setitem__(self, key: object, value: ArrayLike, /) -> None: ...
    __hash__: ClassVar[None]  # type: ignore[assignment]
    def __neg__(self) -> Array: ...
    def __pos__(self) -> Array: ...
    def __abs__(self) -> Array: ...
    def __invert__(self) -> Array: ...
    def __lt__(self, other: ArrayLike, /) -> Array: ...
    def __le__(self, other: ArrayLike, /) -> Array: ...
    def __gt__(self, other: ArrayLike, /) -> Array: ...
    def __ge__(self, other: ArrayLike, /) -> Array: ...
    def __eq__(self, other: object, /) -> Array: ...  # type: ignore[override]
    def __ne__(self, other: object, /) -> Array: ...  # type: ignore[override]
    def __add__(self, other: ArrayLike, /) -> Array: ...
    def __radd__(self, other: ArrayLike, /) -> Array: ...
    def __iadd__(self, other: ArrayLike, /) -> Array: ...
    def __sub__(self, other: ArrayLike, /) -> Array: ...
    def __rsub__(self, other: ArrayLike, /) -> Array: ...
    def __isub__(self, other: ArrayLike, /) -> Array: ...
    def __mul__(self, other: ArrayLike, /) -> Array: ...
    def __rmul__(self, other: ArrayLike, /) -> Array: ...
    def __imul__(self, other: ArrayLike, /) -> Array: ...
    def __truediv__(self, other: ArrayLike, /) -> Array: ...
    def __rtruediv__(self, other: ArrayLike, /) -> Array: ...
    def __itruediv__(self, other: ArrayLike, /) -> Array: ...
    def __floordiv__(self, other: ArrayLike, /) -> Array: ...
    def __rfloordiv__(self, other: ArrayLike, /) -> Array: ...
    def __ifloordiv__(self, other: ArrayLike, /) -> Array: ...
    def __mod__(self, other: ArrayLike, /) -> Array: ...
    def __rmod__(self, other: ArrayLike, /) -> Array: ...
    def __imod__(self, other: ArrayLike, /) -> Array: ...
    def __pow__(self, other: ArrayLike, /) -> Array: ...
    def __rpow__(self, other: ArrayLike, /) -> Array: ...
    def __ipow__(self, other: ArrayLike, /) -> Array: ...
    def __matmul__(self, other: ArrayLike, /) -> Array: ...
    def __rmatmul__(self, other: ArrayLike, /) -> Array: ...
    def __imatmul__(self, other: ArrayLike, /) -> Array: ...
    def __and__(self, other: ArrayLike, /) -> Array: ...
    def __rand__(self, other: ArrayLike, /) -> Array: ...
    def __iand__(self, other: ArrayLike, /) -> Array: ...
    def __or__(self, other: ArrayLike, /) -> Array: ...
    def __ror__(self, other: ArrayLike, /) -> Array: ...
    def __ior__(self, other: ArrayLike, /) -> Array: ...
    def __xor__(self, other: ArrayLike, /) -> Array: ...
    def __rxor__(self, other: ArrayLike, /) -> Array: ...
    def __ixor__(self, other: ArrayLike, /) -> Array: ...
    def __lshift__(self, other: ArrayLike, /) -> Array: ...
    def __rlshift__(self, other: ArrayLike, /) -> Array: ...
    def __ilshift__(self, other: ArrayLike, /) -> Array: ...
    def __rshift__(self, other: ArrayLike, /) -> Array: ...
    def __rrshift__(self, other: ArrayLike, /) -> Array: ...
    def __irshift__(self, other: ArrayLike, /) -> Array: ...
    def __divmod__(self, other: ArrayLike, /) -> tuple[Array, Array]: ...
    def __rdivmod__(self, other: ArrayLike, /) -> tuple[Array, Array]: ...

    # The C methods of these names forward their arguments to Python functions.
    to_device = _methods.to_device
    glm = _methods.glm
    car = _methods.car
    item = _methods.item
    tolist = _methods.tolist
    fill = _methods.fill
    reshape = _methods.reshape
    transpose = _methods.transpose
    swapaxes = _methods.swapaxes
    squeeze = _methods.squeeze
    ravel = _methods.ravel
    flatten = _methods.flatten
    diagonal = _methods.diagonal
    trace = _methods.trace
    take = _methods.take
    nonzero = _methods.nonzero
    clip = _methods.clip
    round = _methods.round
    sum = _methods.sum
    prod = _methods.prod
    mean = _methods.mean
    var = _methods.var
    std = _methods.std
    logsumexp = _methods.logsumexp
    min = _methods.min
    max = _methods.max
    argmin = _methods.argmin
    argmax = _methods.argmax
    any = _methods.any
    all = _methods.all
    cumsum = _methods.cumsum
    cumprod = _methods.cumprod
    cummax = _methods.cummax
    cummin = _methods.cummin
    logcumsumexp = _methods.logcumsumexp
    matmul = _methods.matmul
    dot = _methods.dot
    crossprod = _methods.crossprod
    tcrossprod = _methods.tcrossprod
    cholesky = _methods.cholesky
    cho_solve = _methods.cho_solve
    cho_inverse = _methods.cho_inverse
    solve_triangular = _methods.solve_triangular
    lu = _methods.lu
    solve = _methods.solve
    inv = _methods.inv
    det = _methods.det
    slogdet = _methods.slogdet
    rcond = _methods.rcond
    norm = _methods.norm
    issymmetric = _methods.issymmetric
    qr = _methods.qr
    lstsq = _methods.lstsq
    eigh = _methods.eigh
    eigvalsh = _methods.eigvalsh
    svd = _methods.svd
    svdvals = _methods.svdvals
    __array_ufunc__ = _methods.array_ufunc
    __array_function__ = _methods.array_function
    __dlpack__ = _methods.to_dlpack
    __dlpack_device__ = _methods.dlpack_device
    __round__ = _methods.round_scalar

@type_check_only
class Estimate(TypedDict):  # see gs_glm_estimate in csrc/models/glm/fit/fit.h
    params: NDArray[np.float64]
    errors: NDArray[np.float64]  # standard errors, at a dispersion of 1 or from the sandwich
    plain_errors: NDArray[np.float64]  # with a sandwich, the non-robust standard errors
    root: NDArray[np.float64]  # the covariance is root @ root.T
    hat: NDArray[np.float64]  # a factor of the hat matrix, to pass to GLMCore.leverage
    null_vector: NDArray[np.float64]  # a combination of the columns that is 0 in every row, if any
    coef_status: NDArray[np.int32]  # COEF_ALIASED, COEF_SEPARATED or neither, for each parameter
    llf: float  # the log-likelihood
    deviance: float
    edf: float  # the effective degrees of freedom
    aux_error: float
    rounding: float  # a bound on the error from rounding, in standard errors
    unbounded_count: int  # of the columns of root, for levels with no events
    has_run_off: bool  # the search found separation that the counts of events did not show
    min_ratio: float  # roughly the smallest ratio of a sandwich variance to the non-robust one
    outcome: int  # CONVERGED, SEPARATED, ON_BOUNDARY, EQUIDISPERSED or none of them
    steps: int
    bounds: NotRequired[NDArray[np.float64]]  # of a refit: a pair for each parameter, or NaN

# A refit reports no errors. Each array has an entry for each parameter.
@type_check_only
class RefitRequest(TypedDict):  # see gs_refit in csrc/models/glm/fit/refit.h
    dropped: NDArray[np.bool_]
    held: NDArray[np.bool_]
    values: NDArray[np.float64]
    profiled: NDArray[np.bool_]
    rise: float

@type_check_only
class PenaltyPath(TypedDict):  # see gs_path in csrc/models/glm/path/request.h
    penalties: NDArray[np.float64]
    params: NDArray[np.float64]  # a parameter vector for each penalty
    deviance: NDArray[np.float64]
    is_converged: NDArray[np.bool_]  # a row for all the data, and then one for each fold
    held_out_deviance: NDArray[np.float64]  # folds by penalties
    fold_weights: NDArray[np.float64]  # each fold's sum of weights times trials
    passes: int

@type_check_only
class AbsorbedEstimate(TypedDict):  # see gs_absorbed_estimate in csrc/models/glm/absorb/fit.h
    params: NDArray[np.float64]  # the effects carry the constant, so a first cutpoint is 0
    errors: NDArray[np.float64]  # model-based, at a dispersion of 1
    root: NDArray[np.float64]
    coef_status: NDArray[np.int32]  # if groups alone are separated, none is COEF_SEPARATED
    is_absorbed: NDArray[np.bool_]  # for each parameter: the effects alone explain its column
    bounds: NotRequired[NDArray[np.float64]]  # as in Estimate
    llf: float
    deviance: float
    pearson: float  # the sum of the squared Pearson residuals; NaN with cutpoints
    within_deviance: float  # for least squares, the deviance without the slopes; otherwise NaN
    edf: float  # with the rank
    aux_error: float
    rounding: float
    outcome: int
    steps: int
    solver_iterations: int
    rank: int  # of all the factors' dummies together
    is_rank_exact: bool  # otherwise it is an upper bound
    components: int
    effects: tuple[NDArray[np.float64], ...]  # for each factor and level; NaN if it has no rows
    # A sum of effects is estimable if the same sum of signatures is a multiple of 2**31 - 1.
    signatures: tuple[NDArray[np.int64], ...]
    # With aliased columns, a row is estimable if null_vector @ [1, x], plus its null effects, lies
    # between -1 and 1.
    null_vector: NDArray[np.float64]
    null_effects: tuple[NDArray[np.float64], ...] | None
    scores: object  # for absorbed_sandwich; it holds a copy of X on the device

@type_check_only
class Screening(TypedDict):  # see gs_peeling in csrc/design/levels/peeling.h
    roles: NDArray[np.uint8]  # 0 counted, 1 a singleton, 2 set aside, 3 inactive
    role_counts: tuple[int, int, int, int]
    counted_observations: float  # the sum of the counted rows' frequencies
    counted_levels: tuple[int, ...]  # for each factor, the levels that have a counted row
    set_aside_levels: tuple[int, ...]  # and those whose active rows are all set aside

@type_check_only
class ModelSpec(TypedDict):
    family: int  # an index into families()
    classes: int
    power: float  # of a Tweedie family's variance
    intercept: bool
    dtype: DTypeLike  # the type in which X is stored

# A function that sends a message to every shard of a distributed model. It takes the message and
# the size of one answer, and returns the shards' answers in order.
_Ask: TypeAlias = Callable[[NDArray[np.float64], int], Iterable[NDArray[np.float64]]]

# Each row's cluster number. A distributed model passes a function that asks its shards instead.
_Groups: TypeAlias = NDArray[np.int64] | _Ask | None

@type_check_only
class Facts(TypedDict):
    active_rows: float  # the number of rows whose weight and trials are nonzero
    observations: float  # the sum of their frequency weights
    mean_y: float
    start_weight: float  # a typical row's information about its linear predictor, at y's mean
    empty_class: int  # the first class that has no weight, or -1
    fraction_row: int  # the first row whose count is not whole, or -1
    intercept_index: int  # among the coefficients: the intercept's, a constant column's, or -1
    extent: float  # a checksum: the sum over the columns of |mean| + spread
    row_chunks: int  # the number of chunks that X is stored in
    streamed_rows: int  # the number of rows that are loaded again on every pass
    streams_from_file: bool
    has_terms: bool  # some columns are stored as codes or as a sparse matrix

# (kind, loc, scale, shape, is_positive, applies at the means of the columns, second shape)
EncodedPrior: TypeAlias = tuple[int, float, float, float, bool, bool, float]
# The fields of gs_horseshoe_prior.
EncodedHorseshoe: TypeAlias = tuple[float, float, float, float, float, bool]
# A prior for each parameter, and then the horseshoe if any of them is a member.
EncodedGLMPriors: TypeAlias = tuple[EncodedPrior | EncodedHorseshoe, ...]
# A prior for each sd, LKJ's eta, and either no more priors or one for each correlation.
EncodedBlock: TypeAlias = tuple[tuple[EncodedPrior, ...], float, tuple[EncodedPrior, ...]]

@final
class Sampler:
    # Runs for about `seconds`, and returns the numbers of transitions and divergences so far.
    def run(self, seconds: float, /) -> tuple[int, int]: ...
    # A snapshot has the sections of csrc/infer/mcmc/snapshot.h. `restore` returns False if the
    # snapshot is in another model's coordinates, and the sampler is then unusable.
    def snapshot(self) -> dict[str, NDArray[np.float64]]: ...
    def restore(self, snapshot: dict[str, NDArray[np.float64]], /) -> bool: ...
    # Returns the draws, of shape (chains, draws, parameters), and the sampler's statistics by name.
    def results(self) -> tuple[NDArray[np.float64], dict[str, NDArray[np.float64]]]: ...
    # Returns the number of draws that each chain has recorded in those arrays.
    def recorded(self) -> NDArray[np.int64]: ...
    # The next two are for a mixed model. Its effects are in the order of
    # csrc/models/glmm/sample/effects.h. After the run, this returns their moments, of shape
    # (chains, 2 + batches, effects), and each group's first effect.
    def effects(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]: ...
    # Returns the last five arrays of csrc/models/glmm/sample/probe.h.
    def density(
        self, offsets: NDArray[np.float64], repeats: int = 1, /
    ) -> tuple[NDArray[np.float64], ...]: ...

# See csrc/models/car/state.h.
class CARFacts(TypedDict):
    shape: NDArray[np.float64]  # of each precision's gamma prior
    rate: NDArray[np.float64]
    prior_scale: NDArray[np.float64]  # the variances that the default prior is scaled to, or 0
    is_unidentified: NDArray[np.bool_]  # for each cell, whether its field is undetermined
    is_aliased: NDArray[np.bool_]  # for each column of X
    is_null_direction: NDArray[np.bool_]  # for each column of X
    batch_size: int  # how many proposed draws the device evaluates in one pass
    # The rest are 0 in the eigenbasis, and the last two until `envelope` has been called.
    factor_cost: tuple[float, float]  # as car_factor_cost gives
    density_error: float  # of the interpolated log density, at the last fresh points
    exact_values: int  # how many the interpolant has

# See gs_car_structure in csrc/models/car/axes.h.
class CARAxis(TypedDict):
    kind: int
    length: int
    tau_index: int
    entries: NDArray[np.float64] | None
    ends: NDArray[np.int32] | None
    rounding: float
    spectrum: NDArray[np.float64] | None

class CARTables(TypedDict):
    log_tau: NDArray[np.float64]  # the logs of the precisions
    kept: NDArray[np.float64]  # the coefficients of the kept columns; see csrc/models/car/state.h
    numbers: NDArray[np.int64]  # each draw's position in the sequence of candidates

class CARBatch(TypedDict):
    accepted: int
    tables: CARTables  # whose first `accepted` rows are the draws

@final
class CARCore:
    def facts(self) -> CARFacts: ...
    # An axis's eigenvalues and eigenvectors, in a table of shape (length + 2, length). Given this
    # as CARAxis.spectrum, make_car skips its eigensolver.
    def spectrum(self, axis: int, /) -> NDArray[np.float64]: ...
    # Each row of `s` has the field precisions as proportions of the sum of all precisions. Returns
    # a row of log densities, and a row with the rate of that sum's gamma distribution given `s`.
    def log_density(self, s: NDArray[np.float64], /) -> NDArray[np.float64]: ...
    # Returns the scores and the precisions of csrc/models/car/leave_one_out.h, in an array of shape
    # (2, rows of log_tau, cells).
    def leave_one_out(self, log_tau: NDArray[np.float64], /) -> NDArray[np.float64]: ...
    # Returns the rejection sampler's envelope, with a row for each of its boxes. On the sparse
    # path the first call also interpolates the density, which `try_candidates` then uses.
    def envelope(self) -> NDArray[np.float64]: ...
    # Accepts or rejects the `count` proposed draws that are numbered from `first`.
    def try_candidates(
        self, envelope: NDArray[np.float64], seed: int, first: int, count: int
    ) -> CARBatch: ...
    def coefficients(
        self, log_tau: NDArray[np.float64], kept: NDArray[np.float64], seed: int
    ) -> NDArray[np.float64]: ...
    # Returns a row of the cells' posterior means and a row of their sds. They are of the field phi,
    # or of phi + X beta if `is_fitted`.
    def summarise(
        self, log_tau: NDArray[np.float64], kept: NDArray[np.float64], seed: int, is_fitted: bool
    ) -> NDArray[np.float64]: ...
    # Returns the field for each draw, plus X beta if `is_fitted`, plus noise if `has_noise`.
    def surfaces(
        self,
        log_tau: NDArray[np.float64],
        kept: NDArray[np.float64],
        seed: int,
        is_fitted: bool,
        has_noise: bool,
    ) -> NDArray[np.float64]: ...

@final
class GLMCore:
    def value_and_grad(
        self, params: NDArray[Any], offset: NDArray[Any] | None, /
    ) -> tuple[Any, NDArray[np.float64]]: ...
    # `offsets` has a row for each vector of `params`. Also returns the derivatives by them.
    def value_and_scores(
        self, params: NDArray[Any], offsets: NDArray[np.float64], /
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
    def hessian(self, params: NDArray[Any], /) -> NDArray[np.float64]: ...
    # `result` is one of gs_row_result_names, in csrc/models/glm/rows/results.c.
    def rows(
        self, result: str, params: NDArray[Any], offset: NDArray[Any] | None, /
    ) -> NDArray[np.float64]: ...
    # Returns a copy of y or of a per-row argument, by name, or None if the model lacks it.
    def row_data(self, name: str, /) -> NDArray[np.float64] | None: ...
    # Returns a copy of X from `first_row` up to `end_row`.
    def columns(
        self, first_row: int, end_row: int, is_dense_only: bool = False, /
    ) -> NDArray[np.float64]: ...
    # Returns copies of the terms that make_glm was given.
    def terms(self) -> tuple[dict[str, Any], ...]: ...
    def facts(self) -> Facts: ...
    def fit(
        self,
        tol: float,
        max_iter: int,
        *,
        penalty: float = 0,
        l1_ratio: float = 0,
        standardize: bool = False,
        firth: bool = False,
        is_robust: bool = False,  # whether the covariance is a sandwich
        leverage_power: int = 0,  # of the (1 - leverage) that divides each squared residual
        skips_exact_rows: bool = False,  # omit rows of leverage 1, which are otherwise an error
        known_aux: float = 0,  # the auxiliary parameter, or 0 to estimate it
        is_matrix_free: bool = False,  # with a lasso: `root` then has no columns, and `hat` no rows
        may_be_impossible: bool = False,  # with no valid start, return an infinite deviance
        start: NDArray[np.float64] | None = None,
        penalty_weights: NDArray[np.float64] | None = None,  # for each column of X
        refit: RefitRequest | None = None,
    ) -> Estimate: ...
    def leverage(
        self, params: NDArray[np.float64], hat: NDArray[np.float64], /
    ) -> NDArray[np.float64]: ...
    # Returns the sum of the squared Pearson residuals.
    def pearson(self, params: NDArray[np.float64], /) -> float: ...
    # The residuals are random noise minus X @ coef_block, for standardised X; see
    # csrc/models/glm/rows/probe.h. Returns X.T @ residuals or, if `wants_r_factor`, the R of the
    # QR of the scores, by row or by cluster. With a seed of 0, the R is that of X itself.
    def probe(
        self, seed: int, coef_block: NDArray[np.float64], wants_r_factor: bool, groups: _Groups
    ) -> NDArray[np.float64]: ...
    # The next four methods serve a distributed model; see csrc/models/glm/shards/.
    # Returns what join_glm needs to know of this shard.
    def shard_summary(self) -> NDArray[np.float64]: ...
    # Returns this shard's answer to a message from the whole model.
    def answer(
        self, message: NDArray[np.float64], groups: NDArray[np.int64] = ..., /
    ) -> NDArray[np.float64]: ...
    # Returns the columns' centres and scales.
    def standardization(self) -> NDArray[np.float64]: ...
    # Converts Estimate.hat from the whole model's centres and scales to this shard's.
    def shard_hat(
        self, standardization: NDArray[np.float64], hat: NDArray[np.float64], /
    ) -> NDArray[np.float64]: ...
    # Returns (kind, loc, scale, is an intercept or a cutpoint) for each parameter. With
    # `ignores_range`, a two-valued column's prior is scaled to its sd, as old checkpoints need.
    def default_priors(
        self, ignores_range: bool = False, /
    ) -> list[tuple[int, float, float, bool]]: ...
    # Returns the sampler, or None if the posterior is improper; each parameter's COEF_ status; and
    # the error from rounding, in standard deviations.
    def start_sampler(
        self,
        priors: EncodedGLMPriors,
        /,
        chains: int,
        tune: int,
        draws: int,
        target_accept: float,
        seed: int,
        may_end_warmup_early: bool = False,
        needs_trees: bool = False,
    ) -> tuple[Sampler | None, NDArray[np.int32], float]: ...

def cpu_device() -> Device: ...

# Returns the devices, and whether the system has an OpenCL loader.
def opencl_devices() -> tuple[list[Device], bool]: ...

# Forbids OpenCL in any process that is forked from this one from now on.
def bar_opencl_in_children() -> None: ...

# Whether this process was forked from one that had loaded OpenCL.
def is_opencl_barred() -> bool: ...
def storable_dtype(dtype: DTypeLike, /) -> np.dtype[Any]: ...
def array_from_numpy(values: NDArray[Any], dtype: DTypeLike, device: Device, /) -> Array: ...
def copy(a: Array, dtype: DTypeLike, device: Device, /) -> Array: ...
def empty(shape: tuple[int, ...], dtype: DTypeLike, device: Device, /) -> Array: ...

# Fills a new array with shift + scale * x. By `kind`, x is the element's index (RAMP) or a random
# draw (UNIFORM or NORMAL).
def sequence(a: Array, kind: int, seed: int, shift_and_scale: NDArray[Any], /) -> None: ...

# The view starts at a's first element. Strides are in bytes.
def view(
    a: Array, shape: tuple[int, ...], strides: tuple[int, ...], read_only: bool = False, /
) -> Array: ...
def reshape(a: Array, shape: tuple[int, ...], /) -> Array: ...

# Returns the device for an operation on these operands, or None if none is an Array.
def common_device(*operands: object) -> Device | None: ...

# Bit i of `axes` is set if axis i is reduced. kernels/math/statistics.h names the statistics.
def reduce(
    a: Array,
    statistic: str,
    axes: int,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    skip_nan: bool = False,
    ddof: float = 0,
) -> Array: ...
def scan(
    a: Array,
    statistic: str,
    axis: int,
    reverse: bool,
    exclusive: bool,
    dtype: DTypeLike | None,
    skip_nan: bool,
) -> Array: ...

# See csrc/array/indexed.h.
def take(a: Array, positions: Array, axes: int, result_axis: int) -> Array: ...
def put(
    a: Array, positions: Array, axes: int, result_axis: int, unique: bool, values: ArrayLike
) -> None: ...
def find_true(mask: Array, /) -> Array: ...

# From `lend` until `take_back`, the Array and its views cannot be used. `take_back` does nothing
# unless `lend` succeeded with the same `values`.
def lend(a: Array, values: NDArray[Any], /) -> None: ...
def take_back(a: Array, values: NDArray[Any], /) -> None: ...

@type_check_only
class _Unary(Protocol):
    def __call__(
        self, x: ArrayLike, /, out: Array | None = None, *, dtype: DTypeLike | None = None
    ) -> Array: ...

@type_check_only
class _Binary(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        /,
        out: Array | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Array: ...

@type_check_only
class _Ternary(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike,
        /,
        out: Array | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Array: ...

@type_check_only
class _Quaternary(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        z: ArrayLike,
        w: ArrayLike,
        /,
        out: Array | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Array: ...

# The elementwise operations, one for each line of kernels/math/operations.h.
_copy: Final[_Unary]
positive: Final[_Unary]
negative: Final[_Unary]
absolute: Final[_Unary]
sign: Final[_Unary]
square: Final[_Unary]
reciprocal: Final[_Unary]
floor: Final[_Unary]
ceil: Final[_Unary]
trunc: Final[_Unary]
rint: Final[_Unary]
_round: Final[_Ternary]
add: Final[_Binary]
subtract: Final[_Binary]
multiply: Final[_Binary]
divide: Final[_Binary]
floor_divide: Final[_Binary]
remainder: Final[_Binary]
fmod: Final[_Binary]
power: Final[_Binary]
copysign: Final[_Binary]
sqrt: Final[_Unary]
cbrt: Final[_Unary]
hypot: Final[_Binary]
exp: Final[_Unary]
exp2: Final[_Unary]
expm1: Final[_Unary]
log: Final[_Unary]
log2: Final[_Unary]
log10: Final[_Unary]
log1p: Final[_Unary]
logaddexp: Final[_Binary]
sin: Final[_Unary]
cos: Final[_Unary]
tan: Final[_Unary]
arcsin: Final[_Unary]
arccos: Final[_Unary]
arctan: Final[_Unary]
arctan2: Final[_Binary]
sinh: Final[_Unary]
cosh: Final[_Unary]
tanh: Final[_Unary]
arcsinh: Final[_Unary]
arccosh: Final[_Unary]
arctanh: Final[_Unary]
gamma: Final[_Unary]
gammaln: Final[_Unary]
erf: Final[_Unary]
erfc: Final[_Unary]
expit: Final[_Unary]
logit: Final[_Unary]
maximum: Final[_Binary]
minimum: Final[_Binary]
fmax: Final[_Binary]
fmin: Final[_Binary]
_clip: Final[_Ternary]
_where: Final[_Ternary]
_nan_to_num: Final[_Quaternary]
_standardize: Final[_Ternary]
equal: Final[_Binary]
not_equal: Final[_Binary]
less: Final[_Binary]
less_equal: Final[_Binary]
greater: Final[_Binary]
greater_equal: Final[_Binary]
_isclose: Final[_Quaternary]
isnan: Final[_Unary]
isinf: Final[_Unary]
isfinite: Final[_Unary]
signbit: Final[_Unary]
logical_not: Final[_Unary]
logical_and: Final[_Binary]
logical_or: Final[_Binary]
logical_xor: Final[_Binary]
invert: Final[_Unary]
bitwise_and: Final[_Binary]
bitwise_or: Final[_Binary]
bitwise_xor: Final[_Binary]
left_shift: Final[_Binary]
right_shift: Final[_Binary]

# Linear algebra. `vectors` is a gs_vector_mode; see csrc/linalg/linalg.h.
_Arrays = tuple[Array, ...]

def product(
    a: Array,
    b: Array,
    transposes_a: bool = False,
    transposes_b: bool = False,
    dtype: DTypeLike | None = None,
    kernel: str = "any",
    alpha: float = 1,
    beta: float = 0,
    c: Array = ...,
) -> _Arrays: ...

# Returns the name of the kernel that multiplies a (rows, depth) by a (depth, columns) matrix, and
# any fault that was found when the kernels were checked at their first use.
def product_kernel(
    device: Device, dtype: DTypeLike, rows: int, depth: int, columns: int, /
) -> tuple[str, str]: ...

# Returns whether CLBlast is available, and either its version or the reason that it is not.
def clblast() -> tuple[bool, str]: ...
def solve_triangular(
    a: Array, b: Array, /, *, upper: bool, transposed: bool, on_right: bool, unit_diagonal: bool
) -> _Arrays: ...
def multiply_triangular(
    a: Array,
    b: Array,
    /,
    *,
    upper: bool,
    transposed: bool,
    on_right: bool,
    unit_diagonal: bool,
    alpha: float,
) -> _Arrays: ...
def cholesky(a: Array, /, *, upper: bool) -> _Arrays: ...
def cho_solve(a: Array, b: Array, /, *, upper: bool) -> _Arrays: ...
def cho_inverse(a: Array, /, *, upper: bool) -> _Arrays: ...
def lu(a: Array, /, *, p_indices: bool, permute_l: bool) -> _Arrays: ...
def solve(a: Array, b: Array, /) -> _Arrays: ...
def solve_refined(a: Array, b: Array, /) -> _Arrays: ...
def inv(a: Array, /) -> _Arrays: ...
def determinants(a: Array, /) -> _Arrays: ...
def rcond(a: Array, /) -> _Arrays: ...
def qr(a: Array, /, *, vectors: int, pivoting: bool = False) -> _Arrays: ...
def eigh(a: Array, /, *, vectors: bool, upper: bool) -> _Arrays: ...
def svd(a: Array, /, *, vectors: int) -> _Arrays: ...
def lstsq(a: Array, b: Array, /, *, rcond: float) -> _Arrays: ...

# Raises if a matrix whose smaller dimension is `dim` is too large for eigenvectors or an SVD.
def check_vectors(device: Device, dim: int, is_svd: bool, /) -> None: ...

# Returns each parameter's sd, mcse_mean, ess_bulk, ess_tail and r_hat.
def diagnose(draws: NDArray[np.float64], /) -> dict[str, NDArray[np.float64]]: ...

# The tuple (name, link), with the traits that gpustat/_glm/family.py explains.
@type_check_only
class FamilyTraits(tuple[str, str]):
    name: str
    link: str
    one_trial_of: str | None
    has_trials: bool
    has_cutpoints: bool
    has_class_predictors: bool
    has_aux_in_deviance: bool
    has_firth: bool
    has_dispersion: bool
    has_power: bool
    has_squared_error: bool
    is_quasi: bool
    restricts_eta: bool
    min_mean: float
    max_mean: float
    aux_name: str | None
    aux_limit: str | None
    boundary_text: str | None
    draw_steps: list[tuple[str, str]]
    def draw_arguments(
        self,
        step: int,
        values: NDArray[np.float64],
        aux: NDArray[np.float64],
        trials: NDArray[np.float64],
        weights: NDArray[np.float64],
        /,
    ) -> NDArray[np.float64]: ...
    # Takes eta, y, trials, weights, aux, the power and the dispersion, as gs_tails_query does.
    tails: Callable[..., NDArray[np.float64]] | None

# make_glm takes an index into this list.
def families() -> list[FamilyTraits]: ...
def make_glm(
    x: Array | tuple[NDArray[Any], ...],  # the dense columns, as a matrix or one by one
    rows: int,
    names: tuple[str, ...],  # of all the columns
    selected_rows: NDArray[np.int64] | None,  # which `rows` rows of the columns to use, if not all
    row_data: dict[str, NDArray[Any]],
    row_numbers: NDArray[np.int64] | None,  # each row's number in error messages
    spec: ModelSpec,
    device: Device,
    origin: int,  # where x is: IN_MEMORY, IN_PRIVATE_FILE or IN_SHARED_FILE
    memory_limit: int,  # in bytes, or -1 for no limit
    chunk_bytes: int,  # or 0 for the default
    is_shard: bool,
    scales_by_all_rows: bool = False,  # inactive rows too, as old checkpoints need
    terms: tuple[dict[str, Any], ...] = (),  # the fields of the classes in _input/terms.py
) -> GLMCore: ...

# Creates a distributed model, which holds no rows, from its shards' summaries.
def join_glm(
    summaries: tuple[NDArray[np.float64], ...], columns: int, spec: ModelSpec, ask: _Ask
) -> GLMCore: ...

# Returns a core that shares X with `core`, and knows each row's fold, from 0 to count - 1.
def with_folds(core: GLMCore, numbers: NDArray[np.int64], count: int, /) -> GLMCore: ...

# See gs_path_options in csrc/models/glm/path/request.h.
def fit_path(
    core: GLMCore,
    penalties: int | NDArray[np.float64],  # the size of glmnet's grid, or values that fall
    min_ratio: float,
    l1_ratio: float,
    standardize: bool,
    penalty_weights: NDArray[np.float64] | None,  # for each column of X
    folds: int,  # 0, or how many of `with_folds`' folds are left out in turn
    tol: float,
    max_iter: int,
) -> PenaltyPath: ...

# Returns the R of a QR factorisation. The result does not depend on the number of threads.
def r_factor(rows: NDArray[np.float64], /) -> NDArray[np.float64]: ...

# See gs_car_data in csrc/models/car/state.h.
def make_car(
    device: Device,
    axes: tuple[CARAxis, ...],
    field_taus: int,
    identity: int,  # the index of the field precision that multiplies Leroux's identity, or -1
    y: NDArray[np.float64],
    x: NDArray[np.float64],
    columns: int,
    prior: NDArray[np.float64] | None,
    is_sparse: bool = False,
    weights: NDArray[np.float64] | None = None,
) -> CARCore: ...

# The entries of a CAR model's sparse factor, and the multiplications that it takes.
def car_factor_cost(device: Device, axes: tuple[CARAxis, ...], /) -> tuple[float, float]: ...

# See gs_means_query in csrc/models/glm/family.h.
def means(
    family: int,
    sets: int,
    rows: int,
    classes: int,
    eta: NDArray[np.float64],
    cutpoints: NDArray[np.float64],
) -> NDArray[np.float64]: ...

# Returns root @ root.T.
def covariance(root: NDArray[np.float64], /) -> NDArray[np.float64]: ...

# Returns the root of the sandwich for one numbering of the clusters, and its `min_ratio`. `root` is
# that of the model-based covariance.
def cluster_sandwich(
    core: GLMCore,
    params: NDArray[np.float64],
    root: NDArray[np.float64],
    groups: _Groups,
    meat: NDArray[np.float64] | None = None,  # from the shards, in standardized coordinates
    /,
) -> tuple[NDArray[np.float64], float]: ...

# The clusters' scores as compressed sparse rows: values, positions in a standardized vector, and
# starts.
def cluster_entries(
    core: GLMCore, params: NDArray[np.float64], groups: NDArray[np.int64], /
) -> tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.int64]]: ...

# Whether a model is wide and has terms, so that its shards should supply the meat.
def has_sparse_scores(core: GLMCore, /) -> bool: ...

# Absorbed factors come as each row's code, from 0, and the number of levels, which may be unused.
# This finds the singletons, and the groups with no finite estimate, until none remains.
def screen_groups(
    family: int,
    classes: int,
    y: NDArray[np.float64],
    trials: NDArray[np.float64] | None,
    weights: NDArray[np.float64] | None,
    frequencies: NDArray[np.float64] | None,
    codes: tuple[NDArray[np.int32], ...],
    levels: tuple[int, ...],
    /,
) -> Screening: ...

# These two look only at the rows whose role is 0.
def count_levels(
    codes: NDArray[np.int32], levels: int, roles: NDArray[np.uint8] | None, /
) -> int: ...
def is_nested(
    codes: NDArray[np.int32],
    levels: int,
    clusters: NDArray[np.int32],
    roles: NDArray[np.uint8] | None,
    /,
) -> bool: ...

# The core must have its own rows, one linear predictor and no intercept.
def fit_absorbed(
    core: GLMCore,
    codes: tuple[NDArray[np.int32], ...],
    levels: tuple[int, ...],
    /,
    tol: float,
    max_iter: int,
    *,
    known_aux: float = 0,
    refit: RefitRequest | None = None,
) -> AbsorbedEstimate: ...

# Returns the root of a sandwich with no small-sample correction. `groups` is None for rows, the
# index of an absorbed factor, or each row's code among `count` clusters.
def absorbed_sandwich(
    scores: object, groups: int | NDArray[np.int32] | None, count: int = 0, /
) -> NDArray[np.float64]: ...

# Numbers from 0 the pairs of levels that occur.
def number_pairs(a: NDArray[np.int64], b: NDArray[np.int64], /) -> NDArray[np.int64]: ...

# These code integer ids by looking them up in a table. See csrc/python/ids.c.
def id_range(ids: NDArray[np.integer[Any]], /) -> tuple[int, int]: ...
def mark_ids(ids: NDArray[np.integer[Any]], first: int, span: int, /) -> NDArray[np.bool_]: ...
def recode_ids(
    ids: NDArray[np.integer[Any]], first: int, table: NDArray[Any], /
) -> NDArray[Any]: ...

# A term's slot count, row starts, indices and values. See csrc/models/glm/predict/products.h.
_RowTerm: TypeAlias = tuple[int, NDArray[np.int64] | None, NDArray[Any], NDArray[np.float64] | None]

def row_products(
    x: Array | tuple[NDArray[Any], ...],
    rows: int,
    terms: tuple[_RowTerm, ...],
    vectors: NDArray[np.float64],
    count: int,
    device: Device,
    is_absolute: bool,
    wants_squares: bool,
) -> NDArray[np.float64]: ...

# Host columns, and terms.
_HostRows: TypeAlias = tuple[tuple[NDArray[Any], ...], tuple[_RowTerm, ...]]

# See gs_averages. Returns its `sums`, and its `row_derivatives`, which need `wants_rows`.
def sum_averages(
    family: int,
    classes: int,
    is_slope: bool,
    rows: int,
    cases: int,
    eta: NDArray[np.float64],
    bases: NDArray[np.int64],
    cutpoints: NDArray[np.float64],
    z: _HostRows,
    b: NDArray[np.float64],
    x: _HostRows | None,
    weights: NDArray[np.float64] | None,
    groups: NDArray[np.int32] | None,
    group_count: int,
    wants_rows: bool,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def stored_column_sums(core: GLMCore, vectors: NDArray[np.float64], /) -> NDArray[np.float64]: ...
def solve_levels(
    terms: tuple[_RowTerm, ...], weights: NDArray[np.float64], vectors: NDArray[np.float64], /
) -> NDArray[np.float64]: ...
def quadratic_forms(
    rows: int, terms: tuple[_RowTerm, ...], matrix: NDArray[np.float64]
) -> NDArray[np.float64]: ...

# Returns gs_glm_link_unit, gs_glm_null_error, and rows of the columns' means and of their units.
def prior_scales(core: GLMCore, /) -> tuple[float, float, NDArray[np.float64]]: ...

# Returns the sds and then the correlations, for each row of `theta` (infer/prior/covariance.h).
def block_components(block: EncodedBlock, theta: NDArray[np.float64], /) -> NDArray[np.float64]: ...

# Whether a lasso fit is quicker without a matrix of curvature.
def prefers_matrix_free(core: GLMCore, /) -> bool: ...

# Returns each row's code, and the distinct ids in ascending order.
def hash_ids(ids: NDArray[np.integer[Any]], /) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...

# Returns X'WX, for the constant and the stored columns.
def weighted_gram(core: GLMCore, weights: NDArray[np.float64], /) -> NDArray[np.float64]: ...

# A symmetric matrix with a border, as in csrc/linalg/sparse/pattern.h and cholesky.h.
@type_check_only
class SparseSystem(TypedDict):
    order: int
    border: int
    leading_blocks: int
    block_size: int
    rows: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    values: NDArray[np.float64]
    constraints: NotRequired[int]

# Returns v' S v for each row v of a matrix in compressed sparse rows, with `order` + `border`
# columns. S is the inverse of gs_selected_inverse, with the border's covariance in the corner.
def inverse_forms(
    device: Device,
    system: SparseSystem,
    border_covariance: NDArray[np.float64],
    starts: NDArray[np.int64],
    indices: NDArray[np.uint32],
    values: NDArray[np.float64],
    /,
) -> NDArray[np.float64]: ...

# Runs every step of csrc/linalg/sparse/cholesky.h once or more, and times it. Returns None if the
# matrix is not positive definite. "seconds" has the least time of each step over the repeats.
def sparse_cholesky(
    device: Device,
    system: SparseSystem,
    border_covariance: NDArray[np.float64] | None,
    b: NDArray[np.float64],
    method: Literal["cheapest", "host", "device", "supernodal"],
    repeats: int,
    /,
) -> dict[str, Any] | None: ...

# All the random effects of one grouping factor.
# See csrc/design/groups/group.h. Every kind but "spline" has a single column of ones.
@type_check_only
class MixedStructure(TypedDict):
    kind: Literal["icar", "leroux", "rw1", "rw2", "ar1", "noise", "spline"]
    ends: NDArray[np.int32] | None  # of a map: links by 2
    weights: NDArray[np.float64] | None  # one for each link, or None if all are 1
    times: NDArray[np.float64] | None  # of a series: one for each level, increasing

# Returns the rows, columns and values of the lower triangle of a field's precision at an sd of 1,
# and for each level the factor by which its component was scaled.
def structure_precision(
    structure: MixedStructure, levels: int, rho: float, /
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64], NDArray[np.float64]]: ...

# Turns rows of standard normal draws, each with a rho, into draws of a field at an sd of 1.
def draw_structure(
    structure: MixedStructure, rhos: NDArray[np.float64], normals: NDArray[np.float64], /
) -> NDArray[np.float64]: ...

@type_check_only
class MixedGroup(TypedDict):
    name: str
    codes: NDArray[np.int32]  # from 0; an inactive row's is not read, and a level may have no rows
    levels: int
    columns: tuple[NDArray[np.float64] | None, ...]  # None is a column of ones
    column_names: tuple[str, ...]
    blocks: tuple[int, ...]  # the sizes of the runs of columns whose effects are correlated
    structure: NotRequired[MixedStructure | None]

# Everything is on the user's scale, for a group of d columns. The last axis of a root runs over
# independent standard normal errors, so a variance is a sum of squares along it.
@type_check_only
class MixedGroupEstimate(TypedDict):
    effects: NDArray[np.float64]  # levels by d: the conditional modes
    sds: NDArray[np.float64]  # levels by d: given the coefficients and variances, as in lme4
    sum_sds: NDArray[np.float64]  # the same, but for "noise" those of its sum with the group before
    rho: float  # of "leroux" or "ar1", and otherwise 0
    rho_root: NDArray[np.float64]  # on the axis of `covariance_root`; 0 if rho is not identified
    covariance: NDArray[np.float64]  # loading @ loading.T; a block of rank 0 is exactly 0
    ranks: tuple[int, ...]  # of each block
    is_identified: tuple[bool, ...]  # false if the likelihood is flat in some of a block's entries
    covariance_root: NDArray[np.float64]  # d by d by len(aux_root)
    # Each variance plus the sampling variance of a typical level's effect. The likelihood of this
    # sum is close to that of a scaled chi-squared variable.
    total_variances: NDArray[np.float64]
    scores: NDArray[np.float64]  # the log-likelihood's derivative by each variance
    # A level's effects are loading @ z, and its z starts at first_effect + level * d in `system`.
    loading: NDArray[np.float64]
    first_effect: int
    # Levels by d by the columns of `root` after the first system["border"]: how the effects move
    # with those errors.
    effect_root: NDArray[np.float64]

@type_check_only
class MixedEstimate(TypedDict):
    params: NDArray[np.float64]  # a user vector, with any sigma, shape or cutpoints
    # Parameters by errors. A held parameter's row is 0, and so is that of a sigma or a shape.
    root: NDArray[np.float64]
    # The errors of a sigma or a shape, on the axis of the groups' `covariance_root`; otherwise 0.
    aux_root: NDArray[np.float64]
    is_aux_at_limit: bool  # a negative binomial cannot be told from a Poisson
    # For a linear model, the coefficients' covariance is root (I + the sum of e[v] slopes[v]) root'
    # for independent standard normal errors e of the variances. Otherwise this is None.
    slopes: NDArray[np.float64] | None
    llf: float  # restricted, with `reml`
    # "edge": the conditional modes press against the edge of the possible means.
    outcome: Literal["converged", "max_iter", "stalled", "edge"]
    steps: int
    distance: float  # of the next Newton step, in standard errors
    factorisations: int
    groups: tuple[MixedGroupEstimate, ...]
    # The precision of z. Its border has the coefficients at `border_params`, which are columns of
    # factors. Their covariance there comes from the first columns of `root`, which are 0 for all
    # the other parameters.
    system: SparseSystem
    border_params: NDArray[np.int64]

# The core must be in double precision, with its own rows and a family that has a likelihood and one
# predictor. `start` is a finite user vector, and a parameter with `held` stays at its start.
# `progress` receives the number of steps and the log-likelihood after each evaluation.
def fit_mixed(
    core: GLMCore,
    groups: tuple[MixedGroup, ...],
    start: NDArray[np.float64],
    held: NDArray[np.bool_],
    /,
    reml: bool,
    quadrature_points: int,
    tol: float,
    max_iter: int,
    progress: Callable[[int, float], object] | None,
) -> MixedEstimate: ...

# The settings are as for `GLMCore.start_sampler`. Returns the sampler, or None if the posterior is
# improper; each parameter's status; the effects that it will keep, of shape (chains, kept draws,
# effects); and the spec of the device that it runs on.
def start_mixed_sampler(
    core: GLMCore,
    groups: tuple[MixedGroup, ...],
    priors: EncodedGLMPriors,
    blocks: tuple[EncodedBlock | None, ...],  # None shares the covariance of the block before
    thin: int,
    /,
    chains: int,
    tune: int,
    draws: int,
    target_accept: float,
    seed: int,
    may_end_warmup_early: bool = False,
    needs_trees: bool = False,
) -> tuple[Sampler | None, NDArray[np.int32], NDArray[np.float64], str]: ...

# Likewise, for a model that has a map or a series. A "noise" group has no block. `shapes` has an
# item for each group, which is the prior of any share or rho. See csrc/models/glmm/joint/theta.h.
def start_structured_sampler(
    core: GLMCore,
    groups: tuple[MixedGroup, ...],
    priors: EncodedGLMPriors,
    blocks: tuple[EncodedBlock | None, ...],
    shapes: tuple[EncodedPrior | None, ...],
    thin: int,
    /,
    chains: int,
    tune: int,
    draws: int,
    target_accept: float,
    seed: int,
    may_end_warmup_early: bool = False,
    needs_trees: bool = False,
) -> tuple[Sampler | None, NDArray[np.int32], NDArray[np.float64], str]: ...
