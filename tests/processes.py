"""Starts the `knowtree` command as a process of its own.

The tests start it hundreds of times, and imports would take most of their time. So under pytest
each process is forked from one that has done the imports in `preloaded`. The checks in
`tests/deploy`, the docs' examples, chaos and the benchmarks start it as a user does.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

KNOWTREE = [sys.executable, "-m", "knowtree_cli"]
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.preloaded"])


def start(arguments, env=None, cwd=None, stdin=os.devnull, stdout=os.devnull, stderr=None, **more):
    """Return a Popen, or the like. The three streams are paths, and `stderr` is by default ours.

    With any `more` of Popen's options, the process is not forked.
    """
    arguments = [str(argument) for argument in arguments]
    env, cwd = dict(os.environ if env is None else env), cwd or Path.cwd()
    if "PYTEST_CURRENT_TEST" in os.environ and not more:
        return _Forked(arguments, env, cwd, (stdin, stdout, stderr))
    streams = _opened(stdin, stdout, stderr)
    try:
        named = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
        return subprocess.Popen([*KNOWTREE, *arguments], env=env, cwd=cwd, **named, **more)
    finally:
        for stream in filter(None, streams):
            os.close(stream)


def _opened(stdin, stdout, stderr):
    appending = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    outputs = [os.open(path, appending) if path else None for path in (stdout, stderr)]
    return [os.open(stdin, os.O_RDONLY), *outputs]


class _Forked:
    """As much of Popen as the tests use."""

    def __init__(self, arguments, env, cwd, paths):
        self._arguments = arguments
        self._process = _FORKS.Process(target=_be_the_command, args=(arguments, env, cwd, paths))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self._arguments, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):  # it may have ended just now
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _be_the_command(arguments, env, cwd, paths):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    for number, stream in enumerate(_opened(*paths)):
        if stream is not None:
            os.dup2(stream, number)
    sys.stdin, sys.argv = os.fdopen(0), ["knowtree", *arguments]
    runpy.run_module("knowtree_cli", run_name="__main__")
