"""The name of an R family raises an error that gives its equivalent, and that matches R."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpustat as gs

X, Y = np.arange(8.0), np.array([2, 9, 3, 7, 22, 15, 31, 26])
TRIALS = 40

# R's name, the arguments of GLM and of fit, and R's two estimates and two standard errors. Those
# are from summary(glm(y ~ x, family, control = glm.control(1e-14, 100))), with the outcome
# cbind(y, 40 - y) for quasibinomial, and from MASS::glm.nb(y ~ x).
EQUIVALENTS = [
    (
        "quasipoisson",
        {"family": "poisson"},
        {"scale": "pearson"},
        [1.40138829941, 0.29765319413, 0.40544369781, 0.07617305779],
    ),
    (
        "quasibinomial",
        {"family": "binomial"},
        {"scale": "pearson"},
        [-2.5249336150, 0.5055818467, 0.5908325762, 0.1279998387],
    ),
    (
        "Gamma",
        {"family": "gamma", "link": "inverse"},
        {},
        [0.173976570777, -0.021176905890, 0.048686607816, 0.007779064107],
    ),
    (
        "inverse.gaussian(link='log')",
        {"family": "tweedie", "power": 3},
        {},
        [1.1550184728, 0.3716336013, 0.3276515952, 0.1263201876],
    ),
    (
        "quasi(link='log', variance='mu')",
        {"family": "tweedie", "power": 1},
        {},
        [1.40138829941, 0.29765319413, 0.40544369776, 0.07617305779],
    ),
    (
        "negbin",
        {"family": "negative_binomial"},
        {},
        [1.32667555421, 0.31493922635, 0.31635902148, 0.06530706169],
    ),
]


@pytest.mark.parametrize(("name", "arguments", "options", "expected"), EQUIVALENTS)
def test_the_error_names_an_equivalent_that_matches_r(name, arguments, options, expected):
    with pytest.raises(ValueError, match="family must be one of") as caught:
        gs.GLM(X, Y, name)
    advice = str(caught.value).partition("Instead")[2]
    for argument, value in (arguments | options).items():
        assert f"{argument}={value!r}" in advice
    trials = TRIALS if name == "quasibinomial" else None
    fit = gs.GLM(X, Y, **arguments, trials=trials, device="cpu").fit(**options)
    assert_allclose([*fit.params, *fit.bse], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Poisson", "family='poisson'"),
        ("stats::poisson()", "family='poisson'$"),
        ('binomial(link = "probit")', "family='binomial'. A link goes in the argument link="),
        ("negative.binomial", "family='negative_binomial'"),
        ("NegativeBinomial", "family='negative_binomial'"),
        ("inverse.gaussian", r"1/mu\^2, is not available"),
        ("polr", "family='ordinal'"),
    ],
)
def test_other_spellings_get_advice_in_a_formula_too(name, advice):
    with pytest.raises(ValueError, match=f"Instead, .*{advice}"):
        gs.GLM.from_formula("y ~ x", {"x": X, "y": Y}, name)


@pytest.mark.parametrize(
    "arguments", [{"family": "weibull"}, {"family": None}, {"family": "gamma", "link": "logit"}]
)
def test_other_mistakes_get_no_such_advice(arguments):
    with pytest.raises(ValueError, match="must be one of") as caught:
        gs.GLM(X, Y, **arguments)
    assert "Instead" not in str(caught.value)
