"""The commands that let someone in, and shut them out again."""

import sys
from typing import Annotated

from typer import Argument, Option

from knowtree.errors import KnowtreeError, explained
from knowtree.storage.folder import DataFolder
from knowtree_cli.options import DATA, ConsoleUrl, Data, Token, Url, needs


def console(
    data: Data = DATA, url: Url = None, console_url: ConsoleUrl = None, token: Token = None
) -> None:
    """Print a link that signs in to the teacher's console, with every scope, for an hour."""
    from knowtree_cli.connection import locate

    with needs("server"):
        from knowtree.runtime.credentials import Credentials
        from knowtree_console.signing import Signer
    address, token = locate(data, console_url or url, token)
    print(Signer(Credentials(token).token).link(address))


def token(
    scope: Annotated[list[str], Option(help="submit, read, teach, author or admin. Repeat it.")],
    course: Annotated[list[str] | None, Option(help="Repeat it, or give '*' for all.")] = None,
    group: Annotated[list[str] | None, Option(help="The same, for read, teach and submit.")] = None,
    student: Annotated[str | None, Option(help="Read this student only.")] = None,
    days: Annotated[float, Option(min=0.0001, max=3650, help="How long it works.")] = 90,
    data: Data = DATA,
    token: Token = None,
) -> None:
    """Print a token with fewer rights than the server's own, which signs it."""
    from pydantic import ValidationError

    from knowtree.runtime.access import Caller, Grant

    with needs("server"):
        from knowtree.runtime.credentials import Credentials, id_of
    lists = {"courses": course or [], "groups": group or []}
    reach = {name: "*" if "*" in ids else ids for name, ids in lists.items()}
    try:
        grant = Grant.model_validate({"scopes": scope, "student": student, **reach})
    except ValidationError as error:
        raise KnowtreeError(explained(error)) from error
    if not (course or "admin" in scope):
        raise KnowtreeError("name its courses with --course, or give --course '*' for all")
    if grant.has("read") and not (group or student or "admin" in scope):
        raise KnowtreeError("say whom it reads: --group NAME, --group '*', or --student ID")
    credentials = Credentials(token or DataFolder(data).read_token())
    signed = credentials.sign(Caller((grant,)), days * 86_400)
    print(signed)
    print(f"note: to end it early, run `knowtree withdraw {id_of(signed)}`", file=sys.stderr)


def withdraw(
    credential: Annotated[
        str, Argument(metavar="[CREDENTIAL]", help="A token, a sign-in link, or the id of either.")
    ] = "",
    subject: Annotated[
        str, Option(help="Or all that the platform has so far issued to this `sub`.")
    ] = "",
    data: Data = DATA,
    url: Url = None,
    token: Token = None,
) -> None:
    """End one token or sign-in, and every console session that was opened with it."""
    from knowtree_cli.connection import connect

    with connect(data, url, token) as server:
        print(f"Withdrew {server.withdraw(credential, subject=subject)}.")
