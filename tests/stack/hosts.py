"""Runs a server's command: in a container where a Docker engine answers, else as a process."""

import os
import random
import signal
import socket
import subprocess
import time
from contextlib import suppress
from itertools import cycle

from tests.stack import programs

# No port comes twice in a row of calls, since a caller may take several before it binds any.
_PORTS = cycle(random.SystemRandom().sample(range(15000, 22000), 7000))


def free_port():
    """Below the ephemeral range, so that no client takes it while its server restarts."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(_PORTS))) as listener:
            return listener.getsockname()[1]


def until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} seconds for {what}")
        time.sleep(0.1)
    return found


class Process:
    bind = "127.0.0.1"

    def __init__(self, folder, image, ports):
        self._folder, self._process = folder, None

    def start(self, script):
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                ["sh", "-ec", script], cwd=self._folder, stdout=log, stderr=log
            )

    def check(self):
        if self._process.poll() is not None:
            raise RuntimeError((self._folder / "log").read_text()[-3000:])

    def pause(self):
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


class Container:
    """The folder is mounted at its own path, so the same script serves.

    With no `ports` it shares the host's network, as servers that call each other must.
    """

    def __init__(self, folder, image, ports):
        self._folder, self._image, self._ports, self._container = folder, image, ports, None
        self.bind = "0.0.0.0" if ports else "127.0.0.1"

    def start(self, script):
        from testcontainers.core.container import DockerContainer

        folder = str(self._folder)
        container = DockerContainer(self._image).with_command([script])
        network = {} if self._ports else {"network_mode": "host"}
        container.with_kwargs(
            entrypoint=["sh", "-ec"], user=os.getuid(), working_dir=folder, **network
        )
        container.with_volume_mapping(folder, folder, "rw")
        # Docker takes an address with a port, which `with_bind_ports` cannot pass on.
        container.ports = {port: ("127.0.0.1", port) for port in self._ports}
        self._container = container.start()

    def check(self):
        running = self._container.get_wrapped_container()
        running.reload()
        if running.status == "exited":
            raise RuntimeError(running.logs().decode()[-3000:])

    def pause(self):
        self._container.get_wrapped_container().pause()

    def resume(self):
        self._container.get_wrapped_container().unpause()

    def kill(self):
        if self._container:
            self._container.stop(force=True)
            self._container = None


def host(folder, image, ports):
    folder.mkdir(parents=True, exist_ok=True)
    return (Container if programs.has_docker() else Process)(folder, image, ports)
