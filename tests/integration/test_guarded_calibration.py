"""A calibration job on a log with bad answers in it. All of them are simulated."""

import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import knowtree
from knowtree import Answer, Client, JobRequest
from knowtree.formats.files.stored import dump_model, parse_model
from knowtree.network.scores import item_statistics
from tests.builders import START
from tests.exam_builders import Truth
from tests.stack.hosts import until

TRUTH = Truth(27)
FIRST, LATER = TRUTH.answers(200, 20, seed=1), TRUTH.answers(400, 20, seed=2)
HARDEST = f"q{TRUTH.difficulty.argmax()}"


@pytest.fixture(scope="module")
def client(server):
    with Client(server.address["http"], server.token) as made:
        yield made


def send(client, course, rows):
    who = {"course": course, "answered_at": START + timedelta(1)}
    client.submit([Answer(id=row["item"], **who, **row) for row in rows.iter_rows(named=True)])


def calibrated(client, course, **settings):
    job = client.start_job(JobRequest(kind="calibration", course=course, settings=settings))
    until(lambda: client.job(job.id).is_over, "the job", 240)
    return client.job(job.id)


def live(client, course):
    return parse_model(client.model_file(course), course)


def changed(before, after):
    was, now = (
        knowtree.diagnose(model, FIRST, items=False)["verdict"] for model in (before, after)
    )
    return (was != now).mean()


def test_bad_sittings_move_no_verdict_and_a_large_change_waits_for_a_person(client, server):
    client.publish_course("guarded", TRUTH.course.write_csv().encode(), format="csv")
    send(client, "guarded", FIRST)
    assert calibrated(client, "guarded").live
    first = live(client, "guarded")

    luck = pl.Series(np.random.default_rng(0).integers(2, size=len(LATER)))
    send(client, "guarded", LATER.with_columns(correct=1))
    send(client, "guarded", LATER.with_columns(student="r" + pl.col("student"), correct=luck))
    job = calibrated(client, "guarded")
    [left_out] = re.findall(r"(\d+) of 1,000 sittings look patterned", job.outcome)
    assert 740 < int(left_out) <= 800
    assert changed(first, live(client, "guarded")) < 0.05
    assert client.profile("guarded", LATER["student"][0])["nodes"][0]["verdict"] == "mastered"

    # Each of these sittings is too short to be told from an honest one.
    brief = TRUTH.answers(3000, 4, seed=3)
    brief = brief.with_columns(correct=(pl.col("item").str.slice(1).cast(pl.Int32) % 9 < 3) * 1)
    before = live(client, "guarded")
    send(client, "guarded", brief)
    job = calibrated(client, "guarded")
    assert not job.live and "verdicts of students with no new answers (" in job.outcome, job.outcome
    assert live(client, "guarded") == before
    metrics = server.http.get(f"{server.address['http']}/metrics").text
    assert 'knowtree_held_total{course="guarded",what="versions"} 1' in metrics
    client.activate("network", job.version, name="guarded")
    assert changed(before, live(client, "guarded")) > 0.05


def test_a_leaked_item_is_held_until_it_is_accepted_and_the_pilot_is_remembered(client):
    pilot = knowtree.fit(TRUTH.course, TRUTH.answers(1500, 20, seed=6)).model
    client.publish_model("leaked", dump_model(pilot))
    send(
        client,
        "leaked",
        LATER.with_columns(correct=pl.when(item=HARDEST).then(1).otherwise("correct")),
    )

    def rate(version):
        client.activate("network", version, name="leaked")
        return item_statistics(live(client, "leaked").network)[0][TRUTH.difficulty.argmax()]

    was = item_statistics(pilot.network)[0][TRUTH.difficulty.argmax()]
    for seed in (7, 8):  # the second time, too few answers are new to show it
        job = calibrated(client, "leaked")
        assert f"keep their parameters: '{HARDEST}' (" in job.outcome
        assert rate(job.version) == pytest.approx(was, abs=0.02)
        assert changed(pilot, live(client, "leaked")) < 0.05
        send(client, "leaked", TRUTH.answers(5, 20, seed=seed))
    assert 1300 < live(client, "leaked").parameters.answers_to("q1") < 1450
    job = calibrated(client, "leaked", accept=[HARDEST])
    assert "drifted" not in job.outcome and rate(job.version) > 0.9
    send(client, "leaked", TRUTH.answers(5, 20, seed=9))
    job = calibrated(client, "leaked")
    assert "drifted" not in job.outcome and rate(job.version) > 0.9
