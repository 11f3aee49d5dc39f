"""Files that are sent again, mended or corrected, to the embedded server and to Kafka."""

import os
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from uuid import uuid4

import polars as pl
import pytest

import knowtree
from knowtree import Client, Reading
from knowtree.client import sending
from knowtree.contracts.queries import HeldQuery
from knowtree.formats.tables.reader import read_table
from knowtree.formats.tables.source import Source
from tests.builders import answer, bank


class Sender:
    def __init__(self, client, folder, settle=lambda: None):
        self.client, self.folder, self.settle = client, folder, settle
        self.course, self.clock = f"sent-{uuid4()}", count(1_780_000_000, 60)
        client.publish_course(self.course, bank(8).write_csv().encode(), format="csv")

    def send(self, text, kind="answer", saved=None, **reading):
        """The fates of the file's rows. Each file is saved later than the one before."""
        (path := self.folder / "file.csv").write_text(text)
        os.utime(path, (saved or next(self.clock),) * 2)
        table = read_table(Source(path, Reading(**reading)), sending.FIELDS[kind])
        plan = sending.planned(self.client, table, None if kind == "grade" else self.course, kind)
        plan.send()
        return dict(plan.fates)

    def scores(self, student="s"):
        """Of the student's answers that stand, oldest first."""
        query = HeldQuery(kind="answer", course=self.course, students=[student])
        events = sorted(self.client.held(query)[0], key=lambda event: event.time)
        return "".join(f"{event.score:g}" for event in events if not event.voided)

    def groups(self):
        self.settle()
        return [each["group"] for each in self.client.groups(self.course)["groups"]]


@pytest.fixture(params=["embedded", pytest.param("kafka", marks=pytest.mark.on_kafka)])
def anywhere(request, tmp_path):
    if request.param == "kafka":
        services = request.getfixturevalue("services")
        with services.client() as client:
            yield Sender(client, tmp_path, services.settle)
    else:
        yield request.getfixturevalue("sender")


@pytest.fixture
def sender(server, tmp_path):
    with Client(server.address["http"], server.token) as client:
        yield Sender(client, tmp_path)


def rows(**students):
    """Each student's marks on A0, A1 and so on."""
    lines = [f"{s},A{n},{mark}" for s, marks in students.items() for n, mark in enumerate(marks)]
    return "\n".join(["student,item,correct", *lines])


def matrix(**students):
    lines = [",".join([student, *marks]) for student, marks in students.items()]
    return "\n".join(["student,A0,A1,A2,A3,A4,A5", *lines])


@pytest.mark.parametrize("layout", [rows, matrix])
@pytest.mark.parametrize("broken", ["?00100", "00?100", "00010?"])
def test_a_mended_file_does_not_undo_a_resit(anywhere, layout, broken):
    assert anywhere.send(layout(s=broken, t="101010")) == {"new": 11}
    assert anywhere.send(layout(s="111111")) == {"new": 6}
    assert anywhere.send(layout(s="000100", t="101010")) == {"new": 1, "same": 11}
    assert anywhere.send(layout(t="101010", s="000100")) == {"same": 12}
    assert (anywhere.scores(), anywhere.scores("t")) == ("000100111111", "101010")


def test_a_student_whose_rows_were_all_bad_joins_the_first_sitting(sender):
    sender.send(rows(s="??????", t="101010"))
    sender.send(rows(s="111111"))
    sender.send(rows(s="000000", t="101010"))
    assert sender.scores() == "000000111111"


def test_a_resit_counts_for_a_student_who_does_just_as_before(sender):
    sender.send(rows(s="111111", t="000000", u="010101"))
    resit = rows(s="111111", t="110011", u="111101")
    assert sender.send(resit) == {"new": 18}
    assert sender.send(resit) == {"same": 18}
    assert sender.scores() == "1" * 12


def test_a_file_that_grows_adds_only_its_new_rows(sender):
    sender.send(rows(s="01"))
    sender.client.submit(
        [answer("B0", course=sender.course, score=0.5, answered_at=datetime.now(UTC))]
    )
    assert sender.send(rows(s="01") + "\ns,A0,1") == {"same": 2, "new": 1}
    assert sender.scores() == "010.51"


