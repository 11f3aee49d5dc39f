"""The two-class network in the Bayesian Interchange Format, through pgmpy."""

import re
from urllib.parse import quote, unquote

import networkx as nx
import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.readwrite import BIFReader, BIFWriter
from pydantic import ValidationError

from knowtree.errors import KnowtreeError, explained, quoted
from knowtree.grades.model import GradeModel
from knowtree.grades.network import LEAST, Family, TwoClass
from knowtree.grades.scales import Scale

STATES = ["below", "reached"]
_BELOW = ("below", "0", "no", "false")


def to_pgmpy(model: GradeModel) -> DiscreteBayesianNetwork:
    """BIF takes only plain names, so each course's own is kept as a property."""
    names: list[str] = []
    for n, scale in enumerate(model.scales):
        name = re.sub(r"[^A-Za-z0-9]+", "_", scale.course).strip("_")
        is_free = name[:1].isalpha() and name.lower() not in map(str.lower, names)
        names.append(name if is_free else f"course__{n + 1}")
    network = DiscreteBayesianNetwork()
    network.name = "grades"
    for name, scale, family in zip(names, model.scales, model.two_class.families, strict=True):
        parents, reached = [names[n] for n in family.parents], np.array(family.reached)
        network.add_node(name)
        network.nodes[name]["course"] = quote(scale.course, safe="")
        network.nodes[name]["threshold"] = quote(scale.text(scale.threshold), safe="")
        network.add_edges_from([(parent, name) for parent in parents])
        states = dict.fromkeys([name, *parents], STATES)
        network.add_cpds(
            TabularCPD(name, 2, [1 - reached, reached], parents, [2] * len(parents), states)
        )
    return network


def dump_bif(model: GradeModel) -> bytes:
    return str(BIFWriter(to_pgmpy(model))).encode()


def parse_bif(text: str, source: str, threshold: str) -> GradeModel:
    """Each variable has two states, and the better one is second unless it is plainly first."""
    try:
        reader = BIFReader(string=text.replace("\r\n", "\n") + "\n", include_properties=True)
        network = reader.get_model()
        tables = {name: network.get_cpds(name) for name in reader.variable_names}
    except Exception as error:
        raise KnowtreeError(f"{source} is not a BIF file: {error}") from error
    if not tables or None in tables.values():
        raise KnowtreeError(f"{source} is not a BIF file with a table for each variable")
    names, scales = list(tables), []
    for name in names:
        if len(reader.variable_states[name]) != 2:
            raise KnowtreeError(f"{source}: {quoted(name)} must have two states")
        given = re.search(r"^course\s*=\s*(\S+)", "\n".join(reader.variable_properties[name]), re.M)
        scales.append(Scale.holding(unquote(given[1]) if given else name, threshold))
    try:
        return GradeModel(
            scales=tuple(scales),
            method="two-class",
            two_class=TwoClass(
                families=tuple(_family(tables[name], names) for name in names),
                order=tuple(map(names.index, nx.topological_sort(network))),
            ),
        )
    except ValidationError as error:
        raise KnowtreeError(f"{source}: {explained(error)}") from error


def _family(table: TabularCPD, names: list[str]) -> Family:
    """A row of zeros, for a combination that nobody had, becomes an even chance."""
    turned = [table.state_names[name][1].lower() in _BELOW for name in table.variables]
    below, reached = np.flip(table.values, tuple(np.flatnonzero(turned))).reshape(2, -1) + 1e-12
    return Family(
        parents=tuple(map(names.index, table.variables[1:])),
        reached=(reached / (below + reached)).clip(LEAST, 1 - LEAST).tolist(),
    )
