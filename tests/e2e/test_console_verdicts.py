"""What the console says of classes and students is true, and stays true. All are simulated."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from knowtree import Enrolment, papers
from tests import server as command
from tests import usability
from tests.browser import tab
from tests.builders import answer
from tests.journey import exported, go, press

SKILLS = {"n": "Number > Reasoning", "g": "Geometry > Reasoning", "d": "Data > Tables"}
COURSE = "item,path\n" + "".join(f"{s}{n},{SKILLS[s]}\n" for s in SKILLS for n in range(12))
NAMES = {"s1": "Pupil A", "s2": "pupil  a", "s3": "Pupil C", "s4": "Absent"}


@pytest.fixture
def course(served, request):
    """s1 gets Number wrong and the rest right, s2 all right, and s3 all wrong, on two days."""
    id_, client = request.node.name[5:45], served.client
    client.publish_course(id_, COURSE.encode(), format="csv")
    now = datetime.now(UTC)
    client.submit(
        Enrolment(id="1", course=id_, student=student, name=name, groups=["A"], enrolled_at=now)
        for student, name in NAMES.items()
    )
    right = {"s1": "gd", "s2": "ngd", "s3": ""}
    client.submit(
        answer(
            f"{skill}{n}",
            n + 8 * 24 * 60 * (n > 3),
            id=f"{skill}{n}",
            course=id_,
            student=student,
            correct=skill in right[student],
            attempt="second" if n > 3 else "first",
        )
        for student in right
        for skill in SKILLS
        for n in range(3 if skill == "n" and student == "s1" else 8)
    )
    return id_


def test_cells_show_scores_and_namesakes_and_the_export_has_the_same(page, served, course):
    page.goto(f"class?course={course}&group=A&search=pupil")
    expect(page.locator(".heat tbody th")).to_have_text(["pupil a (s2)", "Pupil A (s1)", "Pupil C"])
    score = served.client.profile(course, "s3")["nodes"][0]["score"]
    expect(page.locator(".heat tbody tr").last.locator("td").first).to_have_text(f"✗ {score:.0%}")
    expect(page.locator("#weakest tbody th").nth(1)).to_have_text("Number")
    expect(page.locator("#progress tbody tr")).to_have_count(2)

    with page.expect_download() as download:
        page.get_by_role("link", name="Export class: CSV").click()
    assert download.value.suggested_filename == f"class - {course} - A.csv"
    header, *rows = exported(page, "CSV")
    by_student = {row[0]: dict(zip(header, row, strict=True)) for row in rows}
    assert by_student.keys() == NAMES.keys()
    assert float(by_student["s3"][f"{course} (expected score)"]) == pytest.approx(score, abs=1e-6)
    assert list(by_student["s4"].values())[2:5] == ["Not yet tested", "", ""]
    assert (by_student["s4"]["course"], by_student["s4"]["class"]) == (course, "A")


def test_why_has_the_skills_own_answers_first_and_explains_a_judgement(page, course):
    page.goto(f"student?course={course}&student=s1&node=Number > Reasoning")
    expect(page.locator("#why h2")).to_contain_text("Number > Reasoning")
    expect(page.locator("#why .own small")).to_have_text(["Number > Reasoning"] * 3)
    expect(page.locator("#why .own ~ .elsewhere")).to_have_count(5)
    expect(page.locator("#why .elsewhere ~ .own")).to_have_count(0)

    page.goto(f"student?course={course}&student=s3&node=Number > Reasoning")
    press(page, "✓ Mastered")
    expect(page.locator("#overruled")).to_contain_text("so the verdict is “Not mastered”")


def test_a_students_scores_and_attempts_are_the_servers_and_the_reports(
    page, served, course, browser, tmp_path
):
    client = served.client
    page.goto(f"student?course={course}&student=s1")
    scaled = [client.result(course, "s1", name)["nodes"][0]["scaled"] for name in (None, "second")]
    expect(page.locator("#standing")).to_contain_text(f"Scaled score{scaled[0]:.0f}")
    expect(page.locator("#attempts tbody tr").first).to_contain_text(f"8 of 8{scaled[1]:.0f}")
    expect(page.locator("#progress circle")).to_have_count(2)
    assert {tuple(row[-2:]) for row in exported(page, "CSV")[1:]} == {("s1", "Pupil A")}

    answers = [each["event"] for each in client.export("s1")["events"] if each["kind"] == "answer"]
    fields = ("student", "item", "score", "answered_at", "attempt")
    rows = [[str(each[name]) for name in fields] for each in answers if each["course"] == course]
    (tmp_path / "a.csv").write_text("\n".join(map(",".join, [fields, *rows])))
    (tmp_path / "m.json").write_bytes(client.model_file(course))
    command.knowtree("report", "m.json", "a.csv", "--out", "report.html", cwd=tmp_path)
    with tab(browser, offline=True) as report:
        report.goto((tmp_path / "report.html").as_uri())
        report.locator(".heat").get_by_role("link", name="s1").click()
        expect(report.locator("#standing")).to_have_text(page.locator("#standing").text_content())
        for title in ("What they know", "Progress", "Attempts"):
            shown = [
                each.locator("section", has_text=title).locator("table") for each in (page, report)
            ]
            assert shown[0].first.inner_text() == shown[1].first.inner_text()


def test_judgements_are_undone_exported_and_reviewed_and_a_failure_shows(page, course):
    page.goto(f"judge?course={course}")
    cells = page.locator("#judge button")
    for key in ("m", "n", "m", "Backspace"):
        page.keyboard.press(key)
    expect(cells.nth(2)).to_be_focused()
    assert sorted(row[3] for row in exported(page, "CSV")[1:]) == ["no", "yes"]
    expect(page.locator("#saved")).to_have_text("2 saved.")

    page.set_viewport_size({"width": 390, "height": 400})
    page.route("**/label?*", lambda route: route.abort())
    cells.last.click()
    expect(page.locator("#saved")).to_contain_text("1 could not be saved")
    expect(page.locator("#saved")).to_be_in_viewport()
    expect(cells.last).to_have_attribute("data-label", "clear")
    page.unroute("**/label?*")

    page.get_by_role("link", name="Review your judgements").click()
    page.get_by_role("button", name="✓ Mastered", pressed=False).click()
    expect(page.get_by_role("button", name="✓ Mastered", pressed=True)).to_have_count(2)
    page.get_by_role("button", name="Clear").first.click()
    expect(page.locator("#judgements h2")).to_have_text("1 judgement")


def test_a_live_update_keeps_the_focus_on_its_student_and_a_hang_is_shown(page, served, course):
    page.clock.install()
    page.goto(f"class?course={course}&sort=Data")
    link = page.locator(".heat tbody th a", has_text="Absent")
    link.focus()
    served.client.submit(
        answer(f"d{n}", n, course=course, student="s4", correct=False) for n in range(12)
    )
    page.clock.fast_forward(3000)
    expect(page.locator(".heat tbody th").last).not_to_have_text("Absent")
    expect(link).to_be_focused()

    page.goto(f"student?course={course}&student=s4")
    served.client.submit([answer("g1", 20, course=course, student="s4")])
    page.clock.fast_forward(3000)
    expect(page.locator("#standing")).to_contain_text("from 13 answers")
    with page.expect_request("**/student?*"):
        page.route("**/student?*", lambda route: None)
        page.clock.fast_forward(20_000)
    page.clock.fast_forward(20_000)
    expect(page.locator("h1 .live")).to_have_text("Not updating")


def test_a_paper_is_built_predicted_and_exported(page, served, course, tmp_path):
    page.goto(f"class?course={course}&group=A")
    go(page, "Papers")
    page.get_by_label("Questions", exact=True).fill("30")
    page.get_by_label("Number", exact=True).fill("50")
    press(page, "Build")
    expect(page.get_by_role("alert")).to_contain_text("50% from 'Number', which has 12 items")
    page.get_by_label("Questions", exact=True).fill("8")
    page.get_by_label("Marks that pass").fill("50")
    press(page, "Build")
    expect(page.locator("#paper-1 tbody tr", has_text="Number > Reasoning")).to_have_count(4)
    usability.check_page(page)

    shown = page.locator("#paper-1 tbody a").all_inner_texts()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export paper 1: CSV").click()
    download.value.save_as(tmp_path / "paper.csv")
    model = tmp_path / "model.json"
    model.write_bytes(served.client.model_file(course))
    paper = papers.load(model, tmp_path / "paper.csv")
    assert [each.item for each in paper] == shown
    expected = served.client.predict_class(course, "A", paper, cut=4)["rows"]
    found = {
        row[0]: (float(row[2]), float(row[6])) for row in exported(page, "CSV", "#marks-1")[1:]
    }
    assert found == {
        row["student"]: pytest.approx((row["marks"], row["p_pass"]), abs=1e-6) for row in expected
    }
