"""The core checks the encoded priors that it is given."""

import numpy as np
import pytest

import gpustat as gs
from gpustat import _core

NORMAL = _core.PRIOR_NORMAL, 0.0, 1.0, 1.0, False, False
MEMBER = _core.PRIOR_HORSESHOE, 0.0, 1.0, 1.0, False, False
BETA = _core.PRIOR_BETA, 0.0, 1.0, 2.0, False, False, 2.0
SHARED = 1.0, 1.0, 0.1, 4.0, 2.0, False


@pytest.mark.parametrize(
    ("family", "priors", "error", "message"),
    [
        ("poisson", (NORMAL,), IndexError, "out of range"),
        ("poisson", (NORMAL, list(NORMAL)), ValueError, "not a tuple"),
        ("poisson", (NORMAL, (_core.PRIOR_HORSESHOE + 1, *NORMAL[1:])), ValueError, "kind"),
        ("poisson", (NORMAL, (1, 0.0, 0.0, 1.0, False, False)), ValueError, "scale positive"),
        ("poisson", (NORMAL, MEMBER), IndexError, "out of range"),
        ("poisson", (NORMAL, MEMBER, (np.nan, *SHARED[1:])), ValueError, "positive and finite"),
        ("poisson", (NORMAL, MEMBER, (*SHARED[:5], True)), ValueError, "no sigma"),
        ("gaussian", (NORMAL, NORMAL, MEMBER, SHARED), ValueError, "does not suit"),
        ("ordinal", (NORMAL, BETA, NORMAL), ValueError, "does not suit"),
    ],
)
def test_a_glm_s_priors(family, priors, error, message):
    core = gs.GLM(np.arange(9.0), np.arange(9) % 3, family)._core
    with pytest.raises(error, match=message):
        core.start_sampler(priors, 1, 5, 5, 0.8, 1)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ([(NORMAL,) * 2, 1.0, ()], "must be a tuple"),
        (((), 1.0, ()), "size is out of range"),
        (((NORMAL,) * 2, 0.0, ()), "eta must be positive"),
        (((NORMAL,) * 2, 1.0, (NORMAL,) * 2), "wrong number of priors"),
        (((NORMAL, MEMBER), 1.0, ()), "cannot have a horseshoe"),
        (((NORMAL,) * 3, 1.0, ()), "theta"),
    ],
)
def test_a_block_s_priors(block, message):
    with pytest.raises((TypeError, ValueError), match=message):
        _core.block_components(block, np.zeros((2, 3)))
