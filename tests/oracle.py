"""The network as docs/network.md defines it, built and solved by pgmpy. It shares no arithmetic
with knowtree. A shared item's answer is weighed by its first competency, so it is exact only where
no answer fades another."""

from functools import reduce
from itertools import pairwise, product

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork

import knowtree

HOURS_12 = 12 * 3600 * 10**6


def admitted(answers, templates):
    """All but the retries of a practice attempt, in order."""
    found, attempts, practised = [], set(), {}
    for answer in sorted(answers, key=lambda a: (a.time, a.id)):
        retry = False
        if answer.mode == "practice" and answer.attempt:
            retry = (answer.item, answer.attempt) in attempts
            attempts.add((answer.item, answer.attempt))
        elif answer.mode == "practice" and answer.item not in templates:
            retry = answer.time - practised.get(answer.item, -np.inf) < HOURS_12
            practised[answer.item] = answer.time
        if not retry:
            found.append(answer)
    return found


def exam_of(answer):
    return answer.attempt if answer.mode == "exam" else None


class Weights:
    """The exponents on the wrong and the right side of each answer that counts."""

    def __init__(self, model, answers, at=None):
        self.course, self.parameters = model.course, model.parameters
        answers = admitted(answers, self.course.templates)
        times = sorted({a.time for a in answers} | ({at} if at else set()))
        gaps = [(end, end - start) for start, end in pairwise(times) if end - start >= HOURS_12]
        self.gaps = gaps if self.parameters.half_life else []
        self.admitted, self.by_item = answers, {}
        for answer in answers:
            earlier = self.by_item.setdefault(answer.item, [])
            if earlier and self._replaces(answer, earlier[-1]):
                earlier.pop()
            earlier.append(answer)
        self.counted = [answer for answers in self.by_item.values() for answer in answers]

    def _replaces(self, answer, earlier):
        if answer.item in self.course.templates:
            return False
        if exam_of(answer) or exam_of(earlier):
            return exam_of(answer) == exam_of(earlier) or not self.parameters.repeats
        return answer.time == earlier.time or not self.parameters.repeats

    def _after(self, answer):
        def competency(each):
            return self.course.nodes[self.course.items[each.item]].parent

        def is_one_round(later):
            one_sitting = not any(answer.time < end <= later.time for end, _ in self.gaps)
            between = [
                other
                for other in self.admitted
                if competency(other) == competency(answer) and answer.time < other.time < later.time
            ]
            its_times = {other.time for other in between if exam_of(other) == exam_of(answer)}
            is_unbroken = self.parameters.attempts_resume or its_times == {a.time for a in between}
            return one_sitting and is_unbroken and exam_of(later) == exam_of(answer) is not None

        return [
            later
            for later in self.counted
            if competency(later) == competency(answer) and later.time > answer.time
            if not is_one_round(later)
        ]

    def _opposes(self, answer):
        score, attempts = score_of(answer), self.by_item[answer.item]
        place = attempts.index(answer)
        if place == 0 or answer.item in self.course.templates:
            return np.array([score, 1 - score])
        before = score_of(attempts[place - 1])
        return np.array([score * (1 - before), (1 - score) * before])

    def of(self, answer):
        lost = np.zeros(2)
        for later in self._after(answer):
            opposes = self._opposes(later)
            is_opposed = sum(map(self._opposes, self._after(later)), np.zeros(2)) > 0
            lost += np.array(self.parameters.fade) * opposes
            lost += self.parameters.ageing * np.where(is_opposed, opposes.sum(), opposes)
        days = sum(gap for end, gap in self.gaps if end > answer.time) / (2 * HOURS_12)
        weights = np.exp(-lost) * 0.5 ** (days / (self.parameters.half_life or 1))
        if answer.item in self.course.templates:
            return weights
        rank = self.by_item[answer.item][::-1].index(answer)
        return weights * [1, *self.parameters.repeats, *[0] * rank][rank]


def score_of(answer):
    if answer.response:
        return np.mean([value == "yes" for value in answer.response.values()])
    return answer.score or 0.0


