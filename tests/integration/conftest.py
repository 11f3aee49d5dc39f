from functools import partial

import pytest

from tests.builders import EXAMPLE, event


@pytest.fixture
def course(server, request):
    """The example course, published under an id of this test's own."""
    id_ = f"{request.module.__name__}/{request.node.name}"[-200:]
    server.put("course", EXAMPLE.read_bytes(), course=id_).raise_for_status()
    return id_


@pytest.fixture
def answer(course):
    return partial(event, course=course)
