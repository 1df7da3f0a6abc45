"""The status page in Chromium."""

import time
from dataclasses import replace

import bcrypt
import pytest
from playwright.sync_api import expect, sync_playwright

from programs import program
from standin import Synthetic, Table, Tier
from web.exhibit import Fleet, serving, snapshot_of

HOSTILE = "<img src=x onerror=alert(1)>\"'{{7*7}}&amp;"
FITS = "document.documentElement.scrollWidth <= innerWidth"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    executable = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A phone's screen. A script error, a dialog or a breach of the content security policy fails the test."""
    page, troubles = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    page.clock.install()
    yield page
    page.close()
    assert troubles == []


def refresh(page):
    """Skips the wait for the next refresh, once the last one has ended."""
    expect(page.locator("#age")).to_contain_text("ago")
    page.clock.fast_forward(3000)


@pytest.fixture(scope="module")
def stopped():
    return snapshot_of("replicaset-stopped", 2)


def test_a_stopped_replicaset(page, stopped):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with serving(Fleet(stopped)) as site:
        page.goto(site.url)
        expect(page.locator("#age")).to_contain_text("ago")
    assert page.title() == "Critical: shop (recording) · shardwatch"
    expect(page.locator("h1")).to_have_text("Critical")
    expect(page.locator(".recording")).to_contain_text("This is a recording, not a live cluster.")
    expect(page.locator("article").first).to_contain_text("1,500 of 3,000 buckets (50%)")
    expect(page.locator(".fix").first).to_contain_text("Start default_2_1 or default_2_2")
    expect(page.locator("tr", has_text="offline").locator("li")).to_contain_text(["down", "down"])
    expect(page.locator("tr", has_text="offline").locator("td[data-title=Rows]")).to_have_text("unknown")
    assert all(url.startswith(f"{site.url}/") for url in requests)
    assert page.evaluate(FITS)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_enough_contrast(page, stopped, scheme):
    page.emulate_media(color_scheme=scheme)
    with serving(Fleet(stopped)) as site:
        page.goto(site.url)
        colours = page.evaluate(
            "names => names.map(name => getComputedStyle(document.body).getPropertyValue('--' + name))",
            ["card", "page", "text", "quiet", "link", "ok", "warning", "critical", "unknown"],
        )

    def luminance(colour):
        digits = colour[1:] if len(colour) == 7 else "".join(digit * 2 for digit in colour[1:])
        levels = (((level / 255 + 0.055) / 1.055) ** 2.4 for level in bytes.fromhex(digits))
        return 0.05 + sum(level * part for level, part in zip(levels, (0.2126, 0.7152, 0.0722), strict=True))

    card, background, *inks = map(luminance, colours)
    assert (card > 0.5) == (scheme == "light")
    assert min(max(ink / paper, paper / ink) for ink in inks for paper in (card, background)) >= 4.5  # WCAG AA


def test_hostile_names_stay_text(page):
    table = f"</p><script>alert(2)</script>\u202e{'x' * 200}"
    cluster = Synthetic(tiers=[Tier(HOSTILE, instances=28)], tables=[Table(table, 2_000_000, sharded_by="category")])
    cluster.skew_key(f"{HOSTILE}_2", 900_000, table=table)
    cluster.stop(f"{HOSTILE}_3_2")
    name = f"{HOSTILE}#?cluster=%41+/"
    with serving(Fleet(replace(snapshot_of(cluster, name=name), recorded=HOSTILE), missing=["other"])) as site:
        page.goto(site.url)
        page.get_by_role("link", name=name).click()
        expect(page.locator(".place strong")).to_have_text(name)
        expect(page.locator("#age")).to_contain_text("ago")
    expect(page.locator("#findings")).to_contain_text("</p><script>alert(2)</script>\\u202exxx")
    expect(page.locator("li.down")).to_contain_text(f"{HOSTILE}_3_2")
    expect(page.locator(".map a.warning")).to_have_attribute("title", f"{HOSTILE}_3: warning")
    expect(page.locator("main img, main script")).to_have_count(0)
    assert page.evaluate(FITS)


