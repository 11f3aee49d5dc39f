"""Ingest, belief and the console over TLS, with an OpenID provider and a trace collector."""

import json
import re
import shutil
import ssl
import subprocess
import time
from types import SimpleNamespace
from uuid import uuid4

import grpc
import httpx
import oidc_provider_mock
import pytest
import trustme
from prometheus_client.parser import text_string_to_metric_families

import knowtree
from knowtree.client.session import trusting
from knowtree.errors import NotFoundError, UnavailableError
from knowtree.telemetry.logs import described
from knowtree.v1 import ingest_pb2, ingest_pb2_grpc
from tests.builders import EXAMPLE, ROOT, START, event, statement, voiding
from tests.peers import Collector
from tests.stack.deployment import Deployment
from tests.stack.hosts import free_port, until

STUDENT = "Zed-Private"
TEACHER = {"knowtree": {"scopes": ["teach"], "courses": ["course"], "groups": ["A"]}}


@pytest.fixture(scope="module")
def site(servers, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("operations"), free_port()
    subprocess.run([ROOT / "deploy" / "make-secrets", tls := folder / "secrets"], check=True)
    users = [
        oidc_provider_mock.User(sub=sub, claims=own) for sub, own in (("t", TEACHER), ("guest", {}))
    ]
    with (
        pytest.MonkeyPatch.context() as patch,
        oidc_provider_mock.run_server_in_thread(require_nonce=True, user_claims=users) as provider,
        Collector() as collector,
    ):
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        settings = {
            "tls_certificate": tls / "tls.crt",
            "tls_key": tls / "tls.key",
            "tls_ca": tls / "ca.crt",
            "issuer": f"http://127.0.0.1:{provider.server_port}",
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_BSP_SCHEDULE_DELAY": 100,
            "NO_PROXY": "127.0.0.1",
        }
        with Deployment(servers, folder, partitions=2, **settings) as deployment:
            deployment.scale(ingest=1, belief=1)
            ingest, belief = (deployment.of(name)[0] for name in ("ingest", "belief"))
            deployment.settings |= {"oidc_client": "console", "oidc_secret": "a secret/+"}
            deployment.settings |= {"console_url": f"https://127.0.0.1:{port}"}
            # No page that these tests open calls training.
            deployment.with_console(port, training_url=ingest.url)
            with deployment.client() as client:
                client.publish_course("course", EXAMPLE.read_bytes())
                seats = ((STUDENT, "A"), ("other", "B"))
                client.submit(
                    knowtree.Enrolment(
                        id="1", course="course", student=s, groups=[g], enrolled_at=START
                    )
                    for s, g in seats
                )
                deployment.settle()
                yield SimpleNamespace(
                    deployment=deployment,
                    client=client,
                    ingest=ingest,
                    belief=belief,
                    collector=collector,
                    tls=tls,
                )


def scraped(replica):
    text = replica.http.get(f"{replica.url}/metrics").raise_for_status().text
    samples = (own for family in text_string_to_metric_families(text) for own in family.samples)
    return {(own.name, *own.labels.values()): own.value for own in samples}


def test_a_teacher_signs_in_at_the_platform_and_sees_only_their_group(site, browser):
    console = site.deployment.settings["console_url"]
    for user in ("guest", "t"):
        with browser.new_context(ignore_https_errors=True) as context:
            # The provider's form would load a style sheet from outside.
            context.route(lambda url: "//127.0.0.1:" not in url[:20], lambda route: route.abort())
            page = context.new_page()
            page.goto(console)
            page.get_by_text("Sign in with your platform account").click()
            page.get_by_role("button", name=f"Authorize as {user}", exact=True).click()
            if user == "guest":
                page.get_by_text("not been given access").wait_for()
                continue
            page.get_by_text(STUDENT).first.wait_for()
            assert page.goto(f"{console}/console/student?student=other").status == 403
            page.goto(f"{console}/console/class")
            page.get_by_role("button", name="Sign out").click()
            with page.expect_request(lambda sent: "prompt=login" in sent.url):
                page.get_by_text("Sign in with your platform account").click()


def test_a_sign_in_ends_only_in_the_browser_that_began_it(site):
    def visitor():
        console = f"{site.deployment.settings['console_url']}/console"
        return httpx.Client(base_url=console, verify=trusting(site.tls / "ca.crt"), trust_env=False)

    with visitor() as own, visitor() as other:
        back = own.post(own.get("to-platform").headers["location"], data={"sub": "t"}).headers[
            "location"
        ]
        theirs = httpx.URL(other.get("to-platform").headers["location"]).params["state"]
        assert other.get(back).status_code == 401
        other.get("to-platform")
        assert other.get(httpx.URL(back).copy_set_param("state", theirs)).status_code == 401
        assert own.get(back).status_code == 303 and own.get("class").status_code == 200


def test_a_trace_goes_from_grpc_and_from_kafka_through_to_mastery(site):
    platform, traces = site.deployment.platform, [uuid4().hex for _ in range(2)]
    parents = [f"00-{trace}-{'1' * 16}-01" for trace in traces]
    trust = grpc.ssl_channel_credentials((site.tls / "ca.crt").read_bytes())
    with grpc.secure_channel(site.ingest.grpc, trust) as channel:
        answer = ingest_pb2.Answer(**event("bis-1", student=STUDENT) | {"answered_at": START})
        metadata = [*site.ingest.metadata, ("traceparent", parents[0])]
        ingest_pb2_grpc.IngestStub(channel).SubmitAnswer(answer, metadata=metadata)
    sent = json.dumps(event("bis-1", student="other")).encode()
    platform.produce([sent], headers=[("traceparent", parents[1].encode())])
    site.deployment.settle()
    published = {dict(r.headers).get("traceparent", b"").decode() for r in platform.read("mastery")}
    firsts = ["knowtree.v1.Ingest/SubmitAnswer", f"process {platform.topic('answers')}"]
    for trace, name in zip(traces, firsts, strict=True):

        def spans(trace=trace):
            own = {span.name: span for span in site.collector.spans if span.trace_id.hex() == trace}
            return len(own) == 2 and own

        found = until(spans, "the spans", 20)
        first, second = found[name], found[f"process {platform.topic('evidence')}"]
        assert (first.parent_span_id.hex(), second.parent_span_id) == ("1" * 16, first.span_id)
        assert f"00-{trace}-{second.span_id.hex()}-01" in published


def test_metrics_count_events_and_drift_and_serve_the_alerts_and_the_dashboard(site):
    """On a course that belief has never been asked about."""
    site.client.publish_course("unasked", EXAMPLE.read_bytes())

    def sampled():
        wrong = event("bis-2", student=STUDENT, id=uuid4().hex, correct=False, course="unasked")
        site.ingest.http.post("answers", json=[wrong, wrong | {"item": "unknown"}])
        found = scraped(site.belief)
        return found.get(("knowtree_calibration_answers_total", "unasked"), 0) > 3 and found

    belief, ingest = until(sampled, "samples", 60), scraped(site.ingest)
    observed, predicted = (
        belief[f"knowtree_calibration_{n}_total", "unasked"] for n in ("observed", "predicted")
    )
    assert (
        observed <= 2
        and predicted > 0.4
        and ingest["knowtree_events_total", "answer", "rejected"] > 1
    )
    deploy = ROOT / "deploy"
    used = (deploy / "alerts.yaml").read_text() + (
        deploy / "grafana" / "dashboard.json"
    ).read_text()
    unserved = set(re.findall(r"\b(?:knowtree|process)_\w+", used)) - {
        key[0] for key in belief | ingest
    }
    only_trainings = {"knowtree_jobs_total", "knowtree_held_total"}
    assert unserved == only_trainings


def test_no_log_label_or_span_holds_a_student_or_a_secret(site):
    site.ingest.http.post("answers", json=event("unknown", student=STUDENT))
    site.ingest.http.get(f"no/{STUDENT}", params={"student": STUDENT})
    site.deployment.platform.produce([json.dumps(statement("course", "none", STUDENT)).encode()])
    site.client.profile("course", STUDENT)
    site.deployment.settle()
    time.sleep(0.3)
    replicas, settings = site.deployment.replicas, site.deployment.settings
    lines = [line for replica in replicas for line in replica.log.read_text().splitlines()]
    assert all({"time", "level", "service", "event"} <= json.loads(line).keys() for line in lines)
    said = str([lines, *map(scraped, replicas), site.collector.bodies])
    private = (STUDENT, site.deployment.token, settings["secret"], settings["oidc_secret"])
    assert not [own for own in (*private, site.deployment.servers.redis.password) if own in said]
    with pytest.raises(KeyError) as fault:
        {}[STUDENT]
    assert "KeyError" in described(fault.value) and STUDENT not in described(fault.value)


def test_doctor_passes_a_sound_deployment_and_names_each_fault(site):
    sound = site.deployment.run("doctor", training_url="")
    assert "FIX" not in sound.stdout and "up to 8.0 days" in sound.stdout and not sound.stderr
    before = site.deployment.platform.configure("evidence", {"max.compaction.lag.ms": 2**63 - 1})
    faults = {"redis": f"redis://127.0.0.1:{free_port()}", "belief_url": site.ingest.url}
    said = site.deployment.run("doctor", check=False, **faults, kafak="x", artifact="x").stdout
    for cause in ("did you mean KNOWTREE_ARTIFACTS", "FIX   Redis", "belief: https", "ok    Kafka"):
        assert cause in said, said
    site.deployment.platform.configure("evidence", before)
    assert "for ever; set its max.compaction.lag.ms" in said


def test_a_backup_restores_to_the_same_profiles_voids_and_later_erasures(site, tmp_path):
    old, kept, early = site.deployment, str(uuid4()), str(uuid4())
    statements = [statement("course", "bis-3", "other", id=kept), voiding(early)]
    site.ingest.http.post("xapi/statements", json=statements).raise_for_status()
    site.client.submit([knowtree.Answer(**event("bis-1", student="leaver"))])
    site.client.reset_mastery("course", replaces=0)
    old.settle()
    before = {s: site.client.profile("course", s) | {"position": 0} for s in (STUDENT, "other")}
    old.run("topics", "backup", file := tmp_path / "backup.zip")
    site.client.erase("leaver")
    [lost] = site.client.submit([knowtree.Answer(**event("rk-1", student="other"))])
    new = Deployment(
        old.servers, tmp_path, partitions=3, founded=False, secret=old.settings["secret"]
    )
    with new:
        assert (
            "KNOWTREE_SECRET"
            in old.run("topics", "restore", file, "x", secret="s" * 32, check=False).stderr
        )
        old.run(
            "topics", "restore", file, new.settings["prefix"], artifacts=new.settings["artifacts"]
        )
        new.scale(ingest=1, belief=1).settle()
        with new.client() as client:
            assert {s: client.profile("course", s) | {"position": 0} for s in before} == before
            assert client.profile("course", "leaver")["nodes"][0]["answers"] == 0
            later = [voiding(kept), statement("course", "bis-4", "other", id=early)]
            new.of("ingest")[0].http.post("xapi/statements", json=later).raise_for_status()
            new.settle()
            assert [a["item"] for a in client.explain("course", "other")["answers"]] == ["bis-1"]
            many = [knowtree.Answer(**event("rk-2", n, student="other")) for n in range(200)]
            position = client.submit(many)[-1]["position"]
            assert client.profile("course", "other", after=position)["position"] >= position
            with pytest.raises(NotFoundError, match="restored"):
                client.profile("course", "other", after=lost["position"])
        new.settle()
        assert position in {json.loads(r.value)["position"] for r in new.platform.read("mastery")}
    assert file.stat().st_mode & 0o077 == 0


def test_plain_text_and_a_strange_authority_fail_and_a_new_certificate_is_taken_up(site):
    published = list(site.client.courses())
    assert published[0] == "course"
    with pytest.raises(httpx.TransportError):
        httpx.get(site.ingest.url.replace("https", "http"), trust_env=False)
    authority = trustme.CA()
    authority.configure_trust(context := ssl.create_default_context())
    with knowtree.Client(site.ingest.url, site.deployment.token, ca=context) as client:
        with pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
            client.courses()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            site.tls / "new"
        )
        for name in ("tls.crt", "tls.key"):
            shutil.copy(site.tls / "new", site.tls / name)
        time.sleep(1)
        assert list(client.courses()) == published
    with grpc.secure_channel(
        site.ingest.grpc, grpc.ssl_channel_credentials(authority.cert_pem.bytes())
    ) as channel:
        grpc.channel_ready_future(channel).result(10)
