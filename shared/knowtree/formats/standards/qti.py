"""A QTI content package. It is read in memory, so no path in it ever reaches the disk."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from urllib.parse import unquote

from knowtree import limits
from knowtree.errors import KnowtreeError, LimitError, quoted
from knowtree.formats.standards import markup, qti1
from knowtree.formats.standards.bank import Bank
from knowtree.formats.standards.markup import Tag, text_in
from knowtree.formats.standards.qti_items import add_item

_MANIFEST = "imsmanifest.xml"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)


def read_package(content: bytes, source: str) -> Bank:
    """An item's categories are its sections in a test, or else its taxon path."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _bank(_Package(archive, source))
    except _DAMAGE as error:
        raise KnowtreeError(f"{source} is not a zip file that can be read: {error}") from error


class _Package:
    def __init__(self, archive: zipfile.ZipFile, source: str) -> None:
        self._archive, self.source, self._room = archive, source, limits.MODEL_BYTES
        self.members = {_joined("", member.filename): member for member in archive.infolist()}

    def xml(self, name: str) -> Tag:
        member = self.members.get(name)
        if member is None:
            raise KnowtreeError(f"{self.source} lacks {quoted(name)}, which its manifest lists")
        # zipfile bounds what one read inflates only for these two methods.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise KnowtreeError(f"{self.source} is not compressed with deflate; zip it again")
        self._room -= member.file_size
        if self._room < 0:
            raise LimitError(
                f"{self.source} unpacks to over {limits.MODEL_BYTES // 2**20} MiB of XML"
            )
        with self._archive.open(member) as file:
            return markup.parse(file.read(member.file_size), f"{self.source}: {quoted(name)}")


def _bank(package: _Package) -> Bank:
    manifests = [name for name in package.members if posixpath.basename(name) == _MANIFEST]
    if not manifests:
        raise KnowtreeError(f"{package.source} is not a QTI package: it has no {_MANIFEST}")
    at = min(manifests, key=len)
    manifest = package.xml(at)
    bank, paths, items = Bank(package.source), dict[str, list[list[str]]](), dict[str, Tag]()
    in_version_1 = []
    for resources in manifest.iter("resources"):
        for resource in resources.iterfind("resource"):
            base = manifest.get("base", "") + resources.get("base", "") + resource.get("base", "")
            href = resource.get("href") or next((f.get("href") for f in resource.iter("file")), "")
            kind, name = resource.get("type", ""), _joined(at, unquote(f"{base}{href}"))
            if "imsqti_xmlv1" in kind or name.endswith(".qti"):
                in_version_1.append(name)
            elif kind.startswith("imsqti_item"):
                items.setdefault(name, resource)
            elif kind.startswith(("imsqti_test", "imsqti_assessment")):
                paths = dict(_placed(package.xml(name), name, [])) | paths
    for name, resource in items.items():
        codes = [
            text_in(child) for child in resource.iter() if child.tag in ("guid", "caseitemuri")
        ]
        add_item(bank, package.xml(name), paths.get(name) or _taxon_paths(resource), codes)
    # Of a Canvas quiz's two copies, only that in a `.qti` file has every type of question.
    beside = [name for name in package.members if in_version_1 and name.endswith(".xml.qti")]
    qti1.add_items(bank, map(package.xml, dict.fromkeys([*sorted(beside), *in_version_1])))
    return bank


def _taxon_paths(resource: Tag) -> list[list[str]]:
    """Those of its first classification. Another classifies it for another purpose."""
    holder = next((tag for tag in resource.iter() if tag.find("taxonpath") is not None), resource)
    return [
        [text_in(entry) for entry in path.iterfind("taxon/entry/*[1]")]
        for path in holder.iterfind("taxonpath")
    ]


def _placed(tag: Tag, file: str, above: list[str]) -> Iterator[tuple[str, list[list[str]]]]:
    """Each item's file, with a path for each of its categories. One with `x-` is for a player."""
    for child in tag:
        if child.tag == "assessmentitemref":
            categories = [c for c in child.get("category", "").split() if not c.startswith("x-")]
            paths = [[*above, category] for category in categories] or [above]
            yield _joined(file, unquote(child.get("href", ""))), list(filter(None, paths))
        elif child.tag in ("testpart", "assessmentsection"):
            yield from _placed(child, file, [*above, *filter(None, [child.get("title")])])


def _joined(beside: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(beside), name.replace("\\", "/")))
