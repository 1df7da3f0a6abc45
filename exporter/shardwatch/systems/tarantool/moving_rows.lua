-- Steps that write. They follow rows.lua and finding_rows.lua in one chunk, and use their functions.
--
-- With each batch, the owner stores a receipt in _schema. It is replicated with the rows, so after a kill or a failover
-- it tells a row that never arrived from one that arrived and was then deleted.
local HOLD = '__shardwatch_repair'
local RECEIPT, RECEIPT_FORMAT = 'shardwatch.receipt.', 1
local REF_SECONDS = 365 * 86400 -- vshard drops a reference when its session ends
local SECONDS_FOR_AN_EARLIER_RUN, SECONDS_FOR_REPLICAS = 5, 30
local TRIES_AFTER_A_CONFLICT = 20
local DIGEST_BYTES = 12

local function is_over(hold)
    return hold == nil or (hold.steps_running == 0 and not box.session.exists(hold.session))
end

-- Keeps buckets from leaving or arriving, and other repairs away, for as long as this session lasts.
function steps.hold(run, replicas)
    if box.info.ro then error('it is read-only', 0) end
    if box.cfg.wal_mode == 'none' then error('it keeps no write-ahead log, so a moved row would not be safe', 0) end
    if not wait_until(function() return is_over(rawget(_G, HOLD)) end, SECONDS_FOR_AN_EARLIER_RUN) then
        error('another repair is at work on it', 0)
    end
    local by_status = box.space._bucket.index.status
    if by_status:count('active') + by_status:count('pinned') ~= box.space._bucket:len() then
        error('its buckets are moving', 0)
    end
    local hold = {run = run, session = box.session.id(), replicas = replicas, steps_running = 0}
    rawset(_G, HOLD, hold)
    local held, failure = vshard.storage._call('storage_ref', run, REF_SECONDS)
    if not held then error('its buckets cannot be held - ' .. tostring(failure and failure.message), 0) end
    -- If the client left while we waited, vshard has missed the end of the session.
    if not box.session.exists(box.session.id()) then vshard.storage._call('storage_unref', run) end
    hold.buckets = box.space._bucket:len()
    return true
end

local function replicas_have(position, uuids)
    local positions = {}
    for _, peer in pairs(box.info.replication) do
        positions[peer.uuid] = peer.downstream and peer.downstream.vclock
    end
    for _, uuid in ipairs(uuids) do
        if not has_reached(positions[uuid] or {}, position) then return false end
    end
    return true
end

-- Declares a step that runs only under its run's hold, and answers only when every replica has what it wrote.
-- So a request that a killed run left on its way can change nothing.
local function writing_step(name, step)
    steps[name] = function(run, ...)
        local hold = rawget(_G, HOLD)
        if not hold or hold.run ~= run or not box.session.exists(hold.session) then
            error('the hold on its buckets was lost', 0)
        end
        if box.info.ro then error('it is no longer the master', 0) end
        if box.space._bucket:len() ~= hold.buckets then error('its buckets were changed by hand', 0) end
        hold.steps_running = hold.steps_running + 1
        local done, result = pcall(step, ...)
        hold.steps_running = hold.steps_running - 1
        if not done then error(result, 0) end
        local position = vclock()
        if not wait_until(function() return replicas_have(position, hold.replicas) end, SECONDS_FOR_REPLICAS) then
            error('a replica has not confirmed the write', 0)
        end
        return result
    end
end

local function code_of(failure)
    return type(failure) == 'cdata' and failure.code or nil
end

local function atomically(write, after_a_conflict)
    for try = 1, TRIES_AFTER_A_CONFLICT do
        local done, result = pcall(box.atomic, write)
        if done then return result end
        if code_of(result) ~= box.error.TRANSACTION_CONFLICT then error(result, 0) end
        if after_a_conflict then after_a_conflict() end
        if try == TRIES_AFTER_A_CONFLICT then error(result, 0) end
    end
end

-- Errors that say nothing of the one row.
local FAILS_THE_BATCH = {
    [box.error.TRANSACTION_CONFLICT] = true, [box.error.MEMORY_ISSUE] = true, [box.error.READONLY] = true,
    [box.error.ACCESS_DENIED] = true,
}

