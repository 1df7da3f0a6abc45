"""Every command that we advise on Picodata. SQL runs as admin, and Lua in `picodata admin`, after \\lua.

The console runs nothing until it sees a semicolon, and cuts its input at each, so a command has one, at its end.
"""

from shardwatch.advice import Command

# These only look.

SHOW_MEMBERS = Command(
    "show_members",
    "sql",
    "SELECT name, uuid, current_state, target_state, target_state_reason, failure_domain FROM _pico_instance "
    "WHERE replicaset_name = {replicaset:sql};",
)
SHOW_REPLICASETS = Command(
    "show_replicasets",
    "sql",
    "SELECT name, current_master_name, target_master_name, state, weight, weight_origin FROM _pico_replicaset;",
)
SHOW_PENDING = Command("show_pending", "sql", "SELECT * FROM _pico_property WHERE \"key\" LIKE 'pending%';")
SHOW_UPGRADE_STEPS = Command(
    "show_upgrade_steps",
    "sql",
    "SELECT id, status, status_description FROM _pico_governor_queue WHERE status <> 'done';",
)
SHOW_VOTERS = Command(
    "show_voters",
    "lua",
    "require('fun').iter(box.space._raft_state:get('voters').value)"
    ":map(function(id) return box.space._pico_instance.index._pico_instance_raft_id:get(id).name end):totable();",
)
SHOW_LINKS = Command("show_links", "lua", "box.info.replication;")
SHOW_MEMORY = Command("show_memory", "lua", "box.slab.info();")
SHOW_REBALANCER = Command(
    "show_rebalancer",
    "lua",
    "local s = require('vshard').storage return {{runs_here = s.internal.rebalancer_fiber ~= nil, "
    "enabled = s.internal.is_rebalancer_active, state = s.info({{with_services = true}}).services.rebalancer}};",
)
LIST_BUCKETS = Command(
    "list_buckets",
    "lua",
    "local ranges = {{}} for _, bucket in box.space._bucket:pairs() do local last = ranges[#ranges] "
    "if last and last[2] == bucket.id - 1 then last[2] = bucket.id else ranges[#ranges + 1] = {{bucket.id, bucket.id}} "
    "end end return require('json').encode(ranges);",
)
# A table whose primary key begins with bucket_id has no index of that name.
COUNT_BUCKET_ROWS = Command(
    "count_bucket_rows",
    "lua",
    "local rows = {{}} for _, t in box.space._pico_table:pairs() do local space = box.space[t.id] "
    "if space and t.distribution.ShardedImplicitly then "
    "rows[t.name] = (space.index.bucket_id or space.index[0]):count({bucket:integer}) end end return rows;",
)

# These change the cluster, and lose nothing.

RECONFIGURE_REPLICASET = Command(
    "reconfigure_replicaset",
    "sql",
    "UPDATE _pico_replicaset SET target_config_version = target_config_version + 1 WHERE name = {replicaset:sql};",
)
SET_WEIGHT = Command(
    "set_weight",
    "sql",
    "UPDATE _pico_replicaset SET weight = {weight:integer}, weight_origin = 'user' WHERE name = {replicaset:sql};",
)
ZERO_WEIGHT = Command("zero_weight", "sql", SET_WEIGHT.template.replace("{weight:integer}", "0"))
APPLY_WEIGHTS = Command(
    "apply_weights", "sql", "UPDATE _pico_tier SET target_vshard_config_version = target_vshard_config_version + 1;"
)
WAKE_REBALANCER = Command("wake_rebalancer", "lua", "require('vshard').storage.rebalancer_wakeup();")
ENABLE_REBALANCER = Command(
    "enable_rebalancer", "lua", "local s = require('vshard').storage s.rebalancer_enable() s.rebalancer_wakeup();"
)
CLEAR_ROUTES = Command("clear_routes", "lua", "pico.router[{tier:lua}]:_route_map_clear();")
RAISE_MEMORY = Command("raise_memory", "lua", "box.cfg{{memtx_memory = math.ceil(box.cfg.memtx_memory * 1.5)}};")
UNLOCK_USER = Command("unlock_user", "sql", "ALTER USER {user:name} WITH LOGIN;")
UNPROTECT_BUCKETS = Command(
    "unprotect_buckets", "lua", "require('vshard').storage.internal.is_bucket_protected = false;"
)
PROTECT_BUCKETS = Command("protect_buckets", "lua", "require('vshard').storage.internal.is_bucket_protected = true;")

# These can lose data in the wrong state.

# Without --force, Picodata refuses to expel a master, and so the last member of a replicaset.
EXPEL = Command(
    "expel",
    "shell",
    "picodata expel {uuid:shell} --peer admin@{iproto_address:shell} --password-file {password_file:shell}",
    destroys_data=True,
)
# Only for a replicaset that runs and has been drained.
EXPEL_BY_FORCE = Command("expel_by_force", "shell", f"{EXPEL.template} --force", destroys_data=True)
CREATE_BUCKET = Command(
    "create_bucket", "lua", "require('vshard').storage.bucket_force_create({bucket:integer});", destroys_data=True
)
DROP_BUCKET = Command(
    "drop_bucket", "lua", "require('vshard').storage.bucket_force_drop({bucket:integer});", destroys_data=True
)
