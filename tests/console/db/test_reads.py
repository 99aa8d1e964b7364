import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.models.history import ACCESS_ACTIONS, AuditEntry
from tests.console.test_roles import TABLE, takes_token


@pytest.mark.real
def test_no_read_writes_anything_but_bookkeeping(everything, admin, api):
    written, last_entry = set(), AuditEntry.objects.latest("pk").pk
    for route in (route for route, methods in TABLE.items() if "GET" in methods):
        with CaptureQueriesContext(connection) as made:
            (api if takes_token(route) else admin).get(everything.url(route))
        for query in made.captured_queries:
            if query["sql"].startswith(("INSERT", "UPDATE", "DELETE")) or "advisory" in query["sql"]:
                written.add(query["sql"].partition(" = ")[0][:80])
    assert 'UPDATE "console_token" SET "last_used_at"' in written
    # Only reading a log is audited, and a return from single sign-on.
    audited = set(AuditEntry.objects.filter(pk__gt=last_entry).values_list("action", flat=True))
    assert set() < audited <= set(ACCESS_ACTIONS)
    written = {sql for sql in written if not sql.startswith('INSERT INTO "console_auditentry"')}
    assert written <= {
        'UPDATE "console_token" SET "last_used_at"',
        'UPDATE "console_routingstatus" SET "fetched_at"',
    }
