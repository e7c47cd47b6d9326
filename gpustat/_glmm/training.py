"""A mixed model's training rows, which the model and its fits share."""

from gpustat._glm.model import GLM
from gpustat._glmm.groups import Group, GroupRows


class Training(GLM):
    """The GLM of the fixed part, in double precision, with the groups of its kept rows."""

    formula: str
    groups: tuple[Group, ...]  # in the order in which the formula first names them
    group_rows: tuple[GroupRows, ...]
