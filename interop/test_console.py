"""The console in headless Chromium, and the demo."""

import json
import os
import re
import signal
import zipfile
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

from programs import PATIENCE_SECONDS, running, wait_until

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
PAGES = ["Live", "Look up", "Tables", "Search", "Alerts", "Route"]
SETTINGS = """
    access.tokens = [{ file = "read", may = "read" }, { file = "write", may = "write" }]
    routing.region = "US"
    carriers.alpha = { deck = "rates" }
    accounts.acme = {}
    accounts."<b>other</b>" = {}

    [[rules]]
    name = "premium"
    when = ["called is +1900*"]
    per = ["account"]
    for = "1h"
"""

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # Chromium's sandbox cannot run as root.
        yield playwright.chromium.launch(
            executable_path="/usr/bin/chromium", chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def page(browser):
    """A page that must raise no error, and ask for nothing from anywhere else."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda it: "Content Security Policy" in it.text and faults.append(it.text))
    page.on("request", lambda it: "//127.0.0.1:" in it.url or faults.append(it.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def url(numdip):
    for name in ("read", "write"):
        (numdip.folder / name).write_text(f"may-{name}-é\n")
    numdip.load("rates", "prefix,rate\n1,0.01\n", "--key", "prefix", "--match", "prefix")
    sites = [{"id": "s1", "name": MARKUP, "fee": 0.1}, {"id": "s2", "name": "=1+1", "fee": 9}]
    for name in ("Depot", "Mast"):
        rows = "".join(json.dumps(it) + "\n" for it in [*sites, {"id": "s3", "name": name}])
        numdip.load("sites", rows, "--key", "id", "--match", "text")
    with numdip.serving(SETTINGS) as ports:
        url = f"http://127.0.0.1:{ports['http']}/"
        calls = [("acme", "2025550143"), ("<b>other</b>", "2025550143"), ("acme", "9005550143")]
        for id, (account, called) in enumerate(calls):
            body = json.dumps({"id": id, "account": account, "called": called}).encode()
            token = {"Authorization": "Bearer may-write-é".encode()}
            urlopen(Request(url + "v1/route", body, token)).close()
        yield url


def enter(page, *keys):
    """Types into whatever has the focus, with Tab between the texts, and then presses Enter."""
    for place, text in enumerate(keys):
        if place:
            page.keyboard.press("Tab")
        page.keyboard.type(text)
    page.keyboard.press("Enter")


def give_token(page, token):
    expect(page.get_by_label("Token", exact=True)).to_be_focused()
    enter(page, token)


def visit(page, url, name):
    page.goto(f"{url}#{name}")
    give_token(page, "may-read-é")
    return page.locator("main")


def test_a_record_that_holds_markup_is_shown_as_text(page, url):
    main = visit(page, url, "lookup")
    expect(page.get_by_label("A number in any spelling")).to_be_focused()
    enter(page, "s1")
    for words in (MARKUP, "Last changed", "Last checked"):
        expect(main).to_contain_text(words)
    expect(main.locator("img, b")).to_have_count(0)
    page.get_by_label("A number in any spelling").fill("tel:(202) 555-0143")
    enter(page)
    expect(main).to_contain_text("3035550100")

    page.get_by_role("link", name="Tables").click()
    expect(main.get_by_role("row").filter(has_text="s3")).to_contain_text(re.compile("Depot.*Mast"))
    page.get_by_label("In").select_option("5")
    expect(main).to_contain_text(MARKUP)
    expect(main.locator("img, b")).to_have_count(0)


def test_search_by_example_and_its_workbook(page, url, tmp_path):
    main = visit(page, url, "search")
    page.get_by_label("Table").select_option("sites")
    page.get_by_label("name").fill("~BOLD")
    page.get_by_role("button", name="Add an example").click()
    page.get_by_label("fee").last.fill(">5")
    enter(page)
    expect(main.locator("tbody tr")).to_contain_text([MARKUP, "=1+1"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download xlsx").click()
    assert download.value.suggested_filename == "sites.xlsx"
    with zipfile.ZipFile(download.value.path()) as book:
        sheet = book.read("xl/worksheets/sheet1.xml").decode()
    assert "<t>=1+1</t>" in sheet and "<f>" not in sheet and "Mast" not in sheet
    page.get_by_label("fee").last.fill("in nowhere")
    enter(page)
    expect(page.get_by_role("alert")).to_contain_text("nowhere")


def test_charts_can_be_narrowed(page, url):
    main = visit(page, url, "live")
    expect(main.locator("figure svg")).to_have_count(6)
    calls = main.get_by_role("row").filter(has_text="alpha").get_by_role("cell").nth(1)
    expect(calls).to_have_text("2")
    page.get_by_label("Account").first.select_option("<b>other</b>")
    expect(calls).to_have_text("1")


def test_the_keyboard_alone_explains_a_refusal_and_lifts_the_block(page, url):
    page.goto(url + "#route")
    expect(page.get_by_label("Account")).to_be_focused()
    enter(page, "acme", "", "900 555 0143")
    give_token(page, "wrong")
    expect(page.get_by_role("dialog")).to_contain_text("not accepted")
    give_token(page, "may-read-é")
    expect(page.locator("main")).to_contain_text(re.compile("Refused.*premium"))

    def tab_to(control, key):
        for _ in range(10):
            if control.evaluate("it => it === document.activeElement"):
                return enter(page)
            page.keyboard.press(key)
        pytest.fail("the keyboard does not reach it")

    tab_to(page.get_by_role("link", name="Alerts"), "Shift+Tab")
    tab_to(page.get_by_role("button", name="Lift premium"), "Tab")
    expect(page.get_by_role("dialog")).to_contain_text("may write")
    give_token(page, "may-write-é")
    expect(page.locator("main")).to_contain_text("No rule holds now.")


def test_no_page_is_wider_than_a_narrow_screen(page, url):
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, url, "tables")
    for name in PAGES:
        page.get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.locator("main form, main table").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name


def test_the_demo_shows_routing_and_rules_react_and_leaves_nothing(page, tmp_path):
    log, temporary = tmp_path / "demo.log", tmp_path / "tmp"
    temporary.mkdir()
    command = [os.environ["NUMDIP"], "demo", "--http", "127.0.0.1:0"]
    with running(*command, log=log, env={"TMPDIR": temporary}) as demo:
        wait_until(lambda: "The console is at" in log.read_text())
        page.goto(re.search(r"http://\S+", log.read_text())[0] + "#alerts")
        for rule in ("failing carrier", "hot spots"):
            expect(page.get_by_role("button", name=f"Lift {rule}")).to_be_visible()
        assert 'the rule "failing carrier" demotes alpha' in log.read_text()
        demo.send_signal(signal.SIGINT)
        assert demo.wait(PATIENCE_SECONDS) == 0
    assert not list(temporary.iterdir())
