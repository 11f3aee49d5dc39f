"""The console in headless Chromium, on the embedded server. Every student is simulated."""

import polars as pl
import pytest
from playwright.sync_api import expect

import knowtree
from knowtree import forecast
from knowtree.formats.files.stored import parse_model
from knowtree.formats.files.stored_grades import dump_grades
from tests import journey, usability
from tests import server as command
from tests.browser import tab
from tests.builders import EXAMPLE, answer
from tests.grade_builders import marks
from tests.item_builders import TEXTBOOK
from tests.journey import FORMULA, MARKUP, choose, exported, go, press


def test_from_upload_to_diagnosis_key_correction_labels_and_recalibration(page, served):
    page.goto("start?new=1")
    journey.walk(
        page, MARKUP, lambda s, item: served.client.submit([answer(item, course=MARKUP, student=s)])
    )
    page.set_viewport_size(usability.PHONE)
    usability.check_every_page(page, MARKUP)
    page.set_viewport_size({"width": 1366, "height": 700})
    page.reload()
    usability.judge_a_student_by_keyboard(page)


def test_signing_in_with_the_token_and_out_again(browser, served):
    with tab(browser) as page:
        page.goto(served.address["http"])
        for token, heading in (
            ("a guess", "not one that this server takes"),
            (served.token, "Sign out"),
        ):
            page.get_by_label("Access token").fill(token)
            press(page, "Sign in")
            expect(page.locator("body")).to_contain_text(heading)
        press(page, "Sign out")
        page.wait_for_url("**/sign-in*")
        page.goto(f"{served.address['http']}/console/class")
        expect(page.locator("h1")).to_have_text("Sign in")


def test_editing_the_tree_an_item_and_the_thresholds(page, served):
    def course():
        return parse_model(served.client.model_file("edited"), "").course

    def save(button, version):
        press(page, button)
        expect(page.locator("h1")).to_contain_text(f"version {version}")

    served.client.publish_course("edited", EXAMPLE.read_bytes())
    original = course()
    page.goto("course?course=edited")
    page.get_by_label("Mastered above").fill("10")
    press(page, "Save thresholds")
    expect(page.get_by_role("alert")).to_contain_text("must be lower")
    page.get_by_label("Mastered above").fill("90")
    page.get_by_label("Pass mark").fill("62.5")
    save("Save thresholds", 2)
    page.get_by_label("called").fill(FORMULA)
    save("Add", 3)
    page.get_by_role("link", name=FORMULA).click()
    page.get_by_label("Beneath").select_option("Calculus")
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("h1")).to_contain_text("version 4")
    page.get_by_label("Add a question").fill("new")
    save("Add", 5)
    page.get_by_role("link", name="new", exact=True).click()
    page.get_by_role("textbox", name="Right answer").fill("2,5")
    page.get_by_role("combobox", name="Type").select_option("number")
    press(page, "Save")
    expect(page.locator("main")).to_contain_text("No mark has changed")
    edited = course()
    assert edited.paths[edited.branches[FORMULA]] == f"Calculus > {MARKUP}"
    assert edited.nodes[edited.items["new"]].elements[0].is_right(2.5)
    assert (edited.thresholds.pass_mark, edited.thresholds.mastered_above) == (0.625, 0.9)

    for item in ("bis-6", "fp-2", "fp-3", "newton-2"):
        page.goto(f"item?course=edited&item={item}")
        press(page, "Save")
        expect(page.get_by_role("status")).to_have_text("Saved.")
    assert course() == edited
    served.client.publish_course("edited", EXAMPLE.read_bytes(), replaces=6)
    page.get_by_label("Name").fill("too late")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("changed since")
    assert course().nodes == original.nodes

    page.goto("course?course=edited")
    choose(page, "A new version", "next.csv", "item,path,key\nerr-1,Errors,7\n")
    expect(page.locator(".upload .reply")).to_contain_text("Items that are removed: 'err-2'")
    expect(page.locator(".upload .reply")).to_contain_text("Items whose key changes: 'err-1'")
    save("Replace the course", 8)
    assert exported(page, "CSV")[1][:5] == [
        "err-1",
        "Absolute error of 3.1 for 3.14",
        "Errors",
        "number",
        "7",
    ]


