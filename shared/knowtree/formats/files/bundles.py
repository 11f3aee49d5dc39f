"""The stored form of the difficulty and points models: a zip of JSON, ONNX and npy files."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from knowtree import limits
from knowtree.contracts.items import Attributes, Question
from knowtree.errors import KnowtreeError, newer_format
from knowtree.items.bank_facts import Fact
from knowtree.items.difficulty import DifficultyModel
from knowtree.items.encoder import Encoder
from knowtree.items.graph import Graph
from knowtree.items.index import Index
from knowtree.items.inputs import FIRST_WORD, Vocabulary
from knowtree.items.points import PointsModel, Scales
from knowtree.items.textbook import Chapter, Textbook
from knowtree.numerics.arrays import Array

VERSION = 2
"""A difficulty model of version 1 had no `facts` or `bare_reach`."""
_INDEXES = ("by_chapter", "by_sentence")


def dump_points(model: PointsModel) -> bytes:
    about = {"name": model.name, "scales": model.scales}
    return _zipped("knowtree-points", about, {"head.onnx": model.graph.content})


def parse_points(data: bytes, source: str) -> PointsModel:
    with _opened(data, "knowtree-points", source) as (about, files):
        scales = Scales.model_validate(about["scales"])
        model = PointsModel(about["name"], scales, Graph(files.read("head.onnx")))
        model.suggest([Attributes()])
    return model


def dump_difficulty(model: DifficultyModel) -> bytes:
    known, files = model.vocabulary, {"head.onnx": model.head.content}
    about = {"name": model.name, "reach": model.reach, "usual": model.usual}
    about |= {"groups": list(known.groups), "words": list(known.words)}
    about |= {"facts": known.facts, "bare_reach": model.bare_reach}
    if known.encoder is not None:
        assert isinstance(known.encoder.run, Graph)
        files["encoder.onnx"] = known.encoder.run.content
        files["tokenizer.json"] = known.encoder.tokenizer.encode()
    if known.summaries is not None:
        files["summaries.npy"] = _saved(known.summaries)
    book = known.textbook
    if book:
        files["textbook.json"] = to_json({"chapters": book.chapters, "words": list(book.words)})
        files["counts.npy"] = _saved(book.counts)
        for name in _INDEXES:
            parts = getattr(book, name)._asdict()
            files |= {f"{name}/{part}.npy": _saved(array) for part, array in parts.items()}
    return _zipped("knowtree-difficulty", about, files)


def parse_difficulty(data: bytes, source: str, threads: int) -> DifficultyModel:
    with _opened(data, "knowtree-difficulty", source) as (about, files):
        names, encoder = files.namelist(), None
        if "encoder.onnx" in names:
            graph = Graph(files.read("encoder.onnx"), threads)
            encoder = Encoder(files.read("tokenizer.json").decode(), graph)
        vocabulary = Vocabulary(
            {group: n for n, group in enumerate(about["groups"])},
            {word: n for n, word in enumerate(about["words"], FIRST_WORD)},
            _textbook(files) if "textbook.json" in names else None,
            encoder,
            _loaded(files, "summaries") if "summaries.npy" in names else None,
            [Fact.model_validate(fact) for fact in about.get("facts", [])],
        )
        head = Graph(files.read("head.onnx"), threads)
        figures = about["reach"], about["usual"], about.get("bare_reach", 0)
        model = DifficultyModel(about["name"], vocabulary, head, *figures)
        model.predict([Question(stem="Is it whole?")])
    return model


def _textbook(files: zipfile.ZipFile) -> Textbook:
    stored = from_json(files.read("textbook.json"))
    return Textbook(
        TypeAdapter(list[Chapter]).validate_python(stored["chapters"]),
        {word: n for n, word in enumerate(stored["words"])},
        _loaded(files, "counts"),
        *(
            Index(*(_loaded(files, f"{name}/{part}") for part in Index._fields))
            for name in _INDEXES
        ),
    )


def _saved(array: Array) -> bytes:
    out = io.BytesIO()
    np.save(out, array, allow_pickle=False)
    return out.getvalue()


def _loaded(files: zipfile.ZipFile, name: str) -> Array:
    array: Array = np.load(io.BytesIO(files.read(f"{name}.npy")), allow_pickle=False)
    return array


def _zipped(name: str, about: dict[str, Any], files: dict[str, bytes]) -> bytes:
    """With no dates, so that the same model gives the same bytes."""
    manifest = to_json({"format": name, "version": VERSION, **about})
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for path, content in {"model.json": manifest, **files}.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return out.getvalue()


@contextmanager
def _opened(data: bytes, name: str, source: str) -> Iterator[tuple[Any, zipfile.ZipFile]]:
    """A damaged file fails with the errors of five libraries, two of which raise bare Exception."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as files:
            if sum(each.file_size for each in files.infolist()) > limits.BUNDLE_BYTES:
                raise KnowtreeError(f"{source} holds over {limits.BUNDLE_BYTES // 2**30} GiB")
            about = from_json(files.read("model.json"), allow_inf_nan=False)
            if about["format"] != name:
                raise KnowtreeError(f"{source} is not a {name} file")
            if about["version"] not in range(1, VERSION + 1):
                raise newer_format(source, about["version"], VERSION)
            yield about, files
    except KnowtreeError:
        raise
    except Exception as error:
        raise KnowtreeError(f"{source} is damaged, or is not a {name} file: {error}") from error
