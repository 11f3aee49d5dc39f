"""Class views and item analysis from files. Every student is simulated."""

import os

import numpy as np
import polars as pl
import pytest

import knowtree
from benchmarks import keys
from knowtree import Classroom, limits
from knowtree.errors import KnowtreeError
from knowtree.network.simulation import invent
from knowtree_console import report_students
from knowtree_console.report import report
from knowtree_console.report_views import ViewWriter
from tests.builders import EXAMPLE, answer, bank, believing, crossed, from_yaml, log, masteries

DRAWN = knowtree.simulate(EXAMPLE, 40, answers=25, responses=True)


def roster(*rows, columns=("student", "group")):
    return log(*rows, columns=columns)


@pytest.mark.parametrize("node", [None, "Calculus", "Nonlinear equations > Bisection"])
def test_a_view_agrees_with_the_diagnosis(node):
    labels = DRAWN.labels.gather_every(7)
    rows = knowtree.diagnose(EXAMPLE, DRAWN.answers, labels=labels)
    view = Classroom(EXAMPLE, DRAWN.answers, labels=labels).view(node)
    said = {(student, id_): bool(mastered) for student, id_, mastered in labels.rows()}
    for at, column in enumerate(view["columns"]):
        own, cells = rows.filter(node=column["node"]), [row["cells"][at] for row in view["rows"]]
        assert [c["probability"] for c in cells] == pytest.approx(own["probability"].to_list())
        assert [(c["verdict"], c["answers"]) for c in cells] == own.select(
            "verdict", "answers"
        ).rows()
        assert [c["label"] for c in cells] == [
            said.get((s, column["node"])) for s in own["student"]
        ]
        weak = own.filter(verdict="not_mastered").sort("probability", maintain_order=True)[
            "student"
        ]
        assert [member["student"] for member in column["need_help"]] == weak.to_list()
        assert column["untested"] == len(own.filter(verdict="untested"))


def test_a_window_sorts_searches_and_pages_without_changing_the_counts():
    room = Classroom(EXAMPLE, DRAWN.answers)
    whole, part = (
        room.view(sort="Calculus"),
        room.view(sort="Calculus", offset=3, limit=2, first_column=1, columns=2),
    )
    chances = [row["cells"][-1]["probability"] for row in whole["rows"]]
    assert chances == sorted(chances)
    assert [r["student"] for r in part["rows"]] == [r["student"] for r in whole["rows"][3:5]]
    assert [c["mastered"] for c in part["columns"]] == [
        whole["columns"][n]["mastered"] for n in (0, 2, 3)
    ]
    assert room.view(search="SIM0-1")["matching"] == 10


def test_a_roster_shows_the_absent_and_follows_transfers():
    columns = ("student", "group", "name", "enrolled_at")
    rows = roster(
        ("s", "B", None, "2026-02-01"),
        ("s", "A", "Student 10", "2026-01-01"),
        ("away", "B", "Student 9", "2026-01-01"),
        ("away", "Support", None, "2026-01-01"),
        ("left", "A", None, "2026-01-01"),
        ("left", None, None, "2026-03-01"),
        columns=columns,
    )
    room = Classroom(bank(2), log(("s", "A0", 1), ("other", "A0", 0)), roster=rows)
    assert room.groups() == {"B": 2, "Support": 1}
    shown = [(r["name"], r["cells"][0]["answers"]) for r in room.group("B").view()["rows"]]
    assert shown == [("Student 9", 0), ("Student 10", 1)]
    with pytest.raises(KnowtreeError, match="unknown group 'A'; the roster has 'B', 'Support'"):
        room.group("A")
    with pytest.raises(KnowtreeError, match="line 2: the student is blank"):
        Classroom(bank(2), log(("s", "A0", 1)), roster=roster(("s", "A"), (None, "A")))


def test_the_closest_calls_are_judged_first_and_not_asked_again():
    answers = log(
        *(
            (s, f"A{n}", n < right)
            for s, right in (("top", 6), ("edge", 4), ("low", 0))
            for n in range(6)
        )
    )
    first = Classroom(bank(6), answers).judging("T > A")
    assert [c["node"] for c in first["columns"]] == ["T > A"]
    assert first["rows"][0]["student"] == "edge" and first["rows"][0]["cells"][0]["score"] == 4
    label = log(("edge", "T > A", 1), columns=("student", "node", "mastered"))
    second = Classroom(bank(6), answers, labels=label).judging("T > A")
    assert {row["student"] for row in second["rows"]} == {"top", "low"} and second["labels"] == 1


