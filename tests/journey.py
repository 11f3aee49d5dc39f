"""A teacher's way through the console, in a browser. The same for either kind of server."""

import csv
import io

import fastexcel
import polars as pl
from playwright.sync_api import expect

import knowtree

MARKUP = "<img src=x onerror=alert(1)></noscript>&amp;"
FORMULA, TOPIC = "=HYPERLINK(1)", "=1+1 <b>x</b>"
COURSE = pl.DataFrame(
    {
        "Question": [f"q{n}" for n in range(16)],
        "Unit": [(TOPIC, "Geometry")[n // 8] for n in range(16)],
        "Aim": [f"aim {n // 4}" for n in range(16)],
        "Key": "A",
        "Options": "A|B|C|D",
    }
)
READING = knowtree.Reading({"item": "Question", "path": ["Unit", "Aim"]})
ANSWERS = knowtree.simulate(COURSE, 80, responses=True, reading=READING).answers.drop("correct")
ROSTER = pl.DataFrame(
    [("sim0-01", MARKUP, MARKUP), ("sim0-02", MARKUP, FORMULA), ("absent", MARKUP, "Away")],
    ["Student", "Class", "Name"],
    orient="row",
)


def choose(page, label, name, text):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.get_by_label(label).set_input_files(file)


def press(page, name):
    page.get_by_role("button", name=name).click()


def go(page, name):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()


def exported(page, format_, within="main"):
    with page.expect_download() as download:
        page.locator(within).locator(".exports").get_by_text(format_).first.click()
    content = download.value.path().read_bytes()
    if format_ == "CSV":
        return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))
    sheet = fastexcel.read_excel(content).load_sheet(0, header_row=None, dtypes="string")
    return [list(row) for row in sheet.to_polars().rows()]


def upload(page, course):
    """The course has q0's key wrong, and the answers have a title, odd names and two bad rows."""
    wrong = COURSE.with_columns(Key=pl.Series(["B", *"A" * 15]))
    choose(page, "Course file", "maths.csv", wrong.write_csv(separator=";"))
    page.get_by_label("Subtopic").select_option("Aim")
    expect(page.locator(".reply .good")).to_contain_text("16 questions on 4 skills")
    page.get_by_label("Name of the course").fill(course)
    press(page, "Create the course")

    rows = ANSWERS.rename({"student": "Who", "item": "Which", "response": "Said"}).write_csv()
    choose(
        page, "Answers file", "test.csv", f"Spring test\n{rows}sim0-01,{MARKUP},A\nsim0-01,q1,Z\n"
    )
    expect(page.get_by_role("alert")).to_contain_text("Choose the column for “Student”")
    for label, column in (("Student", "Who"), ("Question", "Which"), ("Answer given", "Said")):
        page.locator("#answers").get_by_role("combobox", name=label).select_option(column)
        expect(page.locator("form[aria-busy]")).to_have_count(0)
    expect(page.locator(".problems tbody tr")).to_contain_text([MARKUP, "'Z' is not one of"])
    assert [row[0] for row in exported(page, "CSV", "#answers")] == ["line", "1283", "1284"]
    page.get_by_label("Calibrate on them").uncheck()
    press(page, "Add 1,280 answers")
    expect(page.get_by_role("status")).to_have_text(
        "Added 1,280 answers. Left out 2 rows with problems."
    )

    expected = knowtree.diagnose(wrong, ANSWERS, reading=READING).filter(node="(course)")
    signs = expected["verdict"].replace({"mastered": "✓", "uncertain": "?", "not_mastered": "✗"})
    expect(page.locator(".heat tbody td:nth-child(2) b")).to_have_text(signs.to_list())


def enrol(page):
    go(page, "Start")
    choose(page, "Class list", "list.csv", ROSTER.write_csv())
    press(page, "Add 3 students")
    expect(page.locator(".heat tbody tr")).to_have_count(81)
    page.reload()
    with page.expect_navigation():
        page.get_by_role("combobox", name="Class").select_option(MARKUP)
    expect(page.locator(".heat tbody th")).to_have_text([MARKUP, FORMULA, "Away"])
    expect(page.locator(".heat tbody tr").last.locator(".untested")).to_have_count(3)
    for format_, guard in (("CSV", "'"), ("Excel", "")):
        header, *rows = exported(page, format_)
        assert [row[1] for row in rows] == [MARKUP, guard + FORMULA, "Away"]
        assert header[5] == guard + TOPIC


def watch(page, submit):
    submit("absent", "q8")
    expect(page.locator(".heat tbody tr").last.locator(".untested")).to_have_count(1)
    page.locator(".heat thead").get_by_role("link", name=TOPIC, exact=True).click()
    expect(page.locator(".heat .name")).to_have_text(["Overall", "aim 0", "aim 1"])
    page.locator(".heat td a").first.click()
    expect(page.locator("h1")).to_contain_text(MARKUP)
    expect(page.locator("#why h2")).to_contain_text(TOPIC)
    for word, count in (("✓ Mastered", 1), ("Clear", 0)):
        press(page, word)
        expect(page.locator("#why").get_by_text("Your own judgements")).to_have_count(count)
    go(page, "Class")
    with page.expect_navigation():
        page.get_by_role("combobox", name="Class").select_option("")


def correct_key(page):
    go(page, "Items")
    page.locator("#items tr", has_text="Check the key").get_by_role("link", name="q0").click()
    expect(page.locator(".notice.bad")).to_contain_text("answered “A”")
    page.get_by_role("radio", name="A").check()
    press(page, "Save")
    given = ANSWERS.filter(item="q0")["response"]
    counts = [(given == "A").sum(), (given == "B").sum(), 0]
    expect(page.locator(".figures dd")).to_have_text(list(map(str, counts)))
    assert len(exported(page, "CSV")) == 1 + sum(counts)
    go(page, "Items")
    expect(page.locator("#items tr", has_text="q0")).not_to_contain_text("Check the key")


def judge_and_recalibrate(page):
    """The teacher passes whoever has 60%. The first key is a slip, which is then put right."""
    go(page, "Judge")
    expect(page.locator("#judge button").first).to_be_focused()
    shown = [text.split(" of ") for text in page.locator("#judge button").all_inner_texts()[:120]]
    for key in ("m", "ArrowLeft", "Backspace"):
        page.keyboard.press(key)
    page.keyboard.type(
        "".join("m" if float(right) >= 0.6 * float(n) else "n" for right, n in shown)
    )
    expect(page.locator("#saved")).to_have_text("120 saved.")
    press(page, "Calibrate")
    expect(page.locator("#calibration")).to_contain_text("and in use", timeout=240_000)
    expect(page.locator("#judge").locator("..").locator("..")).to_contain_text("120 judgements")
    agrees, before, held = page.locator("#calibration dd").all_inner_texts()
    assert int(agrees[:-1]) > int(before[:-1]) and 0 < int(held) < 60


def roll_back(page):
    go(page, "Models")
    assert page.locator("img.chart").evaluate("own => own.decode().then(() => own.width)") > 0
    expect(page.locator("#jobs")).to_contain_text("went into use")
    press(page.get_by_role("row", name="Knowledge"), "Roll back")
    expect(page.get_by_role("row", name="Knowledge Starting assumptions")).to_contain_text("In use")


def walk(page, course, submit):
    upload(page, course)
    enrol(page)
    watch(page, submit)
    correct_key(page)
    judge_and_recalibrate(page)
    roll_back(page)
