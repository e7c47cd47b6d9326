"""The GLM against the reference data: densities, R's fits, NIST's sets and posteriors."""

import json

import numpy as np
import pandas as pd
import pytest

import gpustat as gs
from tests.support.glm import assert_moments

STAN_FAMILIES = {
    "normal_id": "gaussian",
    "bernoulli_logit": "bernoulli",
    "binomial_logit": "binomial",
    "poisson_log": "poisson",
    "neg_binomial_2_log": "negative_binomial",
    "categorical_logit": "multinomial",
    "ordered_logistic": "ordinal",
}
HARD_CASES = ("large_counts", "large_trials", "large_phi", "close_cuts", "large_offset")


def read_case(reference, folder, name):
    case = json.loads((reference / folder / f"{name}.json").read_text())
    return case, pd.read_csv(reference / folder / case["csv"], dtype=object).map(float)


def evaluate(case, device):
    """Give the value, and the gradients under Stan's names."""
    family, n = STAN_FAMILIES[case["family"]], case["n"]
    X, y = np.reshape(case["X"], (n, case["k"])), np.broadcast_to(case["y"], n)
    options = {"device": device, "trials": case.get("trials")}
    if family in ("multinomial", "ordinal"):
        options["classes"] = range(1, (case.get("classes") or len(case["cuts"]) + 1) + 1)
    if family == "multinomial":
        blocks = np.vstack([case["alpha"], case["beta"]]).T
        model = gs.GLM(X, y, family, **options)
        value, gradient = model.value_and_grad((blocks[1:] - blocks[0]).ravel())
        others = gradient.reshape(len(blocks) - 1, -1)
        gradients = np.vstack([-others.sum(axis=0), others]).T
        return value, {"alpha": gradients[0], "beta": gradients[1:]}

    per_row = isinstance(case.get("alpha"), list)
    parts = {name: case[name] for name in ("alpha", "beta", "sigma", "phi", "cuts") if name in case}
    offset = parts.pop("alpha") if per_row else None
    if sigmas := isinstance(case.get("sigma"), list):
        options["weights"], parts["sigma"] = np.array(case["sigma"]) ** -2.0, 1
    model = gs.GLM(X, y, family, intercept=not per_row, **options)
    params = np.hstack(list(parts.values()))
    value, gradient = model.value_and_grad(params, offset=offset)
    ends = np.cumsum([np.size(part) for part in parts.values()])
    gradients = dict(zip(parts, np.split(gradient, ends[:-1]), strict=True))
    if per_row:
        gradients["alpha"] = model.row_score(params, offset=offset)
    if sigmas:  # by the chain rule, the common factor's gradient is this sum
        case["exact"]["grad"]["sigma"] = np.dot(case["exact"]["grad"]["sigma"], case["sigma"])
        case["scale"]["grad"]["sigma"] *= np.sum(case["sigma"])
    return value, gradients


@pytest.mark.parametrize("family", STAN_FAMILIES)
def test_densities(device, reference, family):
    cases = json.loads((reference / "glm-density/cases.json").read_text())["cases"]
    cases = [case for case in cases if case["family"] == family]
    assert len(cases) >= 3
    for case in cases:
        value, gradients = evaluate(case, device)
        if case["overflow"]:
            assert value == -np.inf
            continue
        tolerance = 1e-9 if any(tag in case["name"] for tag in HARD_CASES) else 1e-12
        exact, scale = case["exact"], case["scale"]
        assert abs(value - exact["loglik"]) <= tolerance * scale["loglik"], case["name"]
        assert set(gradients) == set(exact["grad"])
        for name, actual in gradients.items():
            error = np.abs(actual - exact["grad"][name]).max(initial=0)
            assert error <= tolerance * scale["grad"][name], (case["name"], name)


def model_of(case, data, device):
    row_data = {name: data[name] for name in ("offset", "weights", "trials") if name in data}
    options = {"link": case["link"], "power": case.get("power"), "device": device, **row_data}
    return gs.GLM(data[case["columns"]], data["y"], case["family"], intercept=False, **options)


