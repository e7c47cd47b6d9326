"""The layering of the C code."""

import re

from tests.support.common import ROOT

LAYERS = ["python", "models", "infer", "linalg", "array", "backend", "base", "kernels"]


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
