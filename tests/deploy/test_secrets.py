import os
import subprocess

import pytest

from tests.builders import ROOT

FAKE_OPENSSL = """#!/bin/sh
case $1 in
  version) echo "{version}" ;;
  rand) echo 00 ;;
  *) echo "no such curve" >&2; exit 1 ;;
esac
"""


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("LibreSSL 3.3.6", "needs OpenSSL 3"),
        ("OpenSSL 1.1.1w  11 Sep 2023", "needs OpenSSL 3"),
        ("OpenSSL 3.0.19 27 Jan 2026", "no such curve"),
    ],
)
def test_make_secrets_says_why_it_fails_and_leaves_nothing(version, cause, tmp_path):
    openssl = tmp_path / "openssl"
    openssl.write_text(FAKE_OPENSSL.format(version=version))
    openssl.chmod(0o755)
    done = subprocess.run(
        [ROOT / "deploy" / "make-secrets", "secrets"],
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert cause in done.stderr
    assert not (tmp_path / "secrets").exists()
