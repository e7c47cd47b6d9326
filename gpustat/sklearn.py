"""GLMs as scikit-learn's estimators. They need ``pip install 'gpustat-cl[sklearn]'``."""

from gpustat._base.publishing import publish as _publish
from gpustat._sklearn.classifier import GLMClassifier
from gpustat._sklearn.regressor import GLMRegressor

__all__ = ["GLMClassifier", "GLMRegressor"]

_publish(globals())
