"""The status page in Chromium."""

import time
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from standin import Synthetic, Table, Tier
from web.exhibit import Fleet, refresh, serving, snapshot_of

HOSTILE = "<img src=x onerror=alert(1)>\"'{{7*7}}&amp;"
FITS = "document.documentElement.scrollWidth <= innerWidth"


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
    expect(page.locator(".map a.warning").last).to_have_attribute("title", f"{HOSTILE}_3: warning")
    expect(page.locator("main img, main script")).to_have_count(0)
    assert page.evaluate(FITS)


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
        expect(page.locator("tbody tr:visible")).to_have_count(50)
        expect(page.locator(".tier summary")).to_contain_text(["151 more replicasets with a fault", "299 other"])
        expect(page.locator("tbody th").first).to_contain_text("default_77")
        expect(page.locator("article", has_text="InstanceOffline × 202").locator(".finding:visible")).to_have_count(2)
        assert page.evaluate(FITS)

        page.get_by_title("default_450: ok").click()
        expect(page.locator("#results tbody tr")).to_contain_text(["default_450_1"])
        expect(page.locator("#results tbody tr")).to_be_in_viewport()


def test_a_finding_says_since_when_and_leads_to_the_steps_for_its_system(page, stopped):
    [offline] = [each for each in stopped.open_findings if each.check.name == "ReplicasetOffline"]
    with serving(Fleet(replace(stopped, open_findings=(replace(offline, since=stopped.taken - 600),)))) as site:
        page.goto(site.url)
        expect(page.locator(".finding")).to_contain_text("UTC, for 10 min.")
        page.get_by_role("link", name="Runbook", exact=True).click()
        expect(page.locator("h1")).to_have_text("ShardwatchReplicasetOffline")
        assert page.url.endswith("/runbooks/picodata/ShardwatchReplicasetOffline")
        assert page.evaluate(FITS)
        page.get_by_role("link", name="Status page").click()
        expect(page.locator("h1")).to_have_text("Critical")


@pytest.mark.parametrize("secure", [True, False])
def test_a_command_is_copied_whole(page, stopped, secure):
    facts = {**stopped.findings[0].facts, "table": "a`b'<c>"}
    advised = replace(stopped.findings[0], facts=facts, fix_template="Run `SELECT {table:sql}\n  LIMIT 1;` there.")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    with serving(Fleet(replace(stopped, open_findings=(advised,)))) as site:
        page.goto(site.url)
        page.evaluate("async () => { window.clipboard = navigator.clipboard; await clipboard.writeText('') }")
        if not secure:
            page.evaluate("delete Navigator.prototype.clipboard")
        page.get_by_role("button", name="Copy").click()
        expect(page.locator(".copy[data-copied]")).to_be_visible()
        assert page.evaluate("clipboard.readText()") == "SELECT 'a`b''<c>'\n  LIMIT 1;"


def test_an_instance_shows_its_address_version_and_memory(page, stopped):
    first = stopped.cluster.instances[0]
    with serving(Fleet(stopped)) as site:
        page.goto(site.url)
        details = page.locator(".members li", has_text=first.name).locator("small")
        expect(details).to_have_text(f"{first.address} 26.1.3 memory 8.5 MiB of 256.0 MiB", use_inner_text=True)


def test_capacity_gives_the_days_left_or_says_that_they_are_unknown(page):
    snapshot = snapshot_of("healthy")
    [tier] = snapshot.capacity
    first, second = tier.replicasets
    growing = tier._replace(replicasets=(first._replace(growth_bytes_per_day=2**24, days_left=15.0), second))
    vars(snapshot)["capacity"] = [growing]
    with serving(Fleet(snapshot)) as site:
        page.goto(site.url)
        expect(page.locator(".capacity summary")).to_contain_text("the first is full in 15 d")
        page.locator(".capacity summary").click()
        expect(page.locator(".capacity tr", has_text="default_1").locator("td")).to_contain_text(
            ["of 256", "16.0 MiB", "15 d"]
        )
        expect(page.locator(".capacity tr", has_text="default_2").locator("td").last).to_have_text("unknown")


