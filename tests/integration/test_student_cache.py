import asyncio
import gc
from contextlib import closing

import knowtree
from knowtree.backends.artifacts import Artifacts
from knowtree.backends.sqlite import SqliteBackend
from knowtree.catalog import Catalog
from knowtree.contracts.queries import ProfileQuery
from knowtree.transport.worker import Worker
from knowtree_belief.students import Students
from tests.builders import EXAMPLE


def test_students_asked_about_once_keep_the_cache_within_its_limit(tmp_path, as_owner):
    course, limit = knowtree.load(EXAMPLE).course, 200_000
    with closing(SqliteBackend(tmp_path / "log")) as backend, Worker() as worker:
        catalog = Catalog(backend, Artifacts(tmp_path))
        catalog.create(course, None, 0)
        students = Students(catalog, backend, backend, worker, limit)
        for n in range(100):
            asyncio.run(students.profile(ProfileQuery(course=course.id, student=f"s{n}")))
        gc.collect()
        beliefs = [each for each in gc.get_objects() if type(each) is knowtree.Belief]
        held = sum(belief.size for belief in beliefs if belief.model.course is course)
    assert limit / 2 < held <= limit
