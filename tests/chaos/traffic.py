"""Sends the workload through Kafka and HTTP, and writes down what was acknowledged."""

import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, islice

import httpx
from aiokafka.errors import KafkaError

from tests.chaos import verifier, workload
from tests.stack.hosts import until

_STEPS = 10
"""So many of a batch's answers go through answer-and-next."""


class Traffic:
    """Flows, at about `rate` events a second, only inside `flowing`."""

    def __init__(self, deployment, seed, students, answers, rate):
        self.deployment, self.rng, self.sent = deployment, random.Random(seed), 0
        self.keys = dict.fromkeys(workload.ITEMS, "a")
        self._events = chain.from_iterable(workload.classes(seed, students, answers))
        self._batch, self._steady = max(rate // 10, 1), {}
        self._flowing, self._sending = threading.Event(), threading.Lock()
        self._over, self._threads = threading.Event(), ThreadPoolExecutor(3)
        self.limit, self.reads, self.steps, self._stepped = None, 0, 0, {}

    def __enter__(self):
        self.correct_keys([])
        self.change_model()
        self._stepping = self._threads.submit(self._take_steps, [])
        self._running = [self._threads.submit(self._send), self._threads.submit(self._watch)]
        return self

    def __exit__(self, *_):
        self._over.set()
        self._threads.shutdown()
        self.check()

    def check(self):
        for each in self._running:
            if each.done():
                each.result()

    @contextmanager
    def flowing(self):
        self._flowing.set()
        try:
            self.flow()
            yield
            self.flow()
        finally:
            self._flowing.clear()
        with self._sending:
            self._stepping.result()
            self.check()

    def flow(self, batches=3):
        """Wait until more events have been acknowledged, unless all have been."""
        goal = min(self.sent + batches * self._batch, self.limit or float("inf"))
        until(lambda: self.check() or self.sent >= goal, "events to be acknowledged")

    def change_model(self):
        self._publish("model", workload.model_file(self.keys, self.rng), "parameter_version")

    def correct_keys(self, items):
        self.keys |= {
            item: self.rng.choice(sorted(set("abcd") - {self.keys[item]})) for item in items
        }
        self._publish("course", workload.course_file(self.keys).encode(), "course_version")

    def _publish(self, what, file, version):
        courses = self._call("GET", "courses")["courses"]
        query = {"course": workload.COURSE, "replaces": courses[0][version] if courses else 0}
        self._call("PUT", what, content=file, params=query | {"confirm": True})
        (self.deployment.folder / ("model.json" if what == "model" else "course.yaml")).write_bytes(
            file
        )

    def _call(self, method, path, timeout=3, **request):
        def replied():
            with suppress(httpx.TransportError, IndexError):
                replica = random.choice(self.deployment.of("ingest"))
                reply = replica.http.request(method, path, timeout=timeout, **request)
                return None if reply.status_code == 503 else reply.raise_for_status().json()

        return until(lambda: self._over.is_set() or replied(), f"{method} {path}")

    def _send(self):
        with (self.deployment.folder / "acknowledged.jsonl").open("w") as journal:
            while not self._over.wait(0.1):
                with self._sending:
                    size = min(self._batch, self.limit - self.sent) if self.limit else self._batch
                    if self._flowing.is_set() and size:
                        events = list(islice(self._events, size))
                        self._deliver(events)
                        journal.writelines(json.dumps(event) + "\n" for event in events)
                        journal.flush()
                        self.sent += len(events)

    def _deliver(self, events):
        answers = [event for event in events if "item" in event]
        half = len(answers) // 2

        def produced():
            with suppress(KafkaError):
                self.deployment.platform.produce([json.dumps(e).encode() for e in answers[:half]])
                return True

        until(lambda: self._over.is_set() or produced(), "Kafka")
        labels = [event for event in events if "node" in event]
        # A step waits for belief, so steps go on beside the flow, one batch at a time.
        sent = half
        if self._stepping.done():
            self._stepping.result()
            self._stepping = self._threads.submit(self._take_steps, answers[half : half + _STEPS])
            sent += _STEPS
        for path, unsent in (("answers", answers[sent:]), ("labels", labels)):
            if (reply := self._call("POST", path, json=unsent)) is not True:
                assert {receipt["status"] for receipt in reply["results"]} <= {"accepted"}, reply
        for student in [e["student"] for e in events if workload.is_steady(e["student"])][:2]:
            self._steady.setdefault(student, set())

    def _take_steps(self, answers):
        """Each answer must be kept. An item may be lacking in a fault, and is never a repeat."""
        steps = [{"answer": answer} for answer in answers]
        reply = self._call("POST", "answer-and-next", json=steps, timeout=20)
        for answer, result in zip(answers, [] if reply is True else reply["results"], strict=False):
            assert result["receipt"]["status"] == "accepted", result
            assert result.get("code", 503) == 503, result
            if "next" in result and workload.is_steady(answer["student"]):
                answered = self._stepped.setdefault(answer["student"], set())
                answered.add(answer["item"])
                assert result["next"]["item"] not in answered, result
                assert result["next"]["answered"] >= len(answered), result
            self.steps += "next" in result

    def _watch(self):
        """One query at a time, at any replica: each must show all that the last one did."""
        while not self._over.wait(0.02):
            with suppress(httpx.TransportError, IndexError):
                students = list(self._steady)
                student = random.choice(random.choice([students, students[-4:]]))
                query = {"course": workload.COURSE, "student": student}
                replica = random.choice(self.deployment.of("belief"))
                reply = replica.http.get("profile", params=query, timeout=0.5)
                if reply.status_code != 503:
                    nodes = reply.raise_for_status().json()["nodes"]
                    shown = {n["node"] for n in nodes if n["kind"] == "item" and n["answers"]}
                    assert shown >= self._steady[student], f"{student} has lost an answer"
                    self._steady[student], self.reads = shown, self.reads + 1
                    time.sleep(0.02)


def problems_in(deployment):
    """What the verifier finds wrong with a quiet deployment."""
    urls = " ".join(replica.url for replica in deployment.of("belief"))
    return list(verifier.problems(deployment.folder, deployment.variables(belief_urls=urls)))
