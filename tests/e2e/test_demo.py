import subprocess
import sys

import httpx

from tests.builders import ROOT


def test_the_demo_ends_by_serving_the_console_and_stops_cleanly():
    command, shown = [sys.executable, "-m", "knowtree_cli", "demo"], ""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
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


def test_the_items_demo_goes_from_text_to_answers(tiny_encoder):
    command = [sys.executable, ROOT / "examples" / "demo_items.py", "--encoder", tiny_encoder]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert shown.count("from its text") == shown.count("from its answers") == 3
    assert "simulated" in shown and "None" not in shown
