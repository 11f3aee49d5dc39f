"""The sizes past which input is refused."""

from datetime import timedelta

from knowtree.errors import KnowtreeError, LimitError

EVENT_BYTES = 64 * 1024
REQUEST_EVENTS = 10_000
REQUEST_BYTES = 16 * 1024 * 1024
MODEL_BYTES = 128 * 1024 * 1024
TABLE_CELLS = 20_000_000
TABLE_CELLS_A_BYTE = 100
TABLE_COLUMNS = 100_000
WORKBOOK_BYTES = 512 * 1024 * 1024
WORKBOOK_MEMORY = 512 * 1024 * 1024
WORKBOOK_MEMORY_A_BYTE = 6
XML_TAGS = 10_000_000
XML_DEPTH = 200
ID_LENGTH = 256
TREE_DEPTH = 64
COURSE_NODES = 500_000
STUDENT_ANSWERS = 100_000
ITEM_ELEMENTS = 60
ITEM_COMPETENCIES = 8
ITEM_OPTIONS = 26
ITEM_TEXT = 65_536
REQUEST_ITEMS = 1000
REQUEST_PROFILES = 100
BATCH_ITEMS = 64
WAITING_ITEMS = 10_000
TEXTBOOK_BYTES = 128 * 1024 * 1024
BUNDLE_BYTES = 4 * 1024**3
GRADE_COURSES = 1000
GRADE_CELLS = 100_000_000
GRADE_TEXT = 64
UPLOAD_BYTES = 1024**3
JOB_BYTES = 256 * 1024
WAITING_JOBS = 10_000
TRAINING_EVENTS = 5_000_000
HELD_STUDENTS = 5000
CLASS_STUDENTS = 10_000
CLASS_ANSWERS = 5_000_000
CLASS_COLUMNS = 200
REPORT_VERDICTS = 2_000_000
PROGRESS_CELLS = 200_000
PAPER_ITEMS = 1000
PARALLEL_PAPERS = 20
ASSEMBLY_SECONDS = 60
REFERENCE_COHORTS = 50
STUDENT_GROUPS = 20
LEVELS = 31
WAITING_EVENTS = 100_000
CLOCK_SKEW = timedelta(days=1)


def check_event(content: bytes) -> None:
    if len(content) > EVENT_BYTES:
        raise LimitError(f"the event is over {EVENT_BYTES:,} bytes")


def check_events(events: int) -> None:
    if events > REQUEST_EVENTS:
        raise LimitError(f"a request has at most {REQUEST_EVENTS:,} events, not {events:,}")


def check_table(source: object, rows: int, columns: int, size: int) -> None:
    """Refuse a table whose rectangle is out of all proportion to its file's `size` in bytes."""
    if columns > TABLE_COLUMNS:
        raise LimitError(f"{source} has over {TABLE_COLUMNS:,} columns")
    if rows * columns > max(TABLE_CELLS, TABLE_CELLS_A_BYTE * size):
        raise LimitError(
            f"{source} spans {rows:,} rows by {columns:,} columns, which is too many cells for a "
            "file of its size; save it as CSV with a row for each value"
        )


def check_id(id_: str, kind: str) -> None:
    if not 0 < len(id_) <= ID_LENGTH:
        raise KnowtreeError(f"a {kind} id has 1 to {ID_LENGTH} characters")


def check_items(items: int, most: int = REQUEST_ITEMS) -> None:
    if items > most:
        raise LimitError(f"a request has at most {most:,} items, not {items:,}")


def full_student() -> str:
    return f"the student is at the limit of {STUDENT_ANSWERS:,} such events"


def check_request(size: int, limit: int = REQUEST_BYTES) -> None:
    if size > limit:
        most = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit:,} bytes"
        raise LimitError(f"this request may have at most {most}")
