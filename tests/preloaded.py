"""What each forked `knowtree` process starts with. Nothing here may start a thread."""

import gc
import importlib
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does, before numpy is loaded
gc.disable()

for module in (
    *("knowtree_belief.main", "knowtree_embedded.main", "knowtree_ingest.main"),
    *("knowtree.api.network", "knowtree.client", "rich.progress", "rich.table", "typer"),
):
    importlib.import_module(module)
importlib.import_module("knowtree.engine.warm_up").compile_kernels()
importlib.import_module("knowtree_belief.stream.warm_up").compile_stream()

gc.freeze()
gc.enable()
