"""The status page over time, in Chromium: it keeps the reader's place, and is never green without cause."""

import time
from dataclasses import replace

import bcrypt
import pytest
from playwright.sync_api import expect

from shardwatch.checks.history import History
from shardwatch.memory import Notes
from web.exhibit import Fleet, refresh, serving, snapshot_of

ANY_GREEN = """() => [...document.querySelectorAll("#page *")].map(getComputedStyle).some(style =>
    [style.color, style.fill, style.backgroundColor].includes("rgb(23, 117, 61)"))"""


@pytest.fixture
def healthy():
    return snapshot_of("tiers", live=True)


def opened(page, site):
    page.goto(site.url)
    expect(page.locator("#age")).to_contain_text("ago")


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


def test_a_selection_stops_no_refresh_and_outlives_it(page, healthy, stopped):
    fleet = Fleet(healthy)
    with serving(fleet) as site:
        opened(page, site)
        page.locator(".place strong").select_text()
        fleet.shown = [stopped]
        refresh(page)
        expect(page.locator("h1")).to_have_text("Critical")
        assert page.evaluate("getSelection().toString()") == "shop"

        page.locator("#check-ReplicasetOffline .fix > span").select_text()
        selected = page.evaluate("getSelection().toString()")
        fleet.shown = [snapshot_of("replicaset-stopped", 3)]
        refresh(page)
        expect(page.locator(".recording")).to_contain_text("default_2 is still gone")
        assert page.evaluate("getSelection().toString()") == selected != ""


def test_the_keyboard_keeps_its_place(page, healthy, stopped):
    fleet = Fleet(snapshot_of("replicaset-stopped", 1))
    with serving(fleet) as site:
        opened(page, site)
        link = page.locator("#check-InstanceOffline").get_by_role("link", name="Runbook")
        link.focus()
        fleet.shown = [stopped]
        refresh(page)
        expect(page.locator("h1")).to_have_text("Critical")
        expect(link).to_be_focused()

        page.locator("#waiting summary").focus()
        fleet.shown = [healthy]
        refresh(page)
        expect(page.locator("#waiting")).to_have_count(0)
        expect(page.locator("main")).to_be_focused()
        page.keyboard.press("Tab")
        expect(page.locator("main :focus")).to_have_count(1)


def test_an_old_poll_is_not_green_whatever_the_clock_of_the_browser_says(page, healthy):
    page.clock.set_system_time(time.time() - 86400)
    with serving(Fleet(replace(healthy, taken=time.time() - 3 * 3600 - 60))) as site:
        assert b"<title>Out of date: shop" in site.ask("/").body
        opened(page, site)
        expect(page.locator("#age")).to_have_text("3 h ago")
        expect(page.locator("h1")).to_have_text("Out of date")
        expect(page.get_by_role("alert")).to_have_text("This page is out of date. No newer poll has finished.")
        assert not page.evaluate(ANY_GREEN)


def test_it_is_not_green_while_shardwatch_is_gone_and_recovers(page, healthy):
    fleet = Fleet(replace(healthy, settings=replace(healthy.settings, interval=3600)))
    with serving(fleet) as site:
        opened(page, site)
        assert page.evaluate(ANY_GREEN)
    refresh(page)
    expect(page.get_by_role("alert")).to_have_text("This page is out of date. shardwatch does not answer.")
    expect(page).to_have_title("Out of date: shop · shardwatch")
    assert not page.evaluate(ANY_GREEN)
    with serving(fleet, listen=[str(site.places[0])]):
        refresh(page)
        expect(page.get_by_role("alert")).to_be_hidden()
        expect(page).to_have_title("Healthy: shop · shardwatch")


def test_a_tab_that_has_slept_is_not_green_until_it_has_refreshed(page, healthy):
    with serving(Fleet(replace(healthy, settings=replace(healthy.settings, interval=3600)))) as site:
        opened(page, site)
        page.clock.pause_at(time.time() + 5)
        page.route(f"{site.url}/", lambda _: None)
        page.clock.set_system_time(time.time() + 60)
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(page.get_by_role("alert")).to_contain_text("This page is out of date.")
        assert not page.evaluate(ANY_GREEN)


def test_a_first_poll_is_not_green(page, healthy):
    first = replace(healthy, history=History(Notes()).after(healthy.cluster), recorded="a recording")
    with serving(Fleet(first)) as site:
        opened(page, site)
        expect(page.locator("h1")).to_have_text("Still checking")
        assert not page.evaluate(ANY_GREEN)


def test_it_refreshes_behind_a_password_given_in_the_address(page, stopped, tmp_path):
    (tmp_path / "web.yml").write_bytes(b"basic_auth_users:\n  alice: " + bcrypt.hashpw(b"word", bcrypt.gensalt(4)))
    with serving(Fleet(stopped), web_config=tmp_path / "web.yml") as site:
        page.goto(f"http://alice:word@{site.places[0]}/")
        expect(page.locator("#age")).to_contain_text("ago")
