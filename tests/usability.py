"""Checks that the console can be used on a phone, by keyboard, and with a screen reader."""

from urllib.parse import urlencode, urljoin

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests import journey

PHONE = {"width": 390, "height": 844}
_PAGES = {
    "start": {},
    "judge": {},
    "judgements": {"search": "sim0-1"},
    "items": {},
    "item": {"item": "q0"},
    "bias": {},
    "regraded": {"item": "q0", "since": 1},
    "papers": {"length": 4},
    "course": {},
    "models": {},
    "forecast": {},
    "student": {"student": "sim0-01"},
    "class": {},
}
_IS_UNCOVERED = """() => {
  const box = document.activeElement.getClientRects()[0];
  const above = document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2);
  return document.activeElement.contains(above);
}"""


def check_page(page):
    """Nothing on it is serious to axe, and it is no wider than the window."""
    found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def check_every_page(page, course):
    """For a course that `journey.walk` has made. It ends on the Class page."""
    for name, query in _PAGES.items():
        assert page.goto(urljoin(page.url, f"{name}?{urlencode(query | {'course': course})}")).ok
        if name == "papers":
            expect(page.locator("#paper-1 tbody tr")).to_have_count(4)
        if name == "class":
            expect(page.locator("#progress table")).to_be_visible()
        check_page(page)


def press(page, *keys):
    """After each key, whatever has the focus can be seen."""
    for key in keys:
        page.keyboard.press(key)
        assert page.evaluate(_IS_UNCOVERED), key


def tab_to(page, control, most):
    """It must be at most so many presses of Tab away."""
    for _ in range(most):
        press(page, "Tab")
        if control.evaluate("control => control === document.activeElement"):
            return
    raise AssertionError(f"{control} is more than {most} presses of Tab away")


def judge_a_student_by_keyboard(page):
    """From a Class page that has just loaded, of the course that `journey.walk` has made."""
    tab_to(page, page.get_by_role("link", name="Skip to the content"), 1)
    page.keyboard.press("Enter")
    tab_to(page, page.locator(".heat").get_by_role("link", name="Student", exact=True), 7)
    press(page, *["ArrowDown"] * 40, "End", *["ArrowUp"] * 30, "ArrowLeft", "Home")
    name = page.locator(":focus").inner_text()
    assert name == page.locator(".heat tbody th").nth(9).inner_text()
    tab_to(page, page.get_by_role("link", name="Export topics: CSV"), 1)
    press(page, "Shift+Tab", "ArrowRight", "ArrowRight")
    page.keyboard.press("Enter")

    expect(page.locator("h1")).to_contain_text(name)
    expect(page.locator("#why h2")).to_contain_text(journey.TOPIC)
    button = page.locator("#why button[aria-pressed=false]").first
    word = button.inner_text()
    tab_to(page, button, 30)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name=word, pressed=True)).to_be_focused()
