"""The main job, end to end: a browser, `moorage up`, real Mesos and real OpenStack."""

import pytest
from playwright.sync_api import expect

from tests.browsing import sign_in

pytestmark = pytest.mark.real


@pytest.mark.empty_home
def test_add_both_see_a_task_then_attach_and_detach_a_volume(mesos_lab, openstack_lab, product, page):
    volume_id = openstack_lab.add_volume("browser-data")
    product.up()
    sign_in(page, product.url, product.password)
    main = page.locator("main")

    page.get_by_role("link", name="Add a cloud").click()
    page.get_by_label("Name", exact=True).fill("lab-cloud")
    page.get_by_label("Settings file").set_input_files(openstack_lab.clouds_yaml)
    page.get_by_label("Entry").fill(openstack_lab.entry)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#syncs")).to_contain_text("servers added")

    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="Add a cluster").click()
    page.get_by_label("Name", exact=True).fill("lab")
    page.get_by_label("Endpoint").fill(mesos_lab.endpoint)
    page.get_by_label("Cloud", exact=True).select_option(label="lab-cloud")
    # With the stream off, only beat can bring the task below.
    for summary in page.locator("form summary").all():
        summary.click()
    page.get_by_label("Follow the event stream").uncheck()
    page.get_by_label("Interval").fill("2")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#syncs")).to_contain_text("agents added")

    page.get_by_role("link", name="Nodes", exact=True).first.click()
    page.get_by_role("link", name="agent-2.mesos.test").click()
    expect(page.locator("#chain")).to_contain_text("server-002")
    expect(main).to_contain_text("Both have the address 127.0.1.2")
    task_id = mesos_lab.launch("web", 2)
    expect(page.locator("#chain")).to_contain_text(task_id)

    page.get_by_role("link", name="Volumes", exact=True).click()
    page.get_by_role("link", name="browser-data").click()
    page.get_by_role("link", name="Attach", exact=True).click()
    page.get_by_label("server-002").check()
    page.get_by_role("button", name="Attach").click()
    expect(page.locator(".headline")).to_contain_text("succeeded")
    volume = openstack_lab.volume(volume_id)
    [attachment] = volume["attachments"]
    assert (volume["status"], attachment["server_id"]) == ("in-use", openstack_lab.servers["server-002"])
    expect(main).to_contain_text(attachment["device"])

    main.get_by_role("link", name="browser-data", exact=True).first.click()
    expect(page.locator("#chain")).to_contain_text("attached to server-002")
    expect(page.locator("#chain")).not_to_contain_text(task_id)
    page.get_by_role("link", name="Detach", exact=True).click()
    page.get_by_role("button", name="Detach").click()
    expect(page.locator(".headline")).to_contain_text("succeeded")
    volume = openstack_lab.volume(volume_id)
    assert (volume["status"], volume["attachments"]) == ("available", [])
    assert {"add cloud", "add cluster"} < {entry["action"] for entry in product.list("audit", "actor=admin")}
