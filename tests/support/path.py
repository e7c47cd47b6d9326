"""Comparing two paths."""

from numpy.testing import assert_allclose

from tests.support.glm import policies


def assert_equal_paths(path, expected, tolerance=1e-6):
    assert_allclose(path.params, expected.params, rtol=tolerance, atol=tolerance)
    for name in ("penalties", "deviance", "cv_deviance"):
        assert_allclose(getattr(path, name), getattr(expected, name), rtol=tolerance, err_msg=name)
    assert_allclose(path.cv_se, expected.cv_se, atol=tolerance * expected.cv_deviance.max())


def with_rare_level():
    """The policies, whose first 6 are of the `kind` "rare". Only the first of those has a claim."""
    data = policies().reset_index(drop=True)
    data = data.assign(kind=data.zone.mask(data.index < 6, "rare"), fold=data.index % 3)
    data.loc[:5, "claims"] = [1, 0, 0, 0, 0, 0]
    return data