def test_item_statistics_are_the_classical_ones():
    rng = np.random.default_rng(0)
    scores = (rng.normal(size=(30, 1)) + rng.normal(size=(30, 6)) + 1).clip(0, 2).round() / 2
    scores[:, 5], seconds = 1, rng.uniform(5, 90, scores.shape)
    items = bank(3)["item"]
    rows = [(f"s{s}", items[i], scores[s, i], seconds[s, i]) for s in range(30) for i in range(6)]
    earlier = [(student, item, 0.0, 999.0) for student, item, *_ in rows[:20]]
    found = Classroom(
        bank(3), log(*earlier, *rows, columns=("student", "item", "score", "duration"))
    ).analysis()
    total = scores.sum(axis=1)
    for own, x, took in zip(found["items"][:5], scores.T, seconds.T, strict=False):
        ours = [own[name] for name in ("facility", "sd", "discrimination", "with_total", "seconds")]
        correlations = [np.corrcoef(x, other)[0, 1] for other in (total - x, total)]
        assert ours == pytest.approx([x.mean(), x.std(ddof=1), *correlations, np.median(took)])
    assert (found["items"][5]["sd"], found["items"][5]["discrimination"]) == (0, None)
    assert found["reliability"] == pytest.approx(
        6 / 5 * (1 - scores.var(axis=0).sum() / total.var())
    )


def test_one_answer_gives_no_made_up_statistic():
    found = Classroom(bank(2), log(("s", "A0", 1))).analysis()
    assert [own["facility"] for own in found["items"]] == [1, None, None, None]
    assert found["reliability"] is found["items"][0]["sd"] is found["items"][0]["wrong_key"] is None


def test_option_shares_pool_spellings_and_show_blanks_and_unchosen_options():
    course = from_yaml(
        "competencies: [{name: c, items: [{id: n, key: 0.5}, {id: o, key: a, options: [a, b, c]}]}]"
    ).model
    given = [
        ("n", "0,50"),
        ("n", ".5"),
        ("n", "2"),
        ("n", None),
        ("o", "a"),
        ("o", "b"),
        ("o", "b"),
    ]
    rows = [(f"s{s}", item, response, response is None) for s, (item, response) in enumerate(given)]
    found = Classroom(
        course, log(*rows, columns=("student", "item", "response", "omitted"))
    ).analysis()
    assert [
        [(o["response"], o["right"], o["answers"]) for o in own["options"]]
        for own in found["items"]
    ] == [
        [("0.5", True, 2), ("", False, 1), ("2", False, 1)],
        [("b", False, 2), ("a", True, 1), ("c", False, 0)],
    ]


def test_swapped_keys_are_flagged_and_few_others_are():
    hits, false = np.sum([keys.flags(150, seed) for seed in range(500, 515)], axis=0)
    assert hits >= 0.8 * 15 * keys.SWAPPED and false <= 0.01 * 15 * keys.ITEMS


def test_the_expected_accuracy_of_verdicts_comes_true_on_the_models_own_students():
    model = invent(knowtree.load(EXAMPLE).course)
    drawn = knowtree.simulate(model, 1000, answers=30)
    found = Classroom(model, drawn.answers).analysis()
    rows = knowtree.diagnose(model, drawn.answers).join(drawn.labels, ["student", "node"])
    decided = rows.filter(pl.col("verdict").str.ends_with("mastered"))
    right = ((decided["verdict"] == "mastered") == decided["mastered"]).mean()
    assert found["expected_accuracy"] == pytest.approx(right, abs=0.012)
    assert found["decided"] == len(decided) / (rows["verdict"] != "untested").sum()
    for own in (own for own in found["calibration"] if own["answers"] > 1000):
        assert own["observed"] == pytest.approx(own["predicted"], abs=0.03)


def test_a_report_past_its_limit_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(limits, "REPORT_VERDICTS", 100)
    with pytest.raises(KnowtreeError, match="--group"):
        report(Classroom(EXAMPLE, DRAWN.answers), None, print)


def test_several_processes_write_the_same_student_views_as_one(monkeypatch):
    def views():
        with report_students.student_views(room, ViewWriter(room)) as written:
            return list(written)

    room = Classroom(EXAMPLE, DRAWN.answers).part(range(12))
    monkeypatch.setattr(report_students, "_VERDICTS_A_PART", 5 * len(room.model.course.branches))
    alone = views()
    monkeypatch.setattr(report_students, "_VERDICTS_A_PROCESS", 1)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    assert views() == alone and len(alone) == 12


def test_views_and_explanations_include_what_similar_students_suggest():
    course, answers = crossed(700)
    model, own = knowtree.fit(course, answers, collaborative=True).model, answers[:28]
    belief = believing(
        model, [answer(item, n, correct=c) for n, (_, item, c) in enumerate(own.rows())]
    )
    found = masteries(belief)
    for topic in ("T0", "T1", "T2", "T3"):
        view = Classroom(model, own).view(topic)
        shown = [cell["probability"] for cell in view["rows"][0]["cells"]]
        assert shown == pytest.approx([found[column["node"]] for column in view["columns"]])
    assert any(
        abs(belief.explain(gap["node"])["indirect"]) > 0.01
        for gap in belief.recommend()["untested"]
    )
    assert belief.next_item()["information"] > 0 and masteries(belief) == pytest.approx(found)
