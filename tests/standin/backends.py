"""The two things a stand-in can serve, behind the same three methods."""

from standin import pages, queries, system_tables
from standin.recorded_sql import recorded_answer
from standin.synthetic import NO_ANSWER


class Recorded:
    def __init__(self, recording, frame):
        self.frames = recording["frames"]
        self.frame = self.frames[frame]

    def everyone(self):
        """(name, addresses) of every instance, also those yet to join: a frame may already name them."""
        longest = max((frame["instances"] for frame in [*self.frames, self.frame]), key=len)
        return [(instance["name"], instance["addresses"]) for instance in longest]

    def silence(self, position, protocol):
        """Why this instance does not answer on this protocol, or None."""
        if position >= len(self.frame["instances"]):
            return "refused"
        return self.frame["instances"][position]["sql" if protocol == "pgproto" else "http"].get("no_answer")

    def query(self, position, query):
        return recorded_answer(self.frame["instances"][position]["sql"], query)

    def page(self, position, path):
        return self.frame["instances"][position]["http"].get(path)


class MadeUp:
    def __init__(self, cluster):
        self.cluster = cluster
        self.instances = []

    def everyone(self):
        with self.cluster.lock:
            self.instances = list(self.cluster.instances.values())
        return [(instance.name, instance.addresses) for instance in self.instances]

    def silence(self, position, protocol):
        return NO_ANSWER[self.instances[position].process]

    def query(self, position, query):
        with self.cluster.lock:
            if queries.AUDIT.match(query):
                return queries.audit(self.cluster, query)
            return recorded_answer(system_tables.answers(self.cluster, self.instances[position]), query)

    def page(self, position, path):
        with self.cluster.lock:
            return pages.PAGES[path](self.cluster, self.instances[position]) if path in pages.PAGES else None
