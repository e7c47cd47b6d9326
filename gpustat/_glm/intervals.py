"""Intervals around a fit's predictions."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import robust
from gpustat._glm.predictor import Cases
from gpustat._input import arguments

if TYPE_CHECKING:
    import pandas as pd

    from gpustat._glm.fit import GLMFit

# In standard errors. A central difference is then good to about 1e-8.
_STEP = 1e-4


def read(interval: Any, level: float | None) -> tuple[str | None, float]:
    """Give the kind of interval that is wanted, if any, and its level."""
    if interval is None or interval is False:
        if level is not None:
            raise ValueError("level is used only with interval=")
        return None, 0.0
    if not isinstance(interval, str | bool):
        if level is not None:
            raise ValueError("give the level once: as interval=, or as level=")
        return "confidence", arguments.number(interval, "interval", above=0, below=1)
    kind = "confidence" if interval is True else interval
    return (
        arguments.choice(kind, "interval", ("confidence", "prediction")),
        0.95 if level is None else level,
    )


def _around_predictors(
    fit: "GLMFit", eta: NDArray[Any], reach: NDArray[Any], which: str
) -> list[NDArray[Any]]:
    """Carry the ends of the linear predictor's interval through the link."""
    predictor, family = fit._predictor, fit._predictor.family
    ends = np.concatenate([eta, eta - reach, eta + reach])
    if which == "mean" and family.link == "inverse":  # past 0, the mean has no bound
        ends = np.stack([ends[0], ends[2], np.maximum(ends[1], 0)])
    found = predictor.finish(ends, np.tile(fit._found.params, (3, 1)), which)
    if which == "mean" and family.name != "gaussian":
        found[1:] = np.clip(found[1:], 0, 1 if family.name == "binomial" else np.inf)
    return list(found)


def _around_chances(
    fit: "GLMFit", eta: NDArray[Any], moves: NDArray[Any], quantile: float
) -> list[NDArray[Any]]:
    """Use the delta method on each class's log odds, so that the ends stay between 0 and 1."""
    from scipy import special

    family, params, root = fit._predictor.family, fit._found.params, fit._found.root
    chances = family.means(eta, params[None])[0]
    above, below = (
        family.means(eta + step * moves, params + step * root.T) for step in (_STEP, -_STEP)
    )
    with np.errstate(all="ignore"):
        errors = np.linalg.norm(above - below, axis=0) / (2 * _STEP) / (chances * (1 - chances))
        reach = np.where((chances > 0) & (chances < 1), quantile * errors, 0)
    return [chances, *(special.expit(special.logit(chances) + way * reach) for way in (-1, 1))]


def _lacks_error(fit: "GLMFit", x: NDArray[np.float64], which: str) -> NDArray[np.bool_]:
    """Mark the rows whose prediction has no robust standard error."""
    predictor = fit._predictor
    if (null := fit._found.null_space) is None:
        return np.zeros(len(x), bool)
    parts, sizes = predictor.products(x, null.T), predictor.products(np.abs(x), np.abs(null.T))
    if predictor.family.cuts and which == "mean":
        cuts = null[-predictor.family.cuts :].T[:, None]
        parts, sizes = parts - cuts, sizes + np.abs(cuts)
    return np.asarray(robust.is_undefined(parts, sizes).any(axis=1))


def predict(fit: "GLMFit", cases: Cases, which: str, kind: str, level: float) -> "pd.DataFrame":
    """Tabulate the predictions, with the lower and upper ends of their intervals."""
    import pandas as pd

    predictor, family, found = fit._predictor, fit._predictor.family, fit._found
    if fit._options.l1_ratio:
        raise ValueError("a lasso fit has no standard errors, so its predictions have no interval")
    if which == "class":
        raise ValueError("a class has no interval; its chance has one, with which='mean'")
    if kind == "prediction" and (str(family), which) != ("gaussian (identity)", "mean"):
        raise ValueError(
            "interval='prediction' is for the mean of a gaussian (identity) model; for others, "
            "use sample() and its predict(which='response')"
        )
    quantile, pieces, lacking, zeros = fit._quantile(level), [], [], 0
    for piece, x in predictor.blocks(cases, len(found.params)):
        eta = predictor.products(x, found.params[None]) + predictor.shift(cases, piece)
        moves = predictor.products(x, found.root.T)
        lacking.append(_lacks_error(fit, x, which))
        if found.may_be_singular and not family.cuts:
            sizes = predictor.products(np.abs(x), np.abs(found.root.T))
            is_zero = robust.is_zero(moves, sizes).any(axis=1) & ~lacking[-1]
            lacking[-1], zeros = lacking[-1] | is_zero, zeros + is_zero.sum()
        if family.has_classes and which == "mean":
            pieces.append(_around_chances(fit, eta, moves, quantile))
            continue
        errors = np.linalg.norm(moves, axis=0)
        if kind == "prediction":
            weights = cases.sides["weights"][piece, None] if "weights" in cases.sides else 1.0
            with np.errstate(divide="ignore"):
                errors = np.sqrt(errors**2 + fit.scale / weights)
        pieces.append(_around_predictors(fit, eta, quantile * errors, which))
    columns = dict(
        zip((which, "lower", "upper"), map(np.concatenate, zip(*pieces, strict=True)), strict=True)
    )
    if zeros:  # the fit has warned of the others
        warn(robust.cause(f"{zeros} of the predictions", bool(found.clusters)), DataWarning)
    lacks_error = np.concatenate(lacking)
    columns["lower"][lacks_error] = columns["upper"][lacks_error] = np.nan
    if columns[which].ndim == 1:
        return pd.DataFrame(columns, index=cases.rows.labels)
    classes = list(predictor.classes(which))
    return pd.concat(
        {name: pd.DataFrame(part, cases.rows.labels, classes) for name, part in columns.items()},
        axis=1,
    )
