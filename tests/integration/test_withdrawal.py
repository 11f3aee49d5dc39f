"""A token or a sign-in ends alone."""

import json
import re
import time

import grpc
import httpx
import pytest

from knowtree.v1 import ingest_pb2, ingest_pb2_grpc
from tests.server import Server
from tests.stack.hosts import until


def status(server, token):
    return server.http.get("courses", headers={"authorization": f"Bearer {token}"}).status_code


def visitor(server):
    url = f"{server.address['http']}/console"
    return httpx.Client(base_url=url, follow_redirects=True, trust_env=False)


def is_signed_in(browser):
    return not browser.get("start").url.path.endswith("sign-in")


def test_a_token_ends_with_its_sessions_for_good_and_its_twin_goes_on(tmp_path):
    with Server(tmp_path) as server, visitor(server) as browser:
        made, twin = (server.run("token", "--scope", "author", "--course", "*") for _ in "ab")
        token = made.stdout.strip()
        browser.post("sign-in", data={"token": token})
        assert status(server, token) == 200 and is_signed_in(browser)
        server.run("withdraw", re.search(r"id-\w+", made.stderr)[0])
        assert status(server, token) == 401 and not is_signed_in(browser)
        assert "withdrawn" in browser.post("sign-in", data={"token": token}).text
        assert "is changed" in server.run("withdraw", server.token, check=False).stderr
    with Server(tmp_path) as server:
        assert (status(server, token), status(server, twin.stdout.strip())) == (401, 200)


def test_signing_out_ends_a_copied_cookie_and_a_link_can_be_withdrawn(server, course):
    link = server.run("console").stdout.strip()
    with visitor(server) as own, visitor(server) as thief, visitor(server) as other:
        page = own.get(link).text
        other.get(link)
        thief.cookies = own.cookies
        assert is_signed_in(thief)
        own.post("sign-out", data={"form_token": re.search(r'form_token" value="(\w+)', page)[1]})
        assert not is_signed_in(thief) and is_signed_in(other)
        server.run("withdraw", link)
        assert not is_signed_in(other) and "withdrawn" in own.get(link).text


def test_a_subject_loses_what_it_has_and_can_be_given_more(server, issuer):
    def token(subject, age):
        grant = {"scopes": ["read"], "courses": "*"}
        return issuer.token(grant, sub=subject, iat=time.time() - age)

    earlier, anothers = token("leaver", 5), token("stayer", 5)
    server.run("withdraw", "--subject", "leaver")
    found = [status(server, each) for each in (earlier, anothers, token("leaver", 0))]
    assert found == [401, 200, 200]
    assert status(server, issuer.token({"scopes": ["read"], "courses": "*"}, sub="leaver")) == 401


def test_an_open_stream_ends_when_its_token_is_withdrawn(server, issuer, answer):
    def parts(token, first, second):
        yield first
        time.sleep(0.3)
        server.http.post("withdraw", json={"credential": token}).raise_for_status()
        yield second

    one, two = (issuer.token({"scopes": ["submit"], "courses": "*"}, jti=n) for n in "12")
    lines = [json.dumps(answer(item)).encode() for item in ("bis-1", "bis-2", "bis-3")]
    reply = server.http.post(
        "answers/stream",
        content=parts(one, lines[0] + b"\n", lines[1]),
        headers={"authorization": f"Bearer {one}"},
    )
    assert reply.status_code == 401 and "accepted" in reply.text
    with grpc.insecure_channel(server.address["grpc"]) as channel:
        stream = ingest_pb2_grpc.IngestStub(channel).StreamAnswers
        batches = parts(two, *(ingest_pb2.Answers(json=[line]) for line in lines[::2]))
        with pytest.raises(grpc.RpcError, match="withdrawn"):
            list(stream(batches, metadata=[("authorization", f"Bearer {two}")]))
    assert server.profile(answer("bis-1")["course"])["(course)"]["answers"] == 1


def test_on_kafka_every_service_hears_of_it(services):
    token = services.run("token", "--scope", "admin").stdout.strip()
    services.run("withdraw", token)
    headers = {"authorization": f"Bearer {token}"}
    for replica in services.replicas:
        until(lambda r=replica: r.http.get("none", headers=headers).status_code == 401, "it", 10)
