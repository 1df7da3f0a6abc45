-- The monitoring user for shardwatch. It can read no row of your data, and can change nothing.
-- Put a password below, and run this as admin on every router and on the master of every replicaset.
-- It is safe to run again. A user who already exists keeps the old password.
do
    local user, password = 'monitor', ''

    if not box.schema.user.exists(user) then
        assert(password ~= '', 'put a password in the script first')
        box.schema.user.create(user, {password = password})
    end
    local function grant(right, kind, name)
        box.schema.user.grant(user, right, kind, name, {if_not_exists = true})
    end

    -- On a restart, vshard drops each function whose name starts with "vshard" and is not its own. Hence "_G.".
    for _, name in ipairs({
        'box.info', 'box.slab.info', 'box.stat',
        '_G.vshard.storage.info', '_G.vshard.router.info', '_G.vshard.router.bucket_count',
    }) do
        box.schema.func.create(name, {if_not_exists = true})
        grant('execute', 'function', name)
    end

    -- Bucket ids, and the definitions of spaces and indexes.
    for _, name in ipairs({'_bucket', '_space', '_index', '_ddl_sharding_key'}) do
        if box.space[name] then grant('read', 'space', name) end
    end

    -- Weights, members and sizes. It runs with the rights of admin, so that the user needs none on your spaces.
    local body = [[
function(wanted)
    -- What no stock call tells: the sharding config without its passwords, and the size of each space.
    wanted = type(wanted) == 'table' and wanted or {}
    local function map() return setmetatable({}, {__serialize = 'map'}) end
    local facts = {replicasets = map(), spaces = map()}

    local vshard = package.loaded['vshard-ee'] or package.loaded.vshard
    local router = vshard and vshard.router.internal.static_router
    local cfg = vshard and vshard.storage.internal.current_cfg or router and router.current_cfg
    if cfg then
        facts.vshard_version = vshard._VERSION
        facts.bucket_count = cfg.bucket_count
        facts.shard_index = cfg.shard_index
        facts.disbalance_threshold = cfg.rebalancer_disbalance_threshold
        facts.disabled = vshard.storage.internal.is_enabled == false or nil
    end

    if cfg and wanted.replicasets ~= false then
        for id, replicaset in pairs(cfg.sharding) do
            local members = map()
            for key, replica in pairs(replicaset.replicas) do
                local uri = require('uri').parse(replica.uri) or {}
                members[key] = {host = uri.host, port = uri.service, name = replica.name, master = replica.master}
            end
            facts.replicasets[id] = {weight = replicaset.weight or 1, lock = replicaset.lock == true, members = members}
        end
    end

    if wanted.spaces ~= false then
        for id, space in pairs(box.space) do
            -- A view has no index, and no size.
            if type(id) == 'number' and id > box.schema.SYSTEM_ID_MAX and space.index[0] then
                local index_bsize = map()
                for key, index in pairs(space.index) do
                    if type(key) == 'number' then index_bsize[index.name] = index:bsize() end
                end
                facts.spaces[space.name] = {
                    engine = space.engine, len = space:len(), bsize = space:bsize(), index_bsize = index_bsize,
                }
            end
        end
    end
    return facts
end]]
    local old = box.space._func.index.name:get('exporter_facts')
    if old and old.body ~= body then box.schema.func.drop('exporter_facts') end
    box.schema.func.create('exporter_facts', {body = body, setuid = true, if_not_exists = true})
    grant('execute', 'function', 'exporter_facts')
end
