"""A valid call of each function and method of gpustat._core, for the fuzz test to mutate."""

import functools
import inspect

import numpy as np

import gpustat as gs
from gpustat import _core
from tests.fuzz.calls import Fresh, call, call_with_defaults, function_of
from tests.support import sparse

TYPES = [value for value in vars(_core).values() if isinstance(value, type)]
TYPES.remove(_core.DeviceError)  # an ordinary exception, with no code of gpustat's
ROWS, COLUMNS, CLASSES = 40, 2, 3
FIT = {"tol": 1e-8, "max_iter": 20}
KINDS = {
    "logistic": ("binomial", "logit", "f4"),
    "gaussian": ("gaussian", "identity", "f8"),
    "poisson": ("poisson", "identity", "f8"),
    "counts": ("negative_binomial", "log", "f8"),
    "gamma": ("gamma", "log", "f2"),
    "tweedie": ("tweedie", "log", "f8"),
    "multinomial": ("multinomial", "logit", "f8"),
    "ordinal": ("ordinal", "probit", "f8"),
}


class Named(dict):
    """The last item of a yielded call may be this, which holds its keyword arguments."""


def _device():
    return gs.empty(0).device


def entry_points():
    """Find the module's functions, and its types' methods, properties and slots."""
    functions = {name: value for name, value in vars(_core).items() if inspect.isbuiltin(value)}
    for kind in TYPES:
        for name, member in vars(kind).items():
            if callable(member) or inspect.isdatadescriptor(member):
                functions[f"{kind.__name__}.{name}"] = function_of(member)
    return functions


def array_arguments():
    """Return a valid value for each parameter name of the array functions."""
    a = gs.asarray(np.eye(3) * 4 + 1)
    arrays = dict.fromkeys(("self", "a", "b", "c", "x", "y", "v", "a1", "a2", "obj"), a)
    return arrays | {
        **{"axis": 0, "axis1": 0, "axis2": 1, "source": 0, "destination": 1, "dtype": "f8"},
        **{"shape": (3, 3), "reps": (2, 1), "window_shape": 2, "N": 3, "M": 4, "seed": 1},
        **{"value": 2.0, "fill_value": 2.0, "min": 1.5, "max": 4.0, "start": 0, "stop": 5},
        **{"arrays": [a, a.numpy()], "indices": np.array([2, 0]), "lower": True},
        **{"device": a.device.spec, "spec": a.device.spec, "condition": a > 2},
    }


def _is_elementwise(function):
    return (function.__text_signature__ or "").endswith("/, out=None, *, dtype=None)")


def _elementwise(functions):
    a, integers = gs.asarray(np.linspace(0.1, 0.9, 6).reshape(2, 3)), gs.arange(1, 4)
    for name, function in functions.items():
        if inspect.isbuiltin(function) and _is_elementwise(function):
            count = len(inspect.signature(function).parameters) - 2
            operand = integers if name.startswith(("bitwise", "invert")) or "shift" in name else a
            arguments = [operand > 0 if name == "_where" else operand, operand.numpy(), 2, 2][
                :count
            ]
            yield name, call(function, *arguments, dtype=None)
            yield (
                name,
                call(function, *[arguments[0]] + [operand] * (count - 1), out=function(*arguments)),
            )


