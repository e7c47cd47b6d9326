"""The notebooks run in a real kernel, quietly, and show what their prose says.

The executed notebooks go into the site's cache, so that a later ``make docs`` need not run them.
"""

import fcntl
import importlib.util
import textwrap

import pytest

from tests.support.common import ROOT, environment

nbclient = pytest.importorskip("nbclient", reason="the notebooks extra is not installed")
nbformat = pytest.importorskip("nbformat")

EXAMPLES = ROOT / "docs/examples"
SITE_CACHE = ROOT / "build/notebook_cache"  # nb_execution_cache_path in docs/conf.py

# For each notebook: its numbers of pictures and tables, and code that checks its prose's claims.
EXPECTED = {
    "rating": (
        5,
        5,
        """
        assert poisson.pearson_chi2 / poisson.df_resid > 5
        for fit in (frequency, premium):
            assert fit.converged and (fit.conf_int().filter(like="plan", axis=0)[1] < 0).all()
        assert (frequency.params.filter(like="age") < 0).all() and premium.params["age[T.50+]"] > 0
        assert path.penalties[-1] < path.best_penalty < path.penalties[0]
        assert len(slopes) > 200 and (slopes != 0).mean() < 0.5
        assert scores.deviance.is_monotonic_decreasing
        assert lift.observed.iloc[-1] > 6 * lift.observed.iloc[0]
        assert abs(lift.attrs["observed_to_expected"] - 1) < 0.02
        assert 1.05 < lift.predicted.iloc[-1] / lift.observed.iloc[-1] < 1.25
        assert len(personal.names) > 5000 and 0 < credibility.cv_deviance.argmin() < 7
        assert 0.72 < score.deviance / plain.fit().evaluate(future).deviance < 0.78
        assert gap < 0.2 and posterior.summary().r_hat.max() < 1.01

        counts = replicated["poisson"]
        assert 2 * counts[:, 0].max() < observed[0] and 5 * counts[:, -1].max() < observed[-1]
        counts = replicated["negative_binomial"]
        low, high = np.quantile(counts[:, [0, -1]], [0.025, 0.975], axis=0)
        assert ((low < observed[[0, -1]]) & (observed[[0, -1]] < high)).all()
        misses = np.median(counts, axis=0) / observed - 1
        assert (abs(misses) < 0.2).all() and misses[2] < -0.05
        """,
    ),
    "risk-factors": (
        1,
        7,
        """
        assert groups.died.round(2).tolist() == [0.18, 0.24] and people.died.sum() == 305
        assert 3.4 < groups.age.diff().iloc[1] < 3.6 and len(raw) < 1629
        crude, adjusted, full = (np.exp(each.conf_int().loc["quit"]) for each in fits.values())
        assert crude[0] > 1 and adjusted[0] < 0.9 < 1.1 < adjusted[1]
        assert abs(fit.params["quit"]) < 0.02
        assert np.allclose(np.exp(fit.conf_int(method="profile", names="quit")), full, 0.01)
        assert list(tests.index[tests.pvalue < 0.05]) == ["bs(age, df=4)", "sex", "income"]
        assert (fit.pvalues.filter(like="education") < 0.05).sum() == 1
        assert 0.01 < effects.estimate["age"] < 0.013
        assert 0.06 < effects.estimate["sex[T.male]"] < 0.065
        assert effects.loc["quit", ["lower", "upper"]].round(2).tolist() == [-0.04, 0.04]
        assert np.isclose(risks.estimate.diff().iloc[1], effects.estimate["quit"])
        """,
    ),
    "multilevel": (
        6,
        7,
        """
        components = fit.variance_components
        assert round(components.estimate["sd(Intercept|school)"], 1) == 0.3
        assert components.lower["cor(Intercept,standLRT|school)"] > 0
        assert 50 < fit.df["standLRT"] < 65 and test.pvalue < 1e-6
        assert errors.slopes["Intercept"] > 2 * errors.plain["Intercept"]
        assert losses.idxmin() == "random effects" and 0.88 < coverage < 0.92
        typical, known, unknown = (line.upper - line.lower for line in lines.values())
        assert ((typical < known) & (known < unknown)).all()

        people, items = crossed.variance_components.estimate
        assert crossed.converged and people > 2 * items
        assert spreads["Items only"][1] < observed.std() / 2
        assert spreads["People and items"][0] < observed.std() < spreads["People and items"][1]

        table, estimates = posterior.summary(), pd.concat([fit.params, components.estimate])
        assert ((table["50%"] - estimates).abs() < 0.3 * table.sd).all()
        spans = league.worst - league.best
        assert (ranks == 1).mean().max() < 0.5 and 27 < spans.iloc[22:43].median() < 36
        assert (exam.school == 48).sum() == 2 and spans[48] > 50
        assert small_fit.is_singular
        assert (sds > whole.variance_components.estimate.iloc[0]).mean() > 0.1
        by_fit, by_posterior = (actual.between(*band).mean() for band in bands.values())
        assert 0.55 < by_fit < 0.65 and 0.84 < by_posterior < 0.96
        one, both = replicated.values()
        assert real < one.min() - 0.1 and both.quantile(0.1) < real < both.quantile(0.9)
        """,
    ),
    "disease-mapping": (
        6,
        4,
        """
        assert (table.expected[table.deaths == 0] < 2).mean() > 0.8
        share = post.summary().loc["share(county)"]
        assert share["50%"] > 0.6 and share["97.5%"] - share["2.5%"] > 0.6
        assert 14 <= len(flagged) <= 18
        assert {"Northampton", "Halifax", "Anson", "Robeson"} < set(flagged.name[flagged.risk > 1])
        assert list(scores.idxmin()) == ["BYM2", "The state's rate"]
        assert list(scores.idxmax()) == ["Raw SMR"] * 2

        curve = adjusted.random_effects["nonwhite"].effect
        assert np.corrcoef(curve.index, curve)[0, 1] > 0.98
        before, after = (each.random_effects["county"].effect for each in (post, adjusted))
        assert after.std() < before.std() / 2
        assert (adjusted.exceedance("county")[[37015, 37083, 37091, 37131]] < 0.8).all()
        assert adjusted.exceedance("county").between(0.05, 0.95).sum() >= 96

        sds = [each.random_effects_sd["county"].effect[hidden.county] for each in (post, partial)]
        assert is_covered.sum() >= 18 and sds[1].mean() > 1.1 * sds[0].mean()
        default, other, by_fit = comparison["counties flagged"]
        assert comparison.iloc[1, 2] < 0.08 and abs(other - default) <= 3 and by_fit > default + 3
        assert comparison["share(county)"]["Fit"] == 1
        """,
    ),
    "smoothing": (
        3,
        2,
        """
        sd, is_hole = surface.phi_sd, np.isnan(noisy)
        assert sd[0, 30] > sd[20, 30] and is_hole.flat[sd.argmax()]
        (noise, error, share), (rough_noise, rough_error, rough_share) = scores.to_numpy()
        assert 27 < noise < 33 and 10 < error < 12 and 0.95 < share < 0.99
        assert rough_noise < 15 and rough_error > 2 * error and rough_share < 0.7
        assert "Try [rw2(90), rw2(120)]" in str(caught[-1].message)

        assert counties.NAME[rate.idxmax()] == counties.NAME[areas.fitted_sd.idxmax()] == "Anson"
        assert 0.85 < errors["CAR"] / errors["mean"] < 0.95 and 85 <= is_covered.sum() <= 95
        assert counties.BIR74.max() > 80 * counties.BIR74.min()
        """,
    ),
    "precision": (
        3,
        2,
        """
        assert shifts.single.abs().max() < 1e-4 < shifts.half.abs().max() < 0.01
        assert 0.5 < costs.MB["half"] / costs.MB["single"] < 0.6
        for name in ("single", "half"):
            assert drift["gpustat", name][-1] <= limits[name]["relative step"] / 2
        assert drift["NumPy", "half"][-1] > 0.99
        assert drift["NumPy", "single"][-1] > drift["gpustat", "half"][-1]
        best, worst = losses.iloc[0], losses.iloc[-1]
        assert 1e-4 < best.half < 1e-3 and (worst > 100 * best)[["half", "single"]].all()
        assert worst["single, refined"] < 1e-10
        """,
    ),
}


