"""Text, keys, textbooks and the summariser."""

import numpy as np
import pytest

from knowtree import Question, Reading, difficulty
from knowtree.errors import KnowtreeError, LimitError
from knowtree.formats.files.textbooks import read_chapters
from knowtree.items import summary, text
from knowtree.items.textbook import Textbook
from knowtree.items.wording import wording_of
from knowtree.training.word_vectors import WordVectors

BOOKS = {
    "english": (
        "Cells divide by mitosis. Dr. Lee watched the cells divide twice. Mitosis copies the cell.",
        "Rivers carry sand to the sea. A delta forms where a river slows.",
        "Where does the river leave a delta?",
    ),
    "russian": (
        "Клетки делятся митозом. А. С. Иванов наблюдал деление клеток. Митоз копирует клетку.",
        "Реки несут песок к морю. Дельта образуется там, где река замедляется.",
        "Где у реки появляются дельты?",
    ),
    "chinese": (
        "细胞通过有丝分裂增殖。科学家观察了细胞的分裂。有丝分裂复制整个细胞。",
        "河流把泥沙带到海洋。河流变慢的地方形成三角洲。",
        "三角洲在哪里形成？",
    ),
}


def prepared(folder, **files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(exist_ok=True)
        path.write_text(content)
    return Textbook.prepared(read_chapters(folder, Reading()), WordVectors().learn)


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("<p>H<sub>2</sub>O</p><p>is &lt;wet&gt;<script>x()</script></p>", "H2O is <wet>"),
        ('Look: <img src="a.png" alt="a map">', "Look: a map"),
        ("If a<b and c>d, is x < 3?", "If a<b and c>d, is x < 3?"),
        (r"Solve $\frac{x}{2} = \alpha$ or \(y \le 1\).", "Solve x/2 = α or y ≤ 1."),
        ("It costs $5 and then $10, or 20% more.", "It costs $5 and then $10, or 20% more."),
        ("Is $20% of x$ small?", "Is 20% of x small?"),
        (r"Half $\frac{1$ a formula", None),
        ("$" + "{" * 5000 + "$", None),
    ],
)
def test_markup_becomes_plain_text(given, read):
    assert text.plain(given) == read if read else text.plain(given) is not None


@pytest.mark.parametrize(
    ("key", "right"),
    [
        ("B", "4"),
        ("b)", "4"),
        ("Ｂ", "4"),
        ("six", "six"),
        ("A, C", "2; six"),
        ("ac", "2; six"),
        ("3", "six"),
    ],
)
def test_a_key_is_letters_or_text_or_a_number(key, right):
    assert wording_of(Question(stem="?", options=["2", "4", "six"], key=key)).key == right


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"stem": " <p></p> "}, "the stem is empty"),
        ({"key": ""}, "the key is missing"),
        ({"key": "E"}, "none of the options A, B, C"),
        ({"key": "2"}, "one option's text and another's number"),
        ({"options": ["2", " ", "six"], "key": "B"}, "none of the options A, C"),
        ({"stem": "x" * 70_000}, "at most 65,536 characters"),
        ({"options": ["x"] * 27}, "at most 26 options"),
    ],
)
def test_a_question_that_cannot_be_read_says_why(fields, message):
    with pytest.raises(KnowtreeError, match=message):
        wording_of(Question(**{"stem": "?", "options": ["2", "4", "six"], "key": "A"} | fields))


def test_a_sentences_score_is_the_mean_of_keywords_position_and_likeness(monkeypatch):
    monkeypatch.setattr(summary, "_KEYWORDS", 1)
    sentences, vectors = list(map(np.array, ([0, 0], [0, 1], [1, 2]))), np.eye(3)
    sums = np.array([vectors[sentence].sum(axis=0) for sentence in sentences])
    expected = [1 + 1 + 1 / 6**0.5, 1 / 2 + 0 + 3 / 12**0.5, 0 + 1 + 1 / 20**0.5]
    assert summary.scores(sentences, np.ones(3), sums) == pytest.approx(np.array(expected) / 3)


def test_a_summary_passes_over_a_repeat_of_what_it_has(monkeypatch):
    monkeypatch.setattr(summary, "scores", lambda *_: np.array([0.9, 0.89, 0.7]))
    sentences = list(map(np.array, ([0, 0], [0, 0], [1, 1])))
    assert summary.summarise(sentences, np.ones(2), np.eye(2), words=4) == [0, 2]
    assert summary.summarise(sentences, np.ones(2), np.eye(2), words=99) == [0, 1, 2]


@pytest.mark.parametrize("language", BOOKS)
def test_the_chapter_is_found_and_summarised_in(language, tmp_path):
    cells, rivers, stem = BOOKS[language]
    book = prepared(tmp_path, **{"cells.txt": cells, "rivers.txt": rivers})
    assert [len(chapter.sentences) for chapter in book.chapters] == [3, 2]
    passage = book.passage(wording_of(Question(stem=stem)))
    assert passage.chapter == 1 and passage.sentences[0] == book.chapters[1].sentences[1]
    assert book.passage(wording_of(Question(stem=stem, chapter="Cells"))).chapter == 0
    [short] = difficulty.summarise(tmp_path, chapter="cells", words=1)
    assert len(short["sentences"]) == 1 and short["sentences"][0] in cells


def test_markdown_html_and_text_give_the_same_sentences(tmp_path):
    files = {
        "a.md": '---\ntitle: "Tides"\n---\n## Why\nThe **moon**{: .term} pulls\nthe sea.\n'
        "\n* It is [a<b](x) twice a day.",
        "b.HTML": "<title>Tides</title><nav>Go to the top</nav>"
        "<h2>Why</h2><p>The <b>moon</b> pulls the sea.<li>It is a&lt;b twice a day.",
        "c.txt": "\ufeffThe moon pulls\r\nthe sea.\r\n\r\nIt is a<b twice a day.",
        "empty.md": "",
        ".hidden.md": "This is not a chapter.",
    }
    chapters = prepared(tmp_path, **files).chapters
    assert [chapter.title for chapter in chapters] == ["Tides", "Tides", "c"]
    assert {tuple(c.sentences) for c in chapters} == {
        ("The moon pulls the sea.", "It is a<b twice a day.")
    }


def test_a_chapter_is_named_by_its_file_folder_title_or_number(tmp_path):
    body = "Some words stand here.\n"
    files = {
        "03-sea/1-tides.md": f"# Moon\n{body}",
        "03-sea/2-salt.md": body,
        "all.md": f"# Wind\n{body}# Rain\n{body}",
    }
    book = prepared(tmp_path, **files)
    assert [c.name for c in book.chapters] == [
        "03-sea/1-tides",
        "03-sea/2-salt",
        "all#Wind",
        "all#Rain",
    ]
    names = ["1-tides.md", "MOON", "03-sea", "Chapter 3", "rain", "snow", ""]
    assert list(map(book.named, names)) == [[0], [0], [0, 1], [0, 1], [3], [], []]


def test_a_textbook_that_is_missing_empty_or_too_large_is_refused(tmp_path, monkeypatch):
    with pytest.raises(KnowtreeError, match="no such folder"):
        read_chapters(tmp_path / "none", Reading())
    (tmp_path / "book.pdf").write_text("A book in another format.")
    with pytest.raises(KnowtreeError, match=r"no sentences in files of \.md"):
        read_chapters(tmp_path, Reading())
    (tmp_path / "book.md").write_text("A book of some length.")
    monkeypatch.setattr("knowtree.limits.TEXTBOOK_BYTES", 10)
    with pytest.raises(LimitError):
        read_chapters(tmp_path, Reading())
