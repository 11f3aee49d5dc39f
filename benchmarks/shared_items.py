"""Items that test several competencies, on simulated students: error, verdicts and cost."""

from statistics import median

import numpy as np

import knowtree
from benchmarks import trial
from knowtree.api.network import read_cohort
from knowtree.network import inference
from knowtree_cli.display import show_table
from tests import shared_builders as simulated


def errors() -> None:
    rows = []
    for name, at_random in (("drawn from the model", False), ("at random", True)):
        found = [
            error
            for seed in range(1000, 1300)
            for error in simulated.errors_from_exact(seed, at_random=at_random)
        ]
        figures = (np.mean(found), np.quantile(found, 0.99), max(found))
        rows.append((name, *(f"{figure:.3f}" for figure in figures)))
    show_table(["answers", "mean error", "99th percentile", "largest"], rows)


def verdicts() -> None:
    rows = []
    for name, draw in simulated.STUDENTS.items():
        banks = {seed: simulated.random_bank(seed) for seed in range(100, 108)}
        classes = {seed: draw(bank, 800, seed) for seed, bank in banks.items()}
        for tags, keep in (("all", lambda bank: bank), ("first only", simulated.first_tags)):
            found = [simulated.judged(keep(bank), *classes[seed]) for seed, bank in banks.items()]
            rows.append((name, tags, *(f"{share:.1%}" for share in np.mean(found, axis=0))))
    show_table(["students", "tags", *simulated.Judged._fields], rows, texts=2)


def microseconds(model: knowtree.Model) -> dict[str, float]:
    """For each answer, by each way of giving it."""
    answers = knowtree.simulate(model, 100, seed=1).answers
    histories = read_cohort(model.course, answers).histories
    events = [knowtree.Answer(**event) for event in trial.events(answers.head(3320))]

    def one_by_one() -> None:
        beliefs = {event.student: knowtree.Belief(model) for event in events[::332]}
        for event in events:
            beliefs[event.student].add(event)
            beliefs[event.student].path(event.item)

    def kernel() -> None:
        inference.trace(model.network, histories, model.depth, threads=1)

    return {
        "Belief: add, then path": 1e6 * trial.seconds(one_by_one) / len(events),
        "diagnose": 1e6 * trial.seconds(lambda: knowtree.diagnose(model, answers)) / len(answers),
        "the kernel alone": 1e6 * trial.seconds(kernel) / len(answers),
    }


def costs() -> None:
    single = trial.fitted()
    runs = [(microseconds(single), microseconds(trial.tagged(single))) for _ in range(3)]
    rows = []
    for way in runs[0][0]:
        one, three = (median(run[side][way] for run in runs) for side in range(2))
        rows.append((way, f"{one:.1f}", f"{three:.1f}", f"{three / one:.1f}"))
    show_table(["", "one tag, µs", "three tags, µs", "times"], rows)


def main() -> None:
    errors()
    verdicts()
    costs()
