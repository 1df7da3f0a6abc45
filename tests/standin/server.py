"""The stand-in itself: an event loop in a thread, and the calls with which a test steers and watches it."""

import asyncio
import functools
import math
import os
import re
import ssl
import tempfile
import threading
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import trustme

from standin import queries
from standin.accounts import Account
from standin.backends import MadeUp, Recorded
from standin.node import Node, Port, Request
from standin.pgproto import PgConversation
from standin.synthetic import Synthetic
from standin.system_tables import load_recording
from standin.web import HttpConversation

CONVERSATIONS = {"pgproto": PgConversation, "http": HttpConversation}
ADDRESS = re.compile(r"(\d+\.\d+\.\d+\.\d+|localhost):(\d+)")


@dataclass
class Override:
    what: str
    reply: object
    instance: str | None
    times: float

    def applies(self, node, asked):
        matches = self.what == asked if asked.startswith("/") else self.what in asked
        return matches and self.times > 0 and self.instance in (None, node.name)


class StandIn:
    def __init__(
        self,
        source="healthy",
        *,
        frame=0,
        user="monitor",
        password="Stand-in-s3cret",
        auth="md5",
        user_exists=True,
        http_auth=True,
        tls=False,
        https=None,
        host="127.0.0.1",
        log_size=10_000,
    ):
        if isinstance(source, str | Path):
            source = load_recording(source)
        if isinstance(source, dict) and "frames" not in source:
            source = Synthetic.from_audit(source)
        self.cluster = source if isinstance(source, Synthetic) else None
        self.backend = MadeUp(source) if self.cluster else Recorded(source, frame)
        self.account = Account(user, password, auth, user_exists)
        self.host, self.http_auth = host, http_auth
        self.tls = {"pgproto": tls, "http": tls if https is None else https}
        self.nodes, self._by_recorded_port, self._overrides = [], {}, []
        self._balancers, self.login_delay = [], 0
        self._requests = deque(maxlen=log_size)

    def __enter__(self):
        with ExitStack() as stack:
            if any(self.tls.values()):
                self._issue_certificate(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            self._loop = asyncio.new_event_loop()
            thread = threading.Thread(target=self._loop.run_forever, name="stand-in", daemon=True)
            thread.start()
            stack.callback(self._loop.close)
            stack.callback(thread.join)
            stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            self._closed_port = Port(self.host)
            stack.callback(lambda: self._call(self._shut_down()))
            self._apply()
            if self.cluster:
                self.cluster.on_change, self.cluster.clock = self._apply, self._stopwatch()
                stack.callback(self._release_cluster)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._exit.close()

    def _stopwatch(self):
        started = self._loop.time()
        return lambda: self._loop.time() - started

    def _release_cluster(self):
        self.cluster.skipped = self.cluster.now
        self.cluster.on_change, self.cluster.clock = lambda: None, lambda: 0

    def _issue_certificate(self, directory):
        self.ca, self.ca_file = trustme.CA(), directory / "ca.pem"
        self.ca.cert_pem.write_to_path(self.ca_file)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.ca.issue_cert(self.host, "localhost").configure_cert(context)
        self.tls = {protocol: wanted and context for protocol, wanted in self.tls.items()}

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _apply(self):
        self._call(self._align_ports())

    async def _align_ports(self):
        for name, addresses in self.backend.everyone()[len(self.nodes) :]:
            node = Node(name, len(self.nodes), self.host)
            self.nodes.append(node)
            for protocol, address in addresses.items():
                self._by_recorded_port[str(address).rpartition(":")[2]] = node, protocol
        for node in self.nodes:
            for protocol, conversation in CONVERSATIONS.items():
                silence = node.imposed.get(protocol) or self.backend.silence(node.position, protocol)
                tls = (protocol == "http" and self.tls["http"]) or None
                await node.ports[protocol].become(silence, functools.partial(self._converse, conversation, node), tls)
            if all(self.backend.silence(node.position, protocol) == "refused" for protocol in CONVERSATIONS):
                node.refused_in_a_row = 0  # the count is kept in the process's memory

    async def _converse(self, conversation, node, reader, writer):
        await conversation(self, node, reader, writer).run()

    async def _shut_down(self):
        for port in [
            self._closed_port,
            *self._balancers,
            *(port for node in self.nodes for port in node.ports.values()),
        ]:
            await port.become("refused")
            port.socket.close()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    # What the conversations ask

    def log(self, node, protocol, what, **credentials):
        self._requests.append(request := Request(node.name, protocol, what, **credentials))
        return request

    def overridden(self, node, asked):
        """(a reply to give instead, a fault to send the true one with); one or both are None."""
        for override in reversed(self._overrides):
            if override.applies(node, asked):
                override.times -= 1
                return (override.reply, None) if isinstance(override.reply, dict) else (None, override.reply)
        return None, None

    def answer(self, node, query):
        answer, fault = self.overridden(node, query)
        if answer:
            return answer, None
        table = queries.table_read_by(query)
        if table and not self.account.may_read(table):
            return queries.denied(table, self.user), fault
        answer = queries.within_row_limit(query, self.backend.query(node.position, query))
        if table == "_pico_peer_address" and "rows" in answer:
            answer = {**answer, "rows": [[self._readdressed(cell) for cell in row] for row in answer["rows"]]}
        return answer, fault

    def page(self, node, path):
        reply = self.backend.page(node.position, path)
        if reply and "body" in reply and path.startswith(("/api/v1/tiers", "/api/v1/instance/")):
            return {**reply, "body": self._readdressed(reply["body"])}
        return reply

    def _readdressed(self, text):
        """No recorded address may get out: whatever listens there today is not ours."""

        def ours(found):
            node, protocol = self._by_recorded_port.get(found[2], (None, None))
            if node is None:
                return self.closed_address
            port = node.ports[protocol]
            true_address = f"0.0.0.0:{port.number}" if found[1] == "0.0.0.0" else port.address
            return node.advertised.get(protocol, true_address)

        return text and ADDRESS.sub(ours, text)

    # Watching

    def node(self, name):
        """After an expulsion a recording may use a name twice: this is the later one, once it has joined."""
        namesakes = [node for node in self.nodes if node.name == name]
        joined = len(self.nodes if self.cluster else self.backend.frame["instances"])
        return ([node for node in namesakes if node.position < joined] or namesakes)[-1]

    def _nodes(self, names):
        return [self.node(name) for name in names] or list(self.nodes)

    @property
    def names(self):
        return [node.name for node in self.nodes]

    @property
    def user(self):
        return self.account.user

    @property
    def password(self):
        return self.account.password

    @property
    def address(self):
        return self.address_of(self.nodes[0].name)

    def address_of(self, *names):
        return f"postgres://{quote(self.user)}@{','.join(n.ports['pgproto'].address for n in self._nodes(names))}"

    def url(self, name, path=""):
        return f"{'https' if self.tls['http'] else 'http'}://{self.node(name).ports['http'].address}{path}"

    @property
    def closed_address(self):
        return self._closed_port.address

    @property
    def refused_logins(self):
        return {node.name: node.refused_logins for node in self.nodes}

    @property
    def locked(self):
        return [node.name for node in self.nodes if node.locked]

    def open_connections(self, *names, protocol=None):
        protocols = [protocol] if protocol else CONVERSATIONS
        return sum(len(node.ports[each].connections) for node in self._nodes(names) for each in protocols)

    def requests(self, containing="", **fields):
        """The latest requests, oldest first, with this text in `what` and these values in other fields."""
        log = self._requests.copy()
        return [r for r in log if containing in r.what and all(getattr(r, k) == v for k, v in fields.items())]

    def forget_requests(self):
        self._requests.clear()

    # Steering. With no names, a call applies to every instance.

    def show(self, frame):
        """Serves another frame of the recording: its number, or the frame itself."""
        self.backend.frame = self.backend.frames[frame] if isinstance(frame, int) else frame
        self._apply()

    def block(self, *names, how="refused", protocol=None):
        """Cuts off the monitor only, as a firewall would: "refused", "timeout", or None to let it through again."""
        for node in self._nodes(names):
            node.imposed.update(dict.fromkeys([protocol] if protocol else CONVERSATIONS, how))
        self._apply()

    def unblock(self, *names):
        self.block(*names, how=None)

    def kill(self, *names):
        if self.cluster:
            self.cluster.kill(*names)
        else:
            self.block(*names)
            self.unlock(*names)

    def freeze(self, *names):
        if self.cluster:
            self.cluster.freeze(*names)
        else:
            self.block(*names, how="timeout")

    def start(self, *names):
        if self.cluster:
            self.cluster.start(*names)
        else:
            self.unblock(*names)

    thaw = start

    def drop_connections(self, *names):
        async def drop():
            for node in self._nodes(names):
                for port in node.ports.values():
                    port.drop_connections()

        self._call(drop())

    def advertise(self, name, **addresses):
        """Such as http=standin.closed_address, or http="0.0.0.0:{port}" with the true port filled in."""
        node = self.node(name)
        node.advertised.update({p: address.format(port=node.ports[p].number) for p, address in addresses.items()})
        if self.cluster:
            self.cluster.commit()

    def balancer(self, *names):
        """An address that leads to the first of these instances to be running."""

        async def converse(reader, writer):
            node = next(node for node in self._nodes(names) if node.ports["pgproto"].silence is None)
            await node.ports["pgproto"].serve(functools.partial(self._converse, PgConversation, node), reader, writer)

        self._balancers.append(port := Port(self.host))
        self._call(port.become(None, converse))
        return f"postgres://{quote(self.user)}@{port.address}"

    def override(self, what, reply, instance=None, times=math.inf):
        """Answers the page with this path, or queries that contain this text, with a REPLY, an ANSWER or a fault."""
        self._overrides = [*self._overrides, Override(what, reply, instance, times)]

    def clear_overrides(self):
        self._overrides = []

    def create_user(self):
        self.account.exists = True

    def set_password(self, password):
        self.account.password, self.account.salt = password, os.urandom(16)

    def unlock(self, *names):
        for node in self._nodes(names):
            node.refused_in_a_row = 0

    def expire_tokens(self, refresh=False):
        for kind in ("auth", "refresh") if refresh else ("auth",):
            self.account.expired_up_to[kind] = self.account.issued

    def grant(self, *tables):
        """READ on these tables, or on all. At first the user may read the system tables and no others."""
        self.account.granted.update(tables)
        self.account.revoked.difference_update(tables or set(self.account.revoked))
        self.account.reads_everything |= not tables

    def revoke(self, *tables):
        self.account.revoked.update(tables)