def test_it_follows_the_cluster_and_keeps_what_the_reader_opened(page, stopped):
    fleet = Fleet(stopped)
    with serving(fleet) as site:
        page.goto(site.url)
        page.get_by_text("checks could not be made").click()
        fleet.shown = [snapshot_of("replicaset-stopped", 3)]
        refresh(page)
        expect(page.locator(".recording")).to_contain_text("default_2 is still gone")
        expect(page.locator("#unknown li").first).to_be_visible()
        expect(page.locator("#unknown summary")).to_be_focused()

        fleet.shown = [snapshot_of("tiers", live=True)]
        refresh(page)
        expect(page).to_have_title("Healthy: shop · shardwatch")
        expect(page.locator(".recording")).to_have_count(0)


def test_a_selected_fix_is_not_refreshed_away(page, stopped):
    fleet = Fleet(stopped)
    with serving(fleet) as site:
        page.goto(site.url)
        expect(page.locator("#age")).to_contain_text("ago")
        page.locator(".fix span").first.select_text()
        fleet.shown = [snapshot_of("tiers")]
        for _ in range(2):  # the second request shows that the first answer has been dealt with
            with page.expect_response(f"{site.url}/"):
                refresh(page)
        assert page.evaluate("getSelection().toString()").startswith("Start default_2_1")
        page.evaluate("getSelection().empty()")
        expect(page.locator("h1")).to_have_text("Healthy")


def test_old_data_is_called_old_whatever_the_clock_of_the_browser_says(page, stopped):
    page.clock.set_system_time(time.time() - 86400)
    with serving(Fleet(replace(stopped, recorded="", taken=time.time() - 3 * 3600 - 60))) as site:
        page.goto(site.url)
        expect(page.locator("#age")).to_have_text("3 h ago")
        expect(page.get_by_role("alert")).to_have_text("This page is out of date. No newer poll has finished.")


def test_it_says_when_shardwatch_is_gone_and_recovers(page, stopped):
    with serving(Fleet(stopped)) as site:
        page.goto(site.url)
        expect(page.locator("#age")).to_contain_text("ago")
    refresh(page)
    expect(page.get_by_role("alert")).to_have_text("This page is out of date. shardwatch does not answer.")
    with serving(Fleet(stopped), listen=[str(site.places[0])]):
        refresh(page)
        expect(page.get_by_role("alert")).to_be_hidden()


def test_it_refreshes_behind_a_password_given_in_the_address(page, stopped, tmp_path):
    (tmp_path / "web.yml").write_bytes(b"basic_auth_users:\n  alice: " + bcrypt.hashpw(b"word", bcrypt.gensalt(4)))
    with serving(Fleet(stopped), web_config=tmp_path / "web.yml") as site:
        page.goto(f"http://alice:word@{site.places[0]}/")
        expect(page.locator("#age")).to_contain_text("ago")


def test_many_clusters_are_listed_worst_first(page, stopped):
    others = snapshot_of("tiers", name="calm"), snapshot_of("all-down", 1, name="silent")
    with serving(Fleet(*others, stopped, missing=["new"])) as site:
        page.goto(site.url)
        expect(page.locator("h1")).to_have_text("3 of 4 clusters need attention")
        expect(page.locator(".fleet a")).to_have_text(["shop", "silent", "new", "calm"])
        expect(page.locator(".fleet .state")).to_have_text(["Critical", "Unreachable", "No data", "Healthy"])
        for name, verdict in (("new", "No data"), ("silent", "Unreachable")):
            page.get_by_role("link", name=name).click()
            expect(page.locator("h1")).to_have_text(verdict)
            page.get_by_role("link", name="All clusters").click()


def test_a_thousand_instances(page):
    cluster = Synthetic(instances=1000, bucket_count=30_000)
    cluster.stop("default_77", *(f"default_{number}_2" for number in range(200, 400)))
    with serving(Fleet(snapshot_of(cluster))) as site:
        page.goto(site.url)
        expect(page.locator(".figures")).to_contain_text("798 of 1,000")
        expect(page.locator(".map a")).to_have_count(500)
        expect(page.locator("tbody tr:visible")).to_have_count(12)
        expect(page.locator("tbody th").first).to_contain_text("default_77")
        expect(page.locator("article", has_text="InstanceOffline × 202").locator(".finding:visible")).to_have_count(2)
        assert page.evaluate(FITS)

        page.get_by_title("default_450: ok").click()
        expect(page.locator("tr.target")).to_contain_text("default_450_1")
        expect(page.locator("tr.target")).to_be_in_viewport()
