"""A page's table as a file to download."""

import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from urllib.parse import quote

from fastapi import Response

from knowtree.errors import NotFoundError, quoted
from knowtree.formats.tables.sheets import MEDIA_TYPES, write_sheet
from knowtree_console.visit import PageContext

Sheet = tuple[Sequence[str], Iterable[Sequence[object]]]
_NAME_PART = 40


def export(
    visit: PageContext,
    sheets: Mapping[str, Callable[[], Sheet]],
    whose: Mapping[str, str],
    *,
    is_for_upload: bool = False,
) -> Response:
    """The table that the request names, in the format that it names.

    `whose` says what the file is of, such as the course and the class. It goes in the file's name.
    It also goes in further columns, unless the file is to be uploaded again as it is.
    """
    table, format_ = visit["table"], visit["export"]
    if table not in sheets or format_ not in MEDIA_TYPES:
        raise NotFoundError(f"this page has no table {quoted(table)} in {quoted(format_)}")
    header, rows = sheets[table]()
    added = {} if is_for_upload else {k: v for k, v in whose.items() if k not in header}
    out = io.BytesIO()
    write_sheet([*header, *added], ([*row, *added.values()] for row in rows), format_, out)
    name = " - ".join(_fit_for_a_name(part) for part in (table, *whose.values()))
    # RFC 6266, 4.3: filename* holds any text, percent-encoded.
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}.{format_}"
    return Response(out.getvalue(), 200, {"content-disposition": disposition}, MEDIA_TYPES[format_])


def of_class(visit: PageContext) -> dict[str, str]:
    """`whose`, for a table about the class that is shown."""
    return {"course": visit.course, "class": visit.group or "All students"}


def _fit_for_a_name(text: str) -> str:
    return " ".join(re.findall(r"[\w.@-]+", text))[:_NAME_PART]
