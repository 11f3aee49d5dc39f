"""Runs an overlay's containers as processes, with only their addresses and paths changed."""

import re
import shutil
import subprocess
from contextlib import ExitStack, suppress

import httpx

from knowtree.client.session import trusting
from tests.deploy.environments import NOBODY
from tests.stack.hosts import free_port, until


def pod_of(workload):
    spec = workload["spec"]
    return spec.get("jobTemplate", {"spec": spec})["spec"]["template"]["spec"]


class Pods(ExitStack):
    def __init__(self, objects, images, secrets, addresses, public, home):
        """`images` are environments by name, and `addresses` replace settings."""
        super().__init__()
        self.workloads = {
            (own["kind"], own["metadata"]["name"]): pod_of(own)
            for own in objects
            if own["kind"] in ("Deployment", "Job", "CronJob")
            and "knowtree" in pod_of(own)["containers"][0]["image"]
        }
        self._maps = {o["metadata"]["name"]: o["data"] for o in objects if o["kind"] == "ConfigMap"}
        self._images, self._secrets, self._addresses = images, secrets, addresses
        self._tls, self._home = public / "secrets", home
        self.ports = {name: free_port() for kind, name in self.workloads if kind == "Deployment"}
        self._running = {}

    def start(self, kind, name, *arguments):
        [container] = (pod := self.workloads[kind, name])["containers"]
        image = self._images[re.search(r"(knowtree[\w-]*):", container["image"])[1]]
        with (log := self._home / f"{kind}-{name}.log").open("w") as out:
            given = [self._home if word == "/backups" else word for word in container["args"]]
            command = [image / "bin" / "knowtree", *(arguments or given)]
            variables = self._variables(pod, container, name)
            process = subprocess.Popen(
                command, env=variables, cwd="/", stdout=out, stderr=out, **NOBODY
            )
        self.enter_context(process)
        self.callback(process.kill)
        if not arguments:
            self._running[kind, name] = process, log
        return process, log

    def finish(self, kind, name, *arguments):
        process, log = self.start(kind, name, *arguments)
        assert process.wait(120) == 0, log.read_text()
        return log.read_text()

    def await_ready(self, name):
        process, log = self._running["Deployment", name]
        probe = self.workloads["Deployment", name]["containers"][0]["readinessProbe"]["httpGet"]
        url = f"{probe['scheme']}://localhost:{self.ports[name]}{probe['path']}"

        def is_ready():
            assert process.poll() is None, log.read_text()
            with suppress(httpx.TransportError):
                return httpx.get(
                    url, verify=trusting(self._tls / "ca.crt"), trust_env=False
                ).is_success

        until(is_ready, name, 300)

    def stop(self):
        running = [self._running["Deployment", name] for name in self.ports]
        for process, _ in running:
            process.terminate()
        for process, log in running:
            assert process.wait(40) == 0 and "Traceback" not in log.read_text(), log.read_text()

    def _variables(self, pod, container, name):
        found = {}
        for source in container["envFrom"]:
            [(kind, reference)] = source.items()
            found |= (self._maps if kind == "configMapRef" else self._secrets)[reference["name"]]
        for variable in container.get("env", []):
            found[variable["name"]] = variable.get("value") or self._value(variable["valueFrom"])
        volumes = {volume["name"]: self._volume(volume) for volume in pod["volumes"]}
        for variable, value in found.items():
            for mount in container["volumeMounts"]:
                if value.startswith(mount["mountPath"]) and mount["name"] != "tmp":
                    found[variable] = value.replace(mount["mountPath"], str(volumes[mount["name"]]))
            if service := re.fullmatch(r"https://(\w+):8470", value):
                found[variable] = f"https://localhost:{self.ports[service[1]]}"
        found |= {variable: own for variable, own in self._addresses.items() if variable in found}
        ports = {"KNOWTREE_HTTP_PORT": str(self.ports.get(name, 0)), "KNOWTREE_GRPC_PORT": "0"}
        return found | ports | {"HOME": str(self._home), "TMPDIR": str(self._home)}

    def _value(self, source):
        if "fieldRef" in source:
            return {"status.podIP": "127.0.0.1"}[source["fieldRef"]["fieldPath"]]
        return self._secrets[source["secretKeyRef"]["name"]][source["secretKeyRef"]["key"]]

    def _volume(self, volume):
        if "secret" not in volume:
            return self._home
        if items := volume["secret"].get("items"):
            (some := self._home / "some-keys").mkdir(exist_ok=True)
            for item in items:
                shutil.copy(self._tls / item["key"], some / item["path"])
        return some if items else self._tls
