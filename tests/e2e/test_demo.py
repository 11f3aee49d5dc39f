import subprocess
import sys

from tests.builders import ROOT


def test_the_demo_ends_with_a_students_tree():
    shown = subprocess.run(
        [sys.executable, ROOT / "examples" / "demo.py"], capture_output=True, text=True, check=True
    ).stdout
    assert "1,500 accepted" in shown
    assert "Newton's method" in shown and "mastered" in shown and "With your own files" in shown


def test_the_items_demo_goes_from_text_to_answers(tiny_encoder):
    command = [sys.executable, ROOT / "examples" / "demo_items.py", "--encoder", tiny_encoder]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert shown.count("from its text") == shown.count("from its answers") == 3
    assert "simulated" in shown and "None" not in shown
