"""What the console signs with the server's token. Replicas share it, and so keep no state."""

import hashlib
import hmac
import secrets
import time
from typing import Any, NamedTuple

from itsdangerous import BadData, URLSafeTimedSerializer

from knowtree.runtime.access import Caller
from knowtree.runtime.credentials import GRANTS, Origins, id_of

LINK_SECONDS, SESSION_SECONDS, _MESSAGE_SECONDS = 3600, 12 * 3600, 120


class Session(NamedTuple):
    caller: Caller
    form_token: str
    """What this session's forms must carry."""
    origins: Origins
    """Its own id, and those of what it was opened with."""


class Signer:
    def __init__(self, token: str) -> None:
        self._token = token
        self._serializer = URLSafeTimedSerializer(
            token, signer_kwargs={"digest_method": hashlib.sha256}
        )
        self.cookie = f"knowtree-{self._digest('cookie')[:8]}"
        """Browsers share cookies between a host's ports, so each server has its own name."""

    def link(self, address: str) -> str:
        return (
            f"{address.rstrip('/')}/console/sign-in?code={self.sign(secrets.token_hex(8), 'link')}"
        )

    def admits(self, code: str) -> bool:
        return self.read(code, "link", LINK_SECONDS) is not None

    def new_session(
        self, caller: Caller, expires: float = float("inf"), origins: Origins | None = None
    ) -> str:
        grants = GRANTS.dump_python(caller.grants, mode="json", exclude_defaults=True)
        until = min(expires, time.time() + SESSION_SECONDS)
        return self.sign(
            [secrets.token_urlsafe(16), grants, until, *(origins or {}).items()], "session"
        )

    def session(self, cookie: str) -> Session | None:
        """None unless it is a live one."""
        content: Any = self.read(cookie, "session", SESSION_SECONDS) or ("", [], 0)
        nonce, grants, until, *origins = content
        if time.time() > until:
            return None
        caller = Caller(GRANTS.validate_python(grants))
        return Session(caller, self._digest(f"form {nonce}"), dict(origins) | {id_of(cookie): 0})

    def seal(self, messages: list[str]) -> str:
        """So that no link from outside can put words on a page."""
        return self.sign(messages, "said")

    def unseal(self, sealed: str) -> list[str]:
        return self.read(sealed, "said", _MESSAGE_SECONDS) or []

    def sign(self, content: object, purpose: str) -> str:
        return self._serializer.dumps(content, purpose)

    def read(self, signed: str, purpose: str, seconds: int) -> Any:
        try:
            return self._serializer.loads(signed, seconds, salt=purpose)
        except BadData:
            return None

    def _digest(self, text: str) -> str:
        return hmac.new(self._token.encode(), text.encode(), "sha256").hexdigest()
