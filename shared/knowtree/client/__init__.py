"""A client for the HTTP API, of the embedded server or of the distributed services."""

from knowtree.client.exams import ExamCalls
from knowtree.client.ingest import IngestCalls
from knowtree.client.models import ModelCalls


class Client(IngestCalls, ExamCalls, ModelCalls):
    """See `Session` for its arguments. It may be shared between threads."""
