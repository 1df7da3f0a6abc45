"""An address as the facts that a command needs."""


def address_facts(address: str, prefix: str = "") -> dict[str, str | float]:
    """The `host` and `port` of "host:port" or "[::1]:port". A name of another form has neither."""
    host, _, port = address.rpartition(":")
    return {f"{prefix}host": host.strip("[]"), f"{prefix}port": int(port)} if host and port.isdecimal() else {}