def _array_members(functions):
    known = array_arguments()
    a, integers, scalar = known["a"], gs.arange(1, 10).reshape(3, 3), gs.asarray(2)
    keys = [(1, slice(None, None, -1)), (None, ..., 2), (np.array([2, 0, 2]), 1), a > 2]
    keys += [(gs.asarray([[0], [1]]), [1, 2]), np.array([True, False, True])]
    special = {
        "__getitem__": [(a, key) for key in keys],
        "__setitem__": [(a, key, value) for key in keys for value in (1.5, np.ones(1))],
        "__delitem__": [(a, 0)],
        "__array_ufunc__": [(a, np.add, "__call__", a, 1), (a, np.add, "reduce", a)],
        "__array_function__": [(a, np.sum, (gs.Array,), (a,), {"axis": 0})],
        "__array__": [(a, "f4", True), (a,)],
        "__buffer__": [(a, 0)],
        "__deepcopy__": [(a, {})],
        "__format__": [(scalar, "d")],
        "glm": [(a[:, :1], np.arange(3.0), "gaussian")],
        "car": [(a.ravel(), gs.car.rw1(9))],
        "matmul": [(a, a)],
        "item": [(a, 1, 2), (a, 4)],
        "reshape": [(a, 9, -1)],
        "transpose": [(a, 1, 0)],
        "squeeze": [(a[None], 0)],
        **{f"__{name}__": [(scalar,)] for name in ("bool", "float", "int", "index", "round")},
        **{name: [(a,)] for name in ("__copy__", "__reduce__")},
    }
    for name, member in vars(gs.Array).items():
        entry = f"Array.{name}"
        if name in special:
            yield from ((entry, call(functions[entry], *arguments)) for arguments in special[name])
        elif inspect.isdatadescriptor(member):
            yield entry, call(functions[entry], a)
        elif type(member).__name__ == "wrapper_descriptor":
            is_binary = len(inspect.signature(member).parameters) > 1
            operand = a if "div" in name else integers
            for rest in [(operand,), (operand.numpy(),)] if is_binary else [()]:
                yield entry, call(member, operand, *rest)
        elif callable(member):
            yield entry, call_with_defaults(member, known, a)


def _arrays():
    a, device = gs.asarray(np.arange(12.0).reshape(3, 4)), _device()
    positions, values = gs.asarray([2, 0, 2]), a.numpy()
    yield "storable_dtype", "half"
    yield "array_from_numpy", values, "f4", device
    yield "copy", a, "i4", device
    yield "empty", (2, 3), "f8", device
    yield "sequence", a, _core.NORMAL, 1, np.array([0.0, 1.0])
    yield "sequence", positions, _core.RAMP, 0, np.array([0, 1])
    yield "view", a, (2, 1, 3), (32, 8, 8), False
    yield "reshape", a, (2, 6)
    yield "common_device", a, values
    for statistic in ("sum", "var", "argmax", "logsumexp", "any"):
        yield "reduce", a, statistic, 1, False, None, False, 0.0
    for statistic in ("sum", "max", "logsumexp"):
        yield "scan", a, statistic, 1, False, True, "f8", False
    yield "take", a, positions, 1, 0
    yield "put", a, positions, 1, 0, False, values
    yield "find_true", a > 3
    yield "lend", a, values
    yield from [("cpu_device",), ("opencl_devices",), ("clblast",), ("families",)]
    yield from [("bar_opencl_in_children",), ("is_opencl_barred",)]


def _linear_algebra():
    square, tall = gs.asarray(np.eye(3) * 4 + 1), gs.random.normal((4, 3), seed=0)
    yield "product", tall, square, False, False, None, "any", 2.0, 1.0, tall
    yield "product", gs.arange(3), gs.arange(3), True, False, "i8"
    yield "product_kernel", _device(), "f8", 64, 64, 64
    for a in (square, gs.stack([square, square]).astype("f4")):
        for name in ("solve_triangular", "multiply_triangular"):
            options = {"upper": 0, "transposed": 0, "on_right": 0, "unit_diagonal": 0, "alpha": 2.0}
            yield name, a, a, Named(options)
        lower = Named(upper=0)
        yield from [("cholesky", a, lower), ("cho_solve", a, a, lower), ("cho_inverse", a, lower)]
        yield from [("solve", a, square[0]), ("solve_refined", a, a)]
        yield "eigh", a, Named(vectors=1, upper=0)
        yield from [(name, a) for name in ("inv", "determinants", "rcond")]
    for a in (tall, tall.T[None]):
        yield "lu", a, Named(p_indices=0, permute_l=0)
        yield from [("qr", a, Named(vectors=1, pivoting=1)), ("qr", a, Named(vectors=2))]
        yield "svd", a, Named(vectors=2)
    yield "check_vectors", _device(), 3, True
    yield "lstsq", tall, tall, Named(rcond=1e-12)
    yield "r_factor", tall.numpy()
    yield "covariance", square.numpy()
    yield "diagnose", np.random.default_rng(0).normal(size=(2, 12, 2))


