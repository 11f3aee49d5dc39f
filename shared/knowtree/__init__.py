"""Exact, live diagnosis of what each student knows.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from knowtree.api.classroom import Classroom
    from knowtree.api.network import (
        diagnose,
        diagnose_in_parts,
        fit,
        load,
        predict,
        save,
        simulate,
        trace,
    )
    from knowtree.api.results import progress, results
    from knowtree.client import Client
    from knowtree.contracts.events import Answer, Enrolment, Grade, Indirect, Label
    from knowtree.contracts.items import Attributes, Question
    from knowtree.contracts.jobs import JobRequest
    from knowtree.contracts.mastery import Verdicts
    from knowtree.contracts.papers import Blueprint, PaperItem
    from knowtree.contracts.tutoring import Plan
    from knowtree.engine.belief import Belief
    from knowtree.errors import KnowtreeError
    from knowtree.formats.tables.source import Reading
    from knowtree.network.model import Model

__all__ = [
    "Answer",
    "Attributes",
    "Belief",
    "Blueprint",
    "Classroom",
    "Client",
    "Enrolment",
    "Grade",
    "Indirect",
    "JobRequest",
    "KnowtreeError",
    "Label",
    "Model",
    "PaperItem",
    "Plan",
    "Question",
    "Reading",
    "Verdicts",
    "diagnose",
    "diagnose_in_parts",
    "fit",
    "load",
    "predict",
    "progress",
    "results",
    "save",
    "simulate",
    "trace",
]

_HOMES = {
    **dict.fromkeys(("Answer", "Enrolment", "Grade", "Indirect", "Label"), "contracts.events"),
    **dict.fromkeys(("Attributes", "Question"), "contracts.items"),
    **dict.fromkeys(("Blueprint", "PaperItem"), "contracts.papers"),
    **dict.fromkeys(("progress", "results"), "api.results"),
    "Belief": "engine.belief",
    "Classroom": "api.classroom",
    "Client": "client",
    "JobRequest": "contracts.jobs",
    "Verdicts": "contracts.mastery",
    "KnowtreeError": "errors",
    "Model": "network.model",
    "Plan": "contracts.tutoring",
    "Reading": "formats.tables.source",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'knowtree' has no attribute {name!r}")
        globals()[name] = getattr(
            import_module(f"knowtree.{_HOMES.get(name, 'api.network')}"), name
        )
        return globals()[name]
