"""The commands that change one item, or the state of a course, on a server."""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from knowtree.errors import quoted
from knowtree_cli.consent import asking_for_yes
from knowtree_cli.deleting import Wait, Yes, ask, wait_for_deleting
from knowtree_cli.options import DATA, CourseId, Data, Token, Url

courses = Typer(help="List, close, archive or delete courses.", no_args_is_help=True)
Course = Annotated[str, Argument(metavar="COURSE")]


@courses.command("list")
def list_courses(data: Data = DATA, url: Url = None, token: Token = None) -> None:
    """Show each course with its versions and its state."""
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    with connect(data, url, token) as server:
        found = server.courses(archived=True).values()
    rows = [
        (
            each["course"],
            str(each["course_version"]),
            str(each["parameter_version"]),
            each["state"] + ", pinned" * each["pinned"],
        )
        for each in found
    ]
    display.show_table(["course", "version", "parameter version", "state"], rows)


def _add_state_command(name: str, state: Literal["open", "closed", "archived"], does: str) -> None:
    @courses.command(name, help=does)
    def set_state(course: Course, data: Data = DATA, url: Url = None, token: Token = None) -> None:
        from knowtree_cli import display
        from knowtree_cli.connection import connect

        with connect(data, url, token) as server:
            server.set_state(course, state)
        display.say(f"Course {quoted(course)} is {state}.")


_add_state_command("close", "closed", "Refuse new answers. Corrections are still taken.")
_add_state_command("archive", "archived", "Refuse every event and change. It can still be read.")
_add_state_command("open", "open", "Take answers and changes again.")


@courses.command()
def delete(
    course: Course,
    yes: Yes = False,
    wait: Wait = 600,
    data: Data = DATA,
    url: Url = None,
    token: Token = None,
) -> None:
    """Delete an archived course with all its events. Its id is refused for ever."""
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    with connect(data, url, token) as server:
        if not yes:
            ask(f"Delete {quoted(course)}, with every answer in it, for good?", "deleting a course")
        wait_for_deleting(lambda: server.delete_course(course), wait, "the course is gone")
    display.say(f"Deleted {quoted(course)}. `knowtree clear-artifacts` removes its files.")


def clear_artifacts(
    yes: Annotated[bool, Option("--yes", help="Delete them, and do not only list them.")] = False,
    data: Data = DATA,
    url: Url = None,
    token: Token = None,
) -> None:
    """List or delete the stored files that no course or model refers to."""
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    with connect(data, url, token) as server:
        names = server.clear_artifacts(confirm=yes)
    for name in names:
        display.say(name)
    if yes:
        display.say(f"Deleted: {len(names):,}.")
    else:
        display.say(f"Unused and over a day old: {len(names):,}. --yes deletes them.")


def edit_item(
    item: Annotated[str, Argument(metavar="ITEM")],
    course: CourseId = None,
    status: Annotated[
        Literal["live", "field_test", "retired"] | None,
        Option(help="A field test counts in no verdict."),
    ] = None,
    competency: Annotated[
        list[str] | None, Option(help="Each that it tests. A new item needs one.")
    ] = None,
    key: Annotated[list[str] | None, Option(help="Repeat it to accept either option.")] = None,
    option: Annotated[list[str] | None, Option(help="Repeat it for each.")] = None,
    type_: Annotated[
        Literal["choice", "choices", "number", "text"] | None, Option("--type")
    ] = None,
    tolerance: Annotated[float | None, Option(help="For a number.")] = None,
    element: Annotated[str, Option(help="The one whose key it is, among several.")] = "",
    name: str = "",
    stem: Annotated[str | None, Option(help="The question's text.")] = None,
    yes: Annotated[bool, Option("--yes", help="Even if answers stop counting.")] = False,
    data: Data = DATA,
    url: Url = None,
    token: Token = None,
) -> None:
    """Add, change or retire one item. What is not given stays as it is."""
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    with connect(data, url, token) as server, asking_for_yes():
        published = server.put_item(
            course or server.only_course(),
            item,
            status=status,
            competencies=competency or [],
            key=key or [],
            options=option or [],
            type=type_,
            tolerance=tolerance,
            element=element,
            name=name,
            details={} if stem is None else {"stem": stem},
            confirm=yes,
        )
    for note in published["notes"]:
        display.note(note)
    display.say(f"Course {published['course']} is at version {published['course_version']}.")
