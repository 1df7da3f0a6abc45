"""A check's sentences as a Go template, which Prometheus fills in from the series that accompany a finding."""

from collections.abc import Mapping

from shardwatch.alerting.expressions import quoted
from shardwatch.checks import Check
from shardwatch.checks.long_range import LongRangeCheck
from shardwatch.settings import RuleSettings
from shardwatch.text.wording import pieces

FIX = "Fix: "
NO_DETAILS = "Run `shardwatch check`, or open the status page, for the details."


def _scaled(arithmetic: str, form: str) -> str:
    """Templates have no arithmetic, but queries do."""
    return f'{{{{ printf "vector(%f {arithmetic})" . | query | first | value | printf "{form}" }}}}'


def _first_of(*cases: tuple[str, str], otherwise: str) -> str:
    branches = "{{ else ".join(f"if {condition} }}}}{text}" for condition, text in cases)
    return f"{{{{ {branches}{{{{ else }}}}{otherwise}{{{{ end }}}}"


# The twins of wording.UNITS. RE2 cannot look ahead, so thousands take three passes.
_UNITS: Mapping[str, str] = {
    "count": r'{{ printf "%.0f" . | reReplaceAll `^(\d{0,2})((\d{3})*)$` "$1,$2" | reReplaceAll `\d{3}` "$0,"'
    ' | reReplaceAll "^,|,$" "" }}',
    "number": r'{{ printf "%.1f" . | reReplaceAll `(\d)(\d{3}\.)` "$1,$2" }}',
    "percent": _first_of(("ge . 0.095", _scaled("* 100", "%.0f%%")), otherwise=_scaled("* 100", "%.2g%%")),
    "bytes": _first_of(
        *(
            (f"ge . {1024**power}.0", _scaled(f"/ 1024^{power}", f"%.1f {unit}"))
            for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB"))
        ),
        otherwise='{{ printf "%.0f B" . }}',
    ),
    "duration": _first_of(
        *(
            (f"ge . {2 * size}.0", _scaled(f"/ {size}", f"%.0f {unit}"))
            for size, unit in ((86400, "d"), (3600, "h"), (60, "min"))
        ),
        otherwise='{{ printf "%.0f s" . }}',
    ),
}
_QUOTING: Mapping[str, str] = {"": "", "sql": """ | reReplaceAll "'" "''" | printf "'%s'\""""}


def description(check: Check, settings: RuleSettings) -> str:
    """What is wrong and what it costs on one line, as `shardwatch check` words it, and the next step on another."""
    numbers = [(name, spec) for sentence in check.says for _, name, spec in pieces(sentence) if spec in _UNITS]
    units = dict.fromkeys(unit for _, unit in numbers)
    lines = [f'{{{{ define "{unit}" }}}}{_UNITS[unit]}{{{{ end -}}}}' for unit in units]
    lines.append('{{ $words := $labels }}{{ $gap := "" -}}')
    if isinstance(check, LongRangeCheck):
        fix = _text(check, check.fix)
    else:
        lines += _look_up(check, list(dict.fromkeys(name for name, _ in numbers)), settings.selector)
        fix = f"{{{{ or $words.fix {quoted(NO_DETAILS)} }}}}"
    lines += [_sentence(check, sentence) for sentence in check.says]
    return "\n".join([*lines, f'{{{{ "\\n" }}}}{FIX}{fix}'])


def _look_up(check: Check, figures: list[str], selector: str) -> list[str]:
    """Sets $words and the figures from the finding, or from its last samples while the alert is kept without one."""
    key = ", ".join(filter(None, (f'check="{check.name}", severity="{check.severity}"', selector)))
    lines = [
        f"{{{{ $key := {quoted(key)} -}}}}",
        '{{ range $name, $text := $labels }}{{ $key = printf "%s, %s=%q" $key $name $text }}{{ end -}}',
        '{{ $form := "shardwatch_finding_%s{%s}" }}{{ $found := printf $form "info" $key | query -}}',
        *(
            f'{{{{ if not $found }}}}{{{{ $form = "last_over_time(shardwatch_finding_%s{{%s}}[{window}])" }}}}'
            '{{ $found = printf $form "info" $key | query }}{{ end -}}'
            for window in ("10m", "1d")
        ),
        "{{ with $found }}{{ $words = (first .).Labels }}{{ end -}}",
    ]
    if figures:
        lines += [
            "".join(f'{{{{ $n_{name} := "" }}}}' for name in figures)
            + '{{ range printf $form "figure" $key | query -}}',
            *(f'{{{{ if eq .Labels.figure "{name}" }}}}{{{{ $n_{name} = . }}}}{{{{ end -}}}}' for name in figures),
            "{{ end -}}",
        ]
    return lines


def _sentence(check: Check, sentence: str) -> str:
    needs = dict.fromkeys(
        f"$n_{name}" if spec in _UNITS else f"$words.{name}"
        for _, name, spec in pieces(sentence)
        if name and not (spec in _UNITS and isinstance(check, LongRangeCheck))
    )
    text = f'{{{{ $gap }}}}{_text(check, sentence)}{{{{ $gap = " " '
    return f"{{{{ if and {' '.join(needs)} }}}}{text}}}}}{{{{ end -}}}}" if needs else f"{text}-}}}}"


def _text(check: Check, sentence: str) -> str:
    parts = []
    for literal, name, spec in pieces(sentence):
        parts.append(f"{{{{ {quoted(literal)} }}}}" if "{" in literal else literal)
        if spec in _UNITS:
            number = "$value" if isinstance(check, LongRangeCheck) else f"(value $n_{name})"
            parts.append(f'{{{{ template "{spec}" {number} }}}}')
        elif name:
            parts.append(f"{{{{ $words.{name}{_QUOTING[spec]} }}}}")
    return "".join(parts)
