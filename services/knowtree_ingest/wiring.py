"""Adds ingest's calls to a server, whether that is embedded or on Kafka."""

from functools import partial
from typing import NamedTuple

from knowtree.contracts import calls
from knowtree.contracts.events import Answer, Enrolment, Grade, Indirect, Label
from knowtree.runtime.server import Server
from knowtree.runtime.worker import Worker
from knowtree.storage.interfaces import Index, Log, Store
from knowtree.storage.registry import Registry
from knowtree_ingest.administration import Administration
from knowtree_ingest.answer_lines import take_lines
from knowtree_ingest.evidence import Ingest
from knowtree_ingest.held import Holdings
from knowtree_ingest.privacy import Privacy
from knowtree_ingest.publishing import Publishing
from knowtree_ingest.records import Intake
from knowtree_ingest.standard_routes import StandardRoutes
from knowtree_ingest.standards import Standards
from knowtree_ingest.steps import Chooser, Steps


class Storage(NamedTuple):
    """The registry is used on `worker`, and the store on `reader`."""

    registry: Registry
    log: Log
    store: Store
    statements: Index
    worker: Worker
    reader: Worker


def intake_on(storage: Storage, indexer: Worker, linger: float = 0) -> Intake:
    """The index of statements is used on `indexer`."""
    registry, log, store, index, worker, _ = storage
    catalog = registry.catalog
    ingest = Ingest(catalog, log, store, worker, linger)
    return Intake(ingest, Standards(ingest, catalog, index, worker, indexer))


def add_calls(server: Server, storage: Storage, intake: Intake, choose: Chooser) -> None:
    registry, log, store, _, worker, reader = storage
    catalog, administration = registry.catalog, Administration(registry, log, store, worker, reader)
    ingest, routes = intake.ingest, StandardRoutes(intake.standards)
    privacy = Privacy(catalog, log, store, worker, reader)
    server.add(
        {
            calls.SUBMIT_ANSWERS: partial(ingest.submit, Answer),
            calls.SUBMIT_LABELS: partial(ingest.submit, Label),
            calls.SUBMIT_INDIRECT: partial(ingest.submit, Indirect),
            calls.SUBMIT_GRADES: partial(ingest.submit, Grade),
            calls.SUBMIT_ENROLMENTS: partial(ingest.submit, Enrolment),
            calls.ANSWER_AND_NEXT: Steps(ingest, catalog, store, reader, choose).take,
            calls.STREAM_ANSWERS: lambda _, request: take_lines(ingest, request, server.stopping),
            calls.LIST_HELD: Holdings(catalog, log, store, worker, reader).held,
            calls.XAPI_ABOUT: routes.about,
            calls.POST_STATEMENTS: routes.post_statements,
            calls.PUT_STATEMENT: routes.put_statement,
            calls.POST_CALIPER: routes.post_caliper,
            calls.EXPORT_STUDENT: lambda asked: privacy.export(asked.student),
            calls.ERASE_STUDENT: lambda asked: privacy.erase(asked.student, asked.unknown),
            calls.DELETE_COURSE: lambda asked: administration.delete_course(asked.course),
            calls.CLEAR_ARTIFACTS: lambda asked: administration.clear_artifacts(asked.confirm),
            calls.WITHDRAW: administration.withdraw,
        }
    )
    _add_catalog_calls(server, Publishing(catalog, store, worker, reader))


def _add_catalog_calls(server: Server, publishing: Publishing) -> None:
    server.add(
        {
            calls.PUBLISH_COURSE: lambda asked: publishing.publish_course(
                asked.course, asked.file, asked.format, asked.replaces, asked.confirm
            ),
            calls.PREVIEW_COURSE: lambda asked: publishing.preview_course(
                asked.course, asked.file, asked.format
            ),
            calls.PUBLISH_MODEL: lambda asked: publishing.publish_model(
                asked.course, asked.file, asked.replaces
            ),
            calls.GET_MODEL: lambda asked: publishing.model_file(asked.course, asked.parameters),
            calls.RESET_MASTERY: lambda asked: publishing.reset_mastery(
                asked.course, asked.replaces
            ),
            calls.PUT_COHORT: publishing.put_cohort,
            calls.RESEND_MASTERY: lambda asked: publishing.resend_mastery(asked.course),
            calls.PIN: lambda asked: publishing.pin(asked.course, asked.pinned),
            calls.LIST_COURSES: lambda asked: publishing.courses(asked.archived),
            calls.SET_STATE: lambda asked: publishing.set_state(asked.course, asked.state),
            calls.PUT_ITEM: publishing.put_item,
            calls.LIST_SET_ASIDE: lambda asked: publishing.set_aside(asked.course, asked.item),
        }
    )
