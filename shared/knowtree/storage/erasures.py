"""The permanent markers of erased students, and of deleted courses."""

import hashlib
import json
import secrets
from pathlib import Path
from typing import Any

from knowtree.errors import KnowtreeError, UnavailableError, newer_format
from knowtree.evidence.entries import course_ref
from knowtree.formats.tables.writer import replacing

VERSION = 1
_MOST_CLEARED = 200_000
_OF_A_COURSE = b"\xffcourse"  # not UTF-8, so no student's marker


class Erasures:
    """A marker is a keyed hash, so without the secret it cannot be matched to a guessed id."""

    def __init__(self, secret: str) -> None:
        self._keyed = hashlib.blake2b(key=hashlib.sha256(secret.encode()).digest(), digest_size=16)
        self.markers: dict[bytes, int] = {}
        """Each one's place in the order of erasure."""
        self.position = 0
        """The place of the latest."""
        self._cleared: set[str] = set()
        """Students who have been found not to be erased, since the latest marker came."""

    def __contains__(self, student: str) -> bool:
        # Taken first, since another thread may add a marker and start a new set meanwhile.
        cleared = self._cleared
        if not self.markers or student in cleared:
            return False
        if self.marker(student) in self.markers:
            return True
        if len(cleared) >= _MOST_CLEARED:
            cleared.clear()
        cleared.add(student)
        return False

    def marker(self, student: str) -> bytes:
        return self.digest(student.encode())

    def course_marker(self, course: str) -> bytes:
        return self.digest(_OF_A_COURSE + course_ref(course))

    def has_course(self, ref: bytes) -> bool:
        """Whether the course with this `course_ref` has been deleted."""
        return bool(self.markers) and self.digest(_OF_A_COURSE + ref) in self.markers

    def covers(self, course: str, student: str) -> bool:
        """Whether either has a marker, so that nothing of this student's there may be kept."""
        return student in self or self.has_course(course_ref(course))

    def digest(self, content: bytes) -> bytes:
        keyed = self._keyed.copy()
        keyed.update(content)
        return keyed.digest()

    def add(self, marker: bytes, position: int) -> None:
        if marker not in self.markers:
            self.markers[marker] = position
            self._cleared = set()
            self.position = position


class ErasureFile(Erasures):
    """Kept beside the database, not in it, so that a restored database obeys later erasures."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._take(json.loads(path.read_bytes()) if path.exists() else _new())
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise KnowtreeError(f"cannot read {path}: restore it from a backup") from error

    def record(self, marker: bytes) -> None:
        self.keep(marker)
        self.add(marker, self.position + 1)

    def is_version_of(self, saved: bytes) -> bool:
        """Whether this file is the same server's as one from a backup, and no older."""
        stored = json.loads(saved)
        has_all = all(bytes.fromhex(marker) in self.markers for marker in stored["markers"])
        return self._secret == stored["secret"] and has_all

    def merge(self, saved: bytes) -> None:
        """Become the file from a backup, with the markers that came after it too."""
        secret, later = self._secret, list(self.markers)
        self._take(json.loads(saved))
        if later and secret != self._secret:
            raise KnowtreeError(f"{self._path} is another server's; restore into another folder")
        self.keep(*later)

    def dump(self, *new: bytes) -> bytes:
        markers = [each.hex() for each in self.markers | dict.fromkeys(new, 0)]
        return json.dumps({"version": VERSION, "secret": self._secret, "markers": markers}).encode()

    def keep(self, *new: bytes) -> None:
        """Write the file, with these markers too."""
        try:
            with replacing(self._path) as out:
                out.write(self.dump(*new))
        except KnowtreeError as error:
            raise UnavailableError(str(error)) from error

    def _take(self, stored: dict[str, Any]) -> None:
        if stored["version"] != VERSION:
            raise newer_format(str(self._path), stored["version"], VERSION)
        self._secret: str = stored["secret"]
        super().__init__(self._secret)
        for marker in stored["markers"]:
            self.add(bytes.fromhex(marker), self.position + 1)


def _new() -> dict[str, Any]:
    return {"version": VERSION, "secret": secrets.token_hex(32), "markers": []}
