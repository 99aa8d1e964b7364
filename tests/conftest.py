import gc
import pkgutil

import pytest
from django.conf import settings as django_settings
from hypothesis import HealthCheck, settings

from tests import fixtures
from tests.empty_database import copy_empty_database
from tests.long import PARTS, parts_of

pytest_plugins = [module.name for module in pkgutil.iter_modules(fixtures.__path__, "tests.fixtures.")]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Each of these is slow to start, and the machine can have only one of a cloud lab.
SHARED_BY = {
    "running_openstack": "cloud-labs",
    "running_rackspace": "cloud-labs",
    "demo": "browser",
    "running_kubernetes": "kubernetes-lab",
}


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_modify_db_settings):
    """On SQLite, start from a copy of a migrated database."""
    database = django_settings.DATABASES["default"]
    if is_sqlite := "sqlite" in database["ENGINE"]:
        copy_empty_database(database["TEST"]["NAME"])
    return is_sqlite


def pytest_addoption(parser):
    parser.addoption("--part", choices=list(PARTS), help="of the long tests, run only this part")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """For `--dist loadgroup`: tests that share a lab, or else a file, run in one process.

    Long ones are spread, unless they share a fixture of their file.
    """
    config.parts_of_long_tests = parts = {}
    for item in items:
        used = set(item.fixturenames)
        if "any_kubernetes" in used and item.callspec.params["any_kubernetes"] == "kubernetes_lab":
            used.add("running_kubernetes")
        groups = [group for fixture, group in SHARED_BY.items() if fixture in used]
        if is_long := item.get_closest_marker("long"):
            parts[item.nodeid] = parts_of(item.nodeid, used)
        if not is_long or any(each[-1].scope == "module" for each in item._fixtureinfo.name2fixturedefs.values()):
            groups.append(str(item.path.relative_to(config.rootpath)))
        if groups:
            item.add_marker(pytest.mark.xdist_group(groups[0]))
    if part := config.getoption("part"):
        items[:] = [item for item in items if part in parts.get(item.nodeid, ())]


def pytest_collection_finish():
    """The garbage collector took an eighth of the run, going through modules and tests that never become garbage."""
    gc.freeze()
    gc.set_threshold(100_000)
