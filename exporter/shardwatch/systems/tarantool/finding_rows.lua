-- Steps that find misplaced rows, and foresee what their owner would make of them. None of them writes.
local LONGEST_TEXT = 300

function steps.uuid()
    return box.info.uuid
end

-- The buckets that have rows here, and of which this storage has no record.
function steps.foreign_buckets(name, bucket_count)
    local buckets, pace, bucket = {}, pacer(), 0
    local sharded = box.space[name] and open(name)
    while sharded do
        local row = sharded.index:select({bucket}, {iterator = 'GT', limit = 1})[1]
        bucket = row and row[sharded.bucket_field]
        if not bucket or bucket > bucket_count then break end
        if bucket % 1 == 0 and not box.space._bucket:get(bucket) then table.insert(buckets, bucket) end
        pace()
    end
    return buckets
end

-- A shard index cannot be entered in the middle of a bucket, so the place is kept in the session.
function steps.start_reading(name, buckets)
    box.session.storage.shardwatch_cursor = {sharded = open(name), buckets = buckets, done = 0}
    return true
end

local function next_row(cursor)
    while cursor.done < #cursor.buckets do
        if not cursor.next then
            cursor.next, cursor.param, cursor.state = cursor.sharded.index:pairs({cursor.buckets[cursor.done + 1]})
        end
        local state, row = cursor.next(cursor.param, cursor.state)
        if state then return row end
        cursor.done, cursor.next = cursor.done + 1, nil
    end
end

function steps.read(most_rows, most_bytes)
    local cursor = box.session.storage.shardwatch_cursor or error('the connection was cut', 0)
    local began, rows, keys, bytes = clock.thread(), {}, {}, 0
    for place = 1, most_rows do
        local row = bytes < most_bytes and next_row(cursor)
        if not row then break end
        rows[place], keys[place] = msgpack.encode(row), msgpack.encode(cursor.sharded.key_of(row))
        bytes = bytes + #rows[place]
    end
    return {rows = pack(rows), keys = pack(keys), buckets_done = cursor.done, seconds = clock.thread() - began}
end

-- For each key, its row if that is misplaced here, or else an empty string.
function steps.fetch_misplaced(name, packed_keys)
    local sharded, rows, pace = box.space[name] and open(name), {}, pacer()
    for place, key in ipairs(unpack_strings(packed_keys)) do
        local row = sharded and sharded.space:get(tuple_of(key))
        rows[place] = row and not box.space._bucket:get(row[sharded.bucket_field]) and msgpack.encode(row) or ''
        pace()
    end
    return pack(rows)
end

-- What becomes of a row that is offered to its owner. These letters are the values of `Outcome` in finding_rows.py.
local MOVED, IDENTICAL, DIFFERS, DELETED, BLOCKED, OWNER_KEPT, REPLACED = 'm', 'i', 'd', 'x', 'b', 'k', 'r'

local function has_note(prefix)
    local note = box.space._schema:select({prefix}, {iterator = 'GE', limit = 1})[1]
    return note ~= nil and note[1]:startswith(prefix)
end

-- A note of this name says that the owner once had the key, so its absence is a delete.
local function delivered_note(space, key_bytes)
    return ('shardwatch.delivered.%d.%s'):format(space.id, key_bytes:hex())
end

local function open_as_owner(name)
    local sharded = open(name)
    sharded.has_notes, sharded.unique = has_note(delivered_note(sharded.space, '')), {}
    for id, index in pairs(sharded.space.index) do
        -- A functional or multikey index has no key_def. Only an insert shows whether it objects.
        if type(id) == 'number' and id > 0 and index.unique and not index.func then
            local made, key = pcall(key_def.new, index.parts)
            if made then table.insert(sharded.unique, {index = index, key = key}) end
        end
    end
    return sharded
end

-- The outcome, the owner's row that stands in the way, and the reason if it is BLOCKED.
local function foresee(sharded, row, bytes)
    local key = sharded.key_of(row)
    local twin = sharded.space:get(key)
    if twin and msgpack.encode(twin) == bytes then return IDENTICAL, twin end
    if twin and twin[sharded.bucket_field] == row[sharded.bucket_field] then return DIFFERS, twin end
    if twin then return BLOCKED, twin, 'a row of another bucket has its primary key' end
    if sharded.has_notes and box.space._schema:get(delivered_note(sharded.space, msgpack.encode(key))) then
        return DELETED
    end
    for _, unique in ipairs(sharded.unique) do
        local value = unique.key:extract_key(row)
        local other = not has_null(value, #unique.index.parts) and unique.index:get(value)
        if other then return BLOCKED, other, 'it would break the unique index ' .. unique.index.name end
    end
    return MOVED
end

local function shown(tuple)
    local text = tuple and tostring(tuple) or ''
    return #text > LONGEST_TEXT and text:sub(1, LONGEST_TEXT) .. '...' or text
end

local function conflict(sharded, place, row, other, why)
    local key = tuple_of(msgpack.encode(sharded.key_of(row)))
    return {place = place, key = shown(key), row = shown(row), other = shown(other), why = why}
end

-- What would become of these rows, with the owner's copy of each twin that differs.
function steps.foresee(name, packed_rows)
    local sharded, outcomes, conflicts, twins = open_as_owner(name), {}, {}, {}
    local began = clock.thread()
    for place, bytes in ipairs(unpack_strings(packed_rows)) do
        local row = tuple_of(bytes)
        local outcome, other, why = foresee(sharded, row, bytes)
        outcomes[place], twins[place] = outcome, outcome == DIFFERS and msgpack.encode(other) or ''
        if outcome ~= MOVED then table.insert(conflicts, conflict(sharded, place, row, other, why)) end
    end
    return {outcomes = table.concat(outcomes), conflicts = conflicts, twins = pack(twins), seconds = clock.thread() - began}
end