def test_a_question_that_tests_several_skills(page, served):
    def skills():
        course = parse_model(served.client.model_file("tagged"), "").course
        return [course.nodes[n].name for n in course.nodes[course.items["q1"]].competencies]

    matrix = "item,add,carry,halve,share\nq1,1,1,0,0\nq2,1,0,0,0\nq3,0,0,1,1\n"
    served.client.publish_course("tagged", matrix.encode(), format="csv")
    served.client.submit([answer("q1", course="tagged")])
    page.goto("items?course=tagged&search=carry")
    expect(page.locator("main")).to_contain_text("cannot be told apart: halve and share")
    page.get_by_role("link", name="q1", exact=True).click()
    expect(page.locator(".crumbs")).to_contain_text("add 50% · carry 50%")
    page.get_by_label("Also tests").last.select_option("halve")
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert skills() == ["add", "carry", "halve"]
    page.get_by_label("Also tests").first.select_option("")
    press(page, "Save")
    expect(page.locator(".crumbs")).to_contain_text("add 50% · halve 50%")

    page.goto("student?course=tagged&student=s&node=halve")
    expect(page.locator("table.tree")).to_contain_text("q1")
    expect(page.locator("table.reasons")).to_contain_text("add · halve")
    page.goto("course?course=tagged")
    rows = exported(page, "CSV")
    assert [row[2] for row in rows if row[0] == "q1"] == ["add", "halve"]
    choose(page, "A new version", "matrix.csv", matrix)
    expect(page.locator(".upload .reply")).to_contain_text("Items that gain a competency: 'q1'")
    press(page, "Replace the course")
    expect(page.locator("h1")).to_contain_text("version 4")
    assert skills() == ["add", "carry"]


def test_templates_review_and_a_lopsided_pass_mark(page, served):
    def templates():
        return parse_model(served.client.model_file("aged"), "").course.templates

    served.client.publish_course("aged", EXAMPLE.read_bytes())
    served.client.submit(
        answer(f"{skill}-{n}", n, course="aged", student=f"s{student}", correct=skill == "bis")
        for student in range(12)
        for skill in (("bis", "rk", "gauss") if student else ("bis",))
        for n in range(1, 7)
    )
    page.goto("class?course=aged")
    expect(page.locator("#pass-marks")).to_contain_text("11 of the 12 tested students")
    page.goto("student?course=aged&student=s0")
    expect(page.locator("#study h3").first).to_have_text("Due for review: 1 skill")

    page.goto("item?course=aged&item=bis-1")
    page.get_by_label("A template").check()
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert templates() == {"bis-1"}
    for version, table, expected in (
        (3, "item,path\nbis-1,A\nbis-2,A\n", {"bis-1"}),
        (4, "item,path,template\nbis-1,A,no\nbis-2,A,yes\n", {"bis-2"}),
    ):
        page.goto("course?course=aged")
        choose(page, "A new version", "next.csv", table)
        press(page, "Replace the course")
        expect(page.locator("h1")).to_contain_text(f"version {version}")
        assert templates() == expected
    assert [row[-1] for row in exported(page, "CSV")] == ["template", "no", "yes"]


