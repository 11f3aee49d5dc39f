"""Estimates from similar students, on simulated answers."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knowtree
from knowtree.api.network import read_cohort
from knowtree.calibration import factors
from knowtree.calibration.measures import log_loss
from knowtree.network.parameters import Factors
from tests import strategies
from tests.builders import answer, believing, crossed, masteries


@pytest.fixture(scope="module")
def models():
    course, answers = crossed(1000)
    return knowtree.fit(course, answers).model, knowtree.fit(
        course, answers, collaborative=True
    ).model


KNACK = [answer(f"{c}{n}", n, correct=c in "AD") for c in "ADCF" for n in range(4)]


def test_it_moves_only_untested_competencies_and_their_items(models):
    plain, helped = (masteries(believing(model, KNACK)) for model in models)
    assert helped["T2 > G"] > plain["T2 > G"] + 0.1 and helped["T2 > I"] < plain["T2 > I"] - 0.05
    assert helped["G0"] > plain["G0"]
    untested = {node for node in plain if node.rpartition(" ")[2][0] in "BEGHIJKL"}
    assert all(helped[node] == pytest.approx(plain[node]) for node in plain.keys() - untested)
    verdicts = {node["node"]: node["verdict"] for node in believing(models[1], KNACK).profile()}
    assert verdicts["T2 > G"] == "untested"


def test_voids_undo_it_and_a_competencys_own_answer_ends_it(models):
    live = believing(models[1], KNACK)
    assert live.predict("G0") > believing(models[0], KNACK).predict("G0")
    live.add(own := answer("G1", 99))
    assert live.predict("G0") == pytest.approx(believing(models[0], [*KNACK, own]).predict("G0"))
    for each in (*KNACK, own):
        live.add(each.model_copy(update={"voided": True, "revision": 1}))
    assert masteries(live) == pytest.approx(masteries(knowtree.Belief(models[0])))


def test_it_lowers_the_log_loss_of_new_students(models):
    new = crossed(1000, seed=1)[1]
    plain, helped = (
        log_loss(new["correct"].to_numpy(), knowtree.predict(m, new)["probability"].to_numpy())
        for m in models
    )
    assert helped < plain - 0.004


def test_where_the_tree_is_right_it_is_not_applied(models):
    drawn = knowtree.simulate(models[0], 1500, answers=16).answers
    assert knowtree.fit(models[0], drawn, collaborative=True).model.parameters.factors == {}


def test_training_scores_what_serving_computes_and_its_gradient_is_right(models):
    model, table = models[1], models[1].network.factors[:, 1:].copy()
    answers = crossed(3, seed=2)[1]
    hidden = factors._hidden(models[0].network, read_cohort(model.course, answers).histories)
    gains, gradient = hidden.gains(table)
    step = np.random.default_rng(0).normal(0, 1e-7, table.shape)
    assert (hidden.gains(table + step)[0] - gains).sum() == pytest.approx(
        (gradient * step).sum(), 1e-3
    )

    every = {id_: own._replace(applied=True) for id_, own in model.parameters.factors.items()}
    update = {"factors": every, "context": (0.0,) * 7}
    served = replace(model, parameters=model.parameters.model_copy(update=update))
    unseen = hidden.node[hidden.view == hidden.view[0]]
    parent = [model.course.nodes[model.course.items[item]].parent for item in answers["item"]]
    shown = answers.filter(~np.isin(parent, unseen), student="s2-0")
    belief = believing(
        served, [answer(i, n, correct=c) for n, (_, i, c) in enumerate(shown.rows())]
    )
    precision = 1 + hidden.weights @ table**2
    slope = table[unseen[0]] @ (hidden.pulls @ table / precision)[hidden.view[0]]
    levels = hidden.outside[:, 0] * np.exp(slope * np.arange(9))
    exact = levels @ model.network.mastery[unseen[0]] / levels.sum()
    assert masteries(belief)[model.course.nodes[unseen[0]].id] == pytest.approx(exact)


@settings(max_examples=60)
@given(st.data())
def test_every_way_of_asking_agrees_after_any_history(data):
    model = data.draw(strategies.models())
    loadings = st.tuples(st.floats(-1, 1), st.floats(-1, 1))
    drawn = {
        id_: Factors(data.draw(st.booleans()), data.draw(loadings)) for id_ in model.course.branches
    }
    model = replace(model, parameters=model.parameters.model_copy(update={"factors": drawn}))
    events = data.draw(strategies.histories(model.course))
    voided = [event for event in events if data.draw(st.booleans())]
    live, items = knowtree.Belief(model), list(model.course.items)
    for event in (*events, *(e.model_copy(update={"voided": True, "revision": 9}) for e in voided)):
        live.add(event)
        live.predict(data.draw(st.sampled_from(items)))
    scratch = believing(model, [event for event in events if event not in voided])
    expected = masteries(scratch)
    assert masteries(live) == pytest.approx(expected, abs=1e-9)
    for item in items:
        assert live.predict(item) == pytest.approx(scratch.predict(item), abs=1e-9)
        assert all(
            p == pytest.approx(expected[node], abs=1e-9) for node, p in live.path(item).items()
        )


def test_a_table_gives_what_a_belief_does(models):
    rows = pl.DataFrame(
        [("s", a.item, a.score) for a in KNACK], ["student", "item", "correct"], orient="row"
    )
    found = dict(knowtree.diagnose(models[1], rows).select("node", "probability").rows())
    in_order = [answer(a.item, n, score=a.score) for n, a in enumerate(KNACK)]
    assert found == pytest.approx(masteries(believing(models[1], in_order)))
