"""`make chaos`: faults in an order drawn from a seed, while simulated events stream in."""

import argparse
import logging
import random
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos import failovers
from tests.chaos.faults import FAULTS
from tests.chaos.traffic import Traffic, problems_in
from tests.stack import replicated
from tests.stack import servers as single
from tests.stack.deployment import Deployment

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
parser.add_argument("--events", type=int, default=1_000_000)
parser.add_argument("--brokers", type=int, choices=(1, 3), default=1)
options = parser.parse_args()
seed, events, is_replicated = options.seed, options.events, options.brokers == 3
faults = FAULTS | failovers.FAILOVERS if is_replicated else FAULTS
running = replicated.running if is_replicated else single.running
logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
print(f"Seed {seed}, {events:,} simulated events", flush=True)

with (
    tempfile.TemporaryDirectory() as folder,
    running(Path(folder)) as servers,
    Deployment(servers, Path(folder), partitions=6, cache_mb=16) as deployment,
    Traffic(deployment.scale(ingest=2, belief=2), seed, 500, 75, events // 100) as traffic,
):
    if is_replicated:
        failovers.check_set_up_with_a_broker_down(deployment)
    traffic.limit, rng, start = events, random.Random(seed), time.monotonic()
    while traffic.sent < events:
        for name in rng.sample(sorted(faults), len(faults)):
            print(f"{time.monotonic() - start:5.0f} s {traffic.sent:>10,}  {name}", flush=True)
            faults[name](traffic)
        with traffic.flowing():
            traffic.flow(1000 if events - traffic.sent < events / 3 else 0)
    deployment.settle(900)
    print(f"{traffic.reads:,} profiles read during the faults lacked nothing shown before.")
    print(f"{traffic.steps:,} answers came back with a next item.")
    assert traffic.steps
    found = problems_in(deployment)
sys.exit("\n".join([f"{len(found):,} problems:", *found[:20]]) if found else 0)
