"""Apache Kafka and Redis. Each has a plain port, and one with TLS and a password."""

import secrets
import shlex
import socket
import ssl
from contextlib import contextmanager, suppress
from typing import NamedTuple

import redis
import trustme
from cryptography.hazmat.primitives import serialization as s
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.stack import programs
from tests.stack.hosts import free_port, host, until

_KAFKA = """
process.roles={roles}
node.id={node}
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{bind}:{port},SASL_SSL://{bind}:{secure}{controller_listener}
advertised.listeners=PLAINTEXT://127.0.0.1:{port},SASL_SSL://127.0.0.1:{secure}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
log.dirs=data
ssl.keystore.type=PEM
ssl.keystore.location=server.pem
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
offsets.topic.replication.factor={brokers}
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.session.timeout.ms={session_ms}
broker.heartbeat.interval.ms=500
log.initial.task.delay.ms=500
log.retention.check.interval.ms=1000
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=67108864
log.segment.delete.delay.ms=500
log.index.size.max.bytes=1048576
"""


class _Server:
    def __init__(self, folder, image, is_alone):
        self.folder, self.port, self.secure_port = folder, free_port(), free_port()
        self.password = secrets.token_hex(16)
        self._host = host(folder, image, [self.port, self.secure_port] if is_alone else [])
        authority = trustme.CA()
        self.authority = folder / "ca.pem"
        authority.cert_pem.write_to_path(self.authority)
        certificate = authority.issue_cert("127.0.0.1")
        (folder / "server.pem").write_bytes(_pkcs8(certificate))

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._host.start(self._script())

        def is_up():
            self._host.check()
            with suppress(OSError, redis.RedisError):
                return self._answers()

        until(is_up, type(self).__name__)

    def kill(self):
        self._host.kill()

    @contextmanager
    def paused(self):
        """Its sockets stay open, and nothing answers on them."""
        self._host.pause()
        try:
            yield
        finally:
            self._host.resume()


def _pkcs8(certificate):
    """Kafka reads no other form of key."""
    key = s.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pem = key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption())
    return pem + certificate.cert_chain_pems[0].bytes()


class Kafka(_Server):
    def __init__(self, folder, node=1, brokers=1, controller=None):
        """Node 1 is the controller too, on the port `controller`."""
        super().__init__(folder, "apache/kafka:4.4.0", brokers == 1)
        self.address, controller = f"127.0.0.1:{self.port}", controller or free_port()
        properties = _KAFKA.format(
            bind=self._host.bind,
            port=self.port,
            secure=self.secure_port,
            node=node,
            brokers=brokers,
            roles="broker,controller" if node == 1 else "broker",
            controller=controller,
            controller_listener=f",CONTROLLER://127.0.0.1:{controller}" if node == 1 else "",
            # Alone, it restarts sooner with a short session. A cluster has Kafka's default.
            session_ms=3000 if brokers == 1 else 9000,
        )
        (folder / "server.properties").write_text(properties)

    def _script(self):
        jars = "/opt/kafka/libs" if programs.has_docker() else programs.JARS
        java = (
            f"java -cp {shlex.quote(f'{jars}/*')} -Xmx768m -XX:+UseSerialGC "
            "-XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        )
        user = f"'SCRAM-SHA-512=[name=knowtree,password={self.password}]'"
        return (
            f"[ -d data ] || {java} kafka.tools.StorageTool format -c server.properties "
            f"-t {'k' * 21}A --add-scram {user}\nexec {java} kafka.Kafka server.properties"
        )

    def _answers(self):
        """A broker accepts connections only once it has joined the cluster."""
        context = ssl.create_default_context(cafile=self.authority)
        with socket.create_connection(("127.0.0.1", self.secure_port), 2) as plain:
            context.wrap_socket(plain, server_hostname="127.0.0.1").close()
        return True


class Redis(_Server):
    def __init__(self, folder, *options, password=None):
        """Those that replicate each other are given one `password`."""
        super().__init__(folder, "redis:7.4", password is None)
        self.password = password or self.password
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}"
        self.snapshot, self._options = folder / "dump.rdb", options
        self.client = redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 1))

    def _script(self):
        program = "redis-server" if programs.has_docker() else programs.needed("redis-server")
        options = (
            f"--bind {self._host.bind} --port {self.port} --requirepass {self.password} "
            f"--tls-port {self.secure_port} --tls-cert-file server.pem --tls-key-file server.pem "
            "--tls-auth-clients no --save '' --rdbcompression no --dir ."
        )
        return f"exec {shlex.quote(program)} {options} {shlex.join(self._options)}"

    def _answers(self):
        return self.client.ping()


class Servers(NamedTuple):
    kafka: Kafka
    redis: Redis


@contextmanager
def running(folder):
    with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as store:
        yield Servers(kafka, store)
