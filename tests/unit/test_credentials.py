import asyncio
import json
import time

import jwt
import pytest

from knowtree.errors import KnowtreeError, UnauthenticatedError, UnavailableError
from knowtree.runtime import provider
from knowtree.runtime.access import OWNER, Caller, Grant
from knowtree.runtime.credentials import Credentials
from knowtree.runtime.provider import Provider
from tests.peers import Issuer

TOKEN, GRANT = "t" * 32, {"scopes": ["read"], "courses": ["c"], "groups": "*"}


def admit(credentials, token):
    return asyncio.run(credentials.admit(token)).caller


@pytest.fixture
def credentials(issuer):
    return Credentials(TOKEN, Provider(issuer.url), "knowtree")


@pytest.mark.parametrize("claim", [GRANT, [GRANT], json.dumps(GRANT), json.dumps([GRANT])])
def test_the_claim_is_a_grant_or_a_list_or_their_text(credentials, issuer, claim):
    assert admit(credentials, issuer.token(claim)) == Caller((Grant(**GRANT),))


def test_each_grant_in_a_list_may_be_text(credentials, issuer):
    other = GRANT | {"courses": ["d"]}
    caller = admit(credentials, issuer.token([json.dumps(GRANT), json.dumps(other)]))
    assert caller == Caller((Grant(**GRANT), Grant(**other)))


@pytest.mark.parametrize(
    "claims",
    [
        {"exp": time.time() - 60},
        {"exp": None},
        {"nbf": time.time() + 86_400},
        {"aud": "another service"},
        {"aud": None},
        {"iss": "https://other.example"},
        {"knowtree": {"scopes": ["root"]}},
        {"knowtree": {"scopes": ["read"], "course": "c"}},
        {"knowtree": {"scopes": ["author"], "courses": "*", "student": "s"}},
        {"knowtree": "{"},
        {"knowtree": [json.dumps(GRANT), "read"]},
    ],
)
def test_a_jwt_with_a_wrong_claim_is_refused(credentials, issuer, claims):
    with pytest.raises(UnauthenticatedError):
        admit(credentials, issuer.token(GRANT, **claims))


def test_only_the_right_key_signs(credentials, issuer):
    claims = jwt.decode(issuer.token(GRANT), options={"verify_signature": False})
    stranger = Issuer()
    stranger.url = issuer.url
    wrong = [
        jwt.encode(claims, None, "none", {"kid": "first"}),
        jwt.encode(claims, jwt.Key.load(TOKEN, "HS256"), "HS256"),
    ]
    wrong += [stranger.token(GRANT), Credentials("u" * 32).sign(OWNER, 60)]
    for token in (*wrong, credentials.sign(OWNER, -1), "", "é.\0.."):
        with pytest.raises(UnauthenticatedError):
            admit(credentials, token)
    assert admit(credentials, credentials.sign(OWNER, 60)) == admit(credentials, TOKEN) == OWNER
    with pytest.raises(KnowtreeError, match="server's own token"):
        Credentials(credentials.sign(OWNER, 60))


def test_a_new_key_is_taken_up_and_a_known_one_outlasts_an_outage(monkeypatch):
    with Issuer() as issuer:
        credentials = Credentials(TOKEN, Provider(issuer.url), "knowtree")
        admit(credentials, issuer.token(GRANT))
        old = issuer.token(GRANT, sub="unseen")
        issuer.rotate("second")
        with pytest.raises(UnauthenticatedError):
            admit(credentials, issuer.token(GRANT))
        assert issuer.reads == 1, "unknown keys must not flood the provider"
        monkeypatch.setattr(provider, "_RETRY_SECONDS", 0)
        monkeypatch.setattr(provider, "_FRESH_SECONDS", 0)
        assert admit(credentials, issuer.token(GRANT)).has("read")
        with pytest.raises(UnauthenticatedError):
            admit(credentials, old)
        issuer.is_up = False
        assert admit(credentials, issuer.token(GRANT, sub="later")).has("read")
        issuer.rotate("third")
        with pytest.raises(UnavailableError):
            admit(credentials, issuer.token(GRANT))


def test_keys_are_never_read_in_plain_text_from_another_machine():
    with pytest.raises(KnowtreeError, match="must be https"):
        Provider("http://id.example")
