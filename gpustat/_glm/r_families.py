"""The families of R and of other packages, so that an error can name gpustat's equivalent."""

import re

from gpustat import _core
from gpustat._glm.family import Family

# An entry has the names that other packages use, in lower case and without punctuation, and then
# how to fit the same model here.
_EQUIVALENTS = {
    ("quasipoisson",): "use family='poisson', and then fit(scale='pearson')",
    ("quasibinomial",): "use family='binomial', and then fit(scale='pearson')",
    ("quasi",): (
        "for R's quasi(link='log') with the variance mu, mu^2 or mu^3, use family='tweedie' with "
        "power=1, 2 or 3; for the variance mu(1-mu), use family='binomial' and then "
        "fit(scale='pearson'); for a constant variance, use family='gaussian'"
    ),
    ("gamma",): (
        "use family='gamma', link='inverse' for R's Gamma(); without link=, the link here is log"
    ),
    ("inversegaussian",): (
        "use family='tweedie', power=3 for the estimates and errors of R's "
        "inverse.gaussian(link='log'); its default link, 1/mu^2, is not available"
    ),
    ("negativebinomial", "negbin", "negbinomial", "negbinomial2", "nb", "nbinom2", "glmnb"): (
        "use family='negative_binomial', which estimates the shape (R's theta) as glm.nb does"
    ),
    ("gaussian", "normal", "lm", "ols"): "use family='gaussian'",
    ("binomial", "bernoulli", "logistic", "logit"): "use family='binomial'",
    ("probit",): "use family='binomial', link='probit'",
    ("poisson",): "use family='poisson'",
    ("tweedie", "tw"): "use family='tweedie', with power= for R's var.power",
    ("multinomial", "multinom", "categorical", "mnlogit"): "use family='multinomial'",
    ("ordinal", "polr", "clm", "cumulative"): "use family='ordinal'",
}


def _advice(name: str) -> str | None:
    """Say what to pass in place of a name such as ``Gamma`` or ``stats::poisson(link="log")``."""
    function, _, call_arguments = name.partition("(")
    key = re.sub("[^a-z0-9]", "", function.rpartition("::")[2].lower())
    advice = next((text for names, text in _EQUIVALENTS.items() if key in names), None)
    if advice and call_arguments.strip(" )"):
        return f"{advice}. A link goes in the argument link="
    return advice


def find_family(family: str, link: str | None, power: float | None) -> Family:
    """Call `Family.find`. If `family` is another package's name, the error gives the equivalent."""
    try:
        return Family.find(family, link, power)
    except ValueError as error:
        is_foreign = isinstance(family, str) and not any(
            family == name for name, _ in _core.families()
        )
        if is_foreign and (advice := _advice(family)):
            raise ValueError(f"{error}. Instead, {advice}") from None
        raise
