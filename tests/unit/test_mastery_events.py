"""The stream's own path from entries to `mastery` events, against `Belief`."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

import knowtree
from knowtree import Belief, Verdicts
from knowtree.engine.cache import Cache
from knowtree.evidence.history import History
from knowtree.evidence.rules import checked
from knowtree.network import loading
from knowtree.storage.interfaces import Change, Pointer
from knowtree_belief.stream import tracking
from knowtree_belief.stream.tracking import VerdictTracker
from tests import strategies
from tests.builders import answer, bank, believing
from tests.shared_builders import tagged


class Following:
    """One student, as the stream holds them. With `keeps_state`, they always have a state."""

    def __init__(self, model, keeps_state=False):
        self.model, self.cache, self.keeps_state = model, Cache(2**30), keeps_state
        self.tracker = VerdictTracker(model, Change(1, Pointer("course", 1, "", 0, "", False)))
        self.statuses, self.position, self.stored = Counter(), 0, []
        self.evict()

    def evict(self):
        self.cache.clear()
        self.student = self.cache.student("course", "s")
        self.cache.fill(self.student, self.stored, self.model)
        if self.keeps_state:
            self.student.current_state(self.model)
        self.tracker.recall([self.student])

    def step(self, events, complete=False):
        touched = []
        for event in events:
            entry = checked(event, self.model.course)
            entry.position = self.position = self.position + 1
            status = self.student.add(entry)
            self.statuses[status] += 1
            if status != "duplicate":
                self.stored.append(entry)
                touched.append(self.student.marks[entry.outcome].node)
        self.student.touched = touched
        if complete:
            self.student.verdicts = None
        return [text for _, text in self.tracker.report([self.student])]


def verdicts_of(belief):
    tested = [node for node in belief.profile() if node["verdict"] != "untested"]
    return {(node["kind"], node["node"]): node["verdict"] for node in tested}


def held(fold):
    return next((standing.verdicts for standing in fold.standings().values()), {})


@settings(max_examples=150)
@given(st.data())
def test_the_fold_equals_the_belief_after_every_step(data):
    model = data.draw(strategies.models(shared=data.draw(st.booleans())))
    ids, revisions = st.sampled_from("abcdefgh"), st.sampled_from([0, 0, 1])
    makers = [strategies.answers] * 3 + [strategies.hints]
    stream, fold, seen = Following(model, data.draw(st.booleans())), Verdicts(), []
    for _ in range(data.draw(st.integers(1, 8))):
        events = []
        for _ in range(data.draw(st.integers(1, 3))):
            make = data.draw(st.sampled_from(makers))
            event = data.draw(make(model.course, data.draw(ids), data.draw(revisions)))
            void = event.model_copy(update={"voided": True})
            events.append(data.draw(st.sampled_from([event, event, event, void, *seen[-1:]])))
        seen += events
        if data.draw(st.booleans()):
            stream.evict()
        if data.draw(st.booleans()):  # a query shares the student's state, and adds rows to it
            item = data.draw(st.sampled_from(sorted(model.course.items)))
            Belief.of(stream.student, model).predict(item, at="2030-01-01T00:00:00Z")
        belief = believing(model, seen)
        truth = {(node["kind"], node["node"]): node["probability"] for node in belief.profile()}
        for text in stream.step(events, complete=data.draw(st.booleans())):
            for node in fold.add(b"s", text).nodes:
                if node.probability is not None:
                    assert node.probability == pytest.approx(truth[node.kind, node.node], abs=1e-9)
        assert held(fold) == verdicts_of(belief)


def test_an_event_has_the_answers_path_and_a_duplicate_has_no_event():
    stream, fold = Following(knowtree.load(bank(5))), Verdicts()
    fold.add(b"s", *stream.step([answer("B0")]))
    event = fold.add(b"s", *stream.step([answer("A0", 1)]))
    assert [node.node for node in event.nodes] == ["(course)", "T", "T > A", "A0"]
    assert (event.position, event.complete, stream.step([answer("B0")])) == (2, False, [])
    stream.step([answer("B0", correct=False), answer("B0", revision=1)])
    assert (stream.statuses["duplicate"], stream.statuses["conflict"]) == (1, 1)


def test_an_event_has_the_path_of_each_competency_of_a_shared_item():
    stream, fold = Following(knowtree.load(tagged(AB=3, C=1))), Verdicts()
    fold.add(b"s", *stream.step([answer("C0"), answer("AB0", correct=False)]))
    event = fold.add(b"s", *stream.step([answer("AB1", 1)]))
    assert sorted(node.node for node in event.nodes) == ["(course)", "AB1", "T", "T > A", "T > B"]


def test_a_late_answer_takes_its_place_without_the_history_unless_its_item_ties(monkeypatch):
    model, fold = knowtree.load(bank(5)), Verdicts()
    stream = Following(model)
    late = [answer("A0", 5, id="b"), answer("A1", 9), answer("A2", 5, correct=False)]
    late += [answer("A1", 2, id="earlier", correct=False)]
    with monkeypatch.context() as patch:
        patch.delattr(History, "entries")
        for event in late:
            fold.add(b"s", *stream.step([event]))
    assert held(fold) == verdicts_of(believing(model, late))
    late.append(answer("A0", 5, id="a", correct=False))
    fold.add(b"s", *stream.step(late[-1:]))
    assert held(fold) == verdicts_of(believing(model, late))


def test_an_event_too_large_for_a_record_goes_in_parts_that_add_up(monkeypatch):
    monkeypatch.setattr(tracking, "_LARGEST", 1000)
    model, fold = knowtree.load(bank(30)), Verdicts()
    events = [answer(f"A{n}", n, correct=n % 2 == 0) for n in range(30)]
    parts = Following(model).step(events, complete=True)
    for part in parts:
        fold.add(b"s", part)
    assert len(parts) > 3 and max(map(len, parts)) <= 1000
    assert held(fold) == verdicts_of(believing(model, events))


def test_the_fold_ignores_an_older_event_and_never_takes_back_an_erased_student():
    stream, fold = Following(knowtree.load(bank(5))), Verdicts()
    [older] = stream.step([answer("A0")])
    [newer] = stream.step([answer("A0", voided=True, revision=1)], complete=True)
    assert fold.add(b"s", newer) and fold.add(b"s", older) is None and held(fold) == {}
    fold.add(b"s", None)
    assert fold.add(b"s", newer) is None and fold.standings() == {}


def test_an_event_names_the_latest_answer_that_counts():
    stream, fold = Following(knowtree.load(bank(5))), Verdicts()
    last = answer("A1", 9, attempt="final")

    def latest(event):
        return fold.add(b"s", *stream.step([event])).latest_answer

    assert astuple(latest(last)) == ("A1@9", "final", last.answered_at)
    assert latest(answer("A0", 2)).id == "A1@9"
    assert latest(answer("A1", 9, revision=1, voided=True)).id == "A0@2"
    assert latest(answer("A0", 2, revision=1, voided=True)) is None


@pytest.mark.parametrize(
    "course", [bank(150), tagged(AB=100, A=100, C=100)], ids=["plain", "shared"]
)
def test_a_long_history_is_loaded_once_and_grows_in_place(course, monkeypatch):
    model, fold = knowtree.load(course), Verdicts()
    items = sorted(model.course.items, key=lambda item: item[-2:])
    events = [answer(item, n, correct=n % 3 > 0) for n, item in enumerate(items)]
    stream = Following(model, keeps_state=True)
    with monkeypatch.context() as patch:
        patch.delattr(loading, "load")
        for event in events:
            told = fold.add(b"s", *stream.step([event]))
    belief = believing(model, events)
    assert held(fold) == verdicts_of(belief)
    assert told.nodes[0].probability == pytest.approx(belief.profile()[0]["probability"], abs=1e-9)


@pytest.mark.parametrize(
    "course", [bank(150), tagged(AB=100, A=100, C=100)], ids=["plain", "shared"]
)
@pytest.mark.parametrize("seed", range(3))
def test_answers_that_come_a_little_late_seldom_reload_the_state(course, seed, monkeypatch):
    model, fold, random = knowtree.load(course), Verdicts(), np.random.default_rng(seed)
    items = random.permutation(sorted(model.course.items))[:160].tolist()
    events = [answer(item, n, correct=random.random() < 0.6) for n, item in enumerate(items)]
    events = [events[n] for n in np.argsort(np.arange(160) + random.uniform(0, 8, 160))]
    stream, loads, load = Following(model, keeps_state=True), [], loading.load
    for end in range(4, 161, 4):
        with monkeypatch.context() as patch:
            patch.setattr(loading, "load", lambda *arguments: loads.append(load(*arguments)))
            told = fold.add(b"s", *stream.step(events[end - 4 : end]))
        belief = believing(model, events[:end])
        truth = {node["node"]: node["probability"] for node in belief.profile()}
        assert held(fold) == verdicts_of(belief)
        assert all(abs(node.probability - truth[node.node]) < 1e-9 for node in told.nodes)
    # About three steps in four have an answer that belongs before one of the last step's.
    assert 0 < len(loads) <= 8
