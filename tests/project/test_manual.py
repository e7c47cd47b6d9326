"""The manual: its code runs, its links lead somewhere, and its walk-throughs fit the source."""

import importlib.util
import json
import re
import shutil
import sys

import pytest

import gpustat as gs
from tests.support.common import ROOT, run
from tools import compiling, sources

DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", *DOCS]
NOTEBOOKS = sorted((ROOT / "docs/examples").glob("*.ipynb"))
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [code for kind, code in FENCED.findall(page.read_text("utf-8")) if kind == language]


def prose(page):
    text = page.read_text("utf-8")
    if page.suffix != ".ipynb":
        return FENCED.sub("", text)
    cells = json.loads(text)["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")


def translations(page):
    """Give the code in the gpustat column of the tables for those who come from other packages."""
    for table in re.findall(r"(?:^\|.*\n)+", prose(page), re.MULTILINE):
        head, _, *rows = (re.split(r" *(?<!\\)\| *", line) for line in table.splitlines())
        for row in rows:
            found = re.findall(r"`(.+?)`", row[head.index("gpustat")])
            assert found, row
            yield from found


def run_code(page, tmp_path, **variables):
    set_up = [
        f"__import__('os').chdir({str(tmp_path)!r})",
        "__import__('warnings').simplefilter('error', __import__('gpustat').DataWarning)",
    ]
    tabled = translations(page) if page.parent.name == "migrate" else []
    script = "\n".join([*set_up, *blocks(page, "python"), *tabled, "print('done')"])
    done = run([sys.executable, "-c", script], MPLBACKEND="agg", **variables)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("done\n")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_code_runs(page, tmp_path):
    run_code(page, tmp_path)


def test_the_first_steps_suit_a_gpu_without_float64(opencl_device, tmp_path):
    lacking = {"GPUSTAT_TEST_AS_GPU": 1, "GPUSTAT_TEST_NO_FLOAT64": 1}
    for page in ("README.md", "docs/guide/operations.md"):
        run_code(ROOT / page, tmp_path, **lacking)
    done = run([sys.executable, ROOT / "docs/examples/demo.py"], **lacking)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_code_escapes_the_tests(page):
    assert {kind for kind, _ in FENCED.findall(page.read_text("utf-8"))} <= {"python", "sh", "diff"}
    commands = "\n".join([*blocks(page, "sh"), *re.findall(r"`([^`\n]+)`", prose(page))])
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"^make ([\w-]+)", commands, re.MULTILINE)) <= set(targets)
    for module in re.findall(r"python -m ((?:gpustat|tools|benchmarks)[\w.]*)", commands):
        assert importlib.util.find_spec(module), module
    for name in re.findall(r"\bgs((?:\.\w+)+)", commands):
        found = gs
        for part in name.split(".")[1:]:
            found = getattr(found, part)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", [*PAGES, *NOTEBOOKS], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}"


def test_every_page_can_be_reached_from_the_readme():
    listed = {target for target, _ in links(PAGES[0])}
    further = {target for page in listed & set(DOCS) for target, _ in links(page)}
    assert {*DOCS, *NOTEBOOKS} <= listed | further


def follow_walk_throughs(root):
    """Make each change that the architecture page lists, and give the files that it changed."""
    listings = "".join(blocks(ROOT / "docs/internals/architecture.md", "diff"))
    changes = re.findall(r"^@@ (\S+)\n((?:[-+ ].*\n)+)", listings, re.MULTILINE)
    assert "".join(f"@@ {name}\n{lines}" for name, lines in changes) == listings
    for name, lines in changes:
        old, new = (
            "".join(f"\n{line[1:]}" for line in lines.splitlines() if line[0] != other) + "\n"
            for other in "+-"
        )
        source = (root / name).read_text("utf-8")
        assert source.count(old) == 1, f"{name} should have these lines once:{old}"
        (root / name).write_text(source.replace(old, new), "utf-8")
    return {name for name, _ in changes}


def test_the_walk_throughs_apply_and_compile(tmp_path, monkeypatch):
    for folder in ("benchmarks", "csrc", "gpustat", "kernels", "tests"):
        ignored = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=ignored)
    changed = follow_walk_throughs(tmp_path)
    expanding = {"csrc/array/map_simd.c", "csrc/models/glm/passes/terms_simd.c"}  # the two tables
    units = {u.source: u for u in sources.core_units() if u.source in changed | expanding}
    assert expanding < set(units)

    monkeypatch.chdir(tmp_path)
    for source, unit in units.items():
        compiling.run([compiling.CC, "-fsyntax-only", source, *compiling.FLAGS, *unit.flags])
    for name in changed:
        if name.endswith((".py", ".pyi")):
            compile((tmp_path / name).read_text("utf-8"), name, "exec")


def test_the_demo_prints_the_device_and_the_table():
    done = run([sys.executable, "-W", "error::UserWarning", str(ROOT / "docs/examples/demo.py")])
    assert done.returncode == 0, done.stderr
    assert f"Device: {gs.devices()[0]}" in done.stdout
    assert re.search(r"r_hat.*\nIntercept", done.stdout)