def _ids():
    ids = np.array([5, 3, 3, 7], np.int16)
    yield from [("id_range", ids), ("hash_ids", ids), ("mark_ids", ids, 3, 5)]
    yield "recode_ids", ids, 3, np.arange(5, dtype=np.int8)


def _sparse():
    system, covariance = sparse.crossed(6, 5, 12, size=2, border=2), np.eye(2)
    pinned = sparse.constrained(system, 2)
    rows = np.array([0, 3, 5]), np.array([0, 1, 18, 4, 13], "u4"), np.ones(5)
    yield "inverse_forms", _device(), pinned, covariance, *rows
    for each, method in [(system, "cheapest"), (pinned, "supernodal")]:
        b = np.ones((system["order"], 2))
        yield "sparse_cholesky", _device(), each, covariance, b, method, 1


def glm_arguments(family, link, dtype):
    rng = np.random.default_rng(0)
    has_classes = family in ("multinomial", "ordinal")
    row_data = {"y": np.arange(ROWS) % CLASSES + float(not has_classes), "weights": np.ones(ROWS)}
    row_data["offset"] = np.zeros(ROWS * (CLASSES - 1 if family == "multinomial" else 1))
    row_data |= {"trials": np.full(ROWS, 5)} if family == "binomial" else {}
    row_data |= {"exposure": np.ones(ROWS), "freq_weights": np.ones(ROWS)} if link == "log" else {}
    x, selected_rows = tuple(rng.normal(size=(COLUMNS, ROWS + 2))), np.arange(ROWS) + 1
    if family == "gaussian":
        x, selected_rows = gs.random.normal(ROWS * COLUMNS, seed=0), None
    spec = {
        "family": _core.families().index((family, link)),
        "classes": CLASSES * has_classes,
        "power": 1.5,
        "intercept": family != "ordinal",
        "dtype": dtype,
    }
    placement = {"origin": _core.IN_MEMORY, "memory_limit": -1, "chunk_bytes": 0}
    if family in ("poisson", "multinomial"):  # these stream, in chunks of one tile
        placement = {"origin": _core.IN_PRIVATE_FILE, "memory_limit": 0, "chunk_bytes": 1}
    return {
        "x": x,
        "rows": ROWS,
        "names": ("u", "v"),
        "selected_rows": selected_rows,
        "row_data": row_data,
        "row_numbers": np.arange(ROWS),
        "spec": spec,
        "device": _device(),
        "is_shard": link == "log",
        **placement,
    }


def wide_priors(model):
    return tuple((_core.PRIOR_NORMAL, 0.0, 3.0, 0.0, False, True) for _ in model.default_priors())


def _path(model, spec, folds):
    shard, messages = _core.with_folds(model, folds, 2), {}

    def send(message, size):
        messages[tuple(message[[0, 2]])] = message  # one of each kind
        return [shard.answer(message)] * 2

    joined = _core.join_glm((shard.shard_summary(),) * 2, COLUMNS, spec, send)
    options = (0.1, 0.5, True, np.ones(COLUMNS), 2, 1e-3, 20)
    _core.fit_path(joined, 2, *options)
    yield "with_folds", model, folds, 2
    yield from [("fit_path", shard, 2, *options), ("fit_path", joined, np.array([0.1]), *options)]
    yield from [("GLMCore.answer", shard, message) for message in list(messages.values())]


