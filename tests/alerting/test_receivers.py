"""Each example in receivers.yml, from a real Alertmanager to a mock of that service."""

import email
import email.policy
import re
import socketserver
import threading
from contextlib import contextmanager

import pytest
import yaml

from alerting.stack import EXPORTED, alertmanager, api, webhook
from programs import eventually

STATUS, RUNBOOK = "http://watch:10301/?cluster=a", "http://watch:10301/runbooks/vshard/ShardwatchReplicasetOffline"
DESCRIPTION = "<!here> is offline.\nSince 2027-01-04 03:00:00 UTC. Where: i1 on db1.\nFix: Start i1 & `a_b_c`."
ALERT = {
    "labels": {
        "alertname": "ShardwatchReplicasetOffline",
        "severity": "critical",
        "cluster_name": "a",
        "replicaset": "r1",
    },
    "annotations": {
        "summary": "A replicaset is offline",
        "description": DESCRIPTION,
        "status_url": STATUS,
        "runbook_url": RUNBOOK,
    },
}
TITLE = "[CRITICAL] a: A replicaset is offline (r1)"
TEXT = f"{DESCRIPTION}\n\nStatus: {STATUS}\nRunbook: {RUNBOOK}"


class Mailbox(socketserver.StreamRequestHandler):
    """Just enough of SMTP."""

    def handle(self):
        self.wfile.write(b"220 mock\r\n")
        for line in self.rfile:
            if line.startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                message = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mails.append(email.message_from_bytes(message, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if line.startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def mail_server():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Mailbox) as server:
        server.mails = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", server.mails
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """What each service got of one page, with only its address and its secret replaced."""
    directory = tmp_path_factory.mktemp("receivers")
    examples = yaml.safe_load(EXPORTED["rules/receivers.yml"].replace("/etc/alertmanager", str(directory)))
    page = {key: value for receiver in examples["receivers"] for key, value in receiver.items()} | {"name": "page"}
    with webhook() as (services, received), mail_server() as (smtp, mails):
        secrets = {"slack-url": f"http://{services}/slack", "telegram-token": "token", "pagerduty-key": "key"}
        for name, secret in secrets.items():
            (directory / name).write_text(secret)
        page["telegram_configs"][0]["api_url"] = f"http://{services}/telegram"
        page["pagerduty_configs"][0]["url"] = f"http://{services}/pagerduty"
        page["email_configs"][0] |= {"smarthost": smtp, "require_tls": False}

        def with_examples(text):
            config = yaml.safe_load(text)
            config["receivers"][0] = page
            return yaml.safe_dump(config)

        with alertmanager(directory, with_examples) as (address, _):
            api(address, "/api/v2/alerts", [ALERT])
            eventually(lambda: mails and len({each.receiver for each in received}) == 3)
    return {"email": mails[0]} | {each.receiver.partition("/")[0]: each.body for each in received}


def test_slack_gets_names_as_text(sent):
    [message] = sent["slack"]["attachments"]
    assert message["title"] == message["fallback"] == "[CRITICAL] a: A replicaset is offline"
    assert message["title_link"] == STATUS
    assert message["text"].strip() == TEXT.replace("&", "&amp;").replace("<!here>", "&lt;!here&gt;")


def test_telegram_gets_plain_text(sent):
    assert sent["telegram"]["text"].strip() == f"{TITLE}\n{TEXT}"
    assert not sent["telegram"].get("parse_mode")


def test_pagerduty_gets_the_links_as_buttons(sent):
    event = sent["pagerduty"]
    assert (event["payload"]["summary"], event["payload"]["severity"]) == (TITLE, "critical")
    assert event["payload"]["custom_details"]["firing"].strip() == TEXT
    assert [link["href"] for link in event["links"]] == [STATUS, RUNBOOK]


def test_email_is_plain_text_under_the_title(sent):
    mail = sent["email"]
    assert mail["Subject"] == TITLE
    assert re.sub("\r", "", mail.get_body(["plain"]).get_content()).strip() == TEXT
    assert mail.get_body(["html"]) is None
