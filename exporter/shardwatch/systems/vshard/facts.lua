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
end
