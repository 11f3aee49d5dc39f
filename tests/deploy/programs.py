"""Installs what `make check-deploy` runs, into the environment."""

import json
import shutil
import subprocess
import sys

from tests.stack.programs import HOME, from_conda

BIN, KEDA = HOME / "cluster" / "bin", HOME / "keda"
_PACKAGES = (
    "kubernetes-server",
    "kubernetes-client",
    "etcd",
    "buf",
    "docker-compose",
)
_KEDA = "github.com/kedacore/keda/v2@v2.17.2"


def main():
    if not (shutil.which("go") and from_conda("cluster", *_PACKAGES)):
        sys.exit("make check-deploy needs go, and micromamba or conda.")
    module = subprocess.check_output(["go", "mod", "download", "-json", _KEDA], cwd=HOME)
    KEDA.mkdir(exist_ok=True)
    for name in ("keda.sh_scaledobjects.yaml", "keda.sh_triggerauthentications.yaml"):
        shutil.copyfile(f"{json.loads(module)['Dir']}/config/crd/bases/{name}", KEDA / name)


if __name__ == "__main__":
    main()
