"""Words a server's request for consent as the command line takes it."""

from collections.abc import Iterator
from contextlib import contextmanager

from knowtree.errors import ConsentError


@contextmanager
def asking_for_yes() -> Iterator[None]:
    """A refusal that tells the caller to set `confirm` names the option --yes instead."""
    try:
        yield
    except ConsentError as error:
        raise ConsentError(str(error).replace("set confirm", "add --yes")) from None
