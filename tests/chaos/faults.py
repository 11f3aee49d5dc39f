"""Each fault leaves two replicas of each service running, and the servers as it found them."""

import signal
import time
from contextlib import contextmanager, suppress

from knowtree.errors import UnavailableError
from tests.chaos import workload
from tests.stack.hosts import until

FAULTS = {}


def fault(function):
    FAULTS[function.__name__] = function
    return function


@contextmanager
def refusing(deployment, topic):
    """Kafka refuses every write to the topic, which holds a worker in the middle of a batch."""
    before = deployment.platform.configure(topic, {"max.message.bytes": 1})
    try:
        yield
    finally:
        deployment.platform.configure(topic, before)


def _one(traffic, service):
    return traffic.rng.choice(traffic.deployment.of(service))


def _is_unpublished(traffic):
    with suppress(UnavailableError):
        partitions = traffic.deployment.survey().partitions
        return traffic.sent == traffic.limit or any(p.applied > p.published for p in partitions)


@fault
def duplicates_in_shuffled_order(traffic):
    with traffic.flowing():
        traffic.flow(20)


@fault
def kill_ingest_mid_batch(traffic):
    with traffic.flowing():
        with refusing(traffic.deployment, "evidence"):
            time.sleep(1)
            traffic.deployment.kill(_one(traffic, "ingest"))
        traffic.flow()
        traffic.deployment.kill(_one(traffic, "ingest"))
        traffic.deployment.scale(ingest=2)


@fault
def kill_belief_mid_batch(traffic):
    with traffic.flowing():
        with refusing(traffic.deployment, "mastery"):
            time.sleep(1)
            until(lambda: _is_unpublished(traffic), "a batch that is applied and not published")
            traffic.deployment.kill(_one(traffic, "belief"))
        traffic.flow(10)
        traffic.deployment.kill(_one(traffic, "belief"))
        traffic.deployment.scale(belief=2)


@fault
def pause_workers_past_their_session(traffic):
    paused = [_one(traffic, service).process for service in ("ingest", "belief")]
    with traffic.flowing():
        for process in paused:
            process.send_signal(signal.SIGSTOP)
        time.sleep(traffic.deployment.settings["session_seconds"] + 2)
        traffic.change_model()
        traffic.flow(1)
        for process in paused:
            process.send_signal(signal.SIGCONT)


@fault
def scale_from_1_to_3_to_1(traffic):
    with traffic.flowing():
        for count in (1, 3, 1, 2):
            traffic.deployment.scale(ingest=count, belief=count)
            traffic.flow(10)


@fault
def restart_the_broker(traffic):
    with traffic.flowing():
        traffic.deployment.servers.kafka.kill()
        traffic.deployment.servers.kafka.start()


@fault
def stop_redis(traffic):
    redis = traffic.deployment.servers.redis
    with traffic.flowing():
        redis.client.save()
        redis.kill()
        traffic.flow(15)
        redis.start()


@fault
def empty_redis(traffic):
    with traffic.flowing():
        traffic.deployment.servers.redis.client.flushall()


@fault
def restore_an_older_snapshot_while_idle(traffic):
    redis = traffic.deployment.servers.redis
    with traffic.flowing():
        redis.client.save()
        traffic.change_model()
        traffic.flow(10)
    traffic.deployment.settle(600)
    redis.kill()
    redis.start()


@fault
def rewind_the_committed_offsets(traffic):
    traffic.deployment.scale(belief=0)
    traffic.deployment.platform.rewind("belief", "evidence", traffic.deployment.plan.partitions)
    with traffic.flowing():
        traffic.deployment.scale(belief=2)


@fault
def change_the_model_and_a_key_mid_stream(traffic):
    with traffic.flowing():
        traffic.change_model()
        traffic.correct_keys(traffic.rng.sample(workload.CORRECTABLE, 5))


@fault
def change_the_model_after_the_stream(traffic):
    traffic.deployment.settle(600)
    traffic.change_model()


@fault
def correct_a_key_after_the_stream(traffic):
    traffic.deployment.settle(600)
    traffic.correct_keys(traffic.rng.sample(workload.CORRECTABLE, 2))


@fault
def kill_belief_mid_sweep(traffic):
    with refusing(traffic.deployment, "mastery"):
        traffic.change_model()
        time.sleep(0.5)
        traffic.deployment.kill(_one(traffic, "belief"))
        traffic.correct_keys(traffic.rng.sample(workload.CORRECTABLE, 2))
    traffic.deployment.scale(belief=2)


@fault
def rebuild_from_a_compacted_log(traffic):
    platform = traffic.deployment.platform
    eager = {"segment.ms": 500, "max.compaction.lag.ms": 500, "min.cleanable.dirty.ratio": 0}
    with traffic.flowing():
        before = platform.configure("evidence", eager)
        traffic.flow(15)

    def has_gaps():
        with traffic.flowing():  # a partition may have no duplicate yet, or no closed segment
            pass
        offsets = {}
        platform.read("evidence", lambda r: offsets.setdefault(r.partition, []).append(r.offset))
        return all(len(own) <= own[-1] for own in offsets.values())

    until(has_gaps, "duplicates to be compacted", 600)
    platform.configure("evidence", before)
    with traffic.flowing():
        traffic.deployment.servers.redis.client.flushall()
