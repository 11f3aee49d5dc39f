"""What KNOWTREE_ variables say of Kafka, Redis and the artifact store."""

import re
from typing import Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from knowtree.errors import KnowtreeError

_PREFIX = "KNOWTREE_"
_ADDRESS = re.compile(
    r"\s*([\w-]{1,63}(\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:]+\])(:[0-5]?\d{1,4}|:6[0-5]\d{3})?\s*"
)


class Variables(BaseSettings):
    """Each field is read from the variable KNOWTREE_ and its name."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    @classmethod
    def read(cls, **given: Any) -> Self:
        """A refusal names the variable, and never its value, which may be a secret."""
        try:
            return cls(**given)
        except ValidationError as error:
            findings = [
                "".join(f"{_PREFIX}{part}: ".upper() for part in finding["loc"][:1])
                + finding["msg"].removeprefix("Value error, ")
                for finding in error.errors()
            ]
            raise KnowtreeError("; ".join(findings)) from None


class Settings(Variables):
    """How the distributed services reach Kafka, Redis and the artifact store."""

    secret: SecretStr = Field(min_length=32)
    prefix: str = Field("knowtree", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")
    artifacts: str | None = None

    kafka: str = "127.0.0.1:9092"
    kafka_tls: bool = False
    kafka_ca: FilePath | None = None
    kafka_certificate: FilePath | None = None
    kafka_key: FilePath | None = None
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    session_seconds: float = Field(10, ge=1, le=300)

    redis: SecretStr = SecretStr("redis://127.0.0.1:6379")
    redis_ca: FilePath | None = None
    redis_cluster: bool = False

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if not all(_ADDRESS.fullmatch(address) for address in self.brokers):
            raise ValueError("KNOWTREE_KAFKA must be host:port, or several with commas between")
        if (self.kafka_username is None) != (self.kafka_password is None):
            raise ValueError("give both KNOWTREE_KAFKA_USERNAME and KNOWTREE_KAFKA_PASSWORD")
        if not self.kafka_tls and (self.kafka_ca or self.kafka_certificate):
            raise ValueError("a certificate for Kafka needs KNOWTREE_KAFKA_TLS=true")
        if not self.kafka_tls and self.kafka_password and self.kafka_mechanism == "PLAIN":
            raise ValueError("PLAIN sends the password as it is; set KNOWTREE_KAFKA_TLS=true")
        if self.redis_ca and not self.redis.get_secret_value().startswith("rediss://"):
            raise ValueError("KNOWTREE_REDIS_CA needs an address that starts with rediss://")
        return self

    @property
    def brokers(self) -> list[str]:
        return [address.strip() for address in self.kafka.split(",")]

    def artifact_store(self) -> str:
        if self.artifacts is None:
            raise KnowtreeError(
                "set KNOWTREE_ARTIFACTS to a folder or an fsspec URL that every replica shares"
            )
        return self.artifacts
