"""The parts of `make test-long`."""

from pathlib import Path

import pytest

from tests.long import PARTS, parts_named, parts_of


def test_every_long_test_is_in_exactly_one_part(request):
    """It looks at every test that this run collected, chosen or not, and at every file in case that was only this."""
    root = Path(__file__).parents[1]
    files = {str(path.relative_to(root)) for path in root.glob("tests/**/test_*.py")}
    collected = request.config.parts_of_long_tests
    found = collected | {name: parts_of(name) for name in files}
    assert len(found) > 200
    assert {name: parts for name, parts in found.items() if len(parts) != 1} == {}
    if request.config.args == ["tests"]:
        assert {part for [part] in collected.values()} == PARTS.keys(), "A part has no tests."


def test_a_short_name_stands_for_its_parts():
    assert parts_named(["lab", "month"]) == ["lab-openstack", "lab-kubernetes", "month"]
    assert [parts_named([part]) for part in PARTS] == [[part] for part in PARTS], "each can be run alone"
    with pytest.raises(ValueError, match="no part is named cha"):
        parts_named(["cha"])
