"""The set-up of the monitoring role."""

from shardwatch.text.quoting import sql_name, sql_text


def grants(user: str) -> str:
    role, name = sql_name(user), sql_text(user)
    return f"""\
-- Run as a superuser, with psql, in the database that is watched. On Citus, run it on the coordinator, which copies
-- the role to the workers. Otherwise run it on every primary. It can be run again.
-- pg_monitor reads statistics and settings, and no table's rows.
SELECT NOT EXISTS (SELECT FROM pg_roles WHERE rolname = {name}) AS is_new \\gset
\\if :is_new
CREATE ROLE {role} LOGIN IN ROLE pg_monitor;
\\password {role}
\\else
GRANT pg_monitor TO {role};
\\endif
-- To warn before a sequence runs out, it reads their last values: of those that exist, and of those that you or the
-- present owners of sequences create later.
SELECT format('GRANT SELECT ON SEQUENCE %s TO %I', oid::regclass, {name})
FROM pg_class WHERE relkind = 'S' AND relpersistence <> 't' AND relnamespace <> 'pg_catalog'::regnamespace
AND oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e') \\gexec
SELECT format('ALTER DEFAULT PRIVILEGES FOR ROLE %I GRANT SELECT ON SEQUENCES TO %I', rolname, {name})
FROM pg_roles WHERE rolname = current_user OR oid IN (SELECT relowner FROM pg_class WHERE relkind = 'S') \\gexec
-- shardwatch connects to every server itself, so pg_hba.conf must let the role in on each, standbys too.
"""
