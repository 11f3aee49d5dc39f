"""Finds the programs that tests run, and, run as a module, installs them into the environment."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import docker

HOME = Path(sys.prefix, "programs")
JARS = HOME / "kafka"
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


@cache
def has_docker():
    try:
        return docker.from_env(timeout=5).ping()
    except Exception:
        return False


def find(name):
    return shutil.which(name) or shutil.which(name, path=HOME / name / "bin")


def needed(name):
    if not (path := find(name)):
        raise RuntimeError(f"{name} is not installed; see docs/development.md")
    return path


def from_conda(folder, *packages):
    """False if there is no tool to install them with."""
    if tool := shutil.which("micromamba") or shutil.which("conda"):
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run(
            [tool, "create", "-qy", "-p", HOME / folder, *channel, *packages], check=True
        )
    return bool(tool)


def _installed(name):
    return find(name) or from_conda(name, name)


def main():
    if not _installed("grpcurl"):
        print("One test needs grpcurl, and fails without it.", file=sys.stderr)
    if has_docker():
        return
    if not _installed("redis-server"):
        sys.exit("Install redis-server, or micromamba so that it can be installed for you.")
    if not (shutil.which("java") and shutil.which("mvn")):
        sys.exit("With no Docker engine, Kafka needs Java 25, and Maven.")
    shutil.rmtree(JARS, ignore_errors=True)
    pom = Path(__file__).with_name("pom.xml")
    options = [f"-DoutputDirectory={JARS}", "-DincludeScope=runtime"]
    subprocess.run(["mvn", "-q", "-B", "-f", pom, _COPY, *options], check=True)


if __name__ == "__main__":
    main()
