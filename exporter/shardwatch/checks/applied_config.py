"""Has each instance applied the config that it was given?"""

from shardwatch.checks.catalogue import Severity, Unit, View, check, minutes
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import INSTANCE
from shardwatch.model import Feature, Instance


@check(
    "ConfigNotApplied",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.FLAG,
    metric="instance_config_not_applied",
    needs=Feature.ROUTER_LINKS,
    summary="An instance has not applied all of its config",
    says=(
        "{instance_name} has not applied all of its config: {why}.",
        "It may miss a new master or a new grant, and may not come back from a restart.",
    ),
    fix="Read the log of {instance_name}, correct the config and apply it again. Do not restart it first.",
)
def config_not_applied(instance: Instance, view: View) -> Result:
    """1 if Tarantool has alerts about its config, or Cartridge has failed to apply one."""
    if instance.config_trouble is None:
        unread = instance.read_only is None and instance.subject in view.open
        return Unknown(view.cluster.why_unknown("details")) if unread else NOT_APPLICABLE
    return Measure(1, {"why": instance.config_trouble}) if instance.config_trouble else WELL
