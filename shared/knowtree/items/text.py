"""English, Russian and Chinese text as plain text, sentences and words."""

import re
import unicodedata
from functools import lru_cache

import rjieba
import sentencex
import Stemmer
from pylatexenc.latex2text import LatexNodes2Text
from selectolax.lexbor import LexborHTMLParser

_BLOCKS = "address blockquote br dd div dt figcaption h1 h2 h3 h4 h5 h6 li p pre section td th tr"
_TAGS = "|".join([*_BLOCKS.split(), "img", "hr"])
# In `a<b and c>d` the brackets are signs, so only a closing tag, a block or an entity shows HTML.
_HTML = re.compile(rf"</\w+>|<({_TAGS})(\s+[\w-]+=[^<>]*|\s*/)?>|&(\w{{2,8}}|#\w{{2,7}});", re.I)
# In `$5 and $10` the dollars are money, so a formula opens and closes next to its text.
_FORMULA = re.compile(
    r"\$\$[^$]+\$\$|\$(?!\s)[^$]+(?<!\s)\$(?!\d)|\\[(\[](?:(?!\\[(\[]).)+?\\[)\]]"
)
_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"([{_HAN}]+)|([^\W_{_HAN}]+)")
_CYRILLIC = re.compile("[а-я]")
_STEMMERS = (Stemmer.Stemmer("english"), Stemmer.Stemmer("russian"))
_LATEX = LatexNodes2Text()


def plain(text: str) -> str:
    if _HTML.search(text):
        page = LexborHTMLParser(text)
        for image in page.css("img"):
            image.replace_with(f" {image.attributes.get('alt') or ''} ")
        text = " ".join(paragraphs(page))
    return _spaced(_FORMULA.sub(_read_aloud, _spaced(text)))


def paragraphs(page: LexborHTMLParser) -> list[str]:
    """The page's text, cut at its blocks. This changes the page."""
    page.strip_tags(["script", "style", "nav", "template"])
    for block in page.css(_BLOCKS.replace(" ", ",")):
        block.insert_before("\n\n")
        block.insert_after("\n\n")
    text = page.body.text() if page.body else ""
    return [found for part in re.split(r"\n\s*\n", text) if (found := _spaced(part))]


def sentences(paragraph: str) -> list[str]:
    language = "ru" if _CYRILLIC.search(paragraph) else "en"
    return [found for part in sentencex.segment(language, paragraph) if (found := part.strip())]


def words(text: str) -> list[str]:
    """In lower case, and stemmed."""
    found: list[str] = []
    for han, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        found += rjieba.cut(han) if han else [_stem(word)]
    return found


@lru_cache(4096)
def label(name: str) -> str:
    """A subject, grade or type, without the differences that people do not mean."""
    return (
        " ".join(unicodedata.normalize("NFKC", name).casefold().split())
        .removesuffix(".0")
        .rstrip(".")
    )


def han_grams(text: str) -> list[str]:
    """Characters and their pairs, which match even where the words are cut differently."""
    runs = [han for han, _ in _WORD.findall(text) if han]
    return [run[at : at + size] for run in runs for size in (1, 2) for at in range(len(run))]


@lru_cache(100_000)
def _stem(word: str) -> str:
    stem: str = _STEMMERS[bool(_CYRILLIC.search(word))].stemWord(word.replace("ё", "е"))
    return stem


def _spaced(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _read_aloud(formula: re.Match[str]) -> str:
    """pylatexenc fails in many ways on a formula that is not whole, which then stays as it is."""
    try:
        return str(_LATEX.latex_to_text(re.sub(r"(?<!\\)%", r"\\%", formula[0])))
    except Exception:
        return formula[0]
