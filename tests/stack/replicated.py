"""Three Kafka brokers, and a Redis with a replica. They stand in for the single servers."""

import asyncio
import secrets
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

from tests.stack.hosts import free_port, until
from tests.stack.servers import Kafka, Redis, Servers


class Brokers(ExitStack):
    """Broker 1 is the only controller, so no fault may pause that one."""

    def __init__(self, folder):
        super().__init__()
        controller = free_port()
        self.nodes = {n: Kafka(folder / str(n), n, 3, controller) for n in (1, 2, 3)}
        self.address = ",".join(broker.address for broker in self.nodes.values())

    def __enter__(self):
        with ExitStack() as starting:
            for broker in self.nodes.values():
                starting.enter_context(broker)
            self.push(starting.pop_all())
        return self

    def kill(self):
        self.nodes[3].kill()

    def start(self):
        self.nodes[3].start()


class Name:
    """Stands for a name in DNS. A new connection goes to its `port`, and an old one stays."""

    def __init__(self, port):
        self.port, self._listener = port, socket.create_server(("127.0.0.1", free_port()))
        self.address = "{}:{}".format(*self._listener.getsockname())
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._connect, sock=self._listener)
        )
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def close(self):
        self._loop.call_soon_threadsafe(self._server.close)

    async def _connect(self, from_client, to_client):
        try:
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self.port)
        except OSError:
            to_client.close()
        else:
            await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    writer.close()


class RedisPair(ExitStack):
    """Its `url` leads to the primary, and so does every attribute of a single Redis."""

    def __init__(self, folder):
        super().__init__()
        password = secrets.token_hex(16)
        options = ("--masterauth", password, "--repl-diskless-sync-delay", "0")
        self._primary, self._replica = (
            Redis(folder / name, *options, password=password) for name in "ab"
        )
        self._name = Name(self._primary.port)
        self.url = f"redis://:{password}@{self._name.address}"

    def __getattr__(self, name):
        return getattr(self._primary, name)

    def __enter__(self):
        self.callback(self._name.close)
        for server in (self._primary, self._replica):
            self.enter_context(server)
        self._replicate()
        return self

    @contextmanager
    def failing_over(self):
        """The replica misses what is written inside this block, and is then made the primary."""
        self._replica.client.replicaof("no", "one")
        yield
        self._primary, self._replica = self._replica, self._primary
        self._name.port = self._primary.port
        self._replicate()

    def _replicate(self):
        client = self._replica.client
        client.replicaof("127.0.0.1", self._primary.port)
        until(lambda: client.info("replication")["master_link_status"] == "up", "the replica")


@contextmanager
def running(folder):
    with Brokers(folder / "kafka") as kafka, RedisPair(folder / "redis") as redis:
        yield Servers(kafka, redis)
