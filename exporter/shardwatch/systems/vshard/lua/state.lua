-- Routers call every storage every few seconds, so a storage that only we call has no router.
local other_calls, last_called
local function calls()
    local others, now = box.stat().CALL.total - own_calls, require('clock').monotonic()
    if others ~= other_calls then other_calls, last_called = others, now end
    return {total = math.max(others, 0) + box.stat().EVAL.total, quiet_seconds = now - last_called}
end

-- Requests in progress, but no more than the writes that are neither logged nor failed: a queue's consumers wait too.
local last_lsn, last_unlogged, unfinished = nil, nil, 0
local function waiting_writes(stat)
    local begun = stat.INSERT.total + stat.REPLACE.total + stat.UPDATE.total + stat.UPSERT.total + stat.DELETE.total
    local unlogged = begun - stat.ERROR.total - box.info.lsn
    -- A write that changes nothing is never logged, so the count starts again whenever the log moves.
    unfinished = (box.info.lsn == last_lsn and unfinished or 0) + unlogged - (last_unlogged or unlogged)
    last_lsn, last_unlogged = box.info.lsn, unlogged
    local requests = box.stat.net().REQUESTS
    return requests and math.max(math.min(requests.current - 1, unfinished), 0)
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

-- In vshard 0.1.42, info() of a disabled storage or router makes it serve requests again, while it still says that it
-- is disabled. So each is first tried with a call that it refuses as it would any request, and is then left alone.
local function info_of(any_request, info)
    if not pcall(any_request) then return {replicasets = {}, is_enabled = false} end
    local answered, state = pcall(info, {with_services = true})
    state = answered and state or {replicasets = {}}
    state.alerts, state.is_enabled = nil, true
    return state
end

local function storage_state()
    if not storage_config() then return nil end
    local storage = vshard_module().storage
    local state = info_of(storage.buckets_count, storage.info)
    -- The config has the list of replicasets, so only those to which there is a connection are worth sending.
    for id, replicaset in pairs(state.replicasets) do
        if type(replicaset.master) ~= 'table' or not replicaset.master.state then state.replicasets[id] = nil end
    end
    state.config = config_digest(storage_config())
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
            local state = info_of(function() router:bucket_count() end, function(opts) return router:info(opts) end)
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
        info = box.info(), slab = box.slab.info(), stat = stat, calls = calls(), waiting = waiting_writes(stat),
        storage = storage_state(), routers = router_states(), versions = versions, settings = settings,
        schema_version = schema_version(),
        -- Tarantool 2.6 does not have this in box.info.
        synchro_quorum = tonumber(box.cfg.replication_synchro_quorum),
        cartridge_state = applier and (applier.get_state()),
    }
end
