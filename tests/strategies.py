"""Random models, and random evidence on them."""

from datetime import timedelta

from hypothesis import strategies as st

import knowtree
from knowtree.course.elements import Element
from knowtree.course.outline import Entry, Outline
from knowtree.course.tree import ROOT, Thresholds
from knowtree.network.parameters import BranchParameters, ItemParameters, Parameters
from tests.builders import START, answer

RULES = {
    "ageing": [0, 0.1, 0.6],
    "fade": [(0, 0), (0, 0), (0.4, 0.1), (1.0, 0.7)],
    "half_life": [None, 0.5, 90],
    "repeats": [(), (0.6,), (0.5, 0.25, 0.125)],
    "attempts_resume": [False, False, True],
    "tail": [None, 1, 3],
    "joins_only_child": [False, True],
}
MINUTES = st.sampled_from([0, 1, 2, 3, 4, 5, 600, 719, 720, 1300, 3000])


@st.composite
def models(draw, shared=False, **parameters):
    """A rule that is not given is drawn, from values that cover every stored version."""
    outline, topics = Outline("random"), [ROOT]
    for t in range(draw(st.integers(0, 3))):
        outline.add(Entry(0, f"t{t}", f"t{t}", "topic", draw(st.sampled_from(topics))))
        topics.append(f"t{t}")
    for c in range(draw(st.integers(1, 3))):
        outline.add(Entry(0, f"c{c}", f"c{c}", "competency", draw(st.sampled_from(topics))))
        for i in range(draw(st.integers(1, 4))):
            size = draw(st.integers(0, 3))
            elements = [Element(id=f"e{e}", type="choice", key=("yes",)) for e in range(size)]
            outline.add(Entry(0, f"i{c}{i}", "", "item", f"c{c}", tuple(elements)))
    competencies = [id_ for id_, entry in outline.branches.items() if entry.kind == "competency"]
    for item in list(outline.items.values()) if shared else ():
        for other in draw(st.lists(st.sampled_from(competencies), unique=True)):
            if other != item.parent:
                outline.add(item._replace(parent=other))
    outline.templates = {item for item in outline.items if draw(st.integers(0, 3)) == 3}
    course = outline.build("course", "course", Thresholds())
    levels = draw(st.sampled_from([2, 2, 3, 5, 9]))
    rising = st.lists(st.floats(0.01, 0.99), min_size=levels, max_size=levels).map(sorted)
    branches = {
        id_: BranchParameters(
            draw(st.floats(0, 0.97)), draw(st.floats(-1, 1)), 1, 0, judged=draw(rising)
        )
        for id_ in course.branches
    }
    element = st.tuples(st.floats(0.001, 0.5), st.floats(0.001, 0.2))
    items = {
        id_: ItemParameters(
            course.keys.get(id_, ""),
            draw(st.floats(0.1, 3)),
            draw(st.floats(-3, 3)),
            [draw(element) for _ in course.nodes[n].elements or [None]],
        )
        for id_, n in course.items.items()
    }
    shares = {}
    for item in (node for node in course.nodes if node.also):
        weights = {course.nodes[n].id: draw(st.floats(0.05, 1)) for n in item.competencies}
        shares[item.id] = {id_: weight / sum(weights.values()) for id_, weight in weights.items()}
    rules = {name: draw(st.sampled_from(values)) for name, values in RULES.items()} | parameters
    return knowtree.Model(
        course, Parameters(levels=levels, branches=branches, items=items, shares=shares, **rules)
    )


@st.composite
def answers(draw, course, id_, revision=0):
    item = draw(st.sampled_from(list(course.items)))
    outcomes = [
        st.fixed_dictionaries({"correct": st.booleans()}),
        st.fixed_dictionaries({"score": st.sampled_from([0.1, 0.5, 0.75])}),
        st.just({"omitted": True}),
    ]
    if elements := course.nodes[course.items[item]].elements:
        values = st.fixed_dictionaries({e.id: st.sampled_from(["yes", "no"]) for e in elements})
        outcomes += [st.fixed_dictionaries({"response": values})] * 2
    return answer(
        item,
        draw(MINUTES),
        id=id_,
        revision=revision,
        attempt=draw(st.sampled_from([None, None, "x", "y"])),
        mode=draw(st.sampled_from(["exam", "exam", "practice"])),
        **draw(st.one_of(outcomes)),
    )


@st.composite
def hints(draw, course, id_, revision=0):
    node = draw(st.sampled_from(course.nodes)).id
    fields = {"id": id_, "revision": revision, "course": "course", "student": "s", "node": node}
    if draw(st.booleans()):
        return knowtree.Indirect(
            **fields, source="tutor", likelihood_ratio=draw(st.floats(0.05, 20))
        )
    time = START + timedelta(minutes=draw(MINUTES))
    return knowtree.Label(**fields, mastered=draw(st.booleans()), judged_at=time)


@st.composite
def histories(draw, course):
    """Events with distinct ids."""
    events = [draw(answers(course, f"a{n:02}")) for n in range(draw(st.integers(0, 14)))]
    return events + [draw(hints(course, f"h{n}")) for n in range(draw(st.integers(0, 3)))]
