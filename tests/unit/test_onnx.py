"""Every exported model against torch, and against itself in other company."""

import numpy as np
import pytest
import torch

from knowtree import difficulty
from knowtree.items.graph import Graph
from knowtree.items.inputs import Inputs
from knowtree.training.attention import attended
from knowtree.training.candidates import Candidate
from knowtree.training.difficulty import Study
from knowtree.training.points_network import Network
from knowtree.training.pretrained import Pretrained
from knowtree.training.running import exported
from tests.builders import ROOT
from tests.item_builders import TEXTBOOK, questions

KINDS = [Candidate(kind, True) for kind in ("encoder", "svm", "tree", "logistic", "mr-abnn")]


@pytest.fixture(scope="module")
def study(tiny_encoder):
    examples = difficulty.read_examples(questions(60))
    return Study(examples, difficulty.prepare(examples, TEXTBOOK, encoder=tiny_encoder), "all")


def tokens(rows, length):
    random = np.random.default_rng(length)
    lengths = random.integers(1, length + 1, (rows, 1))
    return {
        "ids": random.integers(1, 3000, (rows, length)),
        "mask": 1 * (np.arange(length) < lengths),
    }


@pytest.mark.parametrize("candidate", [*KINDS, Candidate("arnn"), Candidate("mean")], ids=str)
def test_onnx_equals_torch_in_any_batch_and_has_learned(study, candidate):
    head = study.fit(candidate)
    content = exported(head, study.inputs).SerializeToString()
    graph, examples = Graph(content), difficulty.read_examples(questions(40, seed=1))
    wordings = [example.wording for example in examples]
    expected = head.predict(Inputs(wordings, study.vocabulary))
    for size in (1, 2, 7, 40):
        batches = [Inputs(wordings[at : at + size], study.vocabulary) for at in range(0, 40, size)]
        assert np.concatenate(list(map(graph, batches))) == pytest.approx(expected, abs=1e-6)
    assert (np.ptp(expected) > 1e-3) == (candidate.kind != "mean")
    assert str(ROOT).encode() not in content and b"site-packages" not in content


@pytest.mark.parametrize("kind", ["words", "encoder", "arnn", "mr-abnn"])
def test_a_model_learns_a_rule_in_the_text(kind, tiny_encoder):
    examples, new = (difficulty.read_examples(questions(n, seed=n)) for n in (200, 50))
    study = Study(examples, difficulty.prepare(examples, TEXTBOOK, kind, tiny_encoder), kind)
    predicted = study.fit(study.candidates[-1]).predict(
        Inputs([e.wording for e in new], study.vocabulary)
    )
    assert np.corrcoef(predicted, [example.p_correct for example in new])[0, 1] > 0.7


def test_the_encoder_equals_torch_and_ignores_padding_and_neighbours(tiny_encoder):
    encoder = Pretrained(tiny_encoder)
    full, small = encoder.graph(quantise=False), encoder.graph(quantise=True)
    assert len(small.content) < len(full.content) / 2
    for rows, length in ((1, 1), (1, 9), (5, 2), (33, 64)):
        batch = tokens(rows, length)
        assert full(batch) == pytest.approx(encoder.predict(batch), abs=1e-5)
        assert small(batch) == pytest.approx(full(batch), abs=0.05)
        own = batch["mask"][0].sum()
        alone = {name: array[:1, :own] for name, array in batch.items()}
        for graph in (full, small):
            assert graph(alone)[0] == pytest.approx(graph(batch)[0], abs=1e-5)


def test_the_points_network_equals_torch_and_its_gradients_autograds():
    x = np.random.default_rng(0).random((50, 7))
    network = Network(6, x, x.sum(axis=1))
    graph = Graph(exported(network, {"attributes": x}).SerializeToString())
    for rows in (x[:1], x[:2], x):
        assert graph({"attributes": rows}) == pytest.approx(network.predict({"attributes": rows}))
    w, given = network.weights.data, torch.as_tensor(x)
    assert len(w) == 8 * 6 + 7
    automatic = torch.func.jacrev(lambda w: network._layers(w, given)[2])(w)
    assert torch.allclose(network._jacobian(w, given)[0], automatic)


def test_attention_over_attention_follows_its_formula():
    one, other = torch.randn(2, 1, 4, 6, generator=torch.Generator().manual_seed(0))
    matching = one[0, :3] @ other[0, :2].T
    weights = matching.softmax(dim=0) @ matching.softmax(dim=1).mean(dim=0)
    found = attended((one, torch.arange(4)[None] < 3), (other, torch.arange(4)[None] < 2))
    assert torch.allclose(found[0], weights @ one[0, :3], atol=1e-6)
