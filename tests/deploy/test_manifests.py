import copy
import json
import re
import secrets
import shutil
import subprocess
from contextlib import ExitStack
from importlib.metadata import version

import pytest
import yaml

from tests.builders import ROOT
from tests.deploy.pods import pod_of
from tests.deploy.programs import BIN, KEDA
from tests.stack.hosts import free_port, until
from tests.stack.programs import needed

DEPLOY = ROOT / "deploy"


def run(program, *arguments, **options):
    path = needed(program) if program == "promtool" else BIN / program
    return subprocess.run([path, *arguments], capture_output=True, text=True, **options)


def passes(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def kubectl(public, tmp_path_factory):
    """On a real API server, which knows KEDA's own definitions."""
    folder, tls, token = tmp_path_factory.mktemp("cluster"), public / "secrets", secrets.token_hex()
    (store, peers), port = (f"http://127.0.0.1:{free_port()}" for _ in "ab"), free_port()
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    commands = (
        f"etcd --listen-client-urls {store} --advertise-client-urls {store} "
        f"--listen-peer-urls {peers}",
        f"kube-apiserver --etcd-servers {store} --bind-address 127.0.0.1 --secure-port {port} "
        "--advertise-address 127.0.0.1 --endpoint-reconciler-type none --token-auth-file tokens "
        f"--tls-cert-file {tls}/tls.crt --tls-private-key-file {tls}/tls.key "
        f"--service-account-key-file {tls}/tls.crt "
        f"--service-account-signing-key-file {tls}/tls.key "
        "--service-account-issuer https://localhost --service-cluster-ip-range 10.0.0.0/24",
    )
    reach = (
        f"--kubeconfig /dev/null --cache-dir {folder} -s https://127.0.0.1:{port} --token {token}"
    )

    def call(*arguments, objects=()):
        trust = ("--certificate-authority", tls / "ca.crt")
        return run("kubectl", *reach.split(), *trust, *arguments, input=yaml.safe_dump_all(objects))

    with ExitStack() as stack, (folder / "log").open("w") as log:
        for program, *options in map(str.split, commands):
            server = subprocess.Popen([BIN / program, *options], cwd=folder, stdout=log, stderr=log)
            stack.enter_context(server)
            stack.callback(server.kill)
        until(lambda: call("get", "--raw", "/readyz").returncode == 0, "the API server")
        passes(
            call(
                "create",
                "-f",
                KEDA,
                "-f",
                ROOT / "k8s" / "base" / "namespace.yaml",
                "--save-config=false",
            )
        )
        passes(call("wait", "--for", "condition=established", "crd", "--all"))
        yield call


def dry_run(kubectl, objects):
    options = ("--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors")
    return kubectl("apply", *options, "-f", "-", objects=objects)


@pytest.mark.parametrize("name", ["trial", "production"])
def test_an_overlay_passes_at_the_restricted_level(kubectl, overlays, name):
    objects = overlays[name]
    assert passes(dry_run(kubectl, objects)).count("server dry run") == len(objects) > 30
    assert "Secret" not in {own["kind"] for own in objects}
    tags = set(re.findall(r'"image": "\S*knowtree[\w-]*:?(\S*)"', json.dumps(objects)))
    assert tags == {version("knowtree")}


def test_the_dry_run_refuses_a_root_pod_and_a_misspelt_scaler(kubectl, overlays):
    by_kind = {own["kind"]: copy.deepcopy(own) for own in overlays["production"]}
    by_kind["Deployment"]["spec"]["template"]["spec"]["securityContext"]["runAsUser"] = 0
    by_kind["ScaledObject"]["spec"]["minReplicas"] = 1
    for kind, cause in (("Deployment", "restricted"), ("ScaledObject", "minReplicas")):
        done = dry_run(kubectl, [by_kind[kind]])
        assert done.returncode and cause in done.stderr


def test_compose_is_valid_and_runs_what_the_trial_does(overlays, public, tmp_path):
    shutil.copy(DEPLOY / "compose.yaml", tmp_path)
    shutil.copytree(public / "secrets", tmp_path / "secrets")
    shown = passes(run("docker-compose", "config", "--format", "json", cwd=tmp_path))
    services, trial = json.loads(shown)["services"], overlays["trial"]
    [settings] = [own["data"] for own in trial if own["kind"] == "ConfigMap"]
    for own in trial:
        if own["kind"] == "Deployment" and (name := own["metadata"]["name"]) != "redis":
            [container] = own["spec"]["template"]["spec"]["containers"]
            assert services[name]["command"] == container["args"]
    variables = services["belief"]["environment"]
    assert {n for n, value in settings.items() if variables[n] != value} == {
        f"KNOWTREE_TLS_{name}" for name in ("CERTIFICATE", "KEY", "CA")
    }
    assert "KNOWTREE_SECRET" not in services["console"]["environment"]


def test_the_alerts_fire_when_they_should_and_each_has_its_page():
    passes(run("promtool", "check", "config", "--syntax-only", DEPLOY / "prometheus.yaml"))
    passes(run("promtool", "test", "rules", ROOT / "tests" / "deploy" / "alerts.yaml"))
    alerts = re.findall(r"alert: (\w+)", (DEPLOY / "alerts.yaml").read_text())
    for file in ("docs/monitoring.md", "tests/deploy/alerts.yaml"):
        assert [own for own in alerts if own not in (ROOT / file).read_text()] == []


def test_the_dashboards_queries_are_promql(tmp_path):
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    queries = [
        own["expr"].replace("$__rate_interval", "1m") for p in panels for own in p["targets"]
    ]
    rules = [{"record": f"panel{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    assert f"{len(panels)} rules found" in passes(
        run("promtool", "check", "rules", tmp_path / "rules")
    )


def test_the_protos_pass_buf_lint():
    passes(run("buf", "lint", ROOT / "proto"))


@pytest.mark.parametrize(
    ("component", "ours", "kedas"),
    [("scram-sha-256", "SCRAM-SHA-256", "scram_sha256"), ("plain", "PLAIN", "plaintext")],
)
def test_a_component_changes_the_services_and_keda_alike(component, ours, kedas, tmp_path):
    shutil.copytree(ROOT / "k8s", tmp_path / "k8s")
    with (tmp_path / "k8s" / "production" / "kustomization.yaml").open("a") as file:
        file.write(f"components: [kafka-{component}, kafka-private-authority]\n")
    text = subprocess.check_output([BIN / "kubectl", "kustomize", tmp_path / "k8s" / "production"])
    built = {(o["kind"], o["metadata"]["name"]): o for o in yaml.load_all(text, yaml.CSafeLoader)}
    [settings] = [each["data"] for (kind, _), each in built.items() if kind == "ConfigMap"]
    assert settings["KNOWTREE_KAFKA_MECHANISM"] == ours
    for name in ("ingest", "belief"):
        assert built["ScaledObject", name]["spec"]["triggers"][0]["metadata"]["sasl"] == kedas
    given = built["TriggerAuthentication", "kafka"]["spec"]["secretTargetRef"]
    assert [each["parameter"] for each in given] == ["username", "password", "ca"]
    for workload in (("Deployment", "belief"), ("Job", "setup"), ("CronJob", "backup")):
        mounts = pod_of(built[workload])["containers"][0]["volumeMounts"]
        assert f"{mounts[-1]['mountPath']}/ca.crt" == settings["KNOWTREE_KAFKA_CA"]
