"""Compares difficulty models inside the training data, and makes the best one ready to serve."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from knowtree.errors import KnowtreeError
from knowtree.items.bank_facts import facts_in
from knowtree.items.difficulty import DifficultyModel, bounded, conformal_reach
from knowtree.items.encoder import Encoder
from knowtree.items.graph import Graph
from knowtree.items.inputs import FIRST_WORD, Inputs, Vocabulary, groups_of
from knowtree.items.textbook import Textbook
from knowtree.items.wording import Wording
from knowtree.numerics.arrays import Array
from knowtree.training.candidates import Candidate, bank_terms, candidates
from knowtree.training.comparing import FOLDS, Measures, lead, measured, ranks
from knowtree.training.running import Head, exported
from knowtree.training.word_vectors import SIZE, WordVectors

_FEWEST_ITEMS = 10
SHARES = (0.4, 0.6, 0.8, 0.9)
_CLEAR_LEAD, _MOST_GROUPS = 2, 1000
_HALF_WEIGHT = 9
"""With so many answers, a share's sampling error is as large as a model's usual error."""


class Example(NamedTuple):
    wording: Wording
    p_correct: float
    answers: float | None


class Trained(NamedTuple):
    model: DifficultyModel
    items: int
    comparison: dict[str, Measures]
    """Each model's, on items that it had not seen."""
    text_helps: bool | None
    """Whether the model beats those that read no text, beyond chance. None if none read it."""
    answers_saved: float = 0
    """How many more answers to a new item it takes to know its share as well without the model."""


@dataclass
class Materials:
    """What does not depend on the labels, and so serves every split."""

    textbook: Textbook | None
    vectors: WordVectors
    encoder: Encoder | None

    @cached_property
    def summaries(self) -> Array | None:
        if not (self.textbook and self.encoder):
            return None
        texts = [" ".join(each["sentences"]) for each in self.textbook.summaries()]
        return self.encoder(texts).astype(np.float32)


