"""Signing in at the platform: OpenID Connect's code flow (Core 1.0, 3.1), with PKCE. It blocks."""

import hashlib
import secrets
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

import httpx

from knowtree.errors import UnauthenticatedError, quoted
from knowtree.runtime.credentials import Admission, Credentials, caller_of, origins_of
from knowtree.runtime.provider import Provider
from knowtree.runtime.security import Security


class Errand(NamedTuple):
    """What the browser keeps while it is at the provider."""

    state: str
    nonce: str
    verifier: str


class Platform:
    def __init__(self, security: Security, provider: Provider, credentials: Credentials) -> None:
        self._security, self._provider, self._credentials = security, provider, credentials
        self._client = security.oidc_client or ""
        self.return_address = f"{(security.console_url or '').rstrip('/')}/console/signed-in"

    def depart(self, *, must_log_in: bool) -> tuple[str, Errand]:
        """The address to send the browser to, and what it must keep meanwhile.

        With `must_log_in`, the platform's own session is not enough (Core 1.0, 3.1.2.1).
        """
        errand = Errand(*(secrets.token_urlsafe(32) for _ in Errand._fields))
        challenge = urlsafe_b64encode(hashlib.sha256(errand.verifier.encode()).digest())
        query = {
            "response_type": "code",
            "client_id": self._client,
            "redirect_uri": self.return_address,
            "scope": self._security.oidc_scopes,
            "state": errand.state,
            "nonce": errand.nonce,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        if must_log_in:
            query["prompt"] = "login"
        address = httpx.URL(self._provider.endpoint("authorization_endpoint"))
        return str(address.copy_merge_params(query)), errand

    def arrive(self, query: Mapping[str, str], errand: Errand | None) -> Admission:
        if errand is None or query.get("state") != errand.state:
            raise UnauthenticatedError("that sign-in has expired, or began in another browser")
        if "code" not in query:
            raise UnauthenticatedError(f"the platform said {quoted(query.get('error', ''))}")
        form = {
            "grant_type": "authorization_code",
            "code": query["code"],
            "redirect_uri": self.return_address,
            "code_verifier": errand.verifier,
        }
        secret = self._security.oidc_secret
        # Both halves are percent-encoded first (RFC 6749, 2.3.1).
        basic = secret and (quote(self._client, ""), quote(secret.get_secret_value(), ""))
        form |= {} if basic else {"client_id": self._client}
        address = self._provider.endpoint("token_endpoint")
        tokens = self._provider.ask("POST", address, data=form, auth=basic)
        if not isinstance(tokens.get("id_token"), str):
            raise UnauthenticatedError(f"the platform said {quoted(tokens.get('error', ''))}")
        claims = self._credentials.verified(tokens["id_token"], self._client)
        if claims.get("nonce") != errand.nonce or claims.get("azp", self._client) != self._client:
            raise UnauthenticatedError("the platform's token is for another sign-in")
        return Admission(caller_of(claims), float("inf"), origins_of(tokens["id_token"], claims))
