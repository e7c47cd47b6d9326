"""Advice on repairing a damaged installation.

PyPI's ``gpustat``, a GPU monitor, has the same import name and installs into the same folder.
"""

import json
import sys
from importlib import metadata
from pathlib import Path
from typing import NoReturn

_SITE = Path(__file__).parents[2]


def _installed(name: str) -> metadata.Distribution | None:
    return next(iter(metadata.distributions(name=name, path=[str(_SITE)])), None)


def _requirement() -> str:
    """Give the pip requirement that installs this same version from the same source."""
    distribution = _installed("gpustat-cl")
    if not distribution:
        return "gpustat-cl"
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return str(origin.get("url", f"gpustat-cl=={distribution.version}"))


def _pip(arguments: str) -> str:
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f"\n    {python} -m pip {arguments}"


def _reinstall() -> str:
    return _pip(f'install --force-reinstall --no-deps "{_requirement()}"')


def missing_extension_advice() -> str:
    """Say what to do when the compiled extension is absent."""
    if (_SITE / "setup.py").exists():
        return (
            f"Python found gpustat's source in {_SITE}, where it has not been built.\n"
            "To use an installed copy, start Python in another folder. To build this one:"
            + _pip(f'install --editable "{_SITE}"')
        )
    return f"gpustat-cl has no extension for this system. Reinstall it:{_reinstall()}"


def monitor_advice() -> list[str]:
    """Say what to do if PyPI's GPU monitor is installed in the same folder. Empty if it is not."""
    if not _installed("gpustat"):
        return []
    return [
        "PyPI's gpustat, an unrelated GPU monitor, is installed here too. It no longer works, and "
        "upgrading or removing it would break gpustat-cl. The two cannot share an environment. "
        f"To keep gpustat-cl, run both of these:{_pip('uninstall -y gpustat')}{_reinstall()}\n"
        "The monitor can have an environment of its own:\n    pipx install gpustat"
    ]


def is_command() -> bool:
    """Tell whether this process is ``python -m gpustat``."""
    arguments = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
    return arguments[-1:] in (["gpustat"], ["-mgpustat"])


def stop(advice: str) -> NoReturn:
    """Fail the import, or end ``python -m gpustat`` without a traceback."""
    raise SystemExit(advice) if is_command() else ImportError(advice, name="gpustat")
