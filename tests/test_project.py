"""The layering of the C code, and the code in the manual."""

import re
import sys

import pytest
from support import ROOT, run, run_python

import gpustat as gs

LAYERS = ["python", "models", "infer", "linalg", "array", "backend", "base", "kernels"]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def c_files():
    for folder in ("csrc", "kernels"):
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".c", ".h", ".cl"):
                yield path, path.relative_to(ROOT / "csrc" if folder == "csrc" else ROOT).parts[0]


def test_includes_point_down():
    checked = 0
    for path, layer in c_files():
        for included in re.findall(r'#include "(\w+)/', path.read_text()):
            assert LAYERS.index(included) >= LAYERS.index(layer), f"{path} includes {included}"
            checked += 1
    assert checked > 100


def test_only_the_binding_sees_python():
    layers = {layer for path, layer in c_files() if re.search(r"<Python|<numpy", path.read_text())}
    assert layers == {"python"}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_manuals_code_runs(page):
    assert run_python("\n".join([*examples(page), "print('done')"])).endswith("done")


def test_the_demo_prints_the_device_and_the_table():
    done = run([sys.executable, "-W", "error::UserWarning", str(ROOT / "docs/examples/demo.py")])
    assert done.returncode == 0, done.stderr
    assert f"Device: {gs.devices()[0]}" in done.stdout
    assert re.search(r"r_hat.*\nIntercept", done.stdout)