class Oracle:
    def __init__(self, model, events, at=None):
        self.course, self.parameters = model.course, model.parameters
        self.network, self.evidence = DiscreteBayesianNetwork(), {}
        self.levels = levels = model.parameters.levels
        self.z = np.linspace(-1, 1, levels) * np.sqrt(levels - 1)
        for node in self.course.nodes:
            (self._item if node.kind == "item" else self._branch)(node)
        weights = Weights(model, [e for e in events if isinstance(e, knowtree.Answer)], at)
        for answer in weights.counted:
            is_latest = answer is weights.by_item[answer.item][-1]
            is_fixed = answer.item not in self.course.templates
            self._answer(answer, weights.of(answer), is_observed=is_latest and is_fixed)
        labels = sorted(
            (e for e in events if isinstance(e, knowtree.Label)), key=lambda e: (e.time, e.id)
        )
        for node, mastered in {label.node: label.mastered for label in labels}.items():
            self._virtual([0.02, 0.98] if mastered else [0.98, 0.02], node)
        for event in events:
            if isinstance(event, knowtree.Indirect):
                self._virtual([1, event.likelihood_ratio], event.node)
        self.network.check_model()
        self.network.check_model = lambda: True  # or each query would repeat it, twice

    def masteries(self, nodes=None):
        ids = nodes or [node.id for node in self.course.nodes]
        return {id_: self._posterior(id_) for id_ in ids}

    def chance(self, item):
        return self._posterior(f"{item} whole")

    def _posterior(self, name):
        solver = VariableElimination(self.network)
        return solver.query([name], self.evidence, show_progress=False).values[1]

    def _homes(self, item):
        return [f"level {n}" for n in self.course.nodes[self.course.items[item]].competencies]

    def _add(self, name, table, parents=()):
        table = np.asarray(table, float)
        self.network.add_node(name)
        self.network.add_edges_from((parent, name) for parent in parents)
        sizes = [self.network.get_cardinality(parent) for parent in parents]
        self.network.add_cpds(TabularCPD(name, len(table), table, list(parents), sizes))

    def _boolean(self, name, chance, *parents):
        self._add(name, [1 - np.asarray(chance), chance], parents)

    def _virtual(self, likelihood, *parents):
        name = f"virtual {len(self.evidence)}"
        self._boolean(name, np.asarray(likelihood) / max(likelihood), *parents)
        self.evidence[name] = 1

    def _branch(self, node):
        own, level = self.parameters.branches[node.id], f"level {self.course.branches[node.id]}"
        is_root = node.parent < 0
        rho, above = (0, np.zeros(1)) if is_root else (own.correlation, self.z)
        distance, variance = np.abs(self.z[:, None] - rho * above - own.shift), 1 - rho**2
        bend = np.minimum(distance, (self.parameters.tail or np.inf) * variance)
        density = np.exp(-(bend**2 / 2 + bend * (distance - bend)) / variance)
        if not is_root and self._only_child(node.parent):
            density = np.eye(self.levels)
        self._add(level, density / density.sum(axis=0), [] if is_root else [f"level {node.parent}"])
        lowest = node
        while self._only_child(self.course.branches[lowest.id]):
            lowest = self._only_child(self.course.branches[lowest.id])
        self._boolean(node.id, self.parameters.branches[lowest.id].judged, level)

    def _only_child(self, n):
        children = [node for node in self.course.nodes if node.parent == n]
        is_joined = self.parameters.joins_only_child and self.course.nodes[n].kind == "topic"
        return children[0] if is_joined and len(children) == 1 else None

    def _can(self, item):
        """For each combination of its competencies' levels."""
        can, tested = self._curve(item), self.course.nodes[self.course.items[item]].competencies
        if len(tested) == 1:
            return can
        shares = [self.parameters.shares[item][self.course.nodes[n].id] for n in tested]
        parts = [1 / (1 + share * (1 - can) / can) for share in shares]
        return reduce(np.multiply.outer, parts).ravel()

    def _curve(self, item):
        own = self.parameters.items[item]
        can = 1 / (1 + np.exp(-(own.slope * self.z + own.intercept)))
        return np.r_[0.1 * can[0], can[1:-1], 0.9 + 0.1 * can[-1]] if self.levels >= 7 else can

    def _item(self, node):
        self._boolean(node.id, self._can(node.id), *self._homes(node.id))
        elements = self.parameters.items[node.id].elements
        names = [f"{node.id} e{e}" for e in range(len(elements))]
        for name, (guess, slip) in zip(names, elements, strict=True):
            self._boolean(name, [guess, 1 - slip], node.id)
        every = [float(all(marks)) for marks in product((0, 1), repeat=len(names))]
        self._boolean(f"{node.id} whole", every, *names)

    def _answer(self, answer, weights, is_observed):
        """The item's own node stands for its latest question, whose elements are observed."""
        item, score, can = answer.item, score_of(answer), self._can(answer.item)
        right = np.array(
            [(guess, 1 - slip) for guess, slip in self.parameters.items[item].elements]
        )

        def by_level(given):
            return (1 - can) * given[0] + can * given[1]

        if answer.response:
            marks = [value == "yes" for value in answer.response.values()]
            if is_observed:
                self.evidence |= {f"{item} e{e}": int(mark) for e, mark in enumerate(marks)}
            given = np.where(np.array(marks)[:, None], right, 1 - right).prod(axis=0)
            wanted = by_level(given) ** weights[int(given[1] > given[0])]
        else:
            whole = right.prod(axis=0)
            given = whole**score * (1 - whole) ** (1 - score)
            wanted = by_level(whole) ** (score * weights[1]) * by_level(1 - whole) ** (
                (1 - score) * weights[0]
            )
            if is_observed and score in (0, 1):
                self.evidence[f"{item} whole"] = int(score)
            elif is_observed:
                self._virtual(given, item)
        self._virtual(wanted / by_level(given) if is_observed else wanted, *self._homes(item))
