"""What to do about a damaged installation.

PyPI's ``gpustat``, a GPU monitor, installs into the same folder and replaces ``__init__.py`` and
``__main__.py``. Removing it deletes both. So this file uses only the standard library, and is also
reached by ways that survive: ``_version/`` and ``_remnant.py``.
"""

import json
import sys
from importlib import metadata
from pathlib import Path
from typing import NoReturn

_SITE = Path(__file__).parents[2]
_MONITOR = "PyPI's gpustat, an unrelated GPU monitor,"


def _installed(name: str) -> metadata.Distribution | None:
    return next(iter(metadata.distributions(name=name, path=[str(_SITE)])), None)


def _requirement() -> str:
    """Tell pip how to get this very package again."""
    found = _installed("gpustat-cl")
    if not found:
        return "gpustat-cl"
    origin = json.loads(found.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return str(origin.get("url", f"gpustat-cl=={found.version}"))


def _pip(arguments: str) -> str:
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f"\n    {python} -m pip {arguments}"


def _reinstall() -> str:
    return _pip(f'install --force-reinstall --no-deps "{_requirement()}"')


def _separate() -> str:
    return (
        f"The two cannot share an environment. To keep gpustat-cl, run both of these:"
        f"{_pip('uninstall -y gpustat')}{_reinstall()}\n"
        "The monitor can have an environment of its own:\n    pipx install gpustat"
    )


def overwritten() -> str:
    """Advise on the monitor's files having replaced this package's."""
    return f"{_MONITOR} has been installed over gpustat-cl.\n{_separate()}"


def removed() -> str:
    """Advise on the monitor's having taken this package's files away with its own."""
    return (
        f"gpustat-cl has lost its __init__.py, as happens when {_MONITOR} is uninstalled.\n"
        f"Put it back:{_reinstall()}"
    )


def unbuilt() -> str:
    """Advise on a package that has no extension."""
    if (_SITE / "setup.py").exists():
        return (
            f"Python found gpustat's source in {_SITE}, where it has not been built.\n"
            "To use an installed copy, start Python in another folder. To build this one:"
            + _pip(f'install --editable "{_SITE}"')
        )
    return f"gpustat-cl has no extension for this system. Reinstall it:{_reinstall()}"


def about_monitor() -> list[str]:
    """Advise on a monitor that this package has been installed over, if there is one."""
    if not _installed("gpustat"):
        return []
    return [
        f"{_MONITOR} is installed here too. It no longer works, and upgrading or removing it would "
        f"break gpustat-cl. {_separate()}"
    ]


def is_command() -> bool:
    """Tell whether this process is ``python -m gpustat``."""
    arguments = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
    return arguments[-1:] in (["gpustat"], ["-mgpustat"])


def stop(advice: str) -> NoReturn:
    """Fail the import, or end ``python -m gpustat`` without a traceback."""
    raise SystemExit(advice) if is_command() else ImportError(advice, name="gpustat")