@pytest.mark.parametrize(
    "name",
    [
        *(f"{link}_anes96" for link in ("logit", "probit", "cloglog", "binomial_counts")),
        *("gaussian_stackloss", "gamma_log_stackloss", "gamma_log_weights_randhie"),
        *(
            "poisson_offset_randhie",
            "negative_binomial_offset_randhie",
            "tweedie15_weights_randhie",
        ),
    ],
)
def test_fits_match_r(device, reference, name):
    case, data = read_case(reference, "glm-fits", name)
    model = model_of(case, data, device)
    fit = model.fit()
    assert fit.converged
    assert list(fit.params.index) == list(fit.cov_params().columns) == case["columns"]
    results = {
        "coef": fit.params,
        "se": fit.bse,
        "deviance": fit.deviance,
        "dispersion": fit.scale,
        "df_resid": fit.df_resid,
        "pearson_chi2": fit.pearson_chi2,
        "fitted_first5": fit.fittedvalues[:5],
        "leverage_first5": fit.leverage[:5],
        **{f"se_hc{k}": model.fit(cov_type=f"HC{k}").bse for k in (0, 1, 3)},
    }
    if case["family"] not in ("gamma", "tweedie"):  # whose likelihoods the packages disagree on
        results |= {"loglik": fit.llf, "aic": fit.aic}
    if "se_cluster" in case:
        results["se_cluster"] = model.fit(cov_type="cluster", groups=data["cluster"]).bse
    if "theta" in case:
        results["theta"] = fit.shape
        assert fit.shape_se == pytest.approx(case["theta_se"], rel=1e-4)  # R's lags one step
    for field, actual in results.items():
        np.testing.assert_allclose(actual, case[field], rtol=1e-7, err_msg=field)


@pytest.mark.parametrize("name", ["multinomial_anes96", "ordered_logit_anes96"])
def test_fits_with_classes_match_r(device, reference, name):
    case, data = read_case(reference, "glm-fits", name)
    fit = model_of(case, data, device).fit()
    assert fit.converged
    params = np.r_[np.ravel(case["coef"]), case.get("cutpoints", [])]
    np.testing.assert_allclose(fit.params, params, rtol=1e-5)
    errors = np.r_[np.ravel(case["se"]), case.get("cutpoints_se", [])]
    np.testing.assert_allclose(fit.bse, errors, rtol=1e-5)
    np.testing.assert_allclose([fit.llf, fit.deviance], [case["loglik"], case["deviance"]], 1e-10)


# The correct digits of R's lm, less the 1.5 that gpustat may lag. lm has none on Filip.
R_DIGITS = {"norris": 12.3, "pontius": 12.0, "noint1": 14.7, "noint2": 15, "longley": 12.9}
R_DIGITS |= {f"wampler{k + 1}": digits for k, digits in enumerate([9.3, 13.8, 9.5, 8.1, 6.1])}
MIN_DIGITS = {name: digits - 1.5 for name, digits in R_DIGITS.items()} | {"filip": 6.5}


@pytest.mark.parametrize("with_constant", [False, True])
@pytest.mark.parametrize("name", MIN_DIGITS)
def test_nist_digits(device, reference, name, with_constant):
    case, data = read_case(reference, "nist", name)
    intercept = "const" in case["columns"] and not with_constant
    X = data[case["columns"][intercept:]]
    fit = gs.GLM(X, data["y"], intercept=intercept, device=device).fit()
    assert fit.converged
    np.testing.assert_allclose(fit.params, case["coef"], rtol=10 ** -MIN_DIGITS[name])
    if np.all(case["se"]):
        np.testing.assert_allclose(fit.bse, case["se"], rtol=1e-6)


def prior_of(description):
    name = description["dist"].title().replace("_", "")
    return getattr(gs.priors, name)(**{k: v for k, v in description.items() if k != "dist"})


@pytest.mark.parametrize(
    "name",
    [
        *("arK-arK", "earnings-logearn_interaction", "kidiq-kidscore_interaction"),
        *("mesquite-logmesquite", "nes2000-nes", "nyc_traffic-negbin", "peregrine-binomial"),
        *("peregrine-poisson", "sblrc-blr", "wells-bernoulli"),
    ],
)
def test_posteriors_match_quadrature(device, reference, name):
    case, data = read_case(reference, "glm-posteriors", name)
    options = {"intercept": case["intercept"], "trials": data.get("trials"), "device": device}
    model = gs.GLM(data[case["columns"]], data["y"], STAN_FAMILIES[case["family"]], **options)
    keys = {"alpha": "Intercept", "beta": "coef", "sigma": "sigma", "phi": "shape"}
    prior = {keys[block]: prior_of(spec) for block, spec in case["priors"].items()}
    posterior = model.sample(1500, prior=prior, seed=1, progress=False)
    expected = pd.DataFrame(case["parameters"])
    assert_moments(posterior.draws, expected["quadrature_mean"], expected["quadrature_sd"])
