"""Made-up questions and attributes, and an untrained encoder small enough for tests."""

from pathlib import Path

import numpy as np
import polars as pl

TEXTBOOK = Path(__file__).parent.parent / "examples" / "items" / "textbook"
_WORDS = [
    "root",
    "bracket",
    "step",
    "panel",
    "tangent",
    "error",
    "weight",
    "point",
    "order",
    "guess",
    "curve",
    "rule",
]
_VERBS = {"Name": 0.8, "Explain": 0.55, "Calculate": 0.3}


def questions(count, seed=0, noise=0.05):
    """A stem's first word sets its share of right answers."""
    random = np.random.default_rng(seed)

    def words(most):
        return " ".join(random.choice(_WORDS, random.integers(1, most)))

    rows = []
    for n, verb in enumerate(random.choice(list(_VERBS), count)):
        options = {f"option_{letter}": words(5) for letter in "abcd"}
        share = float(np.clip(random.normal(_VERBS[verb], noise), 0, 1))
        stem, key = f"{verb} the {words(12)} of {seed}x{n}.", "ABCD"[n % 4]
        rows.append({"item": f"q{n}", "stem": stem, **options, "key": key, "p_correct": share})
    return pl.DataFrame(rows)


def smooth_rule(count, seed=0):
    """Points that follow from all seven attributes, from about 1 to 9."""
    random = np.random.default_rng(seed)
    kind = random.integers(0, 4, count)
    known, level = random.integers(1, 4, (2, count))
    importance, p_correct, discrimination = random.uniform(0.1, 0.9, (3, count))
    seconds = random.uniform(20, 300, count)
    worth = np.array([1, 1.6, 1.3, 2])[kind] * (0.7 + 0.3 * known * importance + 0.2 * level)
    worth += 1.5 * (1 - p_correct) ** 2 + np.tanh(2 * discrimination) + np.log(seconds / 20) / 2
    return pl.DataFrame(
        {
            "item": [f"i{n}" for n in range(count)],
            "type": np.array(["single", "multiple", "true or false", "fill-in"])[kind],
            "knowledge_points": known,
            "importance": importance,
            "cognitive_level": level,
            "p_correct": p_correct,
            "discrimination": discrimination,
            "seconds": seconds,
            "points": worth,
        }
    )


def save_tiny_encoder(folder):
    import torch
    import transformers

    known = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_WORDS, *map(str.lower, _VERBS), "the"]
    known += [f"spare{n}" for n in range(3200)]
    transformers.BertTokenizer({word: n for n, word in enumerate(known)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "max_position_embeddings": 66}
    config = transformers.BertConfig(
        vocab_size=len(known),
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.1,
        **sizes,
    )
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)
