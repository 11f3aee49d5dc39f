"""The network as docs/network.md defines it, built and solved by pgmpy. It shares no arithmetic
with knowtree."""

from itertools import product

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork

import knowtree

HOURS_12 = 12 * 3600 * 10**6


def counted(answers):
    standing, attempts, practised = {}, set(), {}
    for answer in sorted(answers, key=lambda a: (a.time, a.id)):
        retry = False
        if answer.mode == "practice" and answer.attempt:
            retry = (answer.item, answer.attempt) in attempts
            attempts.add((answer.item, answer.attempt))
        elif answer.mode == "practice":
            retry = answer.time - practised.get(answer.item, -np.inf) < HOURS_12
            practised[answer.item] = answer.time
        if not retry:
            standing[answer.item] = answer
    return list(standing.values())


def score_of(answer):
    if answer.response:
        return np.mean([value == "yes" for value in answer.response.values()])
    return answer.score or 0.0


def fades(later, earlier):
    same = later.attempt == earlier.attempt is not None and later.mode == earlier.mode == "exam"
    return later.time > earlier.time and not same


class Oracle:
    def __init__(self, model, events):
        self.course, self.parameters = model.course, model.parameters
        self.network, self.evidence = DiscreteBayesianNetwork(), {}
        self.levels = levels = model.parameters.levels
        self.z = np.linspace(-1, 1, levels) * np.sqrt(levels - 1)
        for node in self.course.nodes:
            (self._item if node.kind == "item" else self._branch)(node)
        answers = counted(e for e in events if isinstance(e, knowtree.Answer))
        for answer in answers:
            home = self._home(answer.item)
            self._answer(
                answer, [a for a in answers if self._home(a.item) == home and fades(a, answer)]
            )
        labels = sorted(
            (e for e in events if isinstance(e, knowtree.Label)), key=lambda e: (e.time, e.id)
        )
        for node, mastered in {label.node: label.mastered for label in labels}.items():
            self._virtual(node, [0.02, 0.98] if mastered else [0.98, 0.02])
        for event in events:
            if isinstance(event, knowtree.Indirect):
                self._virtual(event.node, [1, event.likelihood_ratio])

    def masteries(self):
        return {node.id: self._posterior(node.id) for node in self.course.nodes}

    def chance(self, item):
        return self._posterior(f"{item} whole")

    def _posterior(self, name):
        solver = VariableElimination(self.network)
        return solver.query(
            [name], self.evidence, elimination_order="MinFill", show_progress=False
        ).values[1]

    def _home(self, item):
        return f"level {self.course.nodes[self.course.items[item]].parent}"

    def _add(self, name, table, parents=()):
        table = np.asarray(table, float)
        self.network.add_node(name)
        self.network.add_edges_from((parent, name) for parent in parents)
        sizes = [self.network.get_cardinality(parent) for parent in parents]
        self.network.add_cpds(TabularCPD(name, len(table), table, list(parents), sizes))

    def _boolean(self, name, chance, *parents):
        self._add(name, [1 - np.asarray(chance), chance], parents)

    def _virtual(self, parent, likelihood):
        name = f"virtual {len(self.evidence)}"
        self._boolean(name, np.asarray(likelihood) / max(likelihood), parent)
        self.evidence[name] = 1

    def _branch(self, node):
        own, level = self.parameters.branches[node.id], f"level {self.course.branches[node.id]}"
        is_root = node.parent < 0
        rho, above = (0, np.zeros(1)) if is_root else (own.correlation, self.z)
        density = np.exp(-((self.z[:, None] - rho * above - own.shift) ** 2) / (2 * (1 - rho**2)))
        self._add(level, density / density.sum(axis=0), [] if is_root else [f"level {node.parent}"])
        self._boolean(node.id, own.judged, level)

    def _can(self, item):
        own = self.parameters.items[item]
        can = 1 / (1 + np.exp(-(own.slope * self.z + own.intercept)))
        return np.r_[0.1 * can[0], can[1:-1], 0.9 + 0.1 * can[-1]] if self.levels >= 7 else can

    def _item(self, node):
        self._boolean(node.id, self._can(node.id), self._home(node.id))
        elements = self.parameters.items[node.id].elements
        names = [f"{node.id} e{e}" for e in range(len(elements))]
        for name, (guess, slip) in zip(names, elements, strict=True):
            self._boolean(name, [guess, 1 - slip], node.id)
        every = [float(all(marks)) for marks in product((0, 1), repeat=len(names))]
        self._boolean(f"{node.id} whole", every, *names)

    def _answer(self, answer, faders):
        item, score, can = answer.item, score_of(answer), self._can(answer.item)
        right = np.array(
            [(guess, 1 - slip) for guess, slip in self.parameters.items[item].elements]
        )
        scores = np.array([score_of(a) for a in faders])
        weights = np.exp(-np.array(self.parameters.fade) * [scores.sum(), (1 - scores).sum()])

        def by_level(given):
            return (1 - can) * given[0] + can * given[1]

        if answer.response:
            marks = [value == "yes" for value in answer.response.values()]
            self.evidence |= {f"{item} e{e}": int(mark) for e, mark in enumerate(marks)}
            given = np.where(np.array(marks)[:, None], right, 1 - right).prod(axis=0)
            wanted = by_level(given) ** weights[int(given[1] > given[0])]
        else:
            whole = right.prod(axis=0)
            given = whole**score * (1 - whole) ** (1 - score)
            wanted = by_level(whole) ** (score * weights[1]) * by_level(1 - whole) ** (
                (1 - score) * weights[0]
            )
            if score in (0, 1):
                self.evidence[f"{item} whole"] = int(score)
            else:
                self._virtual(item, given)
        self._virtual(self._home(item), wanted / by_level(given))
