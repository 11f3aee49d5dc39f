"""The address of the belief replica that holds a partition, as Redis keeps it.

It is signed with the deployment's secret. Or whoever could write to Redis could have a service
send them its calls.
"""

import hmac

from knowtree.storage.erasures import Erasures

_PURPOSE = b"\xffan address"  # not UTF-8, so no student's marker


def signed(address: str, erasures: Erasures) -> bytes:
    return b"%b %b" % (address.encode(), erasures.digest(_PURPOSE + address.encode()))


def verified(stored: bytes | None, erasures: Erasures) -> str:
    """The address, or "" if none was signed."""
    address = (stored or b"").partition(b" ")[0].decode(errors="replace")
    return address if hmac.compare_digest(stored or b"", signed(address, erasures)) else ""