def execute(notebook, code, folder):
    """Run a notebook with one more cell of code, and return the MIME types of its outputs."""
    notebook.cells.append(nbformat.v4.new_code_cell(textwrap.dedent(code)))
    variables = environment(MPLBACKEND=None, IPYTHONDIR=folder)
    # Timings in the cells' metadata would change the notebook's key in the site's cache.
    client = nbclient.NotebookClient(notebook, timeout=300, record_timing=False)
    client.execute(cwd=folder, env=variables)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    for output in outputs:
        assert "Warning" not in output.get("text", ""), output.text
    return [kind for output in outputs for kind in output.get("data", {})]


def store_for_the_site(notebook, path):
    """Put an executed notebook, without its cell of checks, in the cache that Sphinx reads."""
    if importlib.util.find_spec("jupyter_cache") is None:
        return  # the docs extra is not installed, so no site can be built
    import jupyter_cache.base

    notebook.cells.pop()
    SITE_CACHE.mkdir(parents=True, exist_ok=True)
    with SITE_CACHE.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # test processes would race to create the database
        bundle = jupyter_cache.base.CacheBundleIn(notebook, str(path))
        cache = jupyter_cache.get_cache(SITE_CACHE)
        cache.cache_notebook_bundle(bundle, check_validity=False, overwrite=True)


@pytest.mark.long
@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_shows_what_it_says(path, tmp_path):
    notebook, (pictures, tables, claims) = nbformat.read(path, 4), EXPECTED[path.stem]
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    kinds = execute(notebook, claims, tmp_path)
    assert (kinds.count("image/png"), kinds.count("text/html")) == (pictures, tables)
    store_for_the_site(notebook, path)


def test_a_plot_is_shown_once_however_its_cell_ends(tmp_path):
    cells = [
        "import gpustat as gs\nfit = gs.GLM([1, 2, 3, 4, 5], [1, 3, 2, 5, 4]).fit()",
        "fit.plot()",
        "figure = fit.plot()",
        "display(fit.plot())",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    execute(notebook, "figure", tmp_path)
    shown = [sum("image/png" in o.get("data", {}) for o in c.outputs) for c in notebook.cells]
    assert shown == [0, 1, 1, 1, 1]
