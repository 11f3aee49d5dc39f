"""A real `knowtree serve` process on free loopback ports, and the command beside it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from tests.processes import KNOWTREE, start

_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def knowtree(*arguments, check=True, input="", timeout=None, **options):
    """Run the command to its end. It must succeed if `check`, and must otherwise fail."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in ("stdin", "stdout", "stderr")}
        paths["stdin"].write_text(input)
        process = start(arguments, **paths, **options)
        try:
            code = process.wait(timeout)
        finally:
            process.kill()
        said = paths["stdout"].read_text(), paths["stderr"].read_text()
    done = subprocess.CompletedProcess(arguments, code, *said)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == check, done.stdout + done.stderr
    return done


def peak_bytes(command, folder):
    """A child's peak memory starts from its parent's, so it is started from a small process."""
    launch = [sys.executable, "-c", _LAUNCHER, *KNOWTREE, *command.split()]
    peak = int(subprocess.run(launch, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)
    return peak * (1 if sys.platform == "darwin" else 1024)


class Server:
    def __init__(self, data, *options, **variables):
        self.data, self._options, self._variables = data, options, variables

    def __enter__(self):
        address = self.data / "address.json"
        address.unlink(missing_ok=True)
        command = ["serve", "--data", self.data, "--port", "0", "--grpc-port", "0"]
        self.process = start([*command, *self._options], os.environ | self._variables)
        deadline = time.monotonic() + 180
        while not address.exists():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError("the server did not start")
            time.sleep(0.05)
        self.address = json.loads(address.read_text())
        self.token = (self.data / "token").read_text().strip()
        self.metadata = [("authorization", f"Bearer {self.token}")]
        self.http = httpx.Client(
            base_url=f"{self.address['http']}/v1",
            headers=dict(self.metadata),
            timeout=120,
            trust_env=False,
        )
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.wait(30)

    def run(self, *arguments, **options):
        return knowtree(*arguments, "--data", self.data, **options)

    def put(self, path, content=b"", **query):
        return self.http.put(path, content=content, params=query)

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def submit(self, events, path="answers"):
        return self.http.post(path, json=events).raise_for_status().json()["results"]

    def profile(self, course, student="s", **query):
        reply = self.get("profile", course=course, student=student, **query)
        return {node["node"]: node for node in reply["nodes"]}
