"""What the console signs with the server's token. Replicas share it, and so keep no state."""

import hashlib
import hmac
import secrets
from typing import Any

from itsdangerous import BadData, URLSafeTimedSerializer

from knowtree.transport.access import is_allowed

LINK_SECONDS, SESSION_SECONDS, _MESSAGE_SECONDS = 3600, 12 * 3600, 120


class Signer:
    def __init__(self, token: str) -> None:
        self._token = token
        self._serializer = URLSafeTimedSerializer(
            token, signer_kwargs={"digest_method": hashlib.sha256}
        )
        self.cookie = f"knowtree-{self._digest('cookie')[:8]}"
        """Browsers share cookies between a host's ports, so each server has its own name."""

    def link(self, address: str) -> str:
        return f"{address.rstrip('/')}/console/sign-in?code={self._serializer.dumps(1, 'link')}"

    def admits(self, code: str = "", token: str = "") -> bool:
        is_token = is_allowed(b"bearer " + token.encode(errors="replace"), self._token)
        return is_token or self._read(code, "link", LINK_SECONDS) is not None

    def new_session(self) -> str:
        return self._serializer.dumps(secrets.token_urlsafe(16), "session")

    def form_token(self, session: str) -> str | None:
        """What this session's forms must carry, or None if it is not a live one."""
        nonce = self._read(session, "session", SESSION_SECONDS)
        return nonce and self._digest(f"form {nonce}")

    def seal(self, messages: list[str]) -> str:
        """So that no link from outside can put words on a page."""
        return self._serializer.dumps(messages, "said")

    def unseal(self, sealed: str) -> list[str]:
        return self._read(sealed, "said", _MESSAGE_SECONDS) or []

    def _read(self, signed: str, purpose: str, seconds: int) -> Any:
        try:
            return self._serializer.loads(signed, seconds, salt=purpose)
        except BadData:
            return None

    def _digest(self, text: str) -> str:
        return hmac.new(self._token.encode(), text.encode(), "sha256").hexdigest()
