"""What KNOWTREE_ variables say of whom a server lets in."""

import re
from typing import Self

from pydantic import FilePath, SecretStr, model_validator

from knowtree.storage.settings import Variables


class Security(Variables):
    """Whom a server lets in, and its TLS."""

    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None

    issuer: str | None = None
    audience: str = "knowtree"
    jwks: str | None = None
    oidc_client: str | None = None
    oidc_secret: SecretStr | None = None
    oidc_scopes: str = "openid"
    console_url: str | None = None

    cors_origins: str = ""

    @property
    def origins(self) -> list[str]:
        """As a browser spells them."""
        return [
            origin.rstrip("/") for origin in self.cors_origins.lower().replace(",", " ").split()
        ]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError("give both KNOWTREE_TLS_CERTIFICATE and KNOWTREE_TLS_KEY")
        if self.issuer is None and (self.jwks or self.oidc_client):
            raise ValueError("set KNOWTREE_ISSUER to the `iss` of the platform's tokens")
        if not all(re.fullmatch(r"\*|https?://[^/*]+", origin) for origin in self.origins):
            raise ValueError("KNOWTREE_CORS_ORIGINS lists origins such as https://lms.example.org")
        if self.oidc_client and not self.console_url:
            raise ValueError("signing in needs KNOWTREE_CONSOLE_URL, the address that browsers use")
        return self
