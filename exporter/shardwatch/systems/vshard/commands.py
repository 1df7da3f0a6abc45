"""Every command that we tell a vshard operator to run. The Lua is for an instance's console.

None needs a global variable `vshard`, which Cartridge's routers lack.
"""

from shardwatch.advice import Command

_STORAGE = "require('vshard').storage"
# A tier is named after its router, unless that is the default one.
_ROUTER = "(require('vshard').router.internal.routers[{tier:lua}] or require('vshard').router.static)"
_SHARD_INDEX = f"{_STORAGE}.internal.current_cfg.shard_index"

GRANTS = Command("grants", "shell", "shardwatch grants vshard")

# These only look.
SHOW_ROLE = Command("show_role", "lua", "box.info.status, box.info.ro, box.info.ro_reason")
SHOW_LINKS = Command("show_links", "lua", "box.info.replication")
SHOW_ROUTER = Command("show_router", "lua", f"{_ROUTER}:info()")
SHOW_STORAGE = Command("show_storage", "lua", f"{_STORAGE}.info({{{{with_services = true}}}})")
SHOW_CARTRIDGE_STATE = Command("show_cartridge_state", "lua", "require('cartridge.confapplier').get_state()")
SHOW_BUCKET = Command(
    "show_bucket",
    "lua",
    "do local id, rows = tonumber({bucket:lua}), {{}}\n"
    f"for _, space in pairs({_STORAGE}.sharded_spaces()) do\n"
    f"    rows[space.name] = space.index[{_SHARD_INDEX}]:count(id)\n"
    "end\n"
    "return box.space._bucket:get(id) or 'no bucket', rows end",
)
SHOW_BUCKET_REFS = Command("show_bucket_refs", "lua", f"{_STORAGE}.buckets_info(tonumber({{bucket:lua}}))")

# These change something, and lose nothing.
MAKE_READ_ONLY = Command("make_read_only", "lua", "box.cfg{{read_only = true}}")
RECONNECT = Command(
    "reconnect",
    "lua",
    "do local peers = box.cfg.replication; box.cfg{{replication = {{}}}}; box.cfg{{replication = peers}} end",
)
CLAIM_QUEUE = Command("claim_queue", "lua", "box.ctl.promote()")
RAISE_MEMORY = Command("raise_memory", "lua", "box.cfg{{memtx_memory = math.floor(box.cfg.memtx_memory * 1.5)}}")
ENABLE_STORAGE = Command("enable_storage", "lua", f"{_STORAGE}.enable()")
ENABLE_ROUTER = Command("enable_router", "lua", f"{_ROUTER}:enable()")
WAKE_DISCOVERY = Command("wake_discovery", "lua", f"{_ROUTER}:discovery_wakeup()")
BOOTSTRAP = Command("bootstrap", "lua", f"{_ROUTER}:bootstrap()")
BOOTSTRAP_CARTRIDGE = Command("bootstrap_cartridge", "lua", "require('cartridge').admin_bootstrap_vshard()")
ENABLE_REBALANCER = Command("enable_rebalancer", "lua", f"{_STORAGE}.rebalancer_enable()")
WAKE_REBALANCER = Command("wake_rebalancer", "lua", f"{_STORAGE}.rebalancer_wakeup()")
UNPIN_BUCKETS = Command(
    "unpin_buckets",
    "lua",
    "for _, bucket in ipairs(box.space._bucket.index.status:select('pinned')) do "
    f"assert({_STORAGE}.bucket_unpin(bucket.id)) end",
)
CREATE_SHARD_INDEX = Command(
    "create_shard_index",
    "lua",
    f"box.space[{{table:lua}}]:create_index({_SHARD_INDEX}, {{{{parts = {{{{'bucket_id'}}}}, unique = false}}}})",
)

# A bucket that is created while another replicaset has it is doubled, and one of the copies has to go.
CREATE_BUCKET = Command(
    "create_bucket", "lua", f"{_STORAGE}.bucket_force_create(tonumber({{bucket:lua}}))", destroys_data=True
)
# vshard refuses bucket_force_drop for an active bucket, so the copy is taken through the states of a move.
RETIRE_BUCKET = Command(
    "retire_bucket",
    "lua",
    "do local id = tonumber({bucket:lua})\n"
    f"for _, space in pairs({_STORAGE}.sharded_spaces()) do\n"
    f"    assert(space.index[{_SHARD_INDEX}]:count(id) == 0, 'this copy has rows')\n"
    "end\n"
    "local old = box.space._bucket:get(id).opts\n"
    "local opts = {{generation = (old and old.generation or 0) + 1}}\n"
    "box.atomic(function()\n"
    "    box.space._bucket:replace({{id, 'sending', box.NULL, opts}})\n"
    "    box.space._bucket:replace({{id, 'sent', box.NULL, opts}})\n"
    "end) end",
    destroys_data=True,
)
