"""Comparing two paths."""

from numpy.testing import assert_allclose


def assert_equal_paths(path, expected, tolerance=1e-6):
    assert_allclose(path.params, expected.params, rtol=tolerance, atol=tolerance)
    for name in ("penalties", "deviance", "cv_deviance"):
        assert_allclose(getattr(path, name), getattr(expected, name), rtol=tolerance, err_msg=name)
    assert_allclose(path.cv_se, expected.cv_se, atol=tolerance * expected.cv_deviance.max())
