"""Writes results so that text stays text and a failure leaves the old file whole."""

import io
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl

from knowtree.errors import KnowtreeError

_ROWS_A_WRITE = 250_000
# A spreadsheet would run these as formulas. A plain negative number is left alone.
_FORMULA = r"^('*[=+@\t\r]|'+-|-.*[^\d.].*|-$)"


def write_csv(chunks: Iterable[pl.DataFrame], out: BinaryIO, *, header: bool = True) -> None:
    for number, chunk in enumerate(chunks):
        texts = [column for column in chunk if column.dtype == pl.String]
        safe = [_guarded(column) for column in texts if column.str.contains(r"^['=+@\t\r-]").any()]
        guarded = chunk.with_columns(safe)
        for at in range(0, len(chunk) or 1, _ROWS_A_WRITE):
            rows = guarded.slice(at, _ROWS_A_WRITE)
            buffer = io.BytesIO()
            # Through a buffer: on a closed pipe or a full disk, polars's own error loses the cause.
            rows.write_csv(buffer, include_header=header and number == at == 0)
            out.write(buffer.getbuffer())


def _guarded(column: pl.Series) -> pl.Series:
    return column.str.replace(f"(?s){_FORMULA}", "'$1")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only once the whole is on disk."""
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as device:
                yield device
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with draft.open("xb") as out:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield out
                out.flush()
                os.fsync(out.fileno())
            draft.replace(target)
            _sync(target.parent)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise KnowtreeError(f"cannot write {path}: {error.strerror or error}") from error


def _sync(folder: Path) -> None:
    """A new name survives a power cut only once its folder is synced, where folders can be."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
