"""A stand-in for a Picodata cluster: recorded or made up, on real loopback sockets or as frames to replay.

`Synthetic` is a seeded, mutable cluster. Instances are named like default_2_1, and replicasets like default_2.

    cluster = Synthetic(instances=6, factor=2, tables=200)      # the first table is "products"
    cluster = Synthetic(tiers=[Tier("arbiter", 1, 1, bucket_count=0), Tier("hot", 4, weights=(1, 2))],
                        tables=[Table("orders", rows=10), Table("events", engine="vinyl")])
    cluster.frame(); cluster.stop("default_2"); cluster.frame(after=30); cluster.recording()

    instances   stop kill freeze thaw start declare_offline elect switch_master join drain expel set_uptime
                crash expel_by_force
    members     make_writable break_link lag fill_memory; set(name, field=value) for any field in topology.py
    buckets     set_weight rebalance move_buckets lose_buckets double_buckets stale_router refresh_routers
    tables      create_table drop_table begin_ddl begin_change finish_ddl insert misplace_rows skew_key rows
    time        traffic answer load advance

Nothing happens by itself: a killed instance is Online until `declare_offline`, and buckets stay until `rebalance`.

`StandIn` serves a Synthetic, a recording or a recording's name. A call has taken effect when it returns.

    with StandIn("replicaset-stopped") as standin:      # or StandIn(cluster, auth="scram", tls=True, host="::1")
        run("check", standin.address, password=standin.password)
        standin.show(2)                                 # or standin.cluster.stop("default_2")

    sockets     kill freeze thaw start block unblock drop_connections advertise closed_address balancer
    replies     override("/metrics" or part of a query, REPLY or ANSWER or fault, instance=, times=), clear_overrides
    faults      Cut() Garbled() Oversized() Drip() Delay(seconds) redirect(url) SILENT HANG_UP
    the user    create_user (after user_exists=False) set_password unlock expire_tokens grant revoke login_delay
    watching    address address_of url names ca_file refused_logins locked open_connections requests forget_requests

The audit query needs `grant()`, and a Synthetic or an audit-* recording.
`PYTHONPATH=tests python -m standin --help` runs a stand-in in a process of its own.
"""

from standin.faults import HANG_UP, SILENT, Cut, Delay, Drip, Garbled, Oversized, redirect
from standin.server import StandIn
from standin.synthetic import Synthetic
from standin.system_tables import load_recording
from standin.topology import Table, Tier

__all__ = [
    "HANG_UP",
    "SILENT",
    "Cut",
    "Delay",
    "Drip",
    "Garbled",
    "Oversized",
    "StandIn",
    "Synthetic",
    "Table",
    "Tier",
    "load_recording",
    "redirect",
]
