"""Exact, live diagnosis of what each student knows.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from knowtree.api import diagnose, diagnose_in_parts, fit, load, predict, save, simulate, trace
    from knowtree.client import Client
    from knowtree.contracts.events import Answer, Grade, Indirect, Label
    from knowtree.contracts.items import Attributes, Question
    from knowtree.contracts.jobs import JobRequest
    from knowtree.contracts.mastery import Verdicts
    from knowtree.errors import KnowtreeError
    from knowtree.evidence.belief import Belief
    from knowtree.model import Model
    from knowtree.tables.source import Reading

__all__ = [
    "Answer",
    "Attributes",
    "Belief",
    "Client",
    "Grade",
    "Indirect",
    "JobRequest",
    "KnowtreeError",
    "Label",
    "Model",
    "Question",
    "Reading",
    "Verdicts",
    "diagnose",
    "diagnose_in_parts",
    "fit",
    "load",
    "predict",
    "save",
    "simulate",
    "trace",
]

_HOMES = {
    **dict.fromkeys(("Answer", "Grade", "Indirect", "Label"), "contracts.events"),
    **dict.fromkeys(("Attributes", "Question"), "contracts.items"),
    "Belief": "evidence.belief",
    "Client": "client",
    "JobRequest": "contracts.jobs",
    "Verdicts": "contracts.mastery",
    "KnowtreeError": "errors",
    "Model": "model",
    "Reading": "tables.source",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'knowtree' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"knowtree.{_HOMES.get(name, 'api')}"), name)
        return globals()[name]
