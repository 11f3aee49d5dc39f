"""The table of calls, and what is generated from it."""

import json
import re

import yaml

from knowtree.contracts.calls import EVERY_CALL
from knowtree.contracts.course_file import CourseDocument
from knowtree.runtime import openapi
from knowtree.runtime.rpc import messages_of
from knowtree.storage.erasures import Erasures
from knowtree.storage.redis.addresses import signed, verified
from tests.builders import EXAMPLE, from_yaml
from tests.doors import RPCS


def test_the_document_has_every_service_and_no_reference_that_leads_nowhere():
    document = openapi.document()
    schemas = document["components"]["schemas"]
    named = set(re.findall(r'"\$ref": "([^"]+)"', json.dumps(document)))
    assert named <= {f"#/components/schemas/{name}" for name in schemas}
    assert all(re.fullmatch("[A-Za-z]+", name) for name in schemas)
    operations = [each for methods in document["paths"].values() for each in methods.values()]
    assert len({each["operationId"] for each in operations}) == len(operations)
    tags = {tag for each in operations for tag in each.get("tags", [])}
    assert tags == {"ingest", "belief", "difficulty", "scoring", "forecast", "training"}
    assert "mastered" in schemas["NodeBelief"]["properties"]["verdict"]["enum"]


def test_a_course_that_fits_the_schema_is_read_as_it_is_written():
    written = CourseDocument.model_validate(yaml.load(EXAMPLE.read_text(), yaml.BaseLoader))
    again = from_yaml(written.model_dump_json(exclude_unset=True))
    assert again.model.course == from_yaml(EXAMPLE.read_text()).model.course


def test_a_request_has_the_same_fields_over_http_and_grpc():
    for call in filter(lambda call: call.rpc, EVERY_CALL.values()):
        message = messages_of(call.rpc)[0].DESCRIPTOR
        if call.body == "each":
            message = message.fields[0].message_type
        # Exporting shares its message with erasing, which alone reads `unknown`.
        unread = {"among_if_any", "unknown"} - set(call.request.model_fields)
        assert set(message.fields_by_name) - unread == set(call.request.model_fields)


def test_every_proto_names_its_package_for_go_and_java():
    options = [method.containing_service.file.GetOptions() for method in RPCS.values()]
    assert all(each.go_package and each.java_package for each in options)


def test_only_an_address_that_was_signed_with_the_secret_is_called():
    ours, theirs = Erasures("ours"), Erasures("theirs")
    stored = signed("[::1]:8471", ours)
    assert verified(stored, ours) == "[::1]:8471"
    for forged in (None, b"", signed("a:1", theirs), stored.replace(b"8471", b"8472")):
        assert verified(forged, ours) == ""