def test_a_new_question_a_passage_and_forecasts(page, served, difficulty_file, points_file):
    client, bank = served.client, TEXTBOOK.with_name("bank.csv")
    client.publish_course("text", bank.read_bytes(), format="csv")
    page.goto("items?course=text")
    stem = "What does bisection do?\nI. It halves\nII. It converges"
    page.get_by_label("Paste it").fill(f"{stem}\nA)Both\nB) Neither")
    page.get_by_label("Right answer").fill("A")
    press(page, "Predict")
    expect(page.locator("#question")).to_contain_text("no difficulty model")
    expect(page.locator(".pasted p")).to_have_text(stem)
    expect(page.locator(".pasted li")).to_have_text(["Both", "Neither"])
    with page.context.new_page() as models:
        models.goto(page.locator("#question a").first.get_attribute("href"))
        for kind, file in (("difficulty", difficulty_file), ("points", points_file)):
            card = models.locator(f"#{kind}")
            card.get_by_text("Other ways").click()
            card.get_by_label("trained elsewhere").set_input_files(file)
            press(card, "Upload the")
            expect(card.locator("h2")).to_contain_text("in use")
    press(page, "Predict")
    expect(page.locator("#question dt")).to_have_text(["Will get it right", "Suggested points"])
    expect(page.locator("#question .summary")).to_have_text(
        " ".join(client.summaries("1")[0]["sentences"])
    )

    go(page, "Forecast")
    expect(page.locator("#grades h2")).to_contain_text("no forecast model")
    choose(page, "Grades file", "grades.csv", "student,c00\ns,95\n")
    page.get_by_label("Train the forecast on them").uncheck()
    press(page, "Add 1 grade")
    expect(page.get_by_role("status")).to_have_text("Added 1 grade.")
    client.add_version("forecast", dump_grades(forecast.fit(marks(100, 3)).model))
    page.reload()
    for given, shown in (("lots", "'lots' is not a grade"), ("95", "c00 95")):
        page.get_by_label("c00", exact=True).fill(given)
        page.keyboard.press("Enter")
        expect(page.locator("#chances")).to_contain_text(shown)
    what_if = exported(page, "CSV", "#chances")

    client.submit(
        [answer(next(iter(knowtree.load(bank).course.items)), course="text", correct=False)]
    )
    page.goto("student?course=text&student=s")
    own = exported(page, "CSV", "#forecast")
    assert [row[:4] for row in own] == [row[:4] for row in what_if] and len(what_if) == 3
    expect(page.locator("#study blockquote").first).to_contain_text(
        client.recommend("text", "s")["gaps"][0]["passage"][0]
    )
    page.emulate_media(media="print")
    expect(page.locator(".top, button, .exports").locator("visible=true")).to_have_count(0)
    expect(page.locator(".tree")).to_be_visible()
    expect(page.get_by_text("A report on")).to_be_visible()


@pytest.mark.parametrize("is_packed", [False, True])
def test_the_report_opens_offline(browser, tmp_path, is_packed):
    padding = [(f"x{n}", f"Geometry > extra {n}") for n in range(260 * is_packed)]
    rows = [(item, f"{unit} > {aim}") for item, unit, aim, *_ in journey.COURSE.rows()]
    course = knowtree.load(journey.COURSE, reading=journey.READING).course
    pl.DataFrame(rows + padding, ["item", "path"], orient="row").with_columns(
        key=pl.when(item="q0").then(pl.lit("B")).otherwise(pl.lit("A"))
    ).write_csv(tmp_path / "c.csv")
    journey.ANSWERS.write_csv(tmp_path / "a.csv")
    journey.ROSTER.write_csv(tmp_path / "r.csv")
    options = ["--roster", "r.csv", "--column", "group=Class", "--out", "report.html"]
    command.knowtree("report", "c.csv", "a.csv", *options, cwd=tmp_path)
    assert ("Away" in (tmp_path / "report.html").read_text()) != is_packed
    with tab(browser, offline=True) as page:
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator(".heat tbody tr")).to_have_count(81)
        expect(page.locator("main")).to_contain_text("rest on starting assumptions")
        expect(page.locator(".notice.bad")).to_contain_text("Check the key of q0.")
        usability.check_page(page)
        page.get_by_role("navigation", name="Classes").get_by_role("link", name=MARKUP).click()
        expect(page.locator(".heat tbody th")).to_have_text([MARKUP, FORMULA, "Away"])
        page.get_by_role("link", name=journey.TOPIC).click()
        expect(page.locator(".heat .name")).to_have_text(["Overall", "aim 0", "aim 1"])
        page.locator(".heat").get_by_role("link", name=MARKUP).click()
        expect(page.locator("h1")).to_contain_text(MARKUP)
        expect(page.locator(".tree tbody tr")).to_have_count(len(course.branches) + len(padding))
        expect(page.locator("#standing")).to_contain_text("Scaled score")