-- Returns why the row was not stored, or nil. `method` is 'insert' or 'replace'.
local function store(space, method, row, bytes, has_triggers)
    local savepoint = has_triggers and box.savepoint()
    local done, stored = pcall(space[method], space, row)
    if not done then
        if FAILS_THE_BATCH[code_of(stored)] or stored.type == 'OutOfMemory' then error(stored, 0) end
        return 'the owner refuses it: ' .. tostring(stored)
    end
    if savepoint and (stored == nil or msgpack.encode(stored) ~= bytes) then
        box.rollback_to_savepoint(savepoint)
        return 'a trigger on the owner would change it'
    end
end

-- As `foresee`, and does it. `replaceable` is the owner's copy as it stands in the journal.
local function offer(sharded, row, bytes, keep, replaceable)
    local space, has_triggers = sharded.space, sharded.has_triggers
    -- Most rows meet no obstacle, so the insert is tried first.
    if not sharded.has_notes and not store(space, 'insert', row, bytes, has_triggers) then return MOVED end
    local outcome, other, why = foresee(sharded, row, bytes)
    if (outcome == DIFFERS or outcome == DELETED) and keep == 'owner' then return OWNER_KEPT end
    if outcome == MOVED or (outcome == DELETED and keep == 'misplaced') then
        why = store(space, 'insert', row, bytes, has_triggers)
        return why and BLOCKED or MOVED, nil, why
    end
    if outcome == DIFFERS and keep == 'misplaced' and msgpack.encode(other) == replaceable then
        why = store(space, 'replace', row, bytes, has_triggers)
        return why and BLOCKED or REPLACED, other, why
    end
    return outcome, other, why
end

local function offer_all(sharded, batch, settled)
    local outcomes, conflicts = {}, {}
    for place, row in ipairs(batch.tuples) do
        local outcome, other, why
        if settled[place] then
            outcome, other, why = unpack(settled[place], 1, 3)
        else
            outcome, other, why = offer(sharded, row, batch.rows[place], batch.keep, batch.replaceable[place])
        end
        outcomes[place] = outcome
        if outcome == DIFFERS or outcome == DELETED or outcome == BLOCKED then
            table.insert(conflicts, conflict(sharded, place, row, other, why))
        end
    end
    return {outcomes = table.concat(outcomes), conflicts = conflicts}
end

local function write_receipt(receipt, outcomes, confirmed)
    box.space._schema:replace({
        RECEIPT .. receipt.id, RECEIPT_FORMAT, receipt.table, receipt.holder, receipt.keys, receipt.digests, outcomes,
        confirmed,
    })
end

