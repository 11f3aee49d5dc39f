"""What `knowtree doctor` looks at. A check says what it found, or raises with what to mend."""

import difflib
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import httpx
from cryptography import x509

from knowtree.client.session import is_loopback, trusting
from knowtree.errors import KnowtreeError
from knowtree.runtime.provider import provider_of
from knowtree.runtime.security import Security
from knowtree.runtime.tls import Certificate
from knowtree.storage.backups import DATABASE, registry_in
from knowtree.storage.settings import Settings
from knowtree.storage.sqlite.markers import markers_of
from knowtree.storage.upkeep import check_artifacts

Check = tuple[str, Callable[[], str]]
_WARNING_DAYS, _LEAST_FREE_BYTES = 14, 2**30


def checks(
    data: Path, urls: Mapping[str, str], token: str | None, options: Collection[str]
) -> Iterator[Check]:
    yield "variables", partial(_variables, options)
    yield "TLS", _tls
    yield "identity provider", _provider
    if {"KNOWTREE_SECRET", "KNOWTREE_KAFKA"} & os.environ.keys():
        found = cache(_look_at_backends)
        for name in ("Kafka", "erasure", "Redis", "artifacts"):
            yield name, partial(_outcome, found, name)
    elif not urls or data.exists():
        yield "data folder", partial(_folder, data)
        if (data / DATABASE).is_file():
            yield "artifacts", partial(_artifacts_in, data)
    for service, url in urls.items():
        yield service, partial(_service, service, url, token)


def _variables(options: Collection[str]) -> str:
    known = {
        f"KNOWTREE_{name}".upper() for name in (*Settings.model_fields, *Security.model_fields)
    }
    known.update(options)
    for name in sorted(name for name in os.environ.keys() - known if name.startswith("KNOWTREE_")):
        meant = difflib.get_close_matches(name, known, 1, 0.92)
        if meant:
            raise KnowtreeError(f"nothing reads {name}; did you mean {meant[0]}?")
    Security.read()
    return "none is misspelt"


def _tls() -> str:
    security = Security.read()
    trusting(security.tls_ca)
    if security.tls_certificate is None or security.tls_key is None:
        return "no certificate is set, so a server here speaks plain text"
    Certificate(security.tls_certificate, security.tls_key)
    until = x509.load_pem_x509_certificates(security.tls_certificate.read_bytes())[
        0
    ].not_valid_after_utc
    if (until - datetime.now(UTC)).days < _WARNING_DAYS:
        raise KnowtreeError(f"the certificate's last day is {until:%Y-%m-%d}; renew it")
    return f"the certificate holds until {until:%Y-%m-%d}"


def _provider() -> str:
    security = Security.read()
    provider = provider_of(security)
    if provider is None:
        return "none is set, so only the server's own tokens work"
    keys = provider.keys()
    if not keys:
        raise KnowtreeError("its JWKS has no public key for signatures")
    for name in ("authorization_endpoint", "token_endpoint") if security.oidc_client else ():
        provider.endpoint(name)
    return f"signing keys: {len(keys)}"


def _folder(data: Path) -> str:
    if not (data / DATABASE).is_file():
        raise KnowtreeError(
            f"{data} has no log; start `knowtree serve`, give --data, or set KNOWTREE_KAFKA"
        )
    if not os.access(data / DATABASE, os.W_OK):
        raise KnowtreeError(f"this user cannot write to {data}; run as its owner")
    markers_of(data / DATABASE)
    free, size = shutil.disk_usage(data).free, (data / DATABASE).stat().st_size
    if free < max(size, _LEAST_FREE_BYTES):
        raise KnowtreeError(
            "its disk needs 1 GiB free, and for an erasure as much as the log takes"
        )
    return f"the log takes {size / 1e6:,.1f} MB"


def _artifacts_in(data: Path) -> str:
    return check_artifacts(registry_in(data / DATABASE, data))


def _service(service: str, url: str, token: str | None) -> str:
    if not token:
        raise KnowtreeError("set KNOWTREE_TOKEN")
    if not (is_loopback(url) or url.startswith("https://")):
        raise KnowtreeError(f"{url} would carry the token in plain text; use https")
    trust, headers = trusting(Security.read().tls_ca), {"authorization": f"Bearer {token.strip()}"}
    try:
        with httpx.Client(base_url=url, verify=trust, trust_env=not is_loopback(url)) as http:
            health, described = http.get("/healthz"), http.get("/openapi.json", headers=headers)
            if described.status_code == 401:
                raise KnowtreeError("it refuses KNOWTREE_TOKEN; every service needs the same one")
            about = described.raise_for_status().json()
    except (httpx.HTTPError, ValueError) as error:
        raise KnowtreeError(
            f"no answer from {url} ({error}); check that it runs, its address, and KNOWTREE_TLS_CA"
        ) from error
    if service not in about["info"].get("x-services", [service]):
        raise KnowtreeError(f"{url} is another service's address")
    if not health.is_success:
        raise KnowtreeError(health.json()["error"])
    running = str(about["info"]["version"])
    return f"version {running}" + f", where this command is {version('knowtree')}" * (
        running != version("knowtree")
    )


def _outcome(found: Callable[[], dict[str, str | KnowtreeError]], name: str) -> str:
    outcome = found()[name]
    if isinstance(outcome, KnowtreeError):
        raise outcome
    return outcome


def _look_at_backends() -> dict[str, str | KnowtreeError]:
    from knowtree_cli import backend_checks  # only the extra `distributed` has what it imports

    return backend_checks.run()
