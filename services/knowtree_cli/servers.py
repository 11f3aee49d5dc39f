"""The commands that run a server."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from knowtree.errors import KnowtreeError
from knowtree.runtime.options import Options
from knowtree_cli.options import (
    DATA,
    BeliefUrl,
    DifficultyUrl,
    ForecastUrl,
    ScoringUrl,
    TrainingUrl,
    Url,
    needs,
)

Host = Annotated[str, Option(envvar="KNOWTREE_HOST", help="The address to bind.")]
Port = Annotated[
    int,
    Option(envvar="KNOWTREE_HTTP_PORT", min=0, max=65535, help="For HTTP; 0 takes any free one."),
]
GrpcPort = Annotated[int, Option(envvar="KNOWTREE_GRPC_PORT", min=0, max=65535, help="For gRPC.")]
CacheMb = Annotated[
    int, Option(envvar="KNOWTREE_CACHE_MB", min=0, help="Memory for active students.")
]
Difficulty = Annotated[
    Path | None,
    Option(envvar="KNOWTREE_DIFFICULTY", help="A model to use in place of the registry's."),
]
Points = Annotated[Path | None, Option(envvar="KNOWTREE_POINTS", help="The same, for points.")]
Threads = Annotated[
    int, Option(envvar="KNOWTREE_THREADS", min=1, max=256, help="For the difficulty model.")
]
Files = Annotated[
    Path | None, Option(envvar="KNOWTREE_FILES", help="The folder whose files a job may read.")
]
Schedule = Annotated[
    str,
    Option(envvar="KNOWTREE_SCHEDULE", help="Jobs to repeat, as in calibration=6h,forecast=1d."),
]


def serve(
    data: Annotated[Path, Option(envvar="KNOWTREE_DATA", help="Where everything is kept.")] = DATA,
    host: Host = "127.0.0.1",
    port: Port = 8470,
    grpc_port: GrpcPort = 8471,
    token: Annotated[
        str | None,
        Option(envvar="KNOWTREE_TOKEN", help="By default, one is made in the data folder."),
    ] = None,
    cache_mb: CacheMb = 512,
    difficulty: Difficulty = None,
    points: Points = None,
    threads: Threads = 1,
    files: Files = None,
    schedule: Schedule = "",
) -> None:
    """Run the embedded server: one process, with HTTP and gRPC, over SQLite."""
    with needs("server"):
        from knowtree_embedded.main import main
    from knowtree_cli import display

    options = Options(
        host, port, grpc_port, cache_mb * 2**20, difficulty, points, threads, files, schedule
    )
    main(data, options, token, display.say, display.progress)


def run(
    service: Annotated[
        Literal["ingest", "belief", "difficulty", "scoring", "forecast", "training", "console"],
        Argument(metavar="ingest|belief|difficulty|scoring|forecast|training|console"),
    ],
    host: Host = "127.0.0.1",
    port: Port = 8470,
    grpc_port: GrpcPort = 8471,
    token: Annotated[
        str | None, Option(envvar="KNOWTREE_TOKEN", help="The same for every replica.")
    ] = None,
    cache_mb: CacheMb = 512,
    difficulty: Difficulty = None,
    points: Points = None,
    threads: Threads = 1,
    files: Files = None,
    schedule: Schedule = "",
    stall_seconds: Annotated[
        float,
        Option(envvar="KNOWTREE_STALL_SECONDS", min=1, help="A stream stuck so long is unhealthy."),
    ] = 120,
    advertised_host: Annotated[
        str,
        Option(
            envvar="KNOWTREE_ADVERTISED_HOST", help="Where ingest reaches this replica of belief."
        ),
    ] = "",
    url: Url = None,
    belief_url: BeliefUrl = None,
    difficulty_url: DifficultyUrl = None,
    scoring_url: ScoringUrl = None,
    forecast_url: ForecastUrl = None,
    training_url: TrainingUrl = None,
) -> None:
    """Run one replica of a service on Kafka and Redis, which KNOWTREE_ variables name."""
    with needs("distributed"):
        program = import_module(f"knowtree_{service}.main")
    if not token:
        raise KnowtreeError("set KNOWTREE_TOKEN to the token that callers must show")
    urls = {
        "ingest": url,
        "belief": belief_url,
        "difficulty": difficulty_url,
        "scoring": scoring_url,
        "forecast": forecast_url,
        "training": training_url,
    }
    options = Options(
        host, port, grpc_port, cache_mb * 2**20, difficulty, points, threads, files, schedule
    )
    program.main(
        options._replace(stall_seconds=stall_seconds, advertised_host=advertised_host, urls=urls),
        token,
    )
