"""Every way of publishing merges, shows its changes, and asks before answers stop counting."""

import grpc
import pytest

from knowtree.v1 import catalog_pb2, catalog_pb2_grpc
from tests.builders import event

TABLE = "item,path,key,options\nq1,A,{},a|b\nq2,A,a,a|b\n"
UNRELATED = "item,path\nx,B\n"


@pytest.fixture
def course(server, request):
    id_ = f"publishing/{request.node.name}"
    server.put("course", TABLE.format("a"), course=id_, format="csv").raise_for_status()
    server.submit([event("q1", course=id_, response="b")])
    return id_


@pytest.fixture
def publish(server, course, tmp_path):
    def run(text, *options, name="course.csv", **how):
        (file := tmp_path / name).write_text(text)
        return server.run("publish", file, "--course", course, *options, **how)

    return run


def scores(server, course):
    return [
        each["score"] for each in server.get("explanation", course=course, student="s")["answers"]
    ]


def test_a_table_with_no_key_column_keeps_the_keys(server, course, publish):
    bare = "item,path\nq1,A\nq2,A\n"
    reply = server.put("course", bare, course=course, format="csv", replaces=1).json()
    assert (reply["course_version"], reply["notes"]) == (1, [])
    assert "note: new items: 'q3'" in publish(bare + "q3,A").stderr
    assert scores(server, course) == [0]
    assert server.submit([event("q2", course=course, response="a")])[0]["status"] == "accepted"


@pytest.mark.parametrize(
    ("name", "text", "loss"),
    [
        ("course.csv", UNRELATED, "their item is removed: 1, on 'q1'"),
        (
            "course.yaml",
            "competencies: [{name: A, items: [q1, q2]}]",
            "for want of a key: 'q1', 'q2'",
        ),
    ],
)
def test_the_command_stops_answers_counting_only_with_consent(
    server, course, publish, name, text, loss
):
    refused = publish(text, name=name, check=False).stderr
    assert loss in refused and "--yes" in refused
    assert loss in publish(text, "--dry-run", "--yes", name=name).stderr
    assert scores(server, course) == [0]
    publish(text, "--yes", name=name)
    assert scores(server, course) != [0]


def test_a_stale_file_does_not_undo_a_key_correction(server, course, publish):
    server.put("course", TABLE.format("b"), course=course, format="csv", replaces=1)
    stale = TABLE.format("a") + "q3,A,,"
    assert "as in an out-of-date file: 'q1'" in publish(stale, check=False).stderr
    assert scores(server, course) == [1]
    publish(stale, "--replaces", "2")
    assert scores(server, course) == [0]


def test_http_and_grpc_preview_and_need_consent_alike(server, course):
    query = {"course": course, "format": "csv"}
    preview = server.http.post("course/preview", content=UNRELATED, params=query).json()
    assert "items that are removed: 'q1', 'q2'" in preview["notes"] and len(preview["losses"]) == 1
    assert server.put("course", UNRELATED, replaces=1, **query).status_code == 428
    with grpc.insecure_channel(server.address["grpc"]) as channel:
        catalog, fields = (
            catalog_pb2_grpc.CatalogStub(channel),
            query | {"file": UNRELATED.encode()},
        )
        shown = catalog.PreviewCourse(
            catalog_pb2.PreviewCourseRequest(**fields), metadata=server.metadata
        )
        assert shown == catalog_pb2.Preview(**preview)
        change = catalog_pb2.PublishCourseRequest(replaces=1, **fields)
        with pytest.raises(grpc.RpcError, match="FAILED_PRECONDITION"):
            catalog.PublishCourse(change, metadata=server.metadata)
        assert scores(server, course) == [0]
        change.confirm = True
        assert catalog.PublishCourse(change, metadata=server.metadata).course_version == 2
