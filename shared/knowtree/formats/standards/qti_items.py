"""One QTI 2.x or 3.0 `assessmentItem`."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from functools import partial

from knowtree.course.elements import Element, as_number
from knowtree.formats.standards.bank import (
    Bank,
    BankItem,
    Category,
    Keyed,
    UnmarkableError,
    choice,
    numbered,
)
from knowtree.formats.standards.case import tidy
from knowtree.formats.standards.markup import Tag, text_in

_CHOICES = {"simplechoice", "inlinechoice", "hottext", "hotspotchoice"}
_FILLERS = {"gaptext", "gapimg"}
_UNSHOWN = {
    *("simplechoice", "simplematchset", "feedbackblock", "feedbackinline", "rubricblock"),
    *("annotation", "annotationxml", "script", "style", *_FILLERS),
}
_BLANKS = {"textentryinteraction", "inlinechoiceinteraction", "gap"}
_UNSCORED = {"endattemptinteraction", "mediainteraction"}


def add_item(bank: Bank, item: Tag, paths: Sequence[Sequence[str]], codes: Sequence[str]) -> None:
    id_, body = tidy(item.get("identifier", "")), item.find("itembody")
    name = tidy(item.get("title", "")) or id_ or "Question"
    asked = [
        tag
        for tag in (body.iter() if body is not None else ())
        if tag.tag.endswith("interaction") and tag.tag not in _UNSCORED
    ]
    if body is None or not asked:
        bank.remarks["left out, as it asks nothing"].append(name)
        return
    bank_item = BankItem(id_ or name, name, [Category(path) for path in paths or [()]], codes=codes)
    bank.add(bank_item, text_in(body, _UNSHOWN, _BLANKS), partial(_keyed, item, asked))


def _keyed(item: Tag, asked: list[Tag]) -> Keyed:
    if item.find(".//setcorrectresponse") is not None:
        raise UnmarkableError("a template, whose key varies")
    declared = {
        declaration.get("identifier"): declaration
        for declaration in item.iterfind("responsedeclaration")
    }
    elements = []
    for interaction in asked[:100]:
        id_ = interaction.get("responseidentifier", "")
        if id_ not in declared:
            raise UnmarkableError("a response that is not declared")
        parts = _parts(interaction, declared[id_], item)
        for part in parts if len(asked) > 1 else ():
            name = id_ if len(parts) == 1 else f"{id_}.{part.id}"
            elements.append(part.model_copy(update={"id": name}))
    if len(asked) > 1:
        return Keyed(elements)
    texts = {
        option.get("identifier", ""): text_in(option, _UNSHOWN)
        for option in asked[0].iter("simplechoice")
    }
    if len(parts) > 1 or texts.keys() != set(parts[0].options if parts else ()):
        return Keyed(parts)
    # Options that are named by letters are known by them, wherever they stand.
    ids = sorted(texts) if all(len(id_) == 1 for id_ in texts) else parts[0].options
    return Keyed([parts[0].model_copy(update={"options": tuple(ids)})], [texts[id_] for id_ in ids])


def _parts(interaction: Tag, declaration: Tag, item: Tag) -> Sequence[Element]:
    kind, key = interaction.tag.removesuffix("interaction"), _right(declaration)
    options = _ids(interaction, _CHOICES)
    if kind in ("choice", "inlinechoice", "hottext", "hotspot"):
        return [choice(key, options, several=declaration.get("cardinality") == "multiple")]
    if kind in ("order", "graphicorder"):
        return numbered(choice([expected], options) for expected in key).elements
    if kind in ("match", "gapmatch", "graphicgapmatch"):
        return _pairs(interaction, key, by_target=kind != "match")
    if kind not in ("textentry", "slider"):
        raise UnmarkableError(f"{kind} interaction")
    rules = _rules_on(declaration.get("identifier", ""), item)
    if declaration.get("basetype") not in ("integer", "float"):
        return [Element(type="text", key=tuple(key))]
    return [Element(type="number", key=tuple(key), tolerance=_tolerance(rules, key))]


def _right(declaration: Tag) -> list[str]:
    """The correct response, and whatever else the mapping gives full marks to."""
    key = [text_in(value) for value in declaration.iterfind("correctresponse/value")]
    marks = {
        " ".join(entry.get("mapkey", "").split()): as_number(entry.get("mappedvalue", "")) or 0
        for entry in declaration.iterfind("mapping/mapentry")
    }
    earning = [text for text, points in marks.items() if points > 0]
    if declaration.get("cardinality") != "single":
        return key or earning
    key += [text for text in earning if marks[text] == max(marks.values()) and text not in key]
    near = {text.casefold() for text in marks.keys() - key} & {text.casefold() for text in key}
    if near and declaration.get("basetype") == "string":
        raise UnmarkableError("text in which case matters")
    return list(filter(None, key))


def _pairs(interaction: Tag, key: list[str], *, by_target: bool) -> list[Element]:
    """An element for each gap, or for each of the first set that has a match."""
    sets = interaction.findall("simplematchset")
    options = _ids(sets[-1], {"simpleassociablechoice"}) if sets else _ids(interaction, _FILLERS)
    matches = defaultdict(list)
    for source, _, target in (pair.partition(" ") for pair in key):
        matches[target if by_target else source].append(source if by_target else target)
    if not all(matches):
        raise UnmarkableError("a match that is not a pair")
    return [
        choice(right_ids, options, several=len(right_ids) > 1).model_copy(update={"id": id_})
        for id_, right_ids in matches.items()
    ]


def _rules_on(id_: str, item: Tag) -> list[Tag]:
    """The comparisons that mark a typed response. Any but with its key would accept other text."""
    rules = [
        rule
        for rule in item.iterfind("responseprocessing//*[variable]")
        if rule.tag != "isnull"
        and any(v.get("identifier") == id_ for v in rule.findall("variable"))
    ]
    if any(rule.tag not in ("match", "equal") or rule.find("correct") is None for rule in rules):
        raise UnmarkableError("marking rules of its own")
    return rules


def _tolerance(rules: list[Tag], key: list[str]) -> Decimal:
    """Of the first comparison. A second would be for part credit."""
    mode = rules[0].get("tolerancemode", "exact") if rules else "exact"
    if mode == "exact":
        return Decimal(0)
    margins = {as_number(margin) for margin in rules[0].get("tolerance", "").split()}
    if len(margins) != 1 or (margin := margins.pop()) is None:
        raise UnmarkableError("a tolerance that is not one number")
    whole = abs(as_number("".join(key[:1])) or Decimal(0))
    return margin if mode == "absolute" else whole * margin / 100


def _ids(tag: Tag, kinds: set[str]) -> list[str]:
    return [child.get("identifier", "") for child in tag.iter() if child.tag in kinds]
