"""What the tests of workloads, claims and Ingresses share."""

import html
import re

from console.models.findings import Finding
from console.refresh.runner import sync_now


def sync(*sources):
    for source in sources:
        error = sync_now(source).error
        assert not error, error
        source.refresh_from_db()


def findings(*kinds):
    return {each.subject: each.message for each in Finding.objects.filter(kind__in=kinds, gone_at=None)}


def text_of(client, row):
    reply = client.get(row if isinstance(row, str) else row.get_absolute_url())
    assert reply.status_code == 200
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", reply.content.decode())).split())
