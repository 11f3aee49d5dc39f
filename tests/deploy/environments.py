"""Virtual environments outside the checkout, each with only what some extras require."""

import os
import shutil
import stat
import subprocess
import sys
from importlib.metadata import distribution
from importlib.util import cache_from_source
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

NOBODY = {"user": 10001, "group": 10001, "extra_groups": []} if os.geteuid() == 0 else {}
"""For `subprocess`. Whoever is not root stays who they are."""
_VERSION = "python{}.{}".format(*sys.version_info)


def required(extras):
    """The distributions that knowtree needs with these extras, at any depth."""
    seen, left = set(), [("knowtree", extra) for extra in ("", *extras)]
    while left:
        if (own := left.pop()) not in seen:
            seen.add(own)
            for each in map(Requirement, distribution(own[0]).requires or []):
                if each.marker is None or each.marker.evaluate({"extra": own[1]}):
                    left += [(canonicalize_name(each.name), e) for e in ("", *each.extras)]
    return {name for name, _ in seen} - {"knowtree"}


def empty(folder):
    subprocess.run([_public_python(), "-m", "venv", "--without-pip", folder], check=True)
    return folder


def create(folder, extras):
    """Their files are linked from this environment, which is quicker than installing them."""
    packages = empty(folder) / "lib" / _VERSION / "site-packages"
    for name in required(extras):
        own = distribution(name)
        files = {file for file in own.files if ".." not in file.parts}
        files |= {cache_from_source(file) for file in files if file.suffix == ".py"}
        for file in files:
            if (source := own.locate_file(file)).exists():
                _link(source, packages / file)
    return folder


def install(folder, requirement, *more):
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "-q"]
    options = ["--disable-pip-version-check", "--no-deps", "--force-reinstall"]
    subprocess.run([*pip, *options, *more, requirement], check=True)


def lock(folder):
    """Only where tests run as the code's owner. Root's files are no other user's to write."""
    for own in [] if NOBODY else folder.glob("lib/*/site-packages/knowtree*/**"):
        own.chmod(0o555)


def unlock(folder):
    for own in folder.glob("lib/*/site-packages/knowtree*/**"):
        own.chmod(0o755)


def _link(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)


def _public_python():
    """Root's own may be in a home that no other user can enter."""
    for path in (Path(sys.executable).resolve(), Path("/usr/bin", _VERSION)):
        is_public = all(own.stat().st_mode & stat.S_IXOTH for own in path.parents)
        if path.exists() and (is_public or not NOBODY):
            return path
    raise RuntimeError(f"as root, this needs a {_VERSION} that other users can run")
