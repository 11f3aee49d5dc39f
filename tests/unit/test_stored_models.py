import json

import pytest

import knowtree
from knowtree.errors import KnowtreeError
from knowtree.formats.files.stored import dump_model, parse_model
from tests.builders import EXAMPLE

PILOT = knowtree.simulate(EXAMPLE, 20)
MODEL = knowtree.fit(EXAMPLE, PILOT.answers, labels=PILOT.labels).model


def test_a_saved_model_opens_the_same(tmp_path):
    knowtree.save(MODEL, tmp_path / "model")
    assert knowtree.load(tmp_path / "model") == MODEL


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 9, "format version 9"),
        (["course", "nodes", -1, 5], [-1], "damaged at node"),
        (["course", "nodes", -1, 5], [1], "has no competency"),
        (["course", "nodes", 3, 3], 999, "damaged at node 3"),
        (["course", "nodes", -1, 3], 0, "has no competency"),
        (["parameters", "items", "bis-1", 1], -1, "damaged: items.bis-1"),
        (["parameters", "levels"], 5, "must rise through 5 levels"),
        (["parameters", "branches", "Calculus", 6, 0], 0, "damaged"),
    ],
)
def test_a_damaged_model_is_refused(path, value, message):
    part = document = json.loads(dump_model(MODEL))
    for step in path[:-1]:
        part = part[step]
    part[path[-1]] = value
    with pytest.raises(KnowtreeError, match=message):
        parse_model(json.dumps(document).encode(), "model")


def test_a_cut_off_model_is_refused():
    with pytest.raises(KnowtreeError, match="damaged"):
        parse_model(dump_model(MODEL)[:-100], "model")
