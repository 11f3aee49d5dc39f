import pytest

from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.storage.artifacts import Artifacts


def test_a_damaged_artifact_is_noticed(tmp_path):
    artifacts = Artifacts(tmp_path)
    name = artifacts.put(b"model")
    assert artifacts.get(name) == Artifacts(tmp_path.as_uri()).get(name) == b"model"
    (tmp_path / name).write_bytes(b"mudel")
    with pytest.raises(UnavailableError, match="damaged"):
        artifacts.get(name)


def test_a_store_that_is_not_a_folder_is_reached_through_fsspec():
    name = Artifacts("memory://bucket/models").put(b"model")
    assert Artifacts("memory://bucket/models").get(name) == b"model"
    with pytest.raises(UnavailableError, match=name):
        Artifacts("memory://bucket/other").get(name)
    with pytest.raises(KnowtreeError, match="nosuch"):
        Artifacts("nosuch://bucket")
