"""Which parameters each key of `prior` reaches, in a GLM."""

import numpy as np
import pandas as pd
import pytest

import gpustat as gs
from gpustat._glm import priors
from gpustat.priors import Exponential, Normal

DATA = pd.DataFrame(
    {
        "y": np.arange(60) % 3,
        "x": np.sin(np.arange(60)),
        "sd": np.cos(np.arange(60)),
        "zone": pd.Categorical(list("abc") * 10 + list("bca") * 10, list("abcd")),
    }
)


def reached(model, *keys):
    """Map each parameter that has no default prior to the key that won."""
    prior = {key: Normal(k, 1) for k, key in enumerate(keys)}
    shown = model.sample_prior(4, prior=prior).summary().prior
    return {name: key for key in keys for name in shown.index[shown == str(prior[key])]}


def test_a_name_beats_a_term_which_beats_coef():
    model = gs.GLM.from_formula("y ~ x * zone", DATA, "poisson")
    assert reached(model, "coef", "zone[T.c]", "zone", "x : zone") == {
        "x": "coef",
        "zone[T.b]": "zone",
        "zone[T.c]": "zone[T.c]",
        "x:zone[T.b]": "x : zone",
        "x:zone[T.c]": "x : zone",
    }


def test_a_term_may_differ_in_spaces_and_quotes():
    model = gs.GLM.from_formula("y ~ poly(x, 2) + C(zone, Treatment('b'))", DATA)
    keys = "poly(x,2)", 'C(zone, Treatment("b"))'
    assert list(reached(model, *keys).values()) == [keys[0]] * 2 + [keys[1]] * 2


def test_a_frame_s_categorical_column_is_a_term():
    assert list(reached(gs.GLM(DATA[["x", "zone"]], DATA.y), "zone")) == ["zone[T.b]", "zone[T.c]"]


def test_the_keys_of_a_multinomial_model():
    model = gs.GLM.from_formula("y ~ x + zone", DATA, "multinomial")
    assert reached(model, "zone", "2:zone", "zone[T.b]", "1:x", "Intercept") == {
        "1:Intercept": "Intercept",
        "1:x": "1:x",
        "1:zone[T.b]": "zone[T.b]",
        "1:zone[T.c]": "zone",
        "2:Intercept": "Intercept",
        "2:zone[T.b]": "zone[T.b]",
        "2:zone[T.c]": "2:zone",
    }


def test_columns_with_awkward_names():
    X = pd.DataFrame({"a b": DATA.x, "ab": DATA.x**2, "sd": DATA.sd})
    model = gs.GLM(X, DATA.y)
    assert reached(model, "ab", "a b", "sd") == {name: name for name in X}
    with pytest.raises(ValueError, match="prior names 'a  b'"):
        reached(model, "a  b")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["zones"], "prior names 'zones', but .* terms such as 'zone', 'x:zone', or parameters"),
        (["x:zone", "x: zone"], "more than one key for 'x:zone'"),
        ([1, None], "prior names 1, None"),
    ],
)
def test_bad_keys(keys, message):
    with pytest.raises(ValueError, match=message):
        reached(gs.GLM.from_formula("y ~ x * zone", DATA), *keys)


def test_a_checkpoint_describes_the_older_priors_as_format_1_did():
    predictor = gs.GLM.from_formula("y ~ x", DATA)._predictor
    described = priors.identity(predictor, {"coef": Normal(1, 2), "sigma": Exponential(4)})
    assert described == [None, [1, 1, 2, 1, False], [3, 0, 0.25, 1, True]]
