"""The platform's identity provider. Methods block, and raise UnavailableError in an outage."""

import threading
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Any

import httpx
import jwt

from knowtree.client.session import is_loopback, trusting
from knowtree.errors import KnowtreeError, UnavailableError, quoted
from knowtree.runtime.security import Security

_FRESH_SECONDS, _RETRY_SECONDS, _STALE_SECONDS = 300, 5, 86_400


class Provider:
    def __init__(self, issuer: str, jwks: str | None = None, ca: Path | None = None) -> None:
        self.issuer, self._jwks, self._trust = issuer, jwks, trusting(ca)
        _check(jwks or issuer)
        self._keys: list[jwt.PyJWK] = []
        self._read = self._tried = -float("inf")
        self._outage = ""
        self._lock = threading.Lock()

    @cached_property
    def _metadata(self) -> dict[str, Any]:
        """OpenID Connect Discovery 1.0, section 4."""
        found = self.ask("GET", f"{self.issuer.rstrip('/')}/.well-known/openid-configuration")
        if found.get("issuer") != self.issuer:
            raise UnavailableError(
                f"the provider calls itself {quoted(found.get('issuer'))}; "
                "set KNOWTREE_ISSUER to exactly that"
            )
        return found

    def endpoint(self, name: str) -> str:
        url = self._metadata.get(name)
        if not isinstance(url, str):
            raise UnavailableError(f"the identity provider names no {name}")
        return _check(url)

    def ask(self, method: str, url: str, **options: Any) -> dict[str, Any]:
        """A JSON object. A refusal with an OAuth `error` is one too."""
        try:
            reply = httpx.request(
                method, url, verify=self._trust, trust_env=not is_loopback(url), **options
            )
            found = reply.json()
            if isinstance(found, dict) and (reply.is_success or "error" in found):
                return found
        except httpx.HTTPError as error:
            raise UnavailableError(f"no answer from {url}: {error}") from error
        except ValueError:
            pass
        raise UnavailableError(f"{url} gave status {reply.status_code}, and no JSON object")

    def keys(self) -> list[jwt.PyJWK]:
        """Those for signatures, read afresh. A shared secret in a public list is none."""
        url = self._jwks or self.endpoint("jwks_uri")
        try:
            listed = jwt.PyJWKSet.from_dict(self.ask("GET", url)).keys
        except jwt.PyJWTError as error:
            raise UnavailableError(f"{url} is not a JWKS: {error}") from error
        return [key for key in listed if key.key_type != "oct" and key.public_key_use != "enc"]

    def key(self, id_: str | None) -> jwt.PyJWK:
        """An unknown id may be a new key's. In an outage, the known ones serve for a day."""
        is_known = self._find(id_) is not None
        is_due = not is_known or monotonic() - self._read > _FRESH_SECONDS
        # One caller reads, and those whose key is known do not wait for it.
        if is_due and self._lock.acquire(blocking=not is_known):
            try:
                self._refresh()
            finally:
                self._lock.release()
        key = self._find(id_)
        if key:
            return key
        if self._outage:
            raise UnavailableError(f"cannot check the token: {self._outage}")
        raise jwt.InvalidTokenError("its key is not in the provider's JWKS")

    def _refresh(self) -> None:
        if monotonic() - self._tried > _RETRY_SECONDS:
            try:
                self._keys, self._read, self._outage = self.keys(), monotonic(), ""
            except KnowtreeError as error:
                self._outage = str(error)
            self._tried = monotonic()

    def _find(self, id_: str | None) -> jwt.PyJWK | None:
        keys = self._keys if monotonic() - self._read < _STALE_SECONDS else []
        found = [key for key in keys if id_ in (key.key_id, None)]
        return found[0] if len(found) == 1 else None


def provider_of(security: Security) -> Provider | None:
    """None unless an issuer is set."""
    return Provider(security.issuer, security.jwks, security.tls_ca) if security.issuer else None


def _check(url: str) -> str:
    if not (is_loopback(url) or url.startswith("https://")):
        raise KnowtreeError(f"the identity provider's address {quoted(url)} must be https")
    return url
