"""What the node sync and the node settings do is what their previews said."""

import pytest
from playwright.sync_api import expect

from tests.browsing import sign_in
from tests.waiting import until

pytestmark = pytest.mark.real


def previewed(page):
    return sorted(tuple(row.get_by_role("cell").all_inner_texts()[:2]) for row in page.locator("main tbody tr").all())


def nodes(product):
    return {node["name"]: (node["server"], node["address"]) for node in product.list("nodes")}


def differences(before, after):
    found = [("retire", name) for name in before.keys() - after.keys()]
    for name, (server, address) in after.items():
        old_server, old_address = before.get(name, (None, address))
        happened = {"add": name not in before, "link": server != old_server, "readdress": address != old_address}
        found += [(verb, name) for verb, did in happened.items() if did]
    return sorted(found)


@pytest.mark.long
def test_a_node_sync_and_a_change_of_settings_each_equal_their_preview(product, page, mesos, simulated_openstack):
    cloud = simulated_openstack
    (product.home / "cloud.conf").write_text(cloud.cloud_conf())
    (product.home / "mesos.conf").write_text(f"[mesos-cloud]\nmesos-master={mesos.url}\nstate-cache-ttl=1h\n")
    cloud.add_server("web-1", mesos.add_agent("web-1.mesos.test").address)
    cloud.add_server("spare-1", "127.9.0.1")
    product.must("cloud", "add", "os", "--config", product.home / "cloud.conf")
    product.must("cluster", "add", "main", "--config", product.home / "mesos.conf", "--cloud", "os")
    product.must("sync")
    product.up()
    sign_in(page, product.url, product.password)

    def change_settings(values):
        before = nodes(product)
        page.goto(f"{product.url}/clusters/main/nodes/settings/")
        for label, value in values.items():
            page.get_by_label(label).fill(value)
        page.get_by_role("button", name="Preview").click()
        expect(page.get_by_text("nothing is saved yet")).to_be_visible()
        promised = previewed(page)
        assert nodes(product) == before
        page.get_by_role("button", name="Save and apply").click()
        expect(page.get_by_text("saved and applied")).to_be_visible()
        assert differences(before, nodes(product)) == promised
        return promised

    first = change_settings({"Name pattern": "spare-.*", "Static list": "db 127.0.5.1"})
    assert first == [("add", "db"), ("add", "spare-1"), ("link", "spare-1")]
    cloud.add_server("vm-local", "127.0.0.1")
    product.must("sync", "os")
    second = change_settings({"Name pattern": "web-.*", "Static list": "db 127.0.5.2\nlocalhost"})
    assert second == [("add", "localhost"), ("link", "localhost"), ("readdress", "db"), ("retire", "spare-1")]

    before = nodes(product)
    for number in (1, 2):
        cloud.add_server(f"vm-{number}", mesos.add_agent("clone").address)
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("It would add 2 and link 2.")).to_be_visible()
    promised = previewed(page)
    assert nodes(product) == before
    page.get_by_role("button", name="Sync nodes").click()
    until(lambda: differences(before, nodes(product)) == promised, 120, "the sync to do what was previewed", interval=1)
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("The sources were asked just now")).to_be_visible()
    assert previewed(page) == []