def test_a_mark_that_is_corrected_in_an_undated_file_keeps_its_place(sender):
    sender.send(rows(s="100000", t="101010"))
    sender.send(rows(s="111111"))
    assert sender.send(rows(s="000000", t="101010")) == {"same": 11, "corrected": 1}
    assert sender.scores() == "000000111111"


def test_a_named_or_dated_sitting_is_that_sitting_whatever_its_rows_say(sender):
    for options in ({"sitting": "first"}, {"sitting": "second"}):
        assert sender.send(rows(s="00"), **options) == {"new": 2}
    assert sender.send(rows(s="111"), sitting="first") == {"corrected": 2, "new": 1}
    assert sender.scores() == "11100"
    for date, marks in (
        ("2026-05-04", "000000"),
        ("2026-01-14", "000000"),
        ("14 Jan 2026", "111111"),
    ):
        sender.send(matrix(t=marks), date=date)
    assert sender.scores("t") == "111111000000"


@pytest.mark.parametrize("id_", ["", "a1"])
def test_a_dated_mark_is_corrected_either_way_and_not_by_an_older_file(anywhere, id_):
    text = f"student,item,correct,answered_at,id\ns,A0,{{}},2026-01-14 09:00,{id_}"
    for mark in "1010":
        anywhere.send(text.format(mark))
        assert anywhere.scores() == mark
    assert anywhere.send(text.format(1), saved=1_700_000_000) == {"outranked": 1}
    assert anywhere.scores() == "0"


def test_a_file_does_not_undo_a_void_or_a_regrade_by_hand(sender):
    text = "student,item,correct,answered_at,id\ns,A0,1,2026-01-14,a\ns,A1,1,2026-01-14,b"
    sender.send(text)
    by_hand = {"course": sender.course, "revision": 1, "answered_at": "2026-01-14T00:00:00Z"}
    sender.client.submit(
        [answer(id="a", voided=True, **by_hand), answer("A1", id="b", score=0.5, **by_hand)]
    )
    assert sender.send(text) == {"outranked": 2}
    assert sender.scores() == "0.5"


def test_marks_that_a_new_key_set_aside_count_again_once_their_file_is_sent_again(sender):
    def publish(key, replaces):
        table = bank(8).with_columns(key=pl.lit(key)).write_csv().encode()
        sender.client.publish_course(
            sender.course, table, format="csv", replaces=replaces, confirm=True
        )

    publish("a", 1)
    sender.send(rows(s="10"))
    publish("b", 2)
    assert len(sender.client.profile(sender.course, "s")["set_aside"]) == 2
    sender.send(rows(s="10"))
    assert sender.client.profile(sender.course, "s")["set_aside"] == {}


def test_a_sitting_that_0_4_sent_is_not_stored_again(sender):
    fields = {"course": sender.course, "undated": True}
    sender.client.submit([answer(f"A{n}", n, id=f"{'f' * 16}-{n:09}", **fields) for n in range(2)])
    assert sender.send(rows(s="11")) == {"same": 2}


def test_a_token_that_cannot_read_learns_nothing_and_can_still_resend_and_correct(sender, server):
    token = server.run(
        "token", "--scope", "submit", "--scope", "author", "--course", sender.course
    ).stdout.strip()
    file = sender.folder / "a.csv"

    def send(text, *options):
        file.write_text(text)
        return server.run("send", file, "--token", token, "--url", server.address["http"], *options)

    sender.send(rows(s="01"))
    done = send(rows(t="1", s="01"))
    assert (
        "this token may not read them" in done.stderr and "1 accepted, 2 duplicate" in done.stdout
    )
    dated = "student,item,correct,answered_at\nu,A0,{},2026-01-14"
    send(dated.format(1))
    send(dated.format(0), "--corrected")
    assert (sender.scores(), sender.scores("u")) == ("01", "0")


def test_the_command_shows_how_it_read_a_file_before_it_keeps_anything(sender, server):
    (file := sender.folder / "a.csv").write_text("Student,A0,A1\ns,3,4\nt,1,9\nAverage,2,4")
    options = ("--course", sender.course, "--out-of", "4", "--missing", "9")
    assert server.run("send", file, *options, "--dry-run").stderr.splitlines()[-4:] == [
        "Layout: a matrix, with a column for each of 2 items",
        "Columns: student from 'Student'",
        "Cells: marks out of 4",
        "Answers: 3 new, 0 already there, 1 skipped, 0 with problems",
    ]
    assert sender.scores() == ""
    server.run("send", file, *options)
    assert "0 new, 3 already there" in server.run("send", file, *options).stderr


