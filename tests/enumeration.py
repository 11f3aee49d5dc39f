"""Every combination of a small course's levels, with its chance: the reference for scores."""

from collections import defaultdict
from itertools import product

import numpy as np


class Enumeration:
    """For whole answers that are given at one instant, so that none fades another."""

    def __init__(self, model, outcomes):
        self.course, self.network = model.course, model.network
        branches, levels = self.network.transition.shape[:2]
        self.levels = np.array(list(product(range(levels), repeat=branches)))
        self.chance = np.ones(len(self.levels))
        for n in range(branches):
            above = self.levels[:, max(self.course.nodes[n].parent, 0)]
            self.chance *= self.network.transition[n][above, self.levels[:, n]]
        for item, is_right in outcomes.items():
            guess, able = self.elements(item).prod(axis=0)
            right = guess + self.can(item) * (able - guess)
            self.chance *= right if is_right else 1 - right
        self.chance /= self.chance.sum()

    def elements(self, item):
        index = self.course.items[item] - len(self.course.branches)
        return self.network.element[slice(*self.network.first_element[index : index + 2])]

    def can(self, item):
        n = self.course.items[item]
        tested = sorted(self.course.nodes[n].competencies, key=lambda c: self.course.nodes[c].id)
        if len(tested) == 1:
            return self.network.mastery[n][self.levels[:, tested[0]]]
        first = self.network.spans["first_tag"][n - len(self.course.branches)]
        parts = [self.network.tag_can[first + t][self.levels[:, c]] for t, c in enumerate(tested)]
        return np.prod(parts, axis=0)

    def score(self, branch):
        """The mean and variance of the mean expected score on a branch's items; None with none."""
        scores = []
        for node in (self.course.nodes[n] for n in self.course.walk(branch)):
            if node.kind == "item":
                guess, able = self.elements(node.id).mean(axis=0)
                scores.append(guess + self.can(node.id) * (able - guess))
        return self.moments(np.mean(scores, axis=0)) if scores else None

    def moments(self, values):
        mean = self.chance @ values
        return mean, self.chance @ (values - mean) ** 2

    def marks(self, paper, skipping=0.0):
        """The chance of each total."""
        totals = {0.0: self.chance}
        for row in paper:
            grown = defaultdict(float)
            for marks, chance in self._outcomes(row, skipping):
                for total, before in totals.items():
                    grown[total + marks] += before * chance
            totals = grown
        found = defaultdict(float)
        for total, chance in totals.items():
            found[round(total, 6)] += chance.sum()
        return found

    def _outcomes(self, row, skipping):
        elements, can = self.elements(row.item), self.can(row.item)
        yield row.omitted, (1 - can) * skipping
        for pattern in product((0, 1), repeat=len(elements)):
            guess, able = np.where(np.array(pattern)[:, None], elements, 1 - elements).prod(axis=0)
            marks = row.wrong + np.mean(pattern) * (row.points - row.wrong)
            yield marks, can * able + (1 - can) * (1 - skipping) * guess
