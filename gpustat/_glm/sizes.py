"""Refusing work whose matrices, of a row and a column for each parameter, would fill the memory."""

from gpustat._glm.predictor import Predictor
from gpustat._input import limits

FIT_MATRICES = 6  # such as the Hessian, its factor, and the covariance with its square root

_LASSO = "fit a lasso (penalty= with l1_ratio=), which needs no such matrix"


def check_matrices(
    predictor: Predictor, work: str = "fit", count: int = FIT_MATRICES, is_mixed: bool = False
) -> None:
    """Refuse `work`, such as "fit" or "sample", if the host cannot hold `count` such matrices."""
    size = len(predictor.coef_names) * predictor.family.predictors
    if limits.fits_in_memory(needed := 8.0 * count * size**2):
        return
    is_fit, remedy = work == "fit", "use fewer columns"
    if predictor.design and predictor.design.groups:
        term, columns = max(predictor.design.groups.items(), key=lambda group: len(group[1]))
        remedy = f"the term {term} has {len(columns)} columns. "
        name = predictor.design.absorbable_name(term)
        if name and is_mixed:
            remedy += f"Make it a random term, (1 | {name}), or merge its rare levels"
        elif name and is_fit and not predictor.family.has_classes:
            remedy += f"Absorb it, as in 'y ~ x | {name}', or merge its rare levels"
        else:
            remedy += "Merge rare levels or use a smaller basis"
    remedy += f", or {_LASSO}" * (is_fit and not is_mixed)
    limits.check_memory(
        needed, f"to {work} {size} coefficients, the {size} x {size} matrices", remedy
    )
