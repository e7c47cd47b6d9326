"""Refusing a size that exceeds one of the core's limits, before the data is read or copied."""

from gpustat import _core


def check_columns(count: int, max_columns: int = _core.GLM_MAX_COLUMNS) -> None:
    """Refuse too many columns of X. The default limit is a GLM's."""
    if count > max_columns:
        raise ValueError(f"X has {count} columns, and the limit is {max_columns}")


def check_classes(count: int, name: str = "y") -> None:
    """Refuse too many classes in a multinomial or ordinal outcome."""
    if count > _core.GLM_MAX_CLASSES:
        raise ValueError(f"{name} has {count} classes, and the limit is {_core.GLM_MAX_CLASSES}")


def check_axis(
    length: int, name: str = "the number of areas", is_lower_bound: bool = False
) -> None:
    """Refuse too many areas or steps along one axis of a CAR model.

    `is_lower_bound` says that counting stopped early, so that `length` is only a lower bound.
    """
    if length > _core.CAR_MAX_AXIS_LENGTH:
        raise ValueError(
            f"{name} is {'at least ' if is_lower_bound else ''}{length:,}, "
            "and the limit along one axis "
            f"is {_core.CAR_MAX_AXIS_LENGTH:,}, because an axis's eigenvectors are held as a dense "
            "matrix"
        )


def check_cells(count: int) -> None:
    """Refuse too many cells in a CAR model."""
    if count > _core.CAR_MAX_CELLS:
        raise ValueError(
            f"the structures have {count:,} cells, and the limit is {_core.CAR_MAX_CELLS:,}"
        )


def check_missing(count: int, name: str = "y") -> None:
    """Refuse too many missing values in a CAR model's outcome."""
    if count > _core.CAR_MAX_GAPS:
        raise ValueError(
            f"{name} has {count} missing values, and the limit is {_core.CAR_MAX_GAPS} gaps"
        )


def check_matrix_dims(shape: tuple[int, ...]) -> None:
    """Refuse a vector, a matrix or a stack of them that is too long for linear algebra."""
    if max(shape[-2:], default=0) > _core.MAX_DIM_LENGTH:
        raise ValueError(
            f"shape {shape} has a dimension beyond the limit of {_core.MAX_DIM_LENGTH}"
        )
