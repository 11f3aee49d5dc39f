"""Every route of the console, with no sign-in, from another site, and with bad input."""

import html
import re
import time
from functools import partial

import httpx
import pytest

from knowtree.runtime.access import OWNER
from knowtree_console import app, signing
from knowtree_console.signing import Signer

ROUTES = [(*route.methods, route.path) for page in app.PAGES for route in page.router.routes]
GETS, POSTS = ([path for method, path in ROUTES if method == own] for own in ("GET", "POST"))


@pytest.fixture
def stranger(server):
    with httpx.Client(
        base_url=f"{server.address['http']}/console", trust_env=False, timeout=60
    ) as own:
        yield own


@pytest.fixture
def teacher(server, course):
    def signed_in():
        own = httpx.Client(
            base_url=f"{server.address['http']}/console",
            params={"course": course},
            trust_env=False,
            timeout=60,
        )
        own.post("sign-in", data={"token": server.token})
        own.form = {"form_token": re.search(r'form_token" value="(\w+)', own.get("start").text)[1]}
        return own

    return signed_in


def test_no_page_or_form_is_open_without_signing_in(stranger, server):
    assert len(GETS) > 8 and len(POSTS) > 8
    forged = Signer("another server's token").new_session(OWNER)
    link_code = Signer(server.token).link("").partition("=")[2]
    for cookie in ("", forged, link_code):
        headers = {"cookie": f"{Signer(server.token).cookie}={cookie}", **dict(server.metadata)}
        for method, path in ROUTES:
            reply = stranger.request(method, path, headers=headers)
            assert (reply.status_code, reply.headers["location"], reply.text) == (
                303,
                "sign-in",
                "",
            )


def test_a_link_and_a_session_expire_and_neither_opens_the_api(stranger, server, monkeypatch):
    signer, now = Signer(server.token), time.time()
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: now - signing.SESSION_SECONDS - 5)
        link, session = signer.link(server.address["http"]), signer.new_session(OWNER)
    assert stranger.get(link).status_code == 401
    assert (
        stranger.get("start", headers={"cookie": f"{signer.cookie}={session}"}).status_code == 303
    )
    reply = stranger.get(
        signer.link(server.address["http"]), headers={"x-forwarded-proto": "https"}
    )
    cookie = reply.headers["set-cookie"]
    assert all(flag in cookie.lower() for flag in ("httponly", "samesite=lax", "secure"))
    api = stranger.get(
        f"{server.address['http']}/v1/courses", headers={"cookie": cookie.partition(";")[0]}
    )
    assert api.status_code == 401 and server.token not in cookie


def test_every_form_refuses_another_site_and_another_sessions_token(teacher, server, course):
    own, other = teacher(), teacher()
    tries = [({}, {}), (other.form, {}), ({"form_token": "é"}, {})]
    tries += [(own.form, {"origin": o}) for o in ("http://127.0.0.1:1", "null")]
    tries += [(own.form, {"sec-fetch-site": site}) for site in ("cross-site", "same-site")]
    for path in (*POSTS, "sign-out"):
        for form, headers in tries:
            assert own.post(path, data=form | {"pinned": "1"}, headers=headers).status_code == 403
    assert (
        own.post("sign-in", data={"token": server.token}, headers=tries[-1][1]).status_code == 403
    )
    assert not any(c["pinned"] for c in server.get("courses")["courses"] if c["course"] == course)
    assert own.post("pin", data=own.form | {"pinned": "1"}).status_code == 303
    assert "locked for an exam" in own.get("course").text


@pytest.mark.parametrize("value", ["", "<x>'\"\0", "9" * 300, "(course)", "bis-1"])
def test_bad_input_gets_a_page_that_says_why(teacher, value):
    own = teacher()
    fields = "group node item student sort search offset since table export said name kind parent "
    fields += "replaces version id mastered pass_mark key0 type0 text only remove paper accept to"
    for path in GETS:
        for field in ("group", "node", "offset", "export", "said", "sort", "only", "length"):
            query = {"student": "s", "item": "bis-1", field: value}
            reply = own.get(path, params=query)
            assert reply.status_code < 500 and "<x>" not in reply.text, (path, field)
    for path in POSTS:
        send = partial(own.post, path, data=own.form | dict.fromkeys(fields.split(), value))
        reply = send(headers={"x-fragment": "1"})
        assert reply.status_code < 500 and "<x>" not in reply.text, path


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.xlsx", b"no workbook", "a.xlsx"),
        ("a.csv", b"student,item,correct\n", "has no rows"),
        (
            "a.csv",
            b"student,item,correct,date\ns,bis-1,1,03/04/2026\n",
            "choose the order of dates here",
        ),
        ("a.csv", b"student,item,correct\ns,bis-1,1\nS,bis-1,0\n", "differ only in case"),
        ("a.csv", b"student;bis-1;bis-2\ns;1;0\n", "Ready: 2 answers from 1 student"),
    ],
)
def test_an_upload_is_checked_and_nothing_is_kept(teacher, server, course, name, content, message):
    own = teacher()
    reply = own.post("upload", data=own.form | {"kind": "answer"}, files={"file": (name, content)})
    assert message in html.unescape(reply.text) and "--" not in reply.text
    assert server.get("class", course=course)["students"] == 0


@pytest.mark.parametrize(
    ("kind", "refused"), [("course", "change courses"), ("grade", "add answers")]
)
def test_an_upload_is_not_read_for_a_visitor_who_could_not_keep_it(
    stranger, server, course, kind, refused
):
    token = server.run(
        "token", "--scope", "read", "--course", course, "--group", "A"
    ).stdout.strip()
    page = stranger.post("sign-in", data={"token": token}, follow_redirects=True).text
    form = {"form_token": re.search(r'form_token" value="(\w+)', page)[1], "kind": kind}
    reply = stranger.post("upload", data=form, files={"file": ("a.xlsx", b"no workbook")})
    assert reply.status_code == 403 and f"does not let you {refused}" in reply.text


def test_an_oversize_form_is_refused_unread(stranger):
    assert stranger.post("sign-in", data={"token": "x" * 70_000}).status_code == 413


def test_a_second_upload_mends_a_roster_and_corrects_an_answer(teacher, server, course):
    own = teacher()

    def upload(kind, text):
        form = own.form | {"kind": kind, "confirm": "1"}
        return own.post(
            "upload", data=form, files={"file": ("a.csv", text)}, follow_redirects=True
        ).text

    for group in "BAB":
        upload("enrolment", f"student,group,enrolled_at\ns,{group},2026-01-14")
        assert server.get("groups", course=course)["groups"] == [{"group": group, "students": 1}]
    rows = "student,item,correct,answered_at\ns,bis-1,{},2026-01-14"
    assert "Added 1 answer." in upload("answer", rows.format(1))
    assert "1 was here already" in upload("answer", rows.format(1))
    assert "Corrected 1." in upload("answer", rows.format(0))
    assert server.get("explanation", course=course, student="s")["answers"][0]["score"] == 0
    assert "1 is older than what is here" in upload(
        "enrolment", "student,group,enrolled_at\ns,C,2026-01-13"
    )
