import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest

from tests.builders import EXAMPLE, event
from tests.server import Server


def send_until_killed(server, sender, acknowledged, enough):
    for batch in count():
        student = f"{sender}-{batch}"
        try:
            receipts = server.submit([event(f"bis-{n}", student=student) for n in range(1, 7)])
        except httpx.TransportError:
            return
        assert {r["status"] for r in receipts} == {"accepted"}
        acknowledged.append(student)
        if len(acknowledged) % 150 == 0:
            enough.set()


def test_every_acknowledged_answer_survives_kill_9(tmp_path):
    acknowledged = []
    for life in range(3):
        with Server(tmp_path) as server, ThreadPoolExecutor(4) as senders:
            server.put("course", EXAMPLE.read_bytes(), course="course").raise_for_status()
            enough = threading.Event()
            runs = [
                senders.submit(send_until_killed, server, f"{life}.{n}", acknowledged, enough)
                for n in range(4)
            ]
            reached = enough.wait(60)
            server.process.kill()
            assert reached and [run.result() for run in runs] == [None] * 4
    with Server(tmp_path) as server:
        assert {
            server.profile("course", s, items=False)["(course)"]["answers"] for s in acknowledged
        } == {6}


@pytest.mark.parametrize("cache_mb", ["0", "1"])
def test_a_restart_and_a_tiny_cache_change_no_profile(tmp_path, cache_mb):
    students = [f"s{n}" for n in range(60)]
    with Server(tmp_path, "--cache-mb", cache_mb) as server:
        server.put("course", EXAMPLE.read_bytes(), course="course")
        for turn in range(1, 4):
            server.submit(
                [
                    event(f"rk-{turn}", turn, student=s, correct=n % turn == 0)
                    for n, s in enumerate(students)
                ]
            )
            before = [server.profile("course", s)["Calculus"] for s in students[:: (-1) ** turn]]
        token = server.token
    assert server.process.returncode == 0
    with Server(tmp_path) as server:
        assert server.token == token
        for student, node in zip(students[::-1], before, strict=True):
            assert server.profile("course", student)["Calculus"] == pytest.approx(node)
