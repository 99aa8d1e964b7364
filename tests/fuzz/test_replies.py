"""Whole syncs on damaged replies, which reach all that reads and stores them. A sync may fail, but never break down."""

import itertools
import json
import logging
import random

import pytest

from console.mirror.schedule import all_sources
from console.refresh.runner import sync_now
from providers.simulator.kubernetes import manifests
from providers.simulator.server import Reply
from tests.fuzz.mutating import mutate_value
from tests.fuzz.running import capped, where

pytestmark = pytest.mark.long
SYNCS = 60


def spoil(server, dice, before=lambda reply: None):
    """Damage some items of each list in a reply. A login's reply, which says where to connect, is left alone."""

    def around(request, answer):
        reply = answer(request)
        if request.method != "GET" or reply.status != 200 or not isinstance(reply.body, bytes):
            return reply
        value = json.loads(reply.body)
        before(value)
        holders = value.values() if isinstance(value, dict) else [value]
        for items in (each for each in holders if isinstance(each, list) and "version" not in request.path):
            for index, item in enumerate(items):
                if isinstance(item, dict) and not {"href", "links"} >= item.keys() - {"rel"} and dice.random() < 0.3:
                    items[index] = damaged if isinstance(damaged := mutate_value(dice, item), dict) else item
        return Reply(200, json.dumps(value).encode(), reply.headers)

    server.around = around


def faults_in_syncs(source, caplog):
    caplog.clear()
    stored = 0
    for _ in range(SYNCS):
        with capped(30):
            stored += bool(sync_now(source).counts)
    assert stored > SYNCS / 4, "Too few of the damaged replies were stored to prove anything."
    errors = [record for record in caplog.records if record.levelno >= logging.ERROR]
    return sorted({f"{where(each.exc_info[1])}: {str(each.exc_info[1])[:80]}" for each in errors})


@pytest.mark.parametrize("service", ["mesos", "marathon", "cloud"])
def test_mesos_marathon_and_the_cloud(everything, caplog, service):
    shop = everything.shop
    shop.mesos.gzip = False
    spoil(
        {"mesos": shop.mesos.leader, "marathon": shop.marathon.http, "cloud": shop.cloud.http}[service],
        random.Random(1),
    )
    [source] = [each for each in all_sources() if (each.KIND == "clouds") == (service == "cloud")]
    assert faults_in_syncs(source, caplog) == []


@pytest.mark.parametrize("seed", range(2))
def test_kubernetes(kubernetes_shop, caplog, seed):
    kubernetes, versions = kubernetes_shop.kubernetes, itertools.count(10**6)
    near = {"labelSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [near | {"topologyKey": "zone"}]}}
    kubernetes.apply(
        manifests.deployment("shop/flaky", state="crash", affinity=apart, tolerations=[{"operator": "Exists"}]),
        manifests.budget("shop/flaky", maxUnavailable="50%"),
        manifests.autoscaler("shop/web", 3, 5),
        manifests.cron_job("shop/report", state="done"),
    )
    kubernetes.run_cron_job("shop/report")

    def renew(reply):
        """Or the console would pass over what it has seen."""
        for each in [*reply.get("items", ()), reply] if "metadata" in reply else ():
            each["metadata"]["resourceVersion"] = str(next(versions))

    spoil(kubernetes.http, random.Random(seed), renew)
    assert faults_in_syncs(kubernetes_shop.cluster, caplog) == []
