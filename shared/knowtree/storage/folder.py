"""The embedded server's data folder."""

import secrets
from dataclasses import dataclass
from pathlib import Path

from knowtree.errors import KnowtreeError


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @property
    def address(self) -> Path:
        """JSON with the server's `http` and `grpc` addresses, there only once it is ready."""
        return self.path / "address.json"

    @property
    def token(self) -> Path:
        return self.path / "token"

    def read_token(self) -> str:
        try:
            return self.token.read_text().strip()
        except OSError as error:
            raise KnowtreeError(
                f"cannot read {self.token}: {error.strerror}. Give the token in KNOWTREE_TOKEN"
            ) from error

    def ensure_token(self) -> str:
        self.token.touch(mode=0o600)
        if not self.read_token():
            self.token.write_text(secrets.token_hex(24) + "\n")
        return self.read_token()
