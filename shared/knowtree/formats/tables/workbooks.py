"""Workbooks: xlsx, xls and ods. No sheet can take more memory than the file's size allows."""

import io
import os
import subprocess
import sys
import zipfile
import zlib

import polars as pl

from knowtree import limits
from knowtree.errors import KnowtreeError, LimitError, listed, quoted
from knowtree.formats.tables import workbook_process
from knowtree.formats.tables.grid import Grid, numbered
from knowtree.formats.tables.header import SEARCHED_ROWS, Wanted
from knowtree.formats.tables.source import Source, notes
from knowtree.formats.tables.strays import without_strays

_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError)
# Each thread's stack would count against the cap.
_ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def read_workbook(source: Source, wanted: Wanted) -> Grid:
    """Read the first sheet whose header names the most fields."""
    try:
        sheets = _sheets(source)
    except _DAMAGE as error:
        raise _unreadable(source) from error
    if not sheets:
        raise _unreadable(source)
    ranks = {
        name: wanted.best_row(sheet.head(SEARCHED_ROWS).rows()) for name, sheet in sheets.items()
    }
    most = max(found for found, _ in ranks.values())
    best, *others = (name for name, (found, _) in ranks.items() if found == most)
    if others and most:
        notes.warning("%s: only the sheet %s was read", source.path, quoted(best))
    sheet, at = sheets[best], ranks[best][1]
    header = [cell or "" for cell in sheet.row(at)] if len(sheet) else []
    return Grid(header, numbered(sheet[at + 1 :], at + 2))


def _sheets(source: Source) -> dict[str, pl.DataFrame]:
    """Every sheet by its name, without any stray cells that would make it too large to hold."""
    content = source.data()
    memory = limits.WORKBOOK_MEMORY + limits.WORKBOOK_MEMORY_A_BYTE * _unpacked_size(
        source, content
    )
    sheets = _opened(source, content, memory)
    if sheets is None and zipfile.is_zipfile(io.BytesIO(content)):
        trimmed, strays = without_strays(content)
        if strays:
            notes.warning("%s: stray cells far out, not read: %s", source.path, listed(strays))
            sheets = _opened(source, trimmed, memory)
    if sheets is None:
        raise LimitError(
            f"{source.path} needs over {memory // 2**20:,} MiB to open; delete any cells far from "
            "its table, or save the table as CSV"
        )
    return sheets


def _unpacked_size(source: Source, content: bytes) -> int:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return len(content)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limits.WORKBOOK_BYTES:
        raise LimitError(
            f"{source.path} unpacks to over {limits.WORKBOOK_BYTES // 2**20} MiB; "
            "save the table as CSV"
        )
    return size


def _opened(source: Source, content: bytes, memory: int) -> dict[str, pl.DataFrame] | None:
    """The sheets, or None if they need more memory than this."""
    done = subprocess.run(
        [sys.executable, "-P", workbook_process.__file__, str(memory)],
        input=content,
        capture_output=True,
        env=os.environ | _ONE_THREAD,
    )
    if done.returncode == workbook_process.UNREADABLE:
        raise _unreadable(source)
    if done.returncode:
        return None
    with zipfile.ZipFile(io.BytesIO(done.stdout)) as archive:
        return {
            member.comment.decode(): pl.read_ipc_stream(archive.read(member))
            for member in archive.infolist()
        }


def _unreadable(source: Source) -> KnowtreeError:
    return KnowtreeError(f"{source.path} is not a workbook that can be read")
