"""The command's entry point."""

import gc
import logging
import os
import sys

import typer

from knowtree.errors import KnowtreeError
from knowtree_cli import (
    access,
    courses,
    demo,
    difficulty,
    grades,
    importing,
    items,
    jobs,
    kafka_commands,
    maintenance,
    models,
    offline,
    online,
    papers,
    points,
    privacy,
    reporting,
    servers,
)

app = typer.Typer(
    help="Exact, live diagnosis of what each student knows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(rich_help_panel="To begin")(demo.demo)
for command in (
    *(offline.fit, offline.diagnose, offline.predict),
    *(offline.report, offline.bias, offline.simulate),
):
    app.command(rich_help_panel="From files")(command)
app.command("import", rich_help_panel="From files")(importing.import_)
for name, group in (("scores", reporting.scores), ("paper", papers.paper)):
    app.add_typer(group, name=name, rich_help_panel="Exams")
for name, group in (("difficulty", difficulty.difficulty), ("points", points.points)):
    app.add_typer(group, name=name, rich_help_panel="New items")
app.command(rich_help_panel="New items")(items.items)
app.add_typer(grades.grades, name="grades", rich_help_panel="Grades")
for server_command in (
    *(servers.serve, access.console, access.token, access.withdraw),
    *(
        online.publish,
        courses.edit_item,
        online.send,
        online.profile,
        privacy.export,
        privacy.erase,
    ),
    *(maintenance.doctor, maintenance.backup, maintenance.restore, maintenance.new_markers),
    courses.clear_artifacts,
):
    app.command(rich_help_panel="With a server")(server_command)
for name, group in (("courses", courses.courses), ("jobs", jobs.jobs), ("models", models.models)):
    app.add_typer(group, name=name, rich_help_panel="With a server")
for cluster_command in (servers.run, kafka_commands.status):
    app.command(rich_help_panel="On Kafka and Redis")(cluster_command)
for name, group in (("topics", kafka_commands.topics), ("rejected", kafka_commands.rejected)):
    app.add_typer(group, name=name, rich_help_panel="On Kafka and Redis")


class _Notes(logging.Handler):
    """Looks up stderr each time, because a progress display swaps it."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.INFO:
            from knowtree_cli import display

            display.say(record.getMessage())
        elif (message := record.getMessage()) not in self._said:
            self._said.add(message)
            print(f"note: {message}", file=sys.stderr)


def main() -> None:
    # The work is in numba and polars. BLAS's idle threads would only spin against them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and batches make many objects and few cycles, so collecting often only costs time.
    gc.set_threshold(100_000)
    logging.getLogger("knowtree").addHandler(_Notes())
    try:
        app(prog_name="knowtree")
    except KnowtreeError as error:
        sys.exit(f"error: {error}")
