"""Moodle XML, QTI and CASE files, written as their specifications lay them out."""

import io
import json
import re
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

from knowtree.formats.tables.source import Source


def source(name, content):
    return Source(Path(name), content=content.encode() if isinstance(content, str) else content)


def quiz(*questions):
    return source("bank.xml", f'<?xml version="1.0"?><quiz>{"".join(questions)}</quiz>')


def category(path):
    return f'<question type="category"><category><text>{escape(path)}</text></category></question>'


def question(kind, name, stem="Why?", answers=(), more=""):
    listed = "".join(
        f'<answer fraction="{percent}"><text>{escape(text)}</text>{"".join(rest)}</answer>'
        for text, percent, *rest in answers
    )
    return (
        f'<question type="{kind}"><name><text>{escape(name)}</text></name>'
        f"<questiontext><text>{escape(stem)}</text></questiontext>{listed}{more}</question>"
    )


def qti_item(id_, body, *declarations, processing=""):
    return (
        '<assessmentItem xmlns="http://www.imsglobal.org/xsd/imsqti_v2p1" '
        f"identifier={quoteattr(id_)}>"
        f"{''.join(declarations)}<itemBody>{body}</itemBody>"
        f"<responseProcessing>{processing}</responseProcessing></assessmentItem>"
    )


def declared(id_, values, cardinality="single", base="identifier", more=""):
    listed = "".join(f"<value>{escape(own)}</value>" for own in values)
    return (
        f'<responseDeclaration identifier="{id_}" cardinality="{cardinality}" baseType="{base}">'
        f"<correctResponse>{listed}</correctResponse>{more}</responseDeclaration>"
    )


def interaction(kind, id_, choices=(), tag="simpleChoice"):
    listed = "".join(f'<{tag} identifier="{own}">text {own}</{tag}>' for own in choices)
    return f'<{kind}Interaction responseIdentifier="{id_}">{listed}</{kind}Interaction>'


def as_qti_3(xml):
    """Version 3 spells the same names with hyphens, and starts its own tags with qti-."""

    def kebab(name):
        return re.sub("[A-Z]", lambda letter: f"-{letter[0].lower()}", name)

    xml = re.sub(r"(</?)(?!p\b)(\w+)", lambda tag: f"{tag[1]}qti-{kebab(tag[2])}", xml)
    return re.sub(r" \w+=", lambda name: kebab(name[0]), xml).replace(
        "imsqti_v2p1", "imsqtiasi_v3p0"
    )


def package(items, test=None, metadata="", folder="", method=zipfile.ZIP_DEFLATED):
    """`items` are by their paths."""
    kinds = dict.fromkeys(items, "item") | ({"test.xml": "test"} if test else {})
    resources = "".join(
        f'<resource type="imsqti_{kind}_xmlv2p1" href={quoteattr(path)}>{metadata}</resource>'
        for path, kind in kinds.items()
    )
    files = {"imsmanifest.xml": f"<manifest><resources>{resources}</resources></manifest>"}
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for path, text in (files | items | {"test.xml": test}).items():
            if text is not None:
                archive.writestr(folder + path, text)
    return source("package.zip", out.getvalue())


def framework(*nodes):
    """Each is a code, its parent's, and its sequence number."""
    items = [
        {"identifier": f"guid-{code}", "humanCodingScheme": code, "fullStatement": f"Can do {code}"}
        for code in dict.fromkeys(code for code, *_ in nodes)
    ]
    associations = [
        {
            "associationType": "isChildOf",
            "originNodeURI": {"identifier": f"guid-{code}"},
            "destinationNodeURI": {"identifier": f"guid-{parent}"},
            "sequenceNumber": number,
        }
        for code, parent, number in nodes
    ]
    document = {"identifier": "guid-None", "title": "Standards"}
    whole = {"CFDocument": document, "CFItems": items, "CFAssociations": associations}
    return source("case.json", json.dumps(whole))
