"""The estimators of `gpustat.sklearn`. No other part of the package imports scikit-learn.

`inputs` reads X and the per-row arguments, and `models` makes a `GLM` of them. `base` has what
`regressor` and `classifier` share.
"""

from gpustat._base import extras

extras.import_optional("sklearn", "sklearn")