def test_a_loss_is_shown_and_needs_consent_and_an_export_comes_back_unchanged(page, served):
    served.client.publish_course("kept", EXAMPLE.read_bytes())
    served.client.submit([answer(item, course="kept") for item in ("bis-2", "rk-1")])
    page.goto("item?course=kept&item=bis-2")
    page.get_by_role("textbox", name="Right answer").fill("9")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("set aside until they are sent again: 1")
    assert served.client.courses()["kept"]["course_version"] == 1
    press(page, "Save anyway")
    expect(page.locator("h1")).to_have_text(
        "The key is changed, and 1 answer could not be regraded"
    )

    page.goto("course?course=kept")
    with page.expect_download() as download:
        page.locator(".exports").get_by_text("CSV").click()
    choose(page, "A new version", "course.csv", download.value.path().read_text("utf-8"))
    expect(page.locator(".upload .reply")).to_contain_text("No question or topic changes")
    choose(page, "A new version", "other.csv", "item,path\nx,A >\ny,> B\n")
    expect(page.locator(".problems tbody tr")).to_have_count(2)
    choose(page, "A new version", "other.csv", "item,path\nx,A\n")
    expect(page.get_by_role("alert")).to_contain_text("their item is removed: 1, on 'rk-1'")
    press(page, "Replace the course anyway")
    expect(page.locator("h1")).to_contain_text("version 3")


def test_a_files_reading_is_shown_and_its_doubts_are_settled_on_the_page(page, served):
    def settle(label, value):
        page.locator("#answers").get_by_label(label, exact=True).fill(value)
        page.keyboard.press("Tab")
        expect(page.locator("form[aria-busy]")).to_have_count(0)

    served.client.publish_course("read", b"item,path\nleaf,A\nroot,A\nstem,B", format="csv")
    page.goto("start?course=read")
    choose(page, "Answers file", "marks.csv", "student,leaf,root,extra\ns,3,9,1\nt,4,2,0\n")
    expect(page.get_by_role("alert")).to_contain_text("under “Columns to pass over”")
    settle("Columns to pass over", "extra")
    expect(page.get_by_role("alert")).to_contain_text("Set “Marks are out of”")
    settle("Codes for a blank", "9")
    settle("Marks are out of", "4")
    expect(page.locator(".read")).to_contain_text("a matrix, with a column for each of 2 items")
    expect(page.locator(".read")).to_contain_text("marks out of 4")
    expect(page.locator(".read")).to_contain_text("3 new, 0 already there")
    page.get_by_label("Calibrate on them").uncheck()
    press(page, "Add 3 answers")
    expect(page.get_by_role("status")).to_contain_text("Added 3 answers.")

    report = (
        "Email address,State,Completed,Q. 1 /1.00,Q. 2 /1.00\n{}@x.example,Finished,2026-01-14,1,0"
    )
    page.goto("start?course=read")
    choose(page, "Answers file", "Quiz 1-grades.csv", report.format("u"))
    expect(page.get_by_role("alert")).to_contain_text("Match them here")
    settle("Question 1", "stem")
    settle("Question 2", "leaf")
    page.get_by_label("Calibrate on them").uncheck()
    press(page, "Add 2 answers")
    expect(page.get_by_role("status")).to_have_text("Added 2 answers.")
    page.goto("start?course=read")
    choose(page, "Answers file", "Quiz 1-grades (1).csv", report.format("v"))
    expect(page.get_by_label("Question 1")).to_have_attribute("placeholder", "stem")
    expect(page.locator(".reply .good")).to_contain_text("Ready: 2 answers")


def test_a_question_is_retired_and_accepts_a_second_option(page, served):
    table = b"item,path,key,options\nq1,Sums,B,A|B|C\nq2,Sums,A,A|B|C\n"
    served.client.publish_course("life", table, format="csv")
    page.goto("item?course=life&item=q1")
    page.get_by_label("Also accept").select_option("C")
    page.get_by_label("Status").select_option("retired")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/regraded?*")
    course = served.client.course("life")
    assert course.statuses == {"q1": "retired"}
    assert course.nodes[course.items["q1"]].elements[0].key == ("B", "C")
