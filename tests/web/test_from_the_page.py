"""From a real outage through Prometheus and Alertmanager, and by the notification's links to the fix."""

from playwright.sync_api import expect

from alerting.stack import alertmanager, prometheus
from postgres.servers import PASSWORD, USER, servers
from product import serving
from programs import eventually


def test_the_links_of_a_notification_open_with_default_settings(page, tmp_path):
    with servers("first", "second") as (first, second):
        for shard in (first, second):
            shard.create().grant()
        address = f"postgres://{USER}@{first.address},{second.address}/postgres"
        with (
            serving(tmp_path, address, "--cluster.name", "bank & co", password=PASSWORD) as exporter,
            alertmanager(tmp_path) as (manager, received),
            prometheus(tmp_path, exporter, manager),
        ):
            second.crash()
            [alert] = eventually(lambda: [each for each in received if each.receiver == "page"], 120)[0].alerts()
            assert alert["labels"]["alertname"] == "ShardwatchReplicasetOffline"

            page.goto(alert["annotations"]["runbook_url"])
            expect(page.locator("h1")).to_have_text("ShardwatchReplicasetOffline")
            expect(page.locator(".place strong")).to_have_text("postgres")
            expect(page.get_by_role("heading", name="Steps")).to_be_visible()
            assert not any(word in page.locator("main").inner_text().lower() for word in ("picodata", "vshard"))

            page.goto(alert["annotations"]["status_url"])
            expect(page.locator(".place strong")).to_have_text("bank & co")
            expect(page.locator("h1")).to_have_text("Critical")
            expect(page.locator("#check-ReplicasetOffline")).to_contain_text(second.address)

            second.start()
            expect(page.locator("#findings .critical")).to_have_count(0)
            expect(page.locator("#timeline li", has_text="is offline").locator("b")).to_have_text(["Resolved", "Began"])
