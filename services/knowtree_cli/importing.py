"""The command that makes a course from other systems' files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from knowtree_cli.options import check_output
from knowtree_cli.reading import ANY_TABLE, QUIZZES, reads

if TYPE_CHECKING:
    from knowtree.formats.tables.source import Reading


@reads(*ANY_TABLE, *QUIZZES)
def import_(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Moodle XML, GIFT, QTI, CASE, quiz reports, courses."),
    ],
    out: Annotated[Path, Option(help="Write the course here, as YAML.")],
    course: Annotated[str | None, Option(help="Its id; by default, that file's name.")] = None,
    numbers: Annotated[
        bool, Option("--numbers", help="Name Moodle's questions by number, as its xAPI does.")
    ] = False,
    *,
    reading: Reading,
) -> None:
    """Make a course from question banks, under a CASE framework if one is given."""
    from knowtree.errors import KnowtreeError
    from knowtree.formats.files.course_writer import dump_yaml
    from knowtree.formats.files.courses import import_course
    from knowtree.formats.tables.source import Source
    from knowtree.formats.tables.writer import replacing
    from knowtree_cli import display

    check_output(out, *files, kind=".yaml")
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise KnowtreeError("the course is written as YAML; name a .yaml file")
    sources = [Source(file, reading) for file in files]
    made, notes = import_course(sources, course or out.stem, numbers=numbers)
    with replacing(out) as file:
        file.write(dump_yaml(made))
    for note in (
        notes if made.items else [*notes, "it has no items yet; add them before you use it"]
    ):
        display.note(note)
    display.say(
        f"Wrote {len(made.items):,} items, {len(made.keys):,} with keys, "
        f"under {len(made.branches) - 1:,} topics and competencies, to {out}"
    )
