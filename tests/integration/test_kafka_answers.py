"""The `answers` topic, as a platform's producer uses it."""

import csv
import io
import json
import time
from functools import partial

import pytest
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from google.protobuf.json_format import Parse

import knowtree
from knowtree.errors import NotFoundError, UnavailableError
from knowtree.v1 import ingest_pb2, mastery_pb2
from tests.builders import EXAMPLE, event
from tests.chaos.faults import refusing

PROTOBUF = [("content-type", b"application/x-protobuf")]


@pytest.fixture
def client(services):
    with services.client() as opened:
        yield opened


@pytest.fixture
def course(client, request):
    client.publish_course(request.node.name, EXAMPLE.read_bytes())
    return request.node.name


@pytest.fixture
def value(course):
    return lambda *given, **fields: json.dumps(event(*given, course=course, **fields)).encode()


@pytest.fixture
def answered(services, client, course):
    def items():
        services.settle()
        nodes = client.profile(course, "s")["nodes"]
        return {node["node"] for node in nodes if node["kind"] == "item" and node["answers"]}

    return items


def listed(services):
    csv.field_size_limit(2**22)
    rows = csv.DictReader(io.StringIO(services.run("rejected", "list").stdout))
    return {row["source"]: row for row in rows}


def test_each_bad_record_is_set_aside_with_its_reason_and_its_neighbours_count(
    services, value, answered
):
    good = value("fp-1")
    bad = {
        "Invalid JSON": (b'{"id": ', []),
        "invalid unicode": (good.replace(b'"s"', b'"\xff"'), []),
        "no value": (None, []),
        "application/x-protobuf, not ''": (good, [("content-type", None)]),
        "application/x-protobuf, not '\N{REPLACEMENT CHARACTER}'": (
            good,
            [("Content-Type", b"\xff")],
        ),
        "finite number": (value("fp-1", score=float("nan")), []),
        "unknown item 'nope'": (value("nope"), []),
        "over 65,536 bytes": (value("fp-1", response="x" * 900_000), []),
        "in the future": (value("fp-1", answered_at="2999-01-01T00:00:00Z"), []),
        "not a protobuf": (good, PROTOBUF),
        "recursion limit": (b'{"response":' + b"[" * 30_000, []),
        "object": (b"[]", []),
    }
    items, sources = [f"{c}-{n}" for c in ("bis", "rk") for n in range(1, 7)], {}
    send = partial(services.platform.produce, partition=0, key=b"any key")
    for item, (reason, (content, headers)) in zip(items, bad.items(), strict=True):
        [sources[reason]] = send([content], headers=headers)
        send([value(item)], headers=[("trace", b"\xff\x00"), ("empty", None)])
    assert answered() == set(items)
    kept = {record.key.decode(): record for record in services.platform.read("rejected")}
    shown = listed(services)
    for reason, source in sources.items():
        assert kept[source].value == (bad[reason][0] or b"")
        assert reason in shown[source]["reason"]


def test_a_header_whose_name_is_not_utf_8_does_not_stop_the_partition(services, value, answered):
    class Name(str):
        def encode(self, *_):
            return b"\xff\xfe"

    async def send(producer, topic):
        batch = producer.create_batch()
        batch._builder = _DefaultRecordBatchBuilderPy(2, 0, 0, -1, -1, 0, 2**16)
        for item, headers in (("bis-1", []), ("bis-2", [(Name("x"), b"")]), ("bis-3", [])):
            batch.append(timestamp=None, key=None, value=value(item), headers=headers)
        await (await producer.send_batch(batch, topic, partition=1))

    services.platform.produce_as(send)
    assert answered() == {"bis-1", "bis-2", "bis-3"}


def test_protobuf_a_byte_order_mark_and_every_compression_are_read(services, value, answered):
    message = Parse(value("bis-1", response=1.5), ingest_pb2.Answer())
    services.platform.produce([message.SerializeToString()], headers=PROTOBUF)
    text = [("content-type", b"application/json; charset=utf-8")]
    services.platform.produce([b"\xef\xbb\xbf" + value("bis-2")], headers=text)
    for n, codec in enumerate(("gzip", "snappy", "lz4", "zstd"), 3):
        content = value(f"bis-{n}") + b" " * 1000
        services.platform.produce_as(
            lambda producer, topic, content=content: producer.send_and_wait(topic, content),
            compression_type=codec,
        )
    assert answered() == {f"bis-{n}" for n in range(1, 7)}


def test_an_aborted_transaction_does_not_count_or_leave_a_lag(services, value, answered):
    async def send(producer, topic):
        for item, end in (
            ("rk-1", producer.commit_transaction),
            ("rk-2", producer.abort_transaction),
        ):
            await producer.begin_transaction()
            await producer.send_and_wait(topic, value(item))
            await end()

    services.platform.produce_as(send, transactional_id="platform")
    assert answered() == {"rk-1"}


def test_an_answer_just_after_its_course_is_published_is_taken_by_any_replica(services, client):
    other, rejected = services.of("ingest")[1], len(services.platform.read("rejected"))
    for n in range(30):
        client.publish_course(id_ := f"new {n}", EXAMPLE.read_bytes())
        receipt = other.http.post("answers", json=event("bis-1", course=id_)).json()
        services.platform.produce([json.dumps(event("bis-2", course=id_)).encode()])
        profile = client.profile(id_, "s", after=receipt["position"], node="bis-1")
        assert (profile["course_version"], profile["nodes"][0]["answers"]) == (1, 1)
    services.settle()
    assert len(services.platform.read("rejected")) == rejected


