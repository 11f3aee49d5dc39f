"""Builds gensim's source release with a current Cython, as a PEP 517 backend.

The release comes with C files that were generated for older Pythons, so those are made afresh.
It lacks the source of one, `fastss`, so its Levenshtein similarity is left out.
"""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

VERSION = "4.4.0"
SHA256 = "a3f5b626da5518e79a479140361c663089fe7998df8ba52d56e1ded71ac5bdf5"
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
ALONE = ["--no-deps", "--no-build-isolation"]


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """Return the name of the wheel that is now in the directory. It needs a C++ compiler."""
    with TemporaryDirectory() as folder:
        source = _downloaded(Path(folder))
        for generated in [*source.rglob("*.c"), *source.rglob("*.cpp")]:
            generated.unlink()
        _remove_lines(source / "setup.py", "fastss")
        _remove_lines(source / "gensim" / "similarities" / "__init__.py", ".levenshtein")
        flags = {name: f"{os.environ.get(name, '-O2')} -g0" for name in ("CFLAGS", "CXXFLAGS")}
        build = [*PIP, "wheel", *ALONE, "--wheel-dir", folder, str(source)]
        subprocess.run(build, check=True, env=os.environ | flags)
        [wheel] = Path(folder).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
        return wheel.name


def _downloaded(folder: Path) -> Path:
    """pip fetches it, so that the user's own index and proxy are used."""
    wanted = folder / "requirement.txt"
    wanted.write_text(f"gensim=={VERSION} --hash=sha256:{SHA256}")
    download = [*PIP, "download", *ALONE, "--no-binary", "gensim", "--dest", str(folder)]
    subprocess.run([*download, "--requirement", str(wanted)], check=True)
    with tarfile.open(folder / f"gensim-{VERSION}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / f"gensim-{VERSION}"


def _remove_lines(file: Path, containing: str) -> None:
    lines = file.read_text("utf-8").splitlines(keepends=True)
    file.write_text("".join(line for line in lines if containing not in line), "utf-8")