def _glm(family, link, dtype):
    arguments = glm_arguments(family, link, dtype)
    spec, model, messages = arguments["spec"], _core.make_glm(**arguments), {}
    groups, has_one_predictor = np.arange(ROWS) % 7, family not in ("multinomial", "ordinal")
    yield "make_glm", Named(arguments)

    def send(message, size):
        messages[tuple(message[[0, 2, 4]])] = message  # one of each kind
        return [model.answer(message)] * 2

    def send_clusters(message, size):
        messages["clusters"] = message
        return [np.ones(size)]

    joining = (model.shard_summary(), model.shard_summary()), COLUMNS, spec, send
    joined, fit = _core.join_glm(*joining), model.fit(**FIT)
    params, offset = fit["params"], arguments["row_data"]["offset"]
    yield "join_glm", *joining
    for core, clusters in [(model, groups), (joined, send_clusters)]:
        fits = [{"known_aux": 0.0}, {"penalty": 0.1, "l1_ratio": 0.5, "standardize": True}]
        fits += [{"penalty": 0.1, "l1_ratio": 0.5, "is_matrix_free": True}]
        fits += [{"is_robust": True, "skips_exact_rows": False}]
        fits += [{"is_robust": True, "leverage_power": 2}] * has_one_predictor
        fits += [{"firth": True}] * (family == "binomial")
        fits += [{"refit": request, "start": params} for request in _refits(len(params))]
        for options in fits:
            core.fit(**FIT, **options)
            yield "GLMCore.fit", core, Named(FIT | options)
        yield (
            "GLMCore.value_and_grad",
            core,
            np.array([params] * 2),
            offset if core is model else None,
        )
        yield "GLMCore.fit", core, Named(FIT, may_be_impossible=False, start=params)
        yield "GLMCore.probe", core, 1, np.zeros(COLUMNS + 1), False, None
        yield "GLMCore.probe", core, 1, np.zeros(COLUMNS + 1), True, clusters
        _core.cluster_sandwich(core, params, fit["root"], clusters)
        yield "cluster_sandwich", core, params, fit["root"], clusters
        yield "prefers_matrix_free", core
        yield "GLMCore.hessian", core, params
        yield from [
            (f"GLMCore.{name}", core) for name in ("facts", "standardization", "default_priors")
        ]
        yield "GLMCore.start_sampler", core, wide_priors(core), 2, 5, 5, 0.8, 1, True
    yield from _path(model, spec, groups % 2)
    yield from [("cluster_entries", model, params, groups), ("has_sparse_scores", joined)]
    yield from [("weighted_gram", model, np.ones(ROWS)), ("number_pairs", groups, groups // 2)]
    yield "GLMCore.answer", model, messages.pop("clusters"), groups
    yield from [("GLMCore.answer", model, message) for message in list(messages.values())]
    for result in ["likelihood", "scores"] + ["pearson"] * has_one_predictor:
        yield "GLMCore.rows", model, result, params, offset
    yield from [("GLMCore.row_data", model, "y"), ("GLMCore.shard_summary", model)]
    offsets = np.array([offset] * 2, np.float64)
    yield "GLMCore.value_and_scores", model, np.array([params] * 2), offsets
    yield "GLMCore.terms", model
    yield "GLMCore.columns", model, 1, ROWS
    if has_one_predictor:
        yield "GLMCore.leverage", model, params, fit["hat"]
        yield "GLMCore.shard_hat", model, joined.standardization(), fit["hat"]
        yield from [("GLMCore.pearson", core, params) for core in (model, joined)]
    eta = np.zeros((2, 3, CLASSES - 1 if family == "multinomial" else 1))
    yield (
        "means",
        spec["family"],
        2,
        3,
        spec["classes"],
        eta,
        np.array([0.0, 1.0] * 2 * (family == "ordinal")),
    )


def _refits(size):
    first, second = np.eye(2, size, dtype=bool)
    fields = {"dropped": second, "values": np.full(size, 0.1), "rise": 3.0}
    neither = np.zeros(size, bool)
    return [
        fields | {"held": first, "profiled": neither},
        fields | {"held": neither, "profiled": first},
    ]


def _absorbed():
    levels = (6, 4, 3)
    codes = tuple(np.random.default_rng(0).integers(0, count, ROWS, np.int32) for count in levels)
    for kind in ("gaussian", "counts", "ordinal"):
        arguments = glm_arguments(*KINDS[kind])
        spec, y = arguments["spec"], arguments["row_data"]["y"]
        model = _core.make_glm(**arguments | {"spec": spec | {"intercept": False}})
        yield "screen_groups", spec["family"], CLASSES, y, y + 3, y + 1, y + 1, codes, levels
        yield "fit_absorbed", model, codes, levels, Named(FIT, known_aux=0.0)
        for request in _refits(len(_core.fit_absorbed(model, codes, levels, **FIT)["params"])):
            yield "fit_absorbed", model, codes, levels, Named(FIT, refit=request)
    scores = _core.fit_absorbed(model, codes, levels, **FIT)["scores"]
    yield from [("absorbed_sandwich", scores, *groups) for groups in [[None], [1], [codes[0], 7]]]
    roles = np.zeros(ROWS, np.uint8)
    yield from [("count_levels", codes[0], 6, roles), ("is_nested", codes[0], 6, codes[1], roles)]


def _mixed_group(name, levels, columns, blocks):
    codes = np.random.default_rng(levels).integers(0, levels, ROWS, np.int32)
    names = tuple("abc"[: len(columns)])
    shape = {"levels": levels, "columns": columns, "column_names": names, "blocks": blocks}
    return {"name": name, "codes": codes} | shape


def structure_of(kind):
    """Give a structure of six levels. A map has an island."""
    ends = np.array([[0, 1], [2, 1], [3, 4]], np.int32)
    return {"kind": kind, "ends": ends, "weights": np.arange(1.0, 4), "times": np.arange(6.0) ** 2}


def structured_groups(*kinds):
    group = _mixed_group("s", 6, (None,), (1,))
    spline = _mixed_group("x", 1, tuple(np.random.default_rng(2).normal(size=(2, ROWS))), (1, 1))
    return tuple(
        (spline if kind == "spline" else group) | {"structure": structure_of(kind)}
        for kind in kinds
    )


def _mixed():
    x, z = np.random.default_rng(1).normal(size=(2, ROWS))
    scalar, slopes = _mixed_group("g", 4, (None,), (1,)), _mixed_group("h", 6, (None, x, z), (2, 1))
    for kind, groups, points in [
        ("gaussian", (scalar, slopes), 1),
        ("counts", (slopes, scalar), 1),
        ("ordinal", (scalar,), 3),
        ("gaussian", structured_groups("icar", "noise", "ar1"), 1),
        ("counts", structured_groups("leroux", "rw2", "spline"), 1),
    ]:
        model = _core.make_glm(**glm_arguments(*KINDS[kind]) | {"is_shard": False})
        start = model.fit(**FIT)["params"].clip(max=10)
        options = Named(FIT, reml=kind == "gaussian", quadrature_points=points)
        options.update(progress=lambda steps, llf: None)
        yield "fit_mixed", model, groups, start, np.arange(len(start)) == 1, options


def _horseshoe_priors(model):
    """Give a Gaussian model's two columns the horseshoe, and its sigma a beta prior."""
    member = _core.PRIOR_HORSESHOE, 0.0, 1.0, 0.0, False, False
    beta = _core.PRIOR_BETA, 0.0, 1.0, 2.0, True, False, 2.0
    return wide_priors(model)[0], member, member, beta, (1.0, 1.0, 0.5, 4.0, 2.0, True)


def _mixed_sampler_arguments(kind, has_slopes):
    """Return the arguments of start_mixed_sampler that come before the settings."""
    x, z = np.random.default_rng(1).normal(size=(2, ROWS))
    groups = [_mixed_group("g", 4, (None,), (1,))]
    groups += [_mixed_group("h", 6, (None, x, z), (2, 1))] * has_slopes
    model = _core.make_glm(**glm_arguments(*KINDS[kind]) | {"is_shard": False})
    normal = _core.PRIOR_NORMAL, 0.0, 1.0, 0.0, False, False
    blocks = tuple(
        ((normal,) * size, 2.0, (normal,) * (size - 1) * (kind == "counts"))
        for group in groups
        for size in group["blocks"]
    )
    priors = _horseshoe_priors(model) if kind == "gaussian" else wide_priors(model)
    return model, tuple(groups), priors, blocks, 2


def _mixed_sampler():
    settings = 2, 3, 5, 0.8, 1
    for kind, has_slopes in [("counts", True), ("ordinal", False), ("gaussian", True)]:
        arguments = _mixed_sampler_arguments(kind, has_slopes)
        yield "start_mixed_sampler", *arguments, *settings
        yield "block_components", arguments[3][-2 * has_slopes], np.ones((2, 1 + 2 * has_slopes))

    def start():
        return _core.start_mixed_sampler(*arguments, *settings)[0]

    finished = _run(start(), np.inf)
    yield from _latent_sampler(start, 30)
    size = len(finished.snapshot()["metric_centre"]) + finished.effects()[0].shape[2]
    yield "Sampler.density", Fresh(start), np.zeros((2, size)), 2


def _run(sampler, seconds, rounds=1):
    for _ in range(rounds):
        sampler.run(seconds)
    return sampler


def _latent_sampler(start, rounds):
    yield "Sampler.run", Fresh(start), 0.01
    yield "Sampler.effects", Fresh(lambda: _run(start(), np.inf))
    for stopped in (_run(start(), 0, rounds), _run(start(), np.inf)):
        yield "Sampler.restore", Fresh(start), stopped.snapshot()


def structured_sampler_arguments(kind, *structures):
    """Return the arguments of start_structured_sampler that come before the settings."""
    model = _core.make_glm(**glm_arguments(*KINDS[kind]) | {"is_shard": False})
    normal = _core.PRIOR_NORMAL, 0.0, 1.0, 0.0, False, False
    block = (normal,), 2.0, ()
    of_kinds = {"noise": [], "spline": [block, None]}
    blocks = tuple(each for name in structures for each in of_kinds.get(name, [block]))
    shapes = tuple(normal if name in ("noise", "leroux", "ar1") else None for name in structures)
    return model, structured_groups(*structures), wide_priors(model), blocks, shapes, 2


def _structures():
    for kind in ("icar", "leroux", "rw1", "rw2", "ar1"):
        yield "structure_precision", structure_of(kind), 6, 0.5
        yield "draw_structure", structure_of(kind), np.full(2, 0.5), np.ones((2, 6))
    for model in [("ordinal", "rw2", "spline"), ("counts", "ar1"), ("gaussian", "icar", "noise")]:
        arguments = structured_sampler_arguments(*model)
        yield "start_structured_sampler", *arguments, 2, 3, 5, 0.8, 1
    start = functools.partial(_core.start_structured_sampler, *arguments, 2, 20, 3, 0.8, 1)
    yield from _latent_sampler(lambda: start()[0], 15)


def _predictions():
    values, cpu = np.arange(6.0).reshape(3, 2), _core.cpu_device()
    factor = 2, None, np.array([1, 0, 1], "i1"), np.ones(3)
    terms = factor, (4, np.array([0, 2, 2, 3]), np.array([0, 3, 1], "i4"), np.ones(3))
    device = _device() if _device().has_float64 else cpu
    array = gs.asarray(values, "f4")
    yield "row_products", tuple(values.T), 3, terms, np.ones((9, 2)), 2, cpu, True, False
    yield "row_products", array, 3, (), np.ones((3, 2)), 2, device, False, True
    yield "quadratic_forms", 3, terms, np.eye(6)
    rows, groups = (tuple(values.T), terms), np.array([0, 1, 0], "i4")
    for name, classes, predictors in ("poisson", 0, 1), ("ordinal", 3, 1), ("multinomial", 3, 2):
        family = next(k for k, traits in enumerate(_core.families()) if traits.name == name)
        cases = 2, np.zeros((2, predictors, 3)), np.arange(8) % 2, np.zeros((2, 8))
        change = rows, np.zeros((9, predictors, 8))
        yield (
            "sum_averages",
            family,
            classes,
            True,
            3,
            *cases,
            *change,
            rows,
            np.ones(3),
            groups,
            2,
            True,
        )
    core = gs.GLM(values, [1, 2, 4], device=device)._core
    yield "stored_column_sums", core, np.ones((2, 3))
    yield "solve_levels", ((2, None, groups, None),) * 2, np.ones(3), np.ones((2, 4))


def _sampler():
    model = _core.make_glm(**glm_arguments(*KINDS["gaussian"]))
    sampler = Fresh(lambda: model.start_sampler(wide_priors(model), 2, 5, 5, 0.8, 1)[0])
    yield from [("Sampler.run", sampler, 0.01), ("prior_scales", model)]
    yield "GLMCore.start_sampler", model, _horseshoe_priors(model), 2, 5, 5, 0.8, 1, False, True
    yield from [(f"Sampler.{name}", sampler) for name in ("results", "recorded", "snapshot")]
    for seconds in (0, 1):
        started = sampler.make()
        started.run(seconds)
        yield "Sampler.restore", sampler, started.snapshot()


def _car_axis(kind, length, entries=None, ends=None):
    links = {"entries": entries, "ends": ends, "rounding": 0.0}
    return {"kind": kind, "length": length, "tau_index": 0, **links, "spectrum": None}


def _car(functions):
    def named(name, /, *arguments, **keywords):
        return name, call(functions[name], *arguments, **keywords)

    rng = np.random.default_rng(0)
    ends = np.array([[0, 1], [1, 2], [2, 3]], np.int32)
    walks = _car_axis(_core.CAR_RW1, 4), _car_axis(_core.CAR_RW2, 5)
    areas = (
        _car_axis(_core.CAR_GRAPH, 5, np.ones(3), ends),
        _car_axis(_core.CAR_MATRIX, 4, np.eye(4)),
    )
    data = {"y": np.r_[np.nan, rng.normal(size=19)], "x": rng.normal(size=(20, 1)), "columns": 1}
    loops = np.array([[0, 1], [0, 0], [1, 1], [2, 2], [3, 3]], np.int32)
    definite = _car_axis(_core.CAR_DEFINITE, 4, np.ones(5), loops), walks[1]
    sparse = {"is_sparse": True, "weights": rng.uniform(1, 2, 20)}
    for axes, field_taus, identity, prior, method in [
        (walks, 1, -1, None, {}),
        (areas, 2, 1, np.full((2, 3), 2.0), {}),
        (areas, 1, -1, np.full((2, 2), 2.0), sparse),
        (definite, 1, -1, None, sparse),
    ]:
        options = {"field_taus": field_taus, "identity": identity, "prior": prior, **data}
        model = _core.make_car(_device(), axes=axes, **options, **method)
        candidates = {"envelope": model.envelope(), "seed": 1, "first": 0, "count": 8}
        draws = accepted_draws(model.try_candidates(**candidates))
        yield named("make_car", _device(), axes=axes, **options, **method)
        if method:
            yield named("car_factor_cost", _device(), axes)
        else:
            solved = tuple(axis | {"spectrum": model.spectrum(i)} for i, axis in enumerate(axes))
            yield named("make_car", _device(), axes=solved, **options)
            yield named("CARCore.spectrum", model, 1)
        yield from [named("CARCore.facts", model), named("CARCore.envelope", model)]
        yield named("CARCore.log_density", model, np.full((2, field_taus), 0.3))
        yield named("CARCore.leave_one_out", model, draws["log_tau"])
        yield named("CARCore.try_candidates", model, **candidates)
        yield named("CARCore.coefficients", model, **draws)
        yield named("CARCore.summarise", model, **draws, is_fitted=True)
        yield named("CARCore.surfaces", model, **draws, is_fitted=False, has_noise=True)


def accepted_draws(batch):
    """Return the arguments that describe the accepted candidates of a CAR model's batch."""
    tables = {name: batch["tables"][name][: batch["accepted"]] for name in ("log_tau", "kept")}
    return tables | {"seed": 1}


def _take_back(a, values):
    """Only what was lent can be taken back."""
    if type(a) is gs.Array:
        _core.lend(a, values)
    _core.take_back(a, values)


def calls():
    """Yield the name of each entry point with a valid call. Some have several."""
    functions = entry_points()
    yield from _elementwise(functions)
    yield from _array_members(functions)
    yield from ((name, call(functions[name], _device())) for name in functions if "Device." in name)
    yield "take_back", call(_take_back, gs.ones((2, 3)), np.zeros((2, 3)))
    models = [_glm(*kind) for kind in KINDS.values()]
    others = _absorbed(), _mixed(), _mixed_sampler(), _structures(), _predictions(), _sampler()
    for group in (_arrays(), _linear_algebra(), _ids(), _sparse(), *models, *others):
        for name, *arguments in group:
            keywords = arguments.pop() if arguments and isinstance(arguments[-1], Named) else {}
            yield name, call(functions[name], *arguments, **keywords)
    yield from _car(functions)
