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
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{bind}:{port},SASL_SSL://{bind}:{secure},CONTROLLER://127.0.0.1:{controller}
advertised.listeners=PLAINTEXT://127.0.0.1:{port},SASL_SSL://127.0.0.1:{secure}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
log.dirs=data
ssl.keystore.type=PEM
ssl.keystore.location=server.pem
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
log.initial.task.delay.ms=500
log.retention.check.interval.ms=1000
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=67108864
log.segment.delete.delay.ms=500
log.index.size.max.bytes=1048576
"""


class _Server:
    def __init__(self, folder, image):
        self.folder, self.port, self.secure_port = folder, free_port(), free_port()
        self.password = secrets.token_hex(16)
        self._host = host(folder, image, [self.port, self.secure_port])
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


def _pkcs8(certificate):
    """Kafka reads no other form of key."""
    key = s.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pem = key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption())
    return pem + certificate.cert_chain_pems[0].bytes()


class Kafka(_Server):
    def __init__(self, folder):
        super().__init__(folder, "apache/kafka:4.4.0")
        self.address = f"127.0.0.1:{self.port}"
        ports = {"port": self.port, "secure": self.secure_port, "controller": free_port()}
        (folder / "server.properties").write_text(_KAFKA.format(bind=self._host.bind, **ports))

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
    def __init__(self, folder, *options):
        super().__init__(folder, "redis:7.4")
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
