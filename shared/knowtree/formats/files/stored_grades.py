"""The stored form of a grade forecast: JSON with a format name and version."""

from pydantic import ValidationError
from pydantic_core import to_json

from knowtree.errors import KnowtreeError, explained
from knowtree.formats.files.envelope import opened
from knowtree.grades.model import GradeModel

FORMAT, VERSION = "knowtree-grades", 1


def dump_grades(model: GradeModel) -> bytes:
    return to_json({"format": FORMAT, "version": VERSION, "model": model}) + b"\n"


def parse_grades(data: bytes, source: str) -> GradeModel:
    try:
        return GradeModel.model_validate(opened(data, FORMAT, VERSION, source).get("model"))
    except ValidationError as error:
        raise KnowtreeError(f"{source} is damaged: {explained(error)}") from error
