"""The bearer token that every call but a health check must show."""

import hmac

REFUSAL = "send the server's token in the header 'Authorization: Bearer TOKEN'"


def is_allowed(authorization: bytes, token: str) -> bool:
    scheme, _, shown = authorization.partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(shown.strip(), token.encode())
