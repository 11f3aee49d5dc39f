"""A made-up course and simulated students, one class after another, from a seed."""

import json
import random
from itertools import count

import knowtree
from knowtree.formats.files.stored import dump_model
from knowtree.network.parameters import Parameters
from knowtree.network.simulation import invent
from tests.builders import event, from_yaml

COURSE = "chaos"
ITEMS = [f"q{n}" for n in range(120)]
CORRECTABLE = ITEMS[:40]
"""Always answered with a response, since an offline diagnosis cannot set an answer aside."""
_OPTIONS = "abcd"


def course_file(keys):
    """Three topics of two sections, each with two competencies of ten items.

    One item of each also tests a competency of another topic.
    """

    def competency(c):
        items = [{"id": i, "options": list(_OPTIONS), "key": keys[i]} for i in ITEMS[c::12]]
        items[0]["competencies"] = [f"competency {(c + 5) % 12}"]
        return {"name": f"competency {c}", "items": items}

    def section(s):
        return {"name": f"section {s}", "competencies": [competency(2 * s), competency(2 * s + 1)]}

    topics = [
        {"name": f"topic {t}", "topics": [section(2 * t), section(2 * t + 1)]} for t in range(3)
    ]
    return json.dumps({"id": COURSE, "topics": topics})


def model_file(keys, rng):
    """Other parameters at each call, far enough apart to change verdicts."""
    model = invent(from_yaml(course_file(keys)).model.course)
    items = {
        id_: item._replace(intercept=item.intercept + rng.gauss(0, 0.7))
        for id_, item in model.parameters.items.items()
    }
    fade = rng.choice([(0.0, 0.0), (0.3, 0.2), (0.15, 0.05)])
    changed = model.parameters.model_dump() | {"items": items, "fade": fade}
    return dump_model(knowtree.Model(model.course, Parameters(**changed)))


def is_steady(student):
    """Nothing of these students is voided or replaced, so their answers only ever add up."""
    return student.endswith("0")


def classes(seed, students, answers):
    """Yield each class's events, shuffled, with a fifth of them sent twice."""
    rng = random.Random(seed)
    for number in count():
        events = []
        for n in range(students):
            events += _student(rng, f"class{number}-student{n}", answers)
        events += rng.sample(events, len(events) // 4)
        rng.shuffle(events)
        yield events


def _student(rng, student, answers):
    skill, own = rng.random(), {"course": COURSE, "student": student}
    manner = rng.choice([{}, {"mode": "practice"}, {"attempt": "1"}])

    def outcome(item):
        right = rng.random() < 0.25 + 0.7 * skill
        if item in CORRECTABLE or rng.random() < 0.5:
            return {"response": "a" if right else rng.choice("bcd")}
        return {"correct": right} if rng.random() < 0.8 else {"score": rng.randrange(5) / 4}

    events = []
    for n in range(answers):
        item = rng.choice(ITEMS)
        usual = {"item": item, "minute": 100 * (n // 2), "id": f"a{n}", **own, **manner}
        events.append(event(**usual, **outcome(item)))
        if not is_steady(student) and rng.random() < 0.06:
            later = [
                {"revision": 1, "voided": True},
                {"revision": 1} | outcome(item),
                outcome(item),
            ]
            events.append(event(**usual, **rng.choice(later)))
    if rng.random() < 0.2:
        judged = {"mastered": skill > 0.5, "judged_at": events[-1]["answered_at"]}
        events.append({"id": "a0", **own, "node": f"topic {rng.randrange(3)}", **judged})
    return events
