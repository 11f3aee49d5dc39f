"""Reads question banks and frameworks, alone or into one course."""

from codecs import BOM_UTF8
from collections.abc import Sequence

from knowtree.course.outline import Outline
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, quoted
from knowtree.formats.standards import gift, markup, moodle, qti, qti1
from knowtree.formats.standards.bank import Bank, BankItem, Category, course_of
from knowtree.formats.standards.case import Framework, read_framework
from knowtree.formats.standards.qti_items import add_item
from knowtree.formats.tables.source import Source


def read_bank(source: Source, *, numbers: bool = False) -> Bank:
    name = str(source.path)
    if source.suffix in (".zip", ".imscc"):
        return qti.read_package(source.data(), name)
    if source.suffix in (".gift", ".txt"):
        return moodle.read_quiz(gift.as_quiz(source.text(), name), name, numbers=numbers)
    root = markup.parse(source.data(), name)
    if root.tag == "quiz":
        return moodle.read_quiz(root, name, numbers=numbers)
    if root.tag == "assessmentitem":
        bank = Bank(name)
        add_item(bank, root, [], [])
        return bank
    if root.tag == "questestinterop":
        bank = Bank(name)
        qti1.add_items(bank, [root])
        return bank
    if root.tag in ("manifest", "assessmenttest"):
        raise KnowtreeError(f"{name} is part of a QTI package; give the whole zip")
    raise KnowtreeError(f"{name} is not Moodle XML or QTI: its root is {quoted(root.tag)}")


def framework_of(source: Source) -> Framework:
    return read_framework(source.data().removeprefix(BOM_UTF8), str(source.path))


def bank_of(course: Course, source: str) -> Bank:
    """A course's items, to go under a framework or beside others."""
    paths: list[list[str]] = [[]]
    for node in course.nodes[1 : len(course.branches)]:
        paths.append([*paths[node.parent], node.name])
    items = [
        BankItem(
            node.id,
            node.name,
            [Category(paths[n], course.nodes[n].id) for n in node.competencies],
            node.elements,
            course.details.get(node.id, {}),
            is_template=node.id in course.templates,
        )
        for node in course.nodes[len(course.branches) :]
    ]
    return Bank(source, items)


def combined(
    banks: Sequence[Bank], id_: str, framework: Framework | None = None
) -> tuple[Course, list[str]]:
    """With notes. Only with a framework may the course have no items yet."""
    outline = Outline(", ".join(bank.source for bank in banks) or "the framework")
    outline.notes += framework.notes if framework else []
    if banks and not any(bank.items for bank in banks):
        left_out = "".join(f"\n{note}" for bank in banks for note in bank.notes())
        raise KnowtreeError(f"{outline.source} has no questions{left_out}")
    return course_of(banks, outline, id_, framework), outline.notes
