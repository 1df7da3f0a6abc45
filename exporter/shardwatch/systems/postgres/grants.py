"""The set-up of the monitoring role."""


def grants(user: str) -> str:
    role = '"' + user.replace('"', '""') + '"'
    return f"""\
-- Run as a superuser, with psql. On Citus, run it on the coordinator, which copies the role to the workers.
-- Otherwise run it on every primary. pg_monitor reads statistics and settings, and no table's rows.
CREATE ROLE {role} LOGIN IN ROLE pg_monitor;
\\password {role}
-- shardwatch connects to every server itself, so pg_hba.conf must let the role in on each, standbys too.
"""
