"""Tells who a credential is: the server's token, one that it signed, or the platform's JWT."""

import asyncio
import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import jwt
from pydantic import TypeAdapter, ValidationError

from knowtree.errors import KnowtreeError, UnauthenticatedError, explained
from knowtree.runtime.access import OWNER, Caller, Grant
from knowtree.runtime.provider import Provider

CLAIM = "knowtree"
_ORIGINS_CLAIM = "origins"
GRANTS = TypeAdapter(tuple[Grant, ...])
_SHORTEST_TOKEN = 16
_LEEWAY_SECONDS, _KEPT_SECONDS, _MOST_KEPT = 30, 60, 10_000
_REFUSAL = "send a token in the header 'Authorization: Bearer TOKEN'"


Origins = Mapping[str, float]
"""The ids that a credential rests on. It ends if one is withdrawn after the time beside it."""


class Admission(NamedTuple):
    caller: Caller
    expires: float
    origins: Origins


class Credentials:
    def __init__(self, token: str, provider: Provider | None = None, audience: str = "") -> None:
        self.token, self.provider, self._audience = token.strip(), provider, audience
        if len(self.token) < _SHORTEST_TOKEN or not (token.isascii() and self.token.isprintable()):
            raise KnowtreeError(f"the token must be at least {_SHORTEST_TOKEN} ASCII characters")
        with suppress(jwt.DecodeError):
            jwt.get_unverified_header(self.token)
            raise KnowtreeError("this needs the server's own token, not one that was made from it")
        self._key = jwt.Key.from_secret(
            hmac.digest(self.token.encode(), b"tokens", "sha256"), "HS256"
        )
        self._known: dict[str, tuple[float, Admission]] = {}
        self.withdrawn: Mapping[str, float] = {}
        """By id, when it was last withdrawn. A server sets this to its log's."""

    def sign(self, caller: Caller, seconds: float, origins: Origins | None = None) -> str:
        """No two tokens are alike, so that each can be withdrawn alone."""
        grants = GRANTS.dump_python(caller.grants, mode="json", exclude_defaults=True)
        claims = {CLAIM: grants, "exp": int(time.time() + seconds), "jti": secrets.token_hex(8)}
        return jwt.encode(
            claims | ({_ORIGINS_CLAIM: origins} if origins else {}), self._key, "HS256"
        )

    async def admit_header(self, authorization: str) -> Admission:
        scheme, _, shown = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthenticatedError(_REFUSAL)
        return await self.admit(shown)

    def check(self, admission: Admission) -> Admission:
        """Raises if it has been withdrawn."""
        for id_, since in admission.origins.items():
            if self.withdrawn.get(id_, -1) >= since:
                raise UnauthenticatedError("this token or sign-in has been withdrawn")
        return admission

    async def admit(self, shown: str) -> Admission:
        """Raises UnavailableError if the platform's keys cannot be had."""
        shown, now = shown.strip(), time.time()
        if hmac.compare_digest(shown.encode(errors="replace"), self.token.encode()):
            return Admission(OWNER, float("inf"), {})
        known = self._known.get(shown)
        if known and now < known[0]:
            return self.check(known[1])
        claims = await asyncio.to_thread(self.verified, shown)
        found = Admission(caller_of(claims), float(claims["exp"]), origins_of(shown, claims))
        if len(self._known) >= _MOST_KEPT:
            self._known.clear()
        self._known[shown] = min(found.expires, now + _KEPT_SECONDS), found
        return self.check(found)

    def verified(self, shown: str, audience: str | None = None) -> dict[str, Any]:
        """With an `audience`, only the platform's tokens for it. This blocks."""
        checks: dict[str, Any] = {"options": {"require": ["exp"]}}
        try:
            header = jwt.get_unverified_header(shown)
            if header.get("alg") == "HS256" and audience is None:
                return jwt.decode(shown, self._key, ["HS256"], **checks)
            if self.provider is None:
                raise jwt.InvalidTokenError("KNOWTREE_ISSUER is not set")
            # The key names the algorithm, never the token (RFC 8725, 3.1).
            key = self.provider.key(header.get("kid"))
            checks |= {"issuer": self.provider.issuer, "audience": audience or self._audience}
            return jwt.decode(shown, key, [key.algorithm_name], leeway=_LEEWAY_SECONDS, **checks)
        except (jwt.DecodeError, UnicodeError) as error:
            raise UnauthenticatedError(
                "the credential is not one that this server takes"
            ) from error
        except jwt.PyJWTError as error:
            raise UnauthenticatedError(f"the JWT is not valid: {error}") from error


def id_of(credential: str) -> str:
    """The id of a token, a sign-in link or a session's cookie. An id is returned as it is.

    It leaves out the signature, which could be written in more than one way.
    """
    text = credential.strip().rpartition("code=")[2]
    if re.fullmatch("id-[0-9a-f]{32}", text):
        return text
    if text.count(".") < 2:
        raise KnowtreeError(
            "give a token that was made or signed for the server, a sign-in link, or the id of "
            "either. The server's own token ends only when it is changed"
        )
    return _digest(text.rpartition(".")[0])


def subject_id(subject: str) -> str:
    """The id that covers whatever the platform has issued to one `sub`."""
    return _digest(f"subject {subject}")


def origins_of(token: str, claims: dict[str, Any]) -> Origins:
    """Of a token that has been verified. Only the server's own have no issuer."""
    origins = {id_of(token): 0.0}
    if "iss" not in claims:
        return origins | dict(claims.get(_ORIGINS_CLAIM, {}))
    if "sub" in claims:
        # A token that does not say when it was issued may be from before any withdrawal.
        origins[subject_id(claims["sub"])] = float(claims.get("iat", 0))
    return origins


def _digest(text: str) -> str:
    return f"id-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:32]}"


def caller_of(claims: dict[str, Any]) -> Caller:
    """The claim is one value, or a list of them."""
    given = claims.get(CLAIM, [])
    values = given if isinstance(given, list) else [given]
    try:
        return Caller(tuple(grant for value in values for grant in _grants_in(value)))
    except ValidationError as error:
        raise UnauthenticatedError(f"the token's claim {CLAIM}: {explained(error)}") from error


def _grants_in(value: Any) -> tuple[Grant, ...]:
    """Some providers can give only text, which is the JSON of a grant or of a list of them."""
    if not isinstance(value, str):
        return GRANTS.validate_python([value])
    is_list = value.lstrip().startswith("[")
    return GRANTS.validate_json(value if is_list else f"[{value}]")
