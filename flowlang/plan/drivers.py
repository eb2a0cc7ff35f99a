"""Say how to install a driver that is missing."""

import re
import shlex
import shutil
import sys
from importlib.metadata import requires
from importlib.util import find_spec
from pathlib import Path


def is_installed(module: str) -> bool:
    return find_spec(module.partition(".")[0]) is not None


def how_to_install(extra: str) -> str:
    """`extra` is one of flowlang's, or else what a plugin asks pip for.

    The command names the extra's own packages. The source may be gone, and on an index flowlang's name is not ours.
    """
    marker = re.compile(rf"""extra == ["']{re.escape(extra)}["']""")
    packages = [each.partition(";")[0].strip() for each in requires("flowlang-runtime") or () if marker.search(each)]
    what = f"the extra `{extra}`" if packages else "it"
    return f"install {what} with `{shlex.join([*_installer(), *(packages or [extra])])}`"


def _installer() -> list[str]:
    """It installs beside this Python, whether or not its environment is active, and whether or not it has pip."""
    if (pip := shutil.which("pip")) and Path(pip).parent == Path(sys.executable).parent:
        return ["pip", "install"]
    if is_installed("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if shutil.which("uv"):
        return ["uv", "pip", "install", "--python", sys.executable]
    return ["pip", "--python", sys.executable, "install"]
