"""`make stack` and `make stack-down`: the servers, and each service but difficulty."""

import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock

from knowtree_console.signing import Signer
from tests.stack.deployment import Deployment
from tests.stack.hosts import until
from tests.stack.servers import running

SERVICES = ("ingest", "belief", "scoring", "forecast", "training")
FOLDER = Path(".stack").absolute()
_VARIABLES, _STOP, _LOG = FOLDER / "env", FOLDER / "stop", FOLDER / "log"


def is_running():
    try:
        with filelock.FileLock(FOLDER / "lock", timeout=0):
            return False
    except filelock.Timeout:
        return True


def keep():
    """Holds the lock for as long as the stack runs."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with (
        filelock.FileLock(FOLDER / "lock", timeout=5),
        running(FOLDER) as servers,
        Deployment(servers, FOLDER, prefix="knowtree", session_seconds=10) as deployment,
    ):
        deployment.scale(**dict.fromkeys(SERVICES, 1)).with_console()
        addresses = {f"{own.service}_url": own.url for own in deployment.replicas}
        addresses |= {f"{own.service}_grpc": own.grpc for own in deployment.replicas}
        variables = deployment.variables(**addresses)
        ours = {name: value for name, value in variables.items() if name.startswith("KNOWTREE_")}
        del ours["KNOWTREE_HTTP_PORT"]
        draft = FOLDER / "env.part"
        draft.write_text("".join(f"export {n}={shlex.quote(v)}\n" for n, v in ours.items()))
        draft.rename(_VARIABLES)
        while not _STOP.exists() and FOLDER.exists():
            time.sleep(0.2)


def up():
    if not (FOLDER.exists() and is_running()):
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir(mode=0o700)
        with _LOG.open("wb") as log:
            command = [sys.executable, "-m", "tests.stack", "keep"]
            keeper = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        until(lambda: _VARIABLES.exists() or keeper.poll() is not None, "the stack", 600)
    if not _VARIABLES.exists():
        sys.exit(_LOG.read_text() or "The stack is still starting.")
    found = dict(word.split("=", 1) for word in shlex.split(_VARIABLES.read_text())[1::2])
    print(f"Kafka     {found['KNOWTREE_KAFKA']}")
    print(f"Redis     {found['KNOWTREE_REDIS'].rpartition('@')[2]}")
    for service in SERVICES:
        url, grpc = (found[f"KNOWTREE_{service.upper()}_{door}"] for door in ("URL", "GRPC"))
        print(f"{service:10}{url}, gRPC on {grpc}")
    print(f"console   {Signer(found['KNOWTREE_TOKEN']).link(found['KNOWTREE_CONSOLE_URL'])}")
    print("To use it: . .venv/bin/activate && . .stack/env")
    print("`make stack-down` stops it, and deletes its data.")


def down():
    if not FOLDER.exists():
        print("No stack is running.")
        return
    _STOP.touch()
    until(lambda: not is_running(), "the stack to stop")
    shutil.rmtree(FOLDER)
    print("The stack is stopped.")


{"up": up, "down": down, "keep": keep}[sys.argv[1]]()
