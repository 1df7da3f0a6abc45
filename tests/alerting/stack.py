"""A real Prometheus and Alertmanager on the shipped configuration, with only the ports changed, and a webhook."""

import json
import re
import threading
import time
import urllib.parse
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from programs import eventually, free_port, program, running
from shardwatch.alerting.exported import exported_files

EXPORTED = exported_files(None)
TELEGRAM_REPLY = b'{"ok": true, "result": {"message_id": 1, "chat": {"id": 1}}}'


@dataclass
class Notification:
    receiver: str
    at: float  # on the monotonic clock
    body: dict

    def alerts(self, status="firing"):
        return [alert for alert in self.body["alerts"] if alert["status"] == status]

    def names(self, status="firing"):
        return {alert["labels"]["alertname"].removeprefix("Shardwatch") for alert in self.alerts(status)}


def api(address, path, body=None, **query):
    url = f"http://{address}{path}?{urllib.parse.urlencode(query)}"
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(
        urllib.request.Request(url, data, {"Content-Type": "application/json"}), timeout=60
    ) as r:
        return json.loads(r.read() or "null")


def query(prometheus, expression):
    return api(prometheus, "/api/v1/query", query=expression)["data"]["result"]


def free_address():
    return f"127.0.0.1:{free_port()}"


def shipped(name, directory, addresses=None, edit=str):
    """A file as `export` writes it, with these addresses in place of the ports that it names."""
    text = re.sub(r"127\.0\.0\.1:(\d+)", lambda found: addresses[int(found[1])], EXPORTED[f"rules/{name}"])
    (directory / name).write_text(edit(text))
    return directory / name


@contextmanager
def webhook():
    """Yields its address and the list that it adds to."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append(Notification(self.path.strip("/"), time.monotonic(), body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok" if "telegram" not in self.path else TELEGRAM_REPLY)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


@contextmanager
def alertmanager(directory, edit=str):
    """Yields its address and the notifications that it has sent."""
    address = free_address()
    shipped("shardwatch.tmpl", directory)
    with webhook() as (hook, received):
        config = shipped("alertmanager.yml", directory, {5001: hook}, edit)
        flags = [f"--config.file={config}", f"--storage.path={directory}/alertmanager", "--cluster.listen-address="]
        command = [program("prometheus-alertmanager"), *flags, f"--web.listen-address={address}"]
        with running(command, directory / "alertmanager.log"):
            eventually(lambda: api(address, "/api/v2/receivers"))
            yield address, received


@contextmanager
def prometheus(directory, exporter, manager, edit=str):
    """Yields its address once it has scraped the exporter and found Alertmanager."""
    address = free_address()
    shipped("shardwatch.rules.yml", directory)
    config = shipped("prometheus.yml", directory, {10301: exporter.url.removeprefix("http://"), 9093: manager}, edit)
    flags = [f"--config.file={config}", f"--storage.tsdb.path={directory}/tsdb", f"--web.listen-address={address}"]
    with running([program("prometheus"), *flags], directory / "prometheus.log"):
        eventually(lambda: api(address, "/api/v1/alertmanagers")["data"]["activeAlertmanagers"])
        eventually(lambda: query(address, "shardwatch_up == 1"), 120)
        yield address
