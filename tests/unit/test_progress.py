"""The result of an attempt, progress over sittings, and roll-ups of groups."""

from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knowtree
from knowtree import KnowtreeError, Plan
from knowtree.course.tree import Scoring
from knowtree.errors import NotFoundError
from knowtree.reporting import readings
from tests.builders import DAY, EXAMPLE, START, answer, bank, believing, log
from tests.strategies import answers, models

MODEL = knowtree.load(EXAMPLE)
TERM = knowtree.simulate(MODEL, 12, answers=30).answers.with_columns(
    day=pl.int_range(pl.len()).over("student") // 10 * 9 + pl.col("student").rank("dense") % 3
)
TERM = TERM.with_columns(
    answered_at=pl.lit(START) + pl.duration(days="day"),
    attempt=pl.format("test {}", pl.col("day") // 9),
).drop("day")


def close(nodes):
    return [pytest.approx(node, abs=1e-5) for node in nodes]


@settings(max_examples=50)
@given(st.booleans().flatmap(models), st.data())
def test_each_sitting_is_the_result_as_it_then_stood(model, data):
    count = data.draw(st.integers(0, 12))
    events = [data.draw(answers(model.course, str(n))) for n in range(count)]
    sittings = believing(model, events).progress()["sittings"]
    assert sum(sitting["answers"] for sitting in sittings) == sum(not e.voided for e in events)
    for sitting in sittings:
        finished = datetime.fromisoformat(sitting["finished"])
        then = believing(model, [event for event in events if event.answered_at <= finished])
        shown = {node["node"] for node in sitting["nodes"]}
        expected = {node["node"]: node for node in then.result()["nodes"] if node["node"] in shown}
        assert sitting["nodes"] == close(expected[node["node"]] for node in sitting["nodes"])


def test_an_attempts_result_is_from_its_answers_alone():
    model = knowtree.load(bank(6))
    failed = [answer(f"A{n}", n, attempt="first", correct=False) for n in range(6)]
    resit = [answer(f"A{n}", 30 * DAY + n, attempt="resit") for n in range(5)]
    label = knowtree.Label(
        id="l", course="course", student="s", node="T", mastered=False, judged_at=START
    )
    belief = believing(model, [*failed, *resit, label])
    result = belief.result("resit")
    assert result == believing(model, resit).result() | {"attempt": "resit"}
    assert (result["started"], result["finished"]) == (
        "2026-04-01T09:00:00Z",
        "2026-04-01T09:04:00Z",
    )
    assert [result["nodes"][0][name] for name in ("answers", "marks")] == [5, 5]
    assert [sitting["attempts"] for sitting in belief.progress()["sittings"]] == [
        ["first"],
        ["resit"],
    ]
    assert len(belief.progress(at=START + timedelta(1))["sittings"]) == 1
    with pytest.raises(NotFoundError, match="no answer in attempt 'third'"):
        belief.result("third")


def test_tables_give_what_one_students_belief_does(monkeypatch):
    monkeypatch.setattr(readings, "_CELLS_A_PART", 40)
    student = TERM["student"][-1]
    belief = believing(
        MODEL,
        [
            knowtree.Answer(id=row["item"], course=MODEL.course.id, **row)
            for row in TERM.filter(student=student).iter_rows(named=True)
        ],
    )

    def rows(table):
        return (
            table.filter(student=student)
            .drop("student", "sitting", "finished", strict=False)
            .to_dicts()
        )

    def unnamed(nodes):
        return close(
            {k: v for k, v in node.items() if k not in ("name", "parent")} for node in nodes
        )

    assert rows(knowtree.results(MODEL, TERM)) == unnamed(belief.result()["nodes"])
    assert rows(knowtree.results(MODEL, TERM, attempt="test 1")) == unnamed(
        belief.result("test 1")["nodes"]
    )
    table = knowtree.progress(MODEL, TERM)
    assert rows(table) == unnamed(
        n for sitting in belief.progress()["sittings"] for n in sitting["nodes"]
    )
    assert table.filter(student=student, node="(course)")["sitting"].to_list() == [1, 2, 3]
    with pytest.raises(NotFoundError, match="the answers name 'test 0', 'test 1', 'test 2'"):
        knowtree.results(MODEL, TERM, attempt="1")
    with pytest.raises(KnowtreeError, match="no answered_at"):
        knowtree.progress(MODEL, TERM.drop("answered_at"))


def test_a_groups_summary_counts_and_averages_its_students(monkeypatch):
    monkeypatch.setattr(readings, "_CELLS_A_PART", 20)
    roster = pl.DataFrame({"student": ["absent"], "group": ["A"]})
    summary = knowtree.Classroom(MODEL, TERM, roster=roster).summary()
    assert summary["students"] == 13
    for node in summary["nodes"]:
        rows = knowtree.results(MODEL, TERM).filter(node=node["node"])
        tested = rows.filter(pl.col("answers") > 0)
        assert node["untested"] == 13 - len(tested)
        assert node["not_mastered"] == len(rows.filter(verdict="not_mastered"))
        means = tested["score"].mean(), tested["scaled"].mean(), tested["scaled"].std(0)
        assert (node["score"], node["scaled"], node["spread"]) == pytest.approx(means)


@pytest.mark.parametrize(("every", "days"), [("day", 1), ("week", 7)])
def test_a_groups_progress_is_its_summary_at_the_end_of_each_period(monkeypatch, every, days):
    monkeypatch.setattr(readings, "_CELLS_A_PART", 20)
    roster = TERM.select(pl.col("student").unique(), group=pl.lit("A"))
    periods = knowtree.Classroom(MODEL, TERM).progress(every=every)["periods"]
    assert periods[0]["start"] == "2026-03-02" and len(periods) == {"day": 9, "week": 3}[every]
    for period in periods:
        start = pl.lit(period["start"]).str.to_datetime(time_zone="UTC")
        so_far = TERM.filter(pl.col("answered_at") < start + timedelta(days))
        assert (
            period["active"] == so_far.filter(pl.col("answered_at") >= start)["student"].n_unique()
        )
        assert period["nodes"] == close(
            knowtree.Classroom(MODEL, so_far, roster=roster).summary()["nodes"]
        )


def test_an_omission_can_count_as_not_attempted():
    usual = knowtree.load(bank(4))
    lenient = knowtree.Model(replace(usual.course, scoring=Scoring(omitted="not_attempted")))
    given = [answer("A0", attempt="x"), answer("A1", attempt="x")]
    cleared = [answer("A2", attempt="x"), answer("A2", attempt="x", omitted=True, revision=1)]
    blank = [answer("A3", attempt="x", omitted=True), *cleared]
    assert believing(usual, given + blank).profile()[0]["answers"] == 4
    belief = believing(lenient, given + blank)
    assert belief.profile() == close(believing(lenient, given).profile())
    assert belief.next_item(Plan(attempt="x", budget=4))["stop"] == "budget"
    columns = ("student", "id", "revision", "item", "correct", "omitted", "attempt")
    rows = [("s", e.id, e.revision, e.item, e.score, e.omitted, "x") for e in given + blank]
    found = knowtree.diagnose(lenient, log(*rows, columns=columns))
    assert found["probability"].to_list() == pytest.approx(
        [node["probability"] for node in belief.profile()]
    )
