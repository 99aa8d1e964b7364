"""No page may make more queries because there is more data."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.accounts import grants, tokens
from console.history import audit, notes
from console.models.apps import App
from console.models.clouds import Volume
from console.models.nodes import Node
from console.models.users import User
from console.refresh.runner import sync_now
from console.sources.clusters.setup import add_cluster
from console.volumes import volume_actions
from providers.simulator.demo import apps
from tests.crawling import crawl

STARTS = ("/", "/search/?q=data", "/routes/-/lookup/?url=shop.example")
MOST_QUERIES = 45
# A card that was empty may need a query of its own once it has a row. Growth by the row would add many more.
SLACK = 2
GROWTH = 6


def add_data(shop, store_cloud, round_name, count):
    """More of everything, much of it on the objects whose pages are measured."""
    for number in range(count):
        name = f"{round_name}-{number}"
        server = shop.cloud.add_server(f"worker-{len(shop.cloud.servers)}0")
        shop.cloud.add_volume(f"data-{name}")
        shop.mesos.add_agent(hostname=server.name)
        for host in list(shop.hosts.values())[:6]:
            shop.cloud.add_volume(f"held-{name}", attached_to=host.server)
            for app in (apps.CHECKOUT, apps.CRASHING):
                shop.mesos.launch(app.name, host.agent, labels=app.labels, cpus=0.01, mem=1)
            shop.mesos.launch(f"data-{name}", host.agent, labels={"traefik.enable": "true"}, framework=name, cpus=0.01)
        add_cluster({"name": name}, audit.SYSTEM)
        store_cloud(shop.cloud, name=name, paused=True)
        tokens.create_token(user := User.objects.create_user(name), audit.SYSTEM)
        for holder, source in ((user, shop.cluster), (user, shop.cluster.cloud), (name, shop.cluster)):
            grants.add_grant(holder, "operator", source, audit.SYSTEM)
    for _ in range(count):
        shop.tick()
    for source in (shop.cluster.cloud, shop.cluster):
        assert sync_now(source).error == ""
    for volume in Volume.objects.filter(name__startswith=f"data-{round_name}"):
        volume_actions.delete(audit.SYSTEM, volume, volume.name)
        for node in Node.objects.order_by("pk")[:6]:
            notes.add_note(node, volume.name, audit.SYSTEM)


@pytest.mark.slow
def test_no_query_count_grows_with_the_data(shop, admin, store_cloud, settings):
    counts = {}
    settings.APP_GRACE = timedelta(0)

    def get(url):
        with CaptureQueriesContext(connection) as queries:
            reply = admin.get(url, follow=True)
        assert reply.status_code == 200, url
        counts[url] = len(queries)
        return reply.text

    shop.pass_time(35)
    add_data(shop, store_cloud, "few", 1)
    # The crawl takes one page of each route, and an app's is at its fullest with a Marathon, a volume and a dead host.
    database = App.objects.get(name="orders-db", state=App.State.DOWN)
    assert database.scheduler_id
    assert "whose node is" in get(database.get_absolute_url())
    urls = list(crawl(get, (*STARTS, database.get_absolute_url(), "/apps/shop/?app=orders-db")))
    before = dict(counts)
    add_data(shop, store_cloud, "many", GROWTH)
    for url in urls:
        get(url)

    assert len(urls) > 80
    assert {url: (before[url], count) for url, count in counts.items() if count > before[url] + SLACK} == {}
    assert {url: count for url, count in counts.items() if count > MOST_QUERIES} == {}