class Study:
    """One training set."""

    def __init__(self, examples: Sequence[Example], materials: Materials, model: str) -> None:
        """Copies of a question stay in one fold, and the order of the rows changes nothing."""
        place = _places(examples)
        order = sorted(range(len(examples)), key=lambda n: (place[n], repr(examples[n])))
        self._wordings, labels, answers = zip(*(examples[n] for n in order), strict=True)
        self.labels, self.weights = np.array(labels), _weights(answers)
        self._fold = place[order] % FOLDS
        counts = Counter(group for wording in self._wordings for group in groups_of(wording))
        groups = {group: n for n, (group, _) in enumerate(counts.most_common(_MOST_GROUPS))}
        self._grouped = any(count < len(examples) for count in counts.values())
        book, encoder = materials.textbook, materials.encoder
        facts = facts_in(self._wordings)
        self._bank = bank_terms(facts)
        self.candidates = candidates(
            model, textbook=bool(book), encoder=bool(encoder), groups=self._grouped, bank=self._bank
        )
        self._vectors, words = materials.vectors, {}
        if any(candidate.takes_vectors for candidate in self.candidates):
            self._vectors = self._vectors.copy()
            self._vectors.learn([part for wording in self._wordings for part in wording.words])
            words = {word: n for n, word in enumerate(self._vectors.words, FIRST_WORD)}
        self.vocabulary = Vocabulary(groups, words, book, encoder, materials.summaries, facts)
        self.inputs = Inputs(self._wordings, self.vocabulary)

    def fit(self, candidate: Candidate, rows: Array | slice = slice(None)) -> Head:
        inputs = {name: self.inputs[name][rows] for name in candidate.inputs}
        return candidate.fit(inputs, self.labels[rows], self.weights[rows], self._table)

    def held_out(self, candidate: Candidate) -> tuple[Array, Array]:
        """Each item's prediction from the other folds; and the same without the bank's facts."""
        predicted, bare = np.empty((2, len(self.labels)))
        for held in (self._fold == fold for fold in range(FOLDS)):
            inputs = {name: self.inputs[name][held] for name in candidate.inputs}
            head = self.fit(candidate, ~held)
            predicted[held] = bare[held] = head.predict(inputs)
            if candidate.bank:
                blanks = {term.input: 0 * inputs[term.input] for term in candidate.bank}
                bare[held] = head.predict(inputs | blanks)
        return bounded(predicted), bounded(bare)

    def best(self, progress: Callable[[str], None]) -> Trained:
        plain = [Candidate("mean"), *[Candidate("groups")] * self._grouped]
        plain += [Candidate("groups", bank=self._bank)] * bool(self._bank)
        held, bare = {}, {}
        for candidate in dict.fromkeys([*plain, *self.candidates]):
            progress(f"Cross-validating {candidate}")
            held[candidate], bare[candidate] = self.held_out(candidate)
        losses = {each: (predicted - self.labels) ** 2 for each, predicted in held.items()}
        chosen, rival = (
            min(among, key=lambda each: self.weights @ losses[each])
            for among in (self.candidates, plain)
        )
        progress(f"Fitting {chosen} to all items")
        head = Graph(exported(self.fit(chosen), self.inputs).SerializeToString())
        reach, bare_reach = (conformal_reach(self.labels, each[chosen]) for each in (held, bare))
        usual = float(np.average(self.labels, weights=self.weights))
        # Clark and West's test: the noise of fitting a larger model is not held against it.
        adjusted = losses[chosen] - (held[chosen] - held[rival]) ** 2
        is_better = bool(self.weights @ (losses[rival] - losses[chosen]) > 0)
        is_clear = is_better and lead(adjusted, losses[rival], self.weights) > _CLEAR_LEAD
        return Trained(
            DifficultyModel(str(chosen), self._needed_by(chosen), head, reach, usual, bare_reach),
            len(self.labels),
            {
                str(each): measured(self.labels, predicted, self.weights, flat=each == plain[0])
                for each, predicted in held.items()
            },
            is_clear if any(each.reads_text for each in held) else None,
            self._worth_in_answers(losses[chosen]) - self._worth_in_answers(losses[plain[0]]),
        )

    def _worth_in_answers(self, losses: Array) -> float:
        """The number of answers whose share of right ones has as large a squared error."""
        one_answer = self.weights @ (self.labels * (1 - self.labels))
        return float(one_answer / max(self.weights @ losses, 1e-9))

    def _needed_by(self, candidate: Candidate) -> Vocabulary:
        known, encodes = self.vocabulary, candidate.kind == "encoder"
        return replace(
            known,
            words=known.words if candidate.takes_vectors else {},
            encoder=known.encoder if encodes else None,
            summaries=known.summaries if encodes and candidate.textbook else None,
            facts=known.facts if candidate.bank else (),
        )

    def _table(self) -> Array:
        """The word vectors, centred and at unit length, after zeros for what is no word."""
        vectors = self._vectors.of(list(self.vocabulary.words))
        vectors -= vectors.sum(axis=0) / max(len(vectors), 1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        return np.vstack([np.zeros((FIRST_WORD, SIZE), np.float32), vectors])


def by_share(
    examples: Sequence[Example],
    materials: Materials,
    model: str,
    repeats: int,
    progress: Callable[[str], None],
) -> Iterator[tuple[float, str, Measures]]:
    """Each model's mean measures on the other items, when it is trained on each share of them."""
    check_size(examples, round(_FEWEST_ITEMS / SHARES[0]))
    for share in SHARES:
        found: dict[str, list[Measures]] = {}
        for repeat in range(repeats):
            place = _places(examples, repeat + 1)
            inside = place < round(share * (place.max() + 1))
            study = Study(list(compress(examples, inside)), materials, model)
            wordings, labels, answers = zip(*compress(examples, ~inside), strict=True)
            inputs = Inputs(wordings, study.vocabulary)
            for each in dict.fromkeys([Candidate("mean"), *study.candidates]):
                progress(f"Training {each} on {share:.0%} of the items")
                predicted = bounded(study.fit(each).predict(inputs))
                on_holdout = measured(np.array(labels), predicted, _weights(answers))
                found.setdefault(str(each), []).append(on_holdout)
        yield from (
            (share, name, Measures(*np.mean(measures, axis=0))) for name, measures in found.items()
        )


def check_size(examples: Sequence[Example], fewest: int = _FEWEST_ITEMS) -> None:
    distinct = len(set(_places(examples)))
    if distinct < fewest:
        raise KnowtreeError(
            f"this needs {fewest} different items with a share of right answers, not {distinct}"
        )


def _places(examples: Sequence[Example], seed: int = 0) -> Array:
    return ranks(list(map(identity, examples)), seed)


def identity(example: Example) -> str:
    """The same for copies of a question."""
    return repr(example.wording.parts).casefold()


def _weights(answers: Sequence[float | None]) -> Array:
    """The inverse of each label's variance around a prediction. One with no count is sure."""
    return np.array([1.0 if n is None else n / (n + _HALF_WEIGHT) for n in answers])
