"""`make bench`, or `make bench ONLY="updates server"`."""

import sys
from importlib import import_module

PARTS = (
    "updates",
    "growth",
    "agreement",
    "school_year",
    "shared_items",
    "server",
    "stream",
    "steps",
    "services",
    "latency",
    "scale",
    "items",
    "grades",
    "training",
    "adaptive",
    "keys",
    "next_item",
    "views",
    "exams",
    "everything",
)

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"unknown benchmark {', '.join(unknown)}; choose from {', '.join(PARTS)}")
for part in sys.argv[1:] or PARTS:
    module = import_module(f"benchmarks.{part}")
    print(f"\n{part}: {module.__doc__}", flush=True)
    module.main()
