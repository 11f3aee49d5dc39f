import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.builders import ROOT
from tests.deploy.programs import BIN


@pytest.fixture(scope="session")
def overlays():
    def built(name):
        text = subprocess.check_output([BIN / "kubectl", "kustomize", ROOT / "k8s" / name])
        return list(yaml.load_all(text, yaml.CSafeLoader))

    return {name: built(name) for name in ("trial", "production")}


@pytest.fixture(scope="session")
def public():
    """A folder that any user may enter, with a trial's secrets in it."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        subprocess.run([ROOT / "deploy" / "make-secrets", folder / "secrets"], check=True)
        (folder / "secrets").chmod(0o755)
        yield folder
