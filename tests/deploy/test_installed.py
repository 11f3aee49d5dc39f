"""The built package, outside the checkout, as a user who cannot write to it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import knowtree
from knowtree.numerics.compiled import CACHE_FOLDER
from tests.builders import EXAMPLE, ROOT, answer
from tests.deploy import environments
from tests.deploy.environments import NOBODY
from tests.deploy.pods import Pods
from tests.stack.hosts import free_port
from tests.warm_up import compile_every_kernel


@pytest.fixture(scope="module")
def wheel(public):
    """From only those files that an image's build is given."""
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (public / "context").mkdir(exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
            ROOT / name, public / "context" / name
        )
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([*build, "-w", public, public / "context"], check=True)
    return next(public.glob("*.whl"))


@pytest.fixture(scope="module")
def images(public, wheel):
    stages = re.findall(
        r"AS build-(\w+)\n(?:.+\n)*?.*'\.\[(.+)\]'", (ROOT / "deploy" / "Dockerfile").read_text()
    )
    made = {}
    for stage, extras in stages:
        name = "knowtree" if stage == "serving" else f"knowtree-{stage}"
        made[name] = environments.create(public / stage, extras.split(","))
        environments.install(made[name], wheel)
        environments.lock(made[name])
    yield made
    for folder in made.values():
        environments.unlock(folder)


@pytest.fixture(scope="module")
def home(public):
    """Stands for each container's /tmp. It has the kernels that the checkout has compiled, but
    for one, so that a container must both compile and keep what it compiles."""
    compile_every_kernel()
    folder = public / "home"
    kernels = folder / ".cache" / "knowtree" / Path(CACHE_FOLDER).name
    shutil.copytree(CACHE_FOLDER, kernels, ignore=shutil.ignore_patterns("changes.*"))
    for each in (folder, *folder.rglob("*")):
        each.chmod(0o777)
    return folder


def test_only_trainings_image_has_torch_and_neither_can_change_its_code(images):
    for name, folder in images.items():
        probe = (
            "import importlib.util as u, os, knowtree as k; print(bool(u.find_spec('torch')), "
            "bool(u.find_spec('pytest')), os.access(k.__path__[0], os.W_OK), os.getuid() == 0)"
        )
        said = subprocess.check_output(
            [folder / "bin" / "python", "-c", probe], cwd="/", text=True, **NOBODY
        )
        assert said.split() == [str(name == "knowtree-training"), "False", "False", "False"]


@pytest.mark.parametrize("overlay", ["trial", "production"])
def test_each_container_turns_ready_and_each_job_ends_well(
    overlay, overlays, images, servers, public, home
):
    def made(name):
        return dict(line.split("=", 1) for line in (public / "secrets" / name).read_text().split())

    def readable(file, name):
        return str(shutil.copyfile(file, public / name))

    kafka, redis = servers
    backends = made("backends.env") | {"KNOWTREE_REDIS": redis.url, "KNOWTREE_PREFIX": overlay}
    addresses = {"KNOWTREE_KAFKA": kafka.address}
    if overlay == "production":
        # No call here needs the object store, so its address is a port that nothing listens on.
        addresses = {"KNOWTREE_KAFKA": f"127.0.0.1:{kafka.secure_port}"}
        backends |= {
            "KNOWTREE_KAFKA_USERNAME": "knowtree",
            "KNOWTREE_KAFKA_PASSWORD": kafka.password,
            "KNOWTREE_KAFKA_CA": readable(kafka.authority, "kafka.pem"),
            "KNOWTREE_REDIS": f"rediss://:{redis.password}@127.0.0.1:{redis.secure_port}",
            "KNOWTREE_REDIS_CA": readable(redis.authority, "redis.pem"),
            "FSSPEC_S3_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}",
            "FSSPEC_S3_ANON": "true",
        }
    secrets = {"knowtree-token": made("token.env"), "knowtree-backends": backends}
    secrets["knowtree-oidc"] = {"KNOWTREE_OIDC_SECRET": "unused"}
    with Pods(overlays[overlay], images, secrets, addresses, public, home) as pods:
        assert "Created" in pods.finish("Job", "setup")
        for name in pods.ports:
            pods.start("Deployment", name)
        for name in pods.ports:
            pods.await_ready(name)
        assert len(pods.ports) == 7
        if overlay == "trial":
            urls = {name: f"https://localhost:{pods.ports[name]}" for name in ("ingest", "belief")}
            token, ca = secrets["knowtree-token"]["KNOWTREE_TOKEN"], public / "secrets" / "ca.crt"
            with knowtree.Client(urls["ingest"], token, urls=urls, ca=ca) as client:
                client.publish_course("course", EXAMPLE.read_bytes())
                [receipt] = client.submit([answer("bis-1")])
                profile = client.profile("course", "s", after=receipt["position"])
                assert profile["nodes"][0]["answers"] == 1
                assert client.answer_and_next(answer("bis-2", 1))["answered"] == 2
            assert list(home.rglob("changes.*"))
            assert pods.finish("Deployment", "belief", "doctor").count("ok  ") == 13
        if overlay == "production":
            addresses["KNOWTREE_ARTIFACTS"] = str(home / "no artifacts")
        said = [pods.finish(kind, name) for kind, name in pods.workloads if kind == "CronJob"]
        assert "".join(said).count("queued") == (2 if overlay == "trial" else 1)
        assert len(list(home.glob("knowtree-*Z.zip"))) == (overlay == "production")
        pods.stop()


def test_an_install_from_git_has_the_wheels_files(images, public):
    def files_in(image):
        packages = next(image.glob("lib/*/site-packages"))
        found = (file for file in packages.glob("knowtree*/**") if file.is_file())
        return {
            file.relative_to(packages): file.read_bytes()
            for file in found
            if file.suffix != ".pyc" and "-info" not in str(file.relative_to(packages))
        }

    git = ["git", "-C", public / "context", "-c", "user.name=test", "-c", "user.email=t@localhost"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "The working tree"]):
        subprocess.run([*git, *command], check=True)
    bare = environments.empty(public / "from-git")
    environments.install(bare, f"git+{(public / 'context').as_uri()}", "--no-compile")
    assert files_in(bare) == files_in(images["knowtree"])


def test_the_demo_runs_from_the_wheel(images, home):
    command, shown = [images["knowtree"] / "bin" / "knowtree", "demo"], ""
    variables = {"HOME": str(home), "TMPDIR": str(home)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd="/", env=variables, **NOBODY
    ) as demo:
        try:
            while "/sign-in?" not in (line := next(demo.stdout)):
                shown += line
            with httpx.Client(follow_redirects=True, trust_env=False) as teacher:
                page = teacher.get(line.strip())
                assert "61 students" in page.text
                assert teacher.get(page.url.join("items")).text.count("Check the key") == 1
        finally:
            demo.terminate()
    assert demo.returncode == 0 and "3,000 accepted" in shown
    assert "Newton's method" in shown and "mastered" in shown and "With your own files" in shown
