"""Absorbed effects: the factors after the bar in ``y ~ x | firm + year``.

Each level of such a factor has an effect in the linear predictor, but no column in X and no entry
in the parameter vector. docs/internals/absorbed-method.md describes how the core fits them.

group
    The rows that have one level of an absorbed factor.
set aside
    Left out of the model, because the row's group has no finite effect.
singleton
    A row that an effect fits exactly, since it is alone in its group once other singletons are
    removed. It is in the model, but CRV1 does not count it.
"""
