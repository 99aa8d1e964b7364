import pytest
from playwright.sync_api import expect

from tests.browsing import PHONE, sign_in

pytestmark = pytest.mark.real


def test_a_page_updates_itself_and_keeps_scroll_focus_selection_and_typing(home, demo):
    home.set_viewport_size({"width": 1440, "height": 400})
    home.goto(f"{demo.url}/clouds/shop-cloud/")
    note = home.get_by_label("New note")
    note.fill("half a thought")
    note.evaluate("box => box.setSelectionRange(5, 6)")
    assert note.evaluate("box => scrollY") > 0
    top = note.bounding_box()["y"]

    demo.must("sync", "shop-cloud")
    expect(home.locator("#history")).to_contain_text("command")
    expect(note).to_be_focused()
    assert note.evaluate("box => [box.value, box.selectionStart, box.selectionEnd]") == ["half a thought", 5, 6]
    assert note.bounding_box()["y"] == top


def test_ticks_and_selected_text_stay_with_their_rows_as_rows_come_and_go(home, demo):
    home.goto(f"{demo.url}/tasks/")
    row = home.locator("tbody tr").first
    row_id, name = row.get_attribute("id"), row.get_by_role("link").first.inner_text()
    row.get_by_role("link").first.select_text()
    expect(home.locator("tbody tr").first).not_to_have_id(row_id)
    assert home.evaluate("getSelection().toString()") == name

    home.goto(f"{demo.url}/nodes/")
    home.get_by_label("Select edge-01").check()
    version = home.locator("main").get_attribute("data-version")
    expect(home.locator("main")).not_to_have_attribute("data-version", version)
    expect(home.get_by_role("checkbox", checked=True)).to_have_accessible_name("Select edge-01.shop.internal")


@pytest.mark.long
def test_a_quiet_page_asks_only_for_the_pulse_and_says_when_the_console_is_gone(product, page):
    product.up()
    sign_in(page, product.url, product.password)
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing is connected yet")
    page.wait_for_load_state("load")
    asked = []
    page.on("request", lambda request: request.resource_type == "fetch" and asked.append(request.url))
    while len(asked) < 3:
        page.wait_for_event("requestfinished")
    assert set(asked) == {f"{product.url}/pulse/"}

    bind = product.url.removeprefix("http://")
    product.down()
    expect(page.get_by_role("alert")).to_contain_text("The console cannot be reached")
    product.up(bind=bind)
    expect(page.locator("#offline")).to_be_hidden()
    page.context.clear_cookies()
    expect(page.get_by_role("alert")).to_contain_text("You are signed out")


def test_the_keyboard_alone_gets_from_the_overview_to_a_problem(home):
    home.keyboard.press("Tab")
    expect(home.get_by_role("link", name="Skip to content")).to_be_focused()
    for key in ("Enter", "Tab", "Tab", "Tab", "Tab"):
        home.keyboard.press(key)
    subject = home.locator("#problems a.subject:focus").inner_text()
    home.keyboard.press("Enter")
    expect(home.get_by_role("heading", level=1)).to_contain_text(subject)


def test_the_menu_opens_on_a_phone(home):
    home.set_viewport_size(PHONE)
    expect(home.get_by_role("link", name="Volumes", exact=True)).to_be_hidden()
    home.get_by_role("button", name="Menu").click()
    home.get_by_role("link", name="Volumes", exact=True).click()
    expect(home.get_by_role("heading", level=1)).to_have_text("Volumes")
