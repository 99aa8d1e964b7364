import re
from pathlib import Path

TESTS = Path(__file__).parent


def test_every_job_has_its_count_its_steps_and_a_browser_test_on_each_scheduler():
    text = (TESTS.parent / "docs" / "runbooks.md").read_text()
    counted = re.findall(r"^\| (\d+) \|.*\| \d \| \d \|$", text, re.MULTILINE)
    assert counted == [str(number) for number in range(1, 19)]
    assert re.findall(r"^## (\d+)\. .*\n\n1\. ", text, re.MULTILINE) == counted
    for name in ("test_on_call_jobs.py", "test_on_call_kubernetes.py"):
        tested = re.findall(r"^def test_(\d+)_", (TESTS / "browser" / name).read_text(), re.MULTILINE)
        assert sorted(tested, key=int) == counted
