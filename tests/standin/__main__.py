"""Serves a made-up cluster until SIGINT or SIGTERM, so that its CPU time is not the measured process's.

SIGUSR1 adds rows to every table, and prints a line when that is done.
"""

import argparse
import resource
import signal

from standin import StandIn, Synthetic

parser = argparse.ArgumentParser(prog="python -m standin", description=__doc__)
parser.add_argument("--instances", type=int, default=4)
parser.add_argument("--factor", type=int, default=2)
parser.add_argument("--tables", type=int, default=1)
parser.add_argument("--rows", type=int, default=200_000, help="in each table")
parser.add_argument("--buckets", type=int, default=3000)
parser.add_argument("--scattered", action="store_true", help="deal buckets at random rather than in ranges")
parser.add_argument("--load", type=float, default=0, help="reads, and writes, a second on each replicaset")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--recording", help="serve this recording, such as replicaset-stopped, instead")
parser.add_argument("--frame", type=int, default=0)
parser.add_argument("--password", default="Stand-in-s3cret", help="default: %(default)s")
options = parser.parse_args()

# Each instance holds three ports and its connections.
_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

cluster = Synthetic(
    options.instances,
    options.factor,
    options.tables,
    rows=options.rows,
    seed=options.seed,
    bucket_count=options.buckets,
    scattered=options.scattered,
)
for replicaset in cluster.replicasets.values():
    replicaset.reads_per_second = replicaset.writes_per_second = options.load

signals = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
with StandIn(options.recording or cluster, frame=options.frame, password=options.password) as standin:
    standin.grant()
    print(standin.address, flush=True)
    while signal.sigwait(signals) == signal.SIGUSR1:
        for table in cluster.tables:
            cluster.insert(table, 20 * len(cluster.replicasets))
        print("grown", flush=True)
