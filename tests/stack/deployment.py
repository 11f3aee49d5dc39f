"""Replicas of `knowtree run` on the servers, under a prefix of their own."""

import asyncio
import os
import re
import secrets
import signal
import time
from contextlib import suppress

import httpx

from knowtree import Client
from knowtree.client.session import trusting
from knowtree.errors import UnavailableError
from knowtree.runtime.backends import opened
from knowtree.storage.kafka import topics
from knowtree.storage.kafka.catalog import CatalogTopic
from knowtree.storage.kafka.cluster import Cluster
from knowtree.storage.settings import Settings
from knowtree.storage.survey import survey
from tests.processes import start
from tests.server import knowtree
from tests.stack.hosts import until
from tests.stack.platform import Platform


class Replica:
    def __init__(self, service, variables, log):
        self.service, self.log, self.url = service, log, None
        self._token = variables["KNOWTREE_TOKEN"]
        self._trust = trusting(variables.get("KNOWTREE_TLS_CA"))
        log.write_bytes(b"")
        self.process = start(
            ["run", service, "--grpc-port", "0"], variables, stdout=log, stderr=log
        )

    def ready(self):
        def addresses():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"HTTP on (\S+), gRPC on ([\w.:]+)", self.log.read_text())

        if self.url is None:
            url, self.grpc = until(addresses, self.service, 180).groups()
            self.metadata = [("authorization", f"Bearer {self._token}")]
            self.http = httpx.Client(
                base_url=f"{url}/v1",
                headers=dict(self.metadata),
                timeout=30,
                trust_env=False,
                verify=self._trust,
            )
            self.url = url
        return self

    def end(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)


class Deployment:
    def __init__(self, servers, folder, partitions=4, keep_days=7, founded=True, **settings):
        self.servers, self.folder, self._founded = servers, folder, founded
        folder.mkdir(parents=True, exist_ok=True)
        self.token, self.plan = secrets.token_hex(16), topics.Plan(partitions, None, keep_days)
        self.settings = {
            "prefix": f"kt{secrets.token_hex(4)}",
            "secret": secrets.token_hex(16),
            "kafka": servers.kafka.address,
            "redis": servers.redis.url,
            "artifacts": str(folder / "artifacts"),
            "session_seconds": 4,
            **settings,
        }
        self.platform = Platform(servers.kafka.address, self.settings["prefix"])
        self.replicas, self._logs = [], []

    def __enter__(self):
        async def create():
            async with Cluster(self.parsed()) as cluster:
                await topics.create(cluster, self.plan)
                if self._founded:
                    await CatalogTopic(cluster).open(founding=True)

        self.platform.wait(create())
        return self

    def __exit__(self, failure, *_):
        died = [replica for replica in self.replicas if replica.process.poll() is not None]
        for replica in self.replicas:
            replica.end(signal.SIGKILL)
        self.platform.close()
        for log in self._logs:
            assert failure or "Traceback" not in log.read_text(), log.read_text()[-4000:]
        assert failure or not died, died[0].log.read_text()[-4000:]

    def parsed(self):
        return Settings(**{k: v for k, v in self.settings.items() if k in Settings.model_fields})

    def variables(self, **settings):
        own = {"token": self.token, "http_port": 0, **self.settings, **settings}
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("KNOWTREE_")}
        named = {name if name.isupper() else f"KNOWTREE_{name.upper()}": own[name] for name in own}
        return inherited | {name: str(value) for name, value in named.items()}

    def run(self, *arguments, check=True, **settings):
        urls = {"url": "ingest", "belief_url": "belief"}
        known = {
            name: self.of(service)[0].url for name, service in urls.items() if self.of(service)
        }
        return knowtree(
            *arguments, check=check, env=self.variables(**known | settings), timeout=120
        )

    def of(self, service):
        return [r for r in self.replicas if r.service == service and r.url]

    def client(self):
        ingest, belief = (self.of(service)[0].url for service in ("ingest", "belief"))
        return Client(ingest, self.token, belief_url=belief, ca=self.settings.get("tls_ca"))

    def scale(self, **counts):
        """Replicas that are too many are asked to stop, and must exit cleanly."""
        for service, count in counts.items():
            for replica in self.of(service)[count:]:
                self.replicas.remove(replica)
                assert replica.end() == 0, replica.log.read_text()
            for _ in range(count - len(self.of(service))):
                self._logs.append(self.folder / f"{service}-{len(self._logs)}.log")
                self.replicas.append(Replica(service, self.variables(), self._logs[-1]))
        for replica in self.replicas:
            replica.ready()
        return self

    def with_console(self, port=0, **more):
        """It is given the first replica of each service that runs now."""
        urls = {f"{own.service}_url": own.url for own in reversed(self.replicas)}
        self.settings |= urls | {"url": urls["ingest_url"], "http_port": port, **more}
        self.scale(console=1).settings.pop("http_port")
        return self

    def kill(self, replica):
        self.replicas.remove(replica)
        replica.end(signal.SIGKILL)

    def survey(self):
        return self.platform.wait(self._survey())

    async def _survey(self):
        async with opened(self.parsed()) as backends:
            return await survey(backends.cluster, backends.topic, backends.redis)

    def settle(self, seconds=120):
        """Wait until every acknowledged event and change has reached `mastery`."""
        deadline = time.monotonic() + seconds

        def quiet():
            with suppress(UnavailableError):
                return self.platform.wait(self._watch_until_quiet(deadline))

        return until(quiet, "the services to go quiet", seconds)

    async def _watch_until_quiet(self, deadline):
        """On one set of connections, since making them costs more than a survey does."""
        async with opened(self.parsed()) as backends:
            while time.monotonic() < deadline:
                for replica in self.replicas:
                    assert replica.process.poll() is None, replica.log.read_text()[-4000:]
                found = await survey(backends.cluster, backends.topic, backends.redis)
                if not found.unread and {each.state for each in found.partitions} == {"current"}:
                    return found
                await asyncio.sleep(0.1)
        raise UnavailableError("the services are still busy")
