"""The difficulty models that training compares, and the inputs that each takes."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from knowtree.errors import KnowtreeError, quoted
from knowtree.items.bank_facts import Fact
from knowtree.items.inputs import FACT
from knowtree.numerics.arrays import Array
from knowtree.training.attention import fit_attention
from knowtree.training.classical import BASELINES, fit_baseline
from knowtree.training.process import Process, Term
from knowtree.training.running import Head

_GROUPS = [Term("groups", "linear", "whole")]
_WORDS = [*_GROUPS, Term("shape", "linear", "columns"), Term("bag", "linear", "rarity")]
_ENCODED = [
    *_WORDS,
    *(Term(name, "radial", "whole") for name in ("stem", "key", "distractors", "whole")),
    Term("contrast", "linear", "whole"),
    Term("likeness", "linear", "columns"),
]
_SUPPORT = Term("support", "linear", "columns")
_SUMMARY = [Term("summary", "radial", "whole"), Term("relevance", "linear", "columns")]
_TERMS = {
    ("mean", False): [],
    ("groups", False): _GROUPS,
    ("words", False): _WORDS,
    ("words", True): [*_WORDS, _SUPPORT],
    ("encoder", False): _ENCODED,
    ("encoder", True): [*_ENCODED, _SUPPORT, *_SUMMARY],
}
_USUAL = ("mean", "groups", "words", "encoder")
NAMES = (*_USUAL, *BASELINES, "arnn", "mr-abnn")


class Candidate(NamedTuple):
    kind: str
    textbook: bool = False
    bank: tuple[Term, ...] = ()
    """The terms for what the bank knows of each item, if it takes those."""

    def __str__(self) -> str:
        book = " + textbook" * (self.textbook and self.kind != "mr-abnn")
        return self.kind + book + " + bank" * bool(self.bank)

    @property
    def reads_text(self) -> bool:
        return self.kind not in ("mean", "groups")

    @property
    def takes_vectors(self) -> bool:
        return self.kind not in _USUAL

    @property
    def terms(self) -> list[Term]:
        return [*_TERMS[self.kind, self.textbook], *self.bank]

    @property
    def inputs(self) -> tuple[str, ...]:
        if self.takes_vectors:
            return ("stem_words", "option_words", *["summary_words"] * self.textbook)
        return tuple(dict.fromkeys(term.input for term in self.terms)) or ("groups",)

    def fit(
        self,
        inputs: Mapping[str, Array],
        labels: Array,
        weights: Array,
        vectors: Callable[[], Array],
    ) -> Head:
        if not self.takes_vectors:
            return Process(self.terms, inputs, labels, weights)
        if self.kind in BASELINES:
            return fit_baseline(self.kind, self.inputs, inputs, labels, weights, vectors())
        return fit_attention(self.inputs, inputs, labels, weights, vectors())


def bank_terms(facts: Sequence[Fact]) -> tuple[Term, ...]:
    """Each fact has its own, so that one can be dropped alone. A number need not act in a line.

    Items in one topic or competency share a term, which so carries its measured difficulty.
    """
    terms = []
    for number, fact in enumerate(facts):
        terms.append(Term(f"{FACT}{number}", "linear", "whole"))
        if not fact.words:
            terms.append(Term(f"{FACT}{number}", "radial", "whole"))
    return tuple(terms)


def candidates(
    model: str, *, textbook: bool, encoder: bool, groups: bool, bank: tuple[Term, ...] = ()
) -> list[Candidate]:
    """`model` is auto, all or one kind. Each comes with and without the textbook, and with and
    without the `bank`, where it can."""
    if model not in ("auto", "all", *NAMES):
        raise KnowtreeError(
            f"the model is auto, all or one of {', '.join(NAMES)}; not {quoted(model)}"
        )
    if model == "mr-abnn" and not textbook:
        raise KnowtreeError("mr-abnn needs a textbook; the same network with none is arnn")
    if model == "encoder" and not encoder:
        raise KnowtreeError("the encoder model needs an encoder")
    absent = {"groups": not (groups or bank), "encoder": not encoder}
    kinds = [kind for kind in (_USUAL if model == "auto" else NAMES) if not absent.get(kind)]
    books = {"mean": [False], "groups": [False], "arnn": [False], "mr-abnn": [True]}
    return [
        Candidate(kind, book, terms)
        for kind in (kinds if model in ("auto", "all") else [model])
        for book in books.get(kind, [False, True])
        if textbook or not book
        for terms in dict.fromkeys([(), bank] if kind in _USUAL[1:] else [()])
        if groups or terms or kind != "groups" or model == "groups"
    ]