def test_a_position_that_the_log_lacks_is_refused(client, course):
    with pytest.raises(NotFoundError, match="no position"):
        client.profile(course, "s", after=10**9)


def test_a_profile_can_be_had_again_as_of_its_versions_and_position(services, client, course):
    def submit(item):
        return client.submit([knowtree.Answer(**event(item, course=course))])[0]["position"]

    then = client.profile(course, "s", after=submit("bis-1"))
    client.publish_course(
        course, EXAMPLE.read_bytes().replace(b"Bisection", b"Halving"), replaces=1
    )
    after = submit("bis-2")
    assert client.profile(course, "s", after=after)["course_version"] == 2
    basis = {name: then[name] for name in then.keys() - {"nodes", "set_aside"}}
    assert (
        services.of("belief")[0].http.get("profile", params=basis | {"after": after}).json() == then
    )


def test_an_outage_is_waited_out_and_rejects_nothing(services, client, course, value, answered):
    with refusing(services, "evidence"):
        [source] = services.platform.produce([value("bis-1")])
        with pytest.raises(UnavailableError):
            client.submit([knowtree.Answer(**event("bis-2", course=course))])
        assert services.survey().unread == 1
    assert answered() == {"bis-1"} and source not in listed(services)


def test_a_score_that_waited_through_a_key_correction_is_set_aside(
    services, client, course, value, answered
):
    corrected = EXAMPLE.read_bytes().replace(b"key: 1.5", b"key: 2.5", 1)
    with refusing(services, "evidence"):
        services.platform.produce([value("bis-1", id="before")])
        time.sleep(0.05)
        client.publish_course(course, corrected, replaces=1, confirm=True)
    assert answered() == set() and client.profile(course, "s")["set_aside"] == {"before": "bis-1"}
    query = {"course": course, "item": "bis-1"}
    assert services.of("ingest")[1].http.get("set-aside", params=query).json()["answers"] == [
        {"student": "s", "id": "before", "item": "bis-1"}
    ]
    services.platform.produce([value("bis-1", id="before")])
    assert answered() == {"bis-1"}


def test_a_redrive_takes_what_now_passes_and_leaves_the_rest(
    services, client, course, value, answered
):
    unlabelled = Parse(value("bis-1"), ingest_pb2.Answer()).SerializeToString()
    late, never, binary = services.platform.produce([value("late"), value("never"), unlabelled])
    services.settle()
    client.publish_course(
        course, EXAMPLE.read_bytes().replace(b"bis-6", b"late"), replaces=1, confirm=True
    )
    done = services.run("rejected", "redrive", late, never, check=False)
    assert "1 cleared, 1 still rejected" in done.stdout and "'never'" in done.stderr
    services.run("rejected", "redrive", binary, "--as", "protobuf")
    assert answered() == {"late", "bis-1"}
    assert {late, never, binary} & listed(services).keys() == {never}
    assert "no rejected event" in services.run("rejected", "redrive", late, check=False).stderr


def test_a_record_written_straight_to_the_log_is_set_aside(services, value, answered):
    [source] = services.platform.produce([value("bis-1")], "evidence", key=b"k")
    services.platform.produce([b'{"type": "published"}', b"\xff"], "catalog")
    assert answered() == set() and "only ingest" in listed(services)[source]["reason"]


def test_a_mastery_event_names_its_model_and_fits_its_proto(services, course, value):
    services.platform.produce([value("bis-1")])
    services.settle()
    events = [Parse(r.value, mastery_pb2.Mastery()) for r in services.platform.read("mastery")]
    [own] = [each for each in events if each.course == course]
    assert (own.student, own.course_version, own.parameter_version) == ("s", 1, 0)
    assert [node.kind for node in own.nodes] == ["topic", "topic", "competency", "item"]


def test_a_change_that_moves_no_verdict_publishes_nothing(services, client, course, value):
    services.platform.produce([value("bis-1"), value("rk-1", student="t")])
    services.settle()
    before = len(services.platform.read("mastery"))
    client.publish_course(
        course, EXAMPLE.read_bytes().replace(b"rk-1", b"rk-new"), replaces=1, confirm=True
    )
    services.settle()
    events = [json.loads(record.value) for record in services.platform.read("mastery")]
    swept = [e for e in events if e["course"] == course and e["course_version"] == 2]
    assert len(events) == before + 1 and [(e["student"], e["complete"]) for e in swept] == [
        ("t", True)
    ]


def test_stopping_commits_what_was_done(services, value):
    services.platform.produce([value("bis-1", n) for n in range(3000)])
    services.scale(ingest=0, belief=0)
    unread, partitions = services.survey()
    assert all(each.applied == each.published for each in partitions)
    services.scale(ingest=2, belief=1)
    after = services.settle().partitions
    assert sum(each.duplicates for each in after) == sum(each.duplicates for each in partitions)
    assert sum(each.end for each in after) == sum(each.end for each in partitions) + unread
