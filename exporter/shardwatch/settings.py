"""What to watch and how, whether it came from flags, a config file or a recording."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from shardwatch.addresses import Endpoint, Scheme
from shardwatch.errors import UsageError


@dataclass(frozen=True)
class Password:
    """A secret given outright, or a file that is read again before each login."""

    value: str = field(default="", repr=False)
    file: Path | None = None

    def read(self) -> str:
        if self.file is None:
            return self.value
        try:
            return self.file.read_text(encoding="utf-8-sig").rstrip("\n")
        except OSError as error:
            raise UsageError(f"cannot read the password file {self.file}: {error.strerror}") from None
        except UnicodeError:
            raise UsageError(f"the password file {self.file} is not UTF-8 text: save it as UTF-8") from None


@dataclass(frozen=True)
class Tls:
    """TLS is required, and certificates are verified: against `ca_file`, else the system's authorities."""

    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    server_name: str | None = None


@dataclass(frozen=True)
class TableFilter:
    """Shell patterns. A table that is left out is neither exported nor judged."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def admits(self, name: str) -> bool:
        included = not self.include or any(fnmatchcase(name, pattern) for pattern in self.include)
        return included and not any(fnmatchcase(name, pattern) for pattern in self.exclude)


@dataclass(frozen=True)
class Tuning:
    """A user's values for one rule of a check; None keeps the default."""

    threshold: float | None = None
    hold: float | None = None
    enabled: bool = True


# Keyed by `Check.key`: the check's name, and for its second rule also the severity, as in "MemoryHigh.critical".
Tunings = Mapping[str, Tuning]


@dataclass(frozen=True)
class ClusterSettings:
    name: str
    scheme: Scheme
    seeds: tuple[Endpoint, ...]
    user: str = ""
    password: Password = field(default_factory=Password)
    database: str = ""
    tls: Tls | None = None
    http_address: Endpoint | None = None
    allow_plain_http: bool = False  # consent to send credentials, or to do without the required TLS, over HTTP
    address_map: Mapping[str, str] = field(default_factory=dict)  # host:port to host:port, or host to host
    weights: Mapping[str, float] = field(default_factory=dict)  # by replicaset, where the cluster does not tell
    replicasets: Mapping[Endpoint, str] = field(default_factory=dict)  # the user's names for them, by any member
    standbys: int | Mapping[str, int] | None = None  # how many each PostgreSQL shard should have, or by replicaset
    patroni: tuple[Endpoint, ...] = ()  # REST APIs
    auth_login_attempt_max: int = 4  # Picodata's setting of this name, which the monitoring user cannot read
    interval: float = 5.0
    sizes_interval: float = 60.0
    timeout: float = 2.0  # for a probe or a login
    sizes_timeout: float = 10.0  # for a large reply
    tables: TableFilter = field(default_factory=TableFilter)
    max_series: int = 25_000
    checks: Tunings = field(default_factory=dict)  # the global ones, with this cluster's own on top
    libpq: Mapping[str, str] = field(default_factory=dict, repr=False)  # from the address, such as sslmode
    routers_are_warm: bool = False  # take every router to have had time to find the buckets, whatever its uptime


@dataclass(frozen=True)
class RuleSettings:
    selector: str = ""  # PromQL label matchers without braces, such as job="shardwatch"
    replica_labels: tuple[str, ...] = ("instance", "pod")  # the labels that tell two exporters apart
    runbook_url: str = ""  # where exported runbooks are published; by default, links lead to the exporter


@dataclass(frozen=True)
class Settings:
    clusters: tuple[ClusterSettings, ...] = ()
    checks: Tunings = field(default_factory=dict)
    rules: RuleSettings = field(default_factory=RuleSettings)
