"""A textbook: a folder of Markdown, text or HTML files, or one such file."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from html import escape
from pathlib import Path

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from knowtree import limits
from knowtree.errors import KnowtreeError, LimitError
from knowtree.formats.tables.source import Reading, Source
from knowtree.items import text
from knowtree.items.textbook import Chapter

_MARKDOWN, _HTML = (".md", ".markdown"), (".html", ".htm", ".xhtml")
_SUFFIXES = (*_MARKDOWN, *_HTML, ".txt")
_FRONT_MATTER = re.compile(r"\A---\s*\n(?:\w+:.*\n|[ \t-].*\n)*?---\s*\n")
_TITLE = re.compile(r"""^title:\s*["']?(.*?)["']?\s*$""", re.M)
_KRAMDOWN = re.compile(r"\{:[^{}\n]*\}")
_BREAK, _FEWEST_WORDS = "\N{SYMBOL FOR FILE SEPARATOR}", 3


def read_chapters(path: Path, reading: Reading) -> list[Chapter]:
    """A file is a chapter, unless it has several top headings, which then each start one."""
    if not path.exists():
        raise KnowtreeError(f"cannot read the textbook {path}: no such folder")
    root = path if path.is_dir() else path.parent
    files = [
        file
        for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if file.suffix.lower() in _SUFFIXES and file.is_file()
        if not any(part.startswith(".") for part in file.relative_to(root).parts)
    ]
    if sum(file.stat().st_size for file in files) > limits.TEXTBOOK_BYTES:
        raise LimitError(f"a textbook has at most {limits.TEXTBOOK_BYTES // 2**20} MiB of text")
    chapters = [
        chapter
        for file in files
        if (data := file.read_bytes()).strip(BOM_UTF8 + b" \t\r\n")
        for chapter in _chapters(
            file.relative_to(root), Source(file, reading, data).text(), alone=len(files) == 1
        )
        if chapter.sentences
    ]
    if not chapters:
        raise KnowtreeError(
            f"the textbook {path} has no sentences in files of {', '.join(_SUFFIXES)}"
        )
    return chapters


def _chapters(file: Path, content: str, *, alone: bool) -> Iterator[Chapter]:
    name, title = file.with_suffix("").as_posix(), ""
    content = (
        re.sub(r"\r\n?", "\n", content).replace(_BREAK, " ").replace("\N{NO-BREAK SPACE}", " ")
    )
    if file.suffix.lower() in _MARKDOWN:
        front = _FRONT_MATTER.match(content)
        if front:
            title, content = "".join(_TITLE.findall(front[0])[:1]), content[front.end() :]
        content = MarkdownIt().enable("table").render(_KRAMDOWN.sub("", content))
    elif file.suffix.lower() not in _HTML:
        content = escape(content)
    page = LexborHTMLParser(content)
    tops = page.css("h1")
    if alone and len(tops) < 2 and len(page.css("h2")) > 1:
        tops = page.css("h2")
    titles = [" ".join(top.text().split()) for top in tops]
    first = page.css_first("h1, title")
    title = title or (" ".join(first.text().split()) if first else file.stem)
    for top in tops if len(tops) > 1 else ():
        top.insert_before(f"\n\n{_BREAK}\n\n")
    page.strip_tags([f"h{level}" for level in range(1, 7)], recursive=True)
    sections = "\n".join(text.paragraphs(page)).split(_BREAK)
    for section, heading in zip(sections, [None, *titles], strict=False):
        sentences = [
            sentence
            for paragraph in section.split("\n")
            for sentence in text.sentences(paragraph)
            if len(text.words(sentence)) >= _FEWEST_WORDS
        ]
        yield Chapter(f"{name}#{heading}" if heading else name, heading or title, sentences)
