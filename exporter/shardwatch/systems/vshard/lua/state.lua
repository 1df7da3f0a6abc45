-- Routers call every storage every few seconds, so a storage that only we call has no router.
local other_calls, last_called
local function calls()
    local others, now = box.stat().CALL.total - own_calls, require('clock').monotonic()
    if others ~= other_calls then other_calls, last_called = others, now end
    return {total = math.max(others, 0) + box.stat().EVAL.total, quiet_seconds = now - last_called}
end

-- Vinyl makes writers wait while its memory is full, and frees it by a dump to disk.
local dumps, failures_at_last_dump = nil, 0
local function vinyl()
    local stat = box.stat.vinyl()
    if dumps and dumps ~= stat.scheduler.dump_count then failures_at_last_dump = stat.scheduler.tasks_failed end
    dumps = stat.scheduler.dump_count
    local failures = stat.scheduler.tasks_failed - failures_at_last_dump
    return {used = stat.memory.level0, quota = box.cfg.vinyl_memory, failures = failures}
end

local function storage_state()
    if not storage_config() then return nil end
    local storage = vshard_module().storage
    -- Before vshard 0.1.40, a storage that is disabled refuses this call too.
    local answered, info = pcall(storage.info, {with_services = true})
    local state = answered and info or {replicasets = {}}
    -- The config has the list of replicasets, so only those to which there is a connection are worth sending.
    for id, replicaset in pairs(state.replicasets) do
        if type(replicaset.master) ~= 'table' or not replicaset.master.state then state.replicasets[id] = nil end
    end
    state.alerts = nil
    state.config = config_digest(storage_config())
    state.is_enabled = storage.internal.is_enabled
    state.rebalancer_enabled = storage.internal.is_rebalancer_active
    state.bucket_generation = storage.internal.bucket_generation
    state.vinyl, state.serves_crud = vinyl(), rawget(_G, '_crud') ~= nil
    state.bucket_space = box.space._bucket and box.space._bucket.id
    return state
end

local function router_states()
    local states = map()
    for name, router in pairs(routers()) do
        if router.current_cfg then
            local answered, info = pcall(router.info, router, {with_services = true})
            local state = answered and info or {replicasets = {}, is_enabled = false}
            state.alerts = nil
            state.config = config_digest(router.current_cfg)
            state.bucket_count, state.discovery_mode = router.total_bucket_count, router.discovery_mode
            states[name] = state
        end
    end
    return states
end

local function state()
    local versions, settings = map({vshard = vshard_module() and vshard_module()._VERSION}), map()
    for _, name in ipairs({'crud', 'ddl', 'cartridge'}) do
        local module = package.loaded[name]
        versions[name] = type(module) == 'table' and (rawget(module, '_VERSION') or rawget(module, 'VERSION')) or nil
    end
    for _, name in ipairs({'memtx_max_tuple_size', 'vinyl_max_tuple_size', 'memtx_use_mvcc_engine', 'wal_mode'}) do
        settings[name] = tostring(box.cfg[name])
    end
    local applier, stat = package.loaded['cartridge.confapplier'], box.stat()
    stat.SELECT.total = math.max(stat.SELECT.total - own_selects, 0)
    return {
        info = box.info(), slab = box.slab.info(), stat = stat, calls = calls(),
        storage = storage_state(), routers = router_states(), versions = versions, settings = settings,
        -- Tarantool 2.6 has neither of these in box.info.
        schema_version = box.info.schema_version or box.internal.schema_version(),
        synchro_quorum = tonumber(box.cfg.replication_synchro_quorum),
        cartridge_state = applier and (applier.get_state()),
    }
end
