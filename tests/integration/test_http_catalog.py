import pytest

import knowtree
from knowtree.formats.files.stored import dump_model
from tests.builders import EXAMPLE

TEXT = EXAMPLE.read_text()
CORRECTED = TEXT.replace("key: 1.25", "key: 1.75")


@pytest.fixture(scope="module")
def model():
    return dump_model(knowtree.fit(EXAMPLE, knowtree.simulate(EXAMPLE, 40).answers).model)


def versions(response):
    published = response.raise_for_status().json()
    return published["course_version"], published["parameter_version"]


def can_do(server, course, student):
    item = server.profile(course, student)["bis-2"]
    return item["probability"] > 0.5 if item["answers"] else None


def test_a_change_must_name_the_version_that_it_replaces(server, course, model):
    assert versions(server.put("course", TEXT, course=course)) == (1, 0)
    assert server.put("course", CORRECTED, course=course).status_code == 409
    assert versions(server.put("course", CORRECTED, course=course, replaces=1)) == (2, 0)
    assert versions(server.put("course", CORRECTED, course=course, replaces=1)) == (2, 0)
    assert server.put("course", TEXT, course=course, replaces=1).status_code == 409
    assert server.put("model", model, course=course, replaces=1).status_code == 409
    assert versions(server.put("model", model, course=course)) == (2, 1)


def test_a_pinned_course_takes_answers_and_no_changes(server, course, answer, model):
    server.put("pin", course=course)
    assert server.put("model", model, course=course).status_code == 409
    assert "pinned" in server.put("course", CORRECTED, course=course, replaces=1).text
    assert server.submit([answer("bis-1")])[0]["status"] == "accepted"
    server.put("pin", course=course, pinned=False)
    assert versions(server.put("model", model, course=course)) == (1, 1)


def test_a_key_corrected_after_the_exam_regrades_everyone(server, course, answer, model):
    marked = answer("bis-2", student="marked", correct=True)
    server.submit(
        [
            answer("bis-2", student="old", response=1.25, correct=True),
            answer("bis-2", student="new", response="1.75"),
            answer("bis-2", student="manual", response=3, score=1, manual=True),
            answer("bis-2", student="blank", omitted=True),
            marked,
        ]
    )
    students = ["old", "new", "manual", "blank", "marked"]
    assert [can_do(server, course, s) for s in students] == [True, False, True, False, True]

    assert server.put("course", CORRECTED, course=course, replaces=1).status_code == 428
    notes = server.put("course", CORRECTED, course=course, replaces=1, confirm=True).json()["notes"]
    assert notes[0] == "items whose key changes: 'bis-2'" and notes[1].endswith(": 1, on 'bis-2'")
    assert "only its parameters" in server.put("model", model, course=course).json()["notes"][0]
    assert [can_do(server, course, s) for s in students] == [False, True, True, False, None]
    assert server.get("set-aside", course=course, item="bis-2")["answers"] == [
        {"student": "marked", "id": marked["id"], "item": "bis-2"}
    ]
    assert server.get("profile", course=course, student="marked")["set_aside"] == {
        marked["id"]: "bis-2"
    }

    assert server.submit([marked])[0]["status"] == "accepted"
    assert can_do(server, course, "marked") is True
    assert server.get("set-aside", course=course, item="bis-2")["answers"] == []


def test_giving_an_item_its_first_key_is_not_a_correction(server, course, answer):
    def publish(replaces, key):
        table = f"item,path,key\nbis-2,A,{key}\n"
        server.put(
            "course", table, course=course, replaces=replaces, format="csv", confirm=key == "b"
        ).raise_for_status()

    course += " anew"
    publish(0, "")
    server.submit([answer("bis-2", course=course)])
    publish(1, "a")
    assert can_do(server, course, "s") is True
    publish(2, "b")
    assert can_do(server, course, "s") is None


def test_any_past_profile_can_be_had_again(server, course, answer, model):
    server.submit([answer("bis-2", response=1.25)])
    then = server.get("profile", course=course, student="s")
    server.submit([answer("bis-3"), answer("bis-2", voided=True, revision=1)])
    server.put("course", CORRECTED, course=course, replaces=1)
    server.put("model", model, course=course)
    assert server.get("profile", course=course, student="s")["nodes"] != then["nodes"]
    basis = {
        name: then[name]
        for name in ("course", "student", "course_version", "parameter_version", "position")
    }
    assert server.get("profile", **basis) == then


def test_a_rename_keeps_labels_and_parameters(server, course, answer, model):
    server.put("model", model, course=course)
    server.submit([answer("bis-1"), answer("rk-1", correct=False)])
    label = {"id": "1", "course": course, "student": "s", "judged_at": "2026-03-02T09:00:00Z"}
    server.submit([label | {"node": "Calculus > Quadrature", "mastered": False}], "labels")
    before = server.profile(course)
    for replaces in (1, 2):
        renamed = server.put(
            "course",
            TEXT.replace("name: Calculus", "name: Analysis"),
            course=course,
            replaces=replaces,
        )
        assert versions(renamed) == (2, 1)
    after = server.profile(course)
    assert after["Calculus"]["name"] == "Analysis"
    assert [n["probability"] for n in after.values()] == pytest.approx(
        [n["probability"] for n in before.values()]
    )
    assert server.profile(course, node="Analysis") == server.profile(course, node="Calculus")


def test_a_removed_item_keeps_its_answers_inert(server, course, answer):
    server.submit([answer("bis-2")])
    server.put("course", TEXT.replace("bis-2", "bis-9"), course=course, replaces=1, confirm=True)
    assert server.profile(course)["(course)"]["answers"] == 0
    server.put("course", TEXT, course=course, replaces=2)
    assert can_do(server, course, "s") is True


def test_resetting_mastery_makes_a_parameter_version(server, course):
    before = server.profile(course)["Calculus"]["probability"]
    assert versions(server.http.post("reset-mastery", params={"course": course})) == (1, 1)
    assert server.profile(course)["Calculus"]["probability"] != before


def test_a_bad_file_changes_nothing(server, course, model):
    response = server.put("course", "topics:\n- name: a\n  items: [q]", course=course, replaces=1)
    assert (response.status_code, "line 3" in response.text) == (422, True)
    assert server.put("model", model[:-50], course=course).status_code == 422
    assert server.get("profile", course=course, student="s")["course_version"] == 1