def test_searching_finds_instances_and_tables_while_the_reader_types(page):
    tables = [Table(f"orders_{number}", 1000 * (number + 1)) for number in range(200)]
    cluster = Synthetic(instances=120, tables=tables)
    snapshot = snapshot_of(cluster)
    with serving(Fleet(snapshot, missing=["other"])) as site:
        page.goto(f"{site.url}/?cluster=shop")
        box = page.get_by_role("searchbox")
        box.press_sequentially("ORDERS_19")
        expect(page.locator("#found-tables h2")).to_have_text("11 tables")
        expect(box).to_be_focused()
        expect(box).to_have_value("ORDERS_19")

        page.get_by_role("link", name="orders_19", exact=True).click()
        expect(page.locator("#sizes tbody tr")).to_have_count(60)
        rows = page.locator("#sizes td[data-title=Rows] .figure").all_inner_texts()
        assert sum(int(text.split()[0].replace(",", "")) for text in rows) == 20_000
        assert page.evaluate(FITS)

        [wanted] = [each for each in snapshot.cluster.instances if each.name == "default_47_2"]
        for query in (wanted.name, wanted.address):
            box.fill("nothing like it")
            expect(page.get_by_role("status")).to_contain_text("No instance or table matches")
            box.fill(query)
            expect(page.locator("#results tbody th").first).to_contain_text("default_47")
        box.fill("")
        expect(page.locator(".map")).to_be_visible()
        assert page.url == f"{site.url}/?cluster=shop"


def test_the_timeline_tells_of_an_outage_that_has_cleared(page):
    fleet = Fleet(snapshot_of("replicaset-stopped", 4))
    fleet.history = [event for frame in range(1, 5) for event in snapshot_of("replicaset-stopped", frame).events]
    fleet.shown = [replace(fleet.shown[0], taken=time.time())]
    with serving(fleet) as site:
        page.goto(site.url)
        expect(page.locator("#findings")).to_have_count(0)
        expect(page.locator("#verdict")).to_contain_text("The last fault ended at")
        page.get_by_role("link", name="See what happened").click()
        page.locator("#earlier summary").click()
        outage = page.locator("#timeline li", has_text="default_2 is offline")
        expect(outage.locator("b")).to_have_text(["Resolved", "Began"])
        expect(outage.last).to_be_visible()


def test_more_data_offline_ranks_higher(page, stopped):
    cluster = Synthetic(instances=20)
    cluster.stop("default_9")
    lost_bucket = snapshot_of("../vshard/bucket-lost", None, name="one bucket")
    with serving(Fleet(lost_bucket, snapshot_of(cluster, name="a tenth"), stopped)) as site:
        page.goto(site.url)
        expect(page.locator(".fleet .state")).to_have_text(["Critical"] * 3)
        expect(page.locator(".fleet a")).to_have_text(["shop", "a tenth", "one bucket"])
        page.get_by_role("searchbox").fill("default_9_1")
        expect(page.locator(".fleet a")).to_have_text(["a tenth"])


def test_a_cluster_that_is_removed_says_so(page, stopped):
    fleet = Fleet(stopped, missing=["other"])
    with serving(fleet) as site:
        page.goto(f"{site.url}/?cluster=shop")
        expect(page.locator("#age")).to_contain_text("ago")  # the refresh that follows a load has ended
        fleet.shown = []
        refresh(page)
        expect(page.locator("h1")).to_have_text("Not watched")
        page.get_by_role("link", name="See what it watches").click()
        expect(page.locator(".place strong")).to_have_text("other")


def test_our_own_trouble_is_told_apart_from_the_clusters(page, stopped):
    fleet = Fleet(stopped)
    fleet.is_overloaded, fleet.problem = True, "The state folder /x cannot be used."
    with serving(fleet) as site:
        page.goto(site.url)
        expect(page.locator("#overloaded")).to_contain_text("No cluster is at fault.")
        expect(page.locator("#state")).to_contain_text(fleet.problem)