def test_a_quizs_numbers_are_a_guess_once_and_then_belong_to_that_quiz(sender):
    sender.course += " quiz"
    sender.client.publish_course(sender.course, b"item,path\nQ1,A\nQ2,A", format="csv")
    report = "Email address,State,Completed,Q. 1 /1,Q. 2 /1\ns,Finished,2026-01-14,1,0"
    sender.client.pin(sender.course)
    with pytest.raises(knowtree.KnowtreeError, match="--by-position"):
        sender.send(report, quiz="Quiz 1")
    sender.client.pin(sender.course, False)
    assert sender.send(report, quiz="Quiz 1") == {"new": 2}
    with pytest.raises(knowtree.KnowtreeError, match="no item for its question"):
        sender.send(report, quiz="Quiz 2")


def test_a_mended_file_of_labels_or_grades_adds_only_what_it_lacked(anywhere):
    labels = "student,node,mastered\ns,T > A,no\ns,T > B,{}"
    anywhere.send(labels.format("?"), "label")
    anywhere.send("student,node,mastered\ns,T > A,yes", "label")
    assert anywhere.send(labels.format("no"), "label") == {"same": 1, "new": 1}
    who = anywhere.course
    grades = f"student,course,grade,graded_at\n{who},a,{{}},Fall 2020\n{who},b,50,"
    anywhere.send(grades.format(90), "grade")
    assert anywhere.send(grades.format(40), "grade") == {"same": 1, "corrected": 1}


def test_an_earlier_file_of_grades_puts_them_back_unless_it_is_mended_or_stale(anywhere):
    def send(first, second, third="", saved=None):
        text = f"student,a,b,c\n{who}1,{first},70,55\n{who}2,{second},40,{third}\n"
        return anywhere.send(text, "grade", saved=saved or time.time() + 1)

    def standing():
        query = HeldQuery(kind="grade", students=[f"{who}1", f"{who}2"])
        grades = sorted(anywhere.client.held(query)[0], key=lambda grade: grade.time)
        latest = {grade.student: grade.grade for grade in grades if grade.course == "a"}
        return [latest[student] for student in query.students]

    who = anywhere.course
    send(60, 50)
    send(80, 90)
    assert send(60, 50, saved=1_780_000_000) == {"same": 3, "outranked": 2}
    assert standing() == ["80", "90"]
    assert send(60, 50) == {"same": 3, "restored": 2}
    assert standing() == ["60", "50"]
    assert send(60, 50) == {"same": 5}
    assert send(80, 90) == {"same": 3, "restored": 2}
    assert send(60, 50, 45) == {"same": 3, "outranked": 2, "new": 1}
    assert standing() == ["80", "90"]


def test_a_class_list_dated_today_beats_this_mornings_and_an_older_one_says_so(anywhere):
    dated = "student,group,enrolled_at\ns,{},{:%Y-%m-%d}"
    anywhere.send("student,group\ns,A", "enrolment")
    assert anywhere.send(dated.format("B", datetime.now(UTC)), "enrolment") == {"new": 1}
    last_week = datetime.now(UTC) - timedelta(days=7)
    assert anywhere.send(dated.format("C", last_week), "enrolment") == {"outranked": 1}
    assert anywhere.groups() == ["B"]


def test_an_enrolment_that_is_dated_ahead_loses_to_a_later_transfer(anywhere):
    def enrol(group, hours):
        when = datetime.now(UTC) + timedelta(hours=hours)
        fields = {"course": anywhere.course, "student": "s", "groups": [group], "enrolled_at": when}
        anywhere.client.submit([event := knowtree.Enrolment(id=group, **fields)])
        return event

    ahead = enrol("A", 5)
    enrol("B", 0)
    anywhere.client.submit([ahead])
    assert anywhere.groups() == ["B"]


def test_an_undated_event_and_its_copy_give_one_result_in_either_order(anywhere):
    for student, minutes in (("s", (0, 2)), ("t", (2, 0))):
        whose = {"course": anywhere.course, "student": student}
        copies = [answer("A0", minute, id="copied", undated=True, **whose) for minute in minutes]
        anywhere.client.submit([*copies, answer("A0", 1, correct=False, **whose)])
    assert anywhere.scores("s") == anywhere.scores("t") == "10"
