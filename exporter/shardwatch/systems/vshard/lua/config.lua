-- A sharding config without its passwords.
local function describe_config(cfg)
    local replicasets, in_order = map(), {}
    for _, id in ipairs(sorted_keys(cfg.sharding)) do
        local replicaset, members = cfg.sharding[id], map()
        local weight, lock = replicaset.weight or 1, replicaset.lock == true
        table.insert(in_order, {id, weight, lock})
        for _, key in ipairs(sorted_keys(replicaset.replicas)) do
            local replica = replicaset.replicas[key]
            local uri = require('uri').parse(type(replica.uri) == 'table' and replica.uri.uri or replica.uri) or {}
            members[key] = {host = uri.host, port = uri.service, name = replica.name, master = replica.master == true}
            table.insert(in_order, {key, uri.host or '', uri.service or '', replica.name or '', replica.master == true})
        end
        replicasets[id] = {weight = weight, lock = lock, members = members}
    end
    local threshold = cfg.rebalancer_disbalance_threshold
    return {
        digest = md5({in_order, cfg.bucket_count, cfg.shard_index or '', threshold or ''}),
        replicasets = replicasets, bucket_count = cfg.bucket_count, shard_index = cfg.shard_index,
        disbalance_threshold = threshold,
    }
end

-- vshard makes a new table for each config that it is given, so each is digested once.
local config_digests = setmetatable({}, {__mode = 'k'})
local function config_digest(cfg)
    config_digests[cfg] = config_digests[cfg] or describe_config(cfg).digest
    return config_digests[cfg]
end

-- Cartridge knows what vshard does not: the names of things, and where the routers are.
local function add_cartridge_names(config, topology)
    local function alias(uri)
        local member = package.loaded.membership.get_member(uri)
        return member and member.payload and member.payload.alias
    end
    config.routers = map()
    for uuid, server in pairs(topology.servers) do
        if type(server) == 'table' and not server.disabled then
            local declared = topology.replicasets[server.replicaset_uuid]
            local sharded = config.replicasets[server.replicaset_uuid]
            if sharded and sharded.members[uuid] then
                config.group = declared.vshard_group
                sharded.name, sharded.all_writable = declared.alias, declared.all_rw
                sharded.members[uuid].name = alias(server.uri)
            end
            if declared.roles['vshard-router'] or declared.roles['crud-router'] then
                local uri = require('uri').parse(server.uri)
                config.routers[uuid] = {
                    host = uri.host, port = uri.service, name = alias(server.uri), replicaset = declared.alias,
                }
            end
        end
    end
end

local function config(router_name)
    local router = routers()[router_name or '']
    local described = describe_config(router and router.current_cfg or storage_config())
    if cartridge_topology() then add_cartridge_names(described, cartridge_topology()) end
    return described
end