local function read_receipt(tuple)
    if tuple[2] ~= RECEIPT_FORMAT then error('another release of shardwatch left a repair unfinished on it', 0) end
    return {
        id = tuple[1]:sub(#RECEIPT + 1), table = tuple[3], holder = tuple[4], keys = tuple[5], digests = tuple[6],
        outcomes = tuple[7], confirmed = tuple[8],
    }
end

local function deliver_to_memtx(sharded, receipt, batch)
    return atomically(function()
        local result = offer_all(sharded, batch, {})
        write_receipt(receipt, result.outcomes, true)
        return result
    end)
end

-- One transaction cannot use two engines. So another fiber writes the receipt just before the commit, and it is
-- confirmed just after.
local function deliver_to_vinyl(sharded, receipt, batch)
    -- Twins are judged outside the transaction, which every write of the application to one of them would abort.
    local settled = {}
    for place, row in ipairs(batch.tuples) do
        local outcome, other, why = foresee(sharded, row, batch.rows[place])
        local is_a_choice = outcome == DIFFERS or outcome == DELETED
        if is_a_choice and batch.keep == 'owner' then
            settled[place] = {OWNER_KEPT}
        elseif outcome ~= MOVED and not (is_a_choice and batch.keep == 'misplaced') then
            settled[place] = {outcome, other, why}
        end
    end
    sharded.has_notes = false
    local result = atomically(function()
        local offered = offer_all(sharded, batch, settled)
        local writer = fiber.new(write_receipt, receipt, offered.outcomes, false)
        writer:set_joinable(true)
        assert(writer:join())
        return offered
    end, function() box.space._schema:delete(RECEIPT .. receipt.id) end)
    write_receipt(receipt, result.outcomes, true)
    return result
end

local function tuples_of_own_buckets(sharded, rows)
    local tuples, checked = {}, nil
    for place, bytes in ipairs(rows) do
        tuples[place] = tuple_of(bytes)
        local bucket = tuples[place][sharded.bucket_field]
        if bucket ~= checked and not is_owned(box.space._bucket:get(bucket)) then
            error('it does not own bucket ' .. tostring(bucket), 0)
        end
        checked = bucket
    end
    return tuples
end

writing_step('deliver', function(receipt, packed_rows, keep, packed_replaceable)
    local began, sharded = clock.thread(), open_as_owner(receipt.table)
    sharded.has_triggers = #sharded.space:before_replace() > 0
    local batch = {rows = unpack_strings(packed_rows), keep = keep, replaceable = unpack_strings(packed_replaceable)}
    batch.tuples = tuples_of_own_buckets(sharded, batch.rows)
    local deliver = sharded.space.engine == 'vinyl' and deliver_to_vinyl or deliver_to_memtx
    local result = deliver(sharded, receipt, batch)
    result.seconds = clock.thread() - began
    return result
end)

-- Most batches meet no change, and memtx returns what it deletes, so nothing need be read first.
-- Returns false, with nothing deleted, if a copy had changed or was gone.
local function remove_all(sharded, keys, rows)
    local space = sharded.space
    -- A trigger must not see a delete that is then undone.
    if space.engine ~= 'memtx' or #space:on_replace() + #space:before_replace() > 0 then return false end
    local savepoint = box.savepoint()
    for place, key in ipairs(keys) do
        local deleted = space:delete(sharded.key_from(key))
        if not deleted or msgpack.encode(deleted) ~= rows[place] then
            box.rollback_to_savepoint(savepoint)
            return false
        end
    end
    return true
end

-- Deletes each copy that is still as it was read. Returns the places of those that changed, or were gone already.
writing_step('remove', function(name, packed_keys, packed_rows)
    local began, sharded = clock.thread(), open(name)
    local space, keys, rows = sharded.space, unpack_strings(packed_keys), unpack_strings(packed_rows)
    local result = atomically(function()
        local changed, gone = {}, {}
        if remove_all(sharded, keys, rows) then return {changed = changed, gone = gone} end
        for place, key_bytes in ipairs(keys) do
            local key = sharded.key_from(key_bytes)
            local row = space:get(key)
            if not row then
                table.insert(gone, place)
            elseif msgpack.encode(row) ~= rows[place] then
                table.insert(changed, place)
            else
                space:delete(key)
            end
        end
        return {changed = changed, gone = gone}
    end)
    result.seconds = clock.thread() - began
    return result
end)

-- Deletes those of these rows that we inserted and that nobody has written to since. Returns their places, as a set.
local function take_back(space, receipt, keys, places)
    local digests = unpack_strings(receipt.digests)
    return atomically(function()
        local taken = {}
        for _, place in ipairs(places) do
            local key = tuple_of(keys[place])
            local row = receipt.outcomes:sub(place, place) == MOVED and space:get(key)
            if row and digest.sha256(msgpack.encode(row)):sub(1, DIGEST_BYTES) == digests[place] then
                space:delete(key)
                taken[place] = true
            end
        end
        return taken
    end)
end

-- Ends a batch. The application wrote to the `outdated` rows on their holder while they moved, so our copies go.
-- The holder keeps the `staying` rows, which must not come back if the owner's copy is deleted.
writing_step('close', function(id, outdated, staying)
    local receipt = read_receipt(box.space._schema:get(RECEIPT .. id))
    local space = box.space[receipt.table]
    local keys = space and #outdated + #staying > 0 and unpack_strings(receipt.keys)
    local taken = keys and take_back(space, receipt, keys, outdated)
    return atomically(function()
        for _, place in ipairs(keys and staying or {}) do
            if not taken[place] then box.space._schema:replace({delivered_note(space, keys[place])}) end
        end
        box.space._schema:delete(RECEIPT .. id)
        return true
    end)
end)

local function notes_named(prefix, limit)
    local notes = {}
    for _, note in ipairs(box.space._schema:select({prefix}, {iterator = 'GE', limit = limit})) do
        if note[1]:startswith(prefix) then table.insert(notes, note) end
    end
    return notes
end

-- It only reads, but its answer too must wait for the replicas: copies will be deleted on the strength of it.
writing_step('receipts', function()
    local receipts = {}
    for place, note in ipairs(notes_named(RECEIPT)) do receipts[place] = read_receipt(note) end
    return receipts
end)

writing_step('forget_deliveries', function(name)
    local prefix = box.space[name] and delivered_note(box.space[name], '')
    while prefix and has_note(prefix) do
        atomically(function()
            for _, note in ipairs(notes_named(prefix, ROWS_BETWEEN_YIELDS)) do box.space._schema:delete(note[1]) end
        end)
    end
    return true
end)
