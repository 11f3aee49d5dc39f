"""The console's forms do what their page showed, and say what they did. All data is simulated."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from playwright.sync_api import expect

import knowtree
from knowtree import Answer, Enrolment, JobRequest
from knowtree.formats.files.stored import dump_model
from tests import usability
from tests.bank_builders import category, question, quiz
from tests.browser import tab
from tests.builders import EXAMPLE, START, answer
from tests.exam_builders import Truth
from tests.grade_builders import marks
from tests.journey import choose, exported, go, press
from tests.stack.hosts import until

SUMS = b"item,path\nq1,Sums\nq2,Sums\n"
TRAINING = {"timeout": 240_000}


def said(page):
    return page.locator("#said")


def seat(course, student, group):
    return Enrolment(
        id="1", course=course, student=student, groups=[group], enrolled_at=datetime.now(UTC)
    )


def test_a_form_changes_the_course_that_was_shown(page, served):
    client = served.client
    client.publish_course("00 shown", SUMS, format="csv")
    for first, button in (("0 new", "Save thresholds"), ("! newer", "Lock the course")):
        page.goto("course")
        shown = page.get_by_label("Course", exact=True).input_value()
        client.publish_course(first, SUMS, format="csv")
        page.get_by_label("Pass mark").fill("55")
        press(page, button)
        expect(said(page)).to_be_focused()
        changed = {
            id_ for id_, c in client.courses().items() if c["pinned"] or c["course_version"] > 1
        }
        assert shown in changed and first not in changed


def test_a_locked_course_promises_no_calibration_and_a_known_file_adds_nothing(page, served):
    served.client.publish_course("locked", SUMS, format="csv")
    page.goto("start?course=locked")
    choose(page, "Answers file", "a.csv", "student,q1,q2\ns,1,0\n")
    expect(page.get_by_label("Calibrate on them")).to_be_checked()
    served.client.pin("locked")
    press(page, "Add 2 answers")
    expect(said(page)).to_contain_text("The course is locked, so the model is not being calibrated")
    assert not [job for job in served.client.jobs() if job.request.course == "locked"]

    go(page, "Start")
    choose(page, "Answers file", "a.csv", "student,q1,q2\ns,1,0\n")
    press(page, "Send it again")
    expect(said(page)).to_have_text("Nothing was added. 2 were here already.")

    served.client.pin("locked", False)
    go(page, "Course")
    served.client.pin("locked")
    page.get_by_label("Pass mark").fill("55")
    press(page, "Save thresholds")
    expect(page.get_by_role("alert")).to_contain_text("is locked; unlock it under Course")


def test_a_moodle_export_is_joined_to_both_reports_of_its_quiz(page, served):
    bank = quiz(
        category("$course$/top/Geography"),
        question("multichoice", "capital", "Capital of France?", [("Rome", 0), ("Paris", 100)]),
        category("$course$/top/Arithmetic"),
        question("numerical", "sum", "What is 2 + 2?", [("4", 100)]),
    )
    who = [
        "Email address,State,Completed,Grade/2.00",
        "a@x.example,Finished,14 January 2026 9:30 AM,1",
    ]
    responses = [
        "Question 1,Response 1,Right answer 1,Question 2,Response 2,Right answer 2",
        "What is 2 + 2?,5,4,Capital of France?,Paris,Paris",
    ]
    grades = ["Q. 1 /1.00,Q. 2 /1.00", "0.00,1.00"]
    page.goto("start?new=1")
    choose(page, "Course file", "bank.xml", bank.content.decode())
    page.get_by_label("Name of the course").fill("moodle")
    press(page, "Create the course")
    for name, columns in (("Quiz 1-responses.csv", responses), ("Quiz 1-grades.csv", grades)):
        choose(page, "Answers file", name, "\n".join(map(",".join, zip(who, columns, strict=True))))
        if columns is grades:  # It has no text to match by.
            for number, item in (("1", "sum"), ("2", "capital")):
                page.get_by_label(f"Question {number}", exact=True).fill(item)
                page.keyboard.press("Tab")
                expect(page.locator("form[aria-busy]")).to_have_count(0)
        page.locator("button[name=confirm]").click()
        expect(page.locator(".heat")).to_be_visible()
        weighed = served.client.explain("moodle", "a@x.example")["answers"]
        assert {each["competency"]: each["score"] for each in weighed} == {
            "Arithmetic": 0,
            "Geography": 1,
        }
        assert served.client.profile("moodle", "a@x.example")["nodes"][0]["answers"] == 2
        go(page, "Start")


def test_drift_a_held_version_and_a_rollback_that_names_its_version(page, served):
    client, truth = served.client, Truth(27)
    hardest = f"q{truth.difficulty.argmax()}"
    client.publish_model(
        "drift", dump_model(knowtree.fit(truth.course, truth.answers(300, 20, seed=6)).model)
    )
    leaked = truth.answers(300, 20, seed=2)
    leaked = leaked.with_columns(correct=pl.when(item=hardest).then(1).otherwise("correct"))
    when = {"course": "drift", "answered_at": START + timedelta(1)}
    client.submit(Answer(id=row["item"], **when, **row) for row in leaked.iter_rows(named=True))
    client.pin("drift")
    job = client.start_job(JobRequest(kind="calibration", course="drift"))
    until(lambda: client.job(job.id).is_over, "the job", 240)
    client.pin("drift", False)
    client.put_item("drift", "q1", status="retired")

    page.goto("items?course=drift")
    expect(page.locator("#items tr", has_text="Drifted").get_by_role("link")).to_have_text(hardest)
    expect(page.locator("#items tr", has_text="Retired").get_by_role("link")).to_have_text("q1")
    page.get_by_role("link", name=hardest, exact=True).click()
    expect(page.locator("#drift")).to_contain_text("100% of its answers were right")
    expect(page.locator("main")).to_contain_text("It has no key, so responses are not shown.")

    go(page, "Models")
    _, first, second = (each.version for each in client.versions("network", "drift"))
    expect(page.locator("#calibration .held")).to_contain_text(
        re.compile(r"changed [\d,]+ of [\d,]+ verdicts")
    )
    usability.check_page(page)
    press(page, "Use it anyway")
    press(page.get_by_role("row", name=f"Knowledge {first}"), "Use this")
    expect(said(page)).to_contain_text(first)
    with page.expect_event("dialog") as question_asked:
        press(page.get_by_role("row", name="Knowledge"), "Roll back")
    assert second in question_asked.value.message
    expect(said(page)).to_have_text(f"Rolled back. Version {second} is now in use.")


def test_an_uploaded_table_reaches_its_job_whose_outcome_is_shown(page, served):
    served.client.publish_course("points", SUMS, format="csv")
    page.goto("models?course=points")
    choose(page, "A table to train points on", "past.csv", "item,type\nq1,essay\n")
    page.get_by_role("button", name="Train points", exact=True).click()
    expect(page.locator("#points-state .bad")).to_contain_text("past.csv has no column", **TRAINING)


def test_a_forecast_is_trained_on_the_chosen_file_and_lists_who_is_at_risk(page, served):
    client, grades = served.client, marks(120, 3)
    grades = grades.with_columns(c02=pl.when(pl.int_range(pl.len()) >= 20).then("c02"))
    client.publish_course("grades", SUMS, format="csv")
    client.submit(seat("grades", student, "A") for student in grades["student"][:10])
    page.goto("forecast?course=grades")
    choose(page, "Grades file", "grades.csv", grades.write_csv())
    expect(page.get_by_role("button", name="Train on the grades")).to_be_hidden()
    press(page, "Add 340 grades")
    expect(page.locator("#at-risk")).to_contain_text("20 students with no grade in c02", **TRAINING)

    page.get_by_label("Goal in c02").fill("90")
    press(page, "Train with these goals")
    expect(page.locator("#forecast-state")).to_contain_text("Held back", **TRAINING)
    press(page, "Use it anyway")
    expect(page.locator("#at-risk")).to_contain_text("fall short of 90")
    with page.expect_navigation():
        page.get_by_role("combobox", name="Class").select_option("A")
    expected = client.at_risk("c02", students=grades["student"][:10].to_list())["results"]
    assert (
        [row[0] for row in exported(page, "CSV")[1:]]
        == [each["student"] for each in expected]
        != []
    )
    page.set_viewport_size(usability.PHONE)
    usability.check_page(page)

    choose(page, "Grades file", "later.csv", grades.with_columns(c00=1).write_csv())
    for name, message in (("grades.csv", "Added 340"), (None, "Put back 120 grades")):
        page.get_by_label("Train the forecast on them").uncheck()
        page.locator("button[name=confirm]").click()
        expect(said(page)).to_contain_text(message)
        if name:
            choose(page, "Grades file", name, grades.write_csv())


@contextmanager
def signed_in(browser, served, *options):
    token = served.run("token", *options).stdout.strip()
    with tab(browser, base_url=served.console) as page:
        page.goto("sign-in")
        page.get_by_label("Access token").fill(token)
        with page.expect_navigation():
            press(page, "Sign in")
        yield page


@pytest.mark.parametrize(
    ("grant", "forms"),
    [
        ("--scope read --group A", set()),
        ("--scope read --student s", set()),
        ("--scope teach --group A", {"label", "question"}),
        ("--scope teach --scope submit --group A", {"label", "question", "upload"}),
        (
            "--scope author",
            {
                "add-node",
                "edit-node",
                "edit-item",
                "upload",
                "thresholds",
                "reset-mastery",
                "pin",
                "train",
            },
        ),
    ],
)
def test_a_visitor_is_offered_only_what_their_grant_allows(browser, served, grant, forms):
    if "offered" not in served.client.courses():
        served.client.publish_course("offered", SUMS, format="csv")
        served.client.submit(
            [seat("offered", "s", "A"), seat("offered", "t", "B"), answer("q1", course="offered")]
        )
    with signed_in(browser, served, "--course", "offered", *grant.split()) as page:
        waiting, seen, offered = [page.url], set(), set()
        while waiting:
            address = waiting.pop()
            assert page.request.get(address).ok, address
            if "export=" in address or "sort=" in address:
                continue
            page.goto(address)
            links = page.locator("a[href]").evaluate_all(
                "all => all.map(a => a.href.split('#')[0])"
            )
            waiting += set(links) - seen
            seen.update(links)
            offered.update(
                page.locator("form[method=post]:has(button, [type=file])").evaluate_all(
                    "all => all.map(form => form.getAttribute('action').split('?')[0])"
                )
            )
        assert offered - {"sign-out"} == forms


@pytest.mark.parametrize("by_form", [False, True])
def test_signing_in_again_returns_to_the_page(page, served, by_form):
    if "expired" not in served.client.courses():
        served.client.publish_course("expired", EXAMPLE.read_bytes())
    page.goto("course?course=expired&node=Calculus")
    page.context.clear_cookies()
    if by_form:
        press(page, "Lock the course")
        page.get_by_role("link", name="Sign in again").click()
    else:
        page.reload()
    page.get_by_label("Access token").fill(served.token)
    press(page, "Sign in")
    expect(page.locator("h1")).to_contain_text("Calculus")
