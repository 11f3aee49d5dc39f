import subprocess
import sys

from tests.builders import ROOT


def test_the_items_demo_goes_from_text_to_answers(tiny_encoder):
    command = [sys.executable, ROOT / "examples" / "demo_items.py", "--encoder", tiny_encoder]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert shown.count("from its text") == shown.count("from its answers") == 3
    assert "simulated" in shown and "None" not in shown
