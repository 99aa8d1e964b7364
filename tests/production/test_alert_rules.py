from pathlib import Path

import pytest

from tests.labs.monitoring import promtool

pytestmark = pytest.mark.real

RULES = Path(__file__).parents[2] / "deploy/prometheus/moorage.rules.yml"


def test_promtool_accepts_the_rules():
    assert promtool("check", "rules", "--lint-fatal", RULES) == ""


def test_each_rule_fires_when_it_should_and_alone():
    assert promtool("test", "rules", Path(__file__).with_name("moorage.rules.test.yml")) == ""
