"""Pieces of PromQL and of Prometheus's templates."""

import json


def quoted(text: str) -> str:
    """A string literal, for PromQL or a Go template."""
    return json.dumps(text, ensure_ascii=False)


def series(name: str, *matchers: str) -> str:
    inside = ", ".join(filter(None, matchers))
    return f"{name}{{{inside}}}" if inside else name


def duration(seconds: float) -> str:
    milliseconds = round(seconds * 1000)
    units = (("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1))
    return next(f"{milliseconds // size}{unit}" for unit, size in units if milliseconds % size == 0)


def literal(text: str) -> str:
    """Prometheus reads an alert's labels and annotations as templates."""
    return f"{{{{ {quoted(text)} }}}}" if "{{" in text else text
