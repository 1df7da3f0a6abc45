-- The steps of an audit. None of them writes.
local MOST_SUSPECTS = 100000

local function describe_space(space)
    local layout = {}
    for _, field in ipairs(space:format()) do table.insert(layout, field.name) end
    for _, part in ipairs(space.index[0].parts) do table.insert(layout, part.fieldno .. ' ' .. part.type) end
    local truncated = box.space._truncate:get(space.id)
    return {
        name = space.name, id = space.id, truncations = truncated and truncated[2] or 0, layout = layout,
        rows = space.engine == 'memtx' and space:len() or nil, bytes = space.engine == 'memtx' and space:bsize() or nil,
        has_shard_index = shard_index(space) ~= nil,
    }
end

function steps.describe(names)
    local owned, spaces, pace = {}, {}, pacer()
    for _, bucket in box.space._bucket:pairs() do
        local run = owned[#owned]
        if is_owned(bucket) and run and run[2] == bucket.id - 1 then
            run[2] = bucket.id
        elseif is_owned(bucket) then
            table.insert(owned, {bucket.id, bucket.id})
        end
        pace()
    end
    for _, name in ipairs(names) do
        if box.space[name] then table.insert(spaces, describe_space(box.space[name])) end
        pace()
    end
    local replicaset_uuid = box.space._schema:get('replicaset_uuid') or box.space._schema:get('cluster')
    return {uuid = box.info.uuid, replicaset_uuid = replicaset_uuid[2], vclock = vclock(), owned = owned, spaces = spaces}
end

-- The function that crud and ddl would use for this space, or nil if the storage does not have it.
local function sharding_function(name, bucket_count)
    local registered = box.space._ddl_sharding_func and box.space._ddl_sharding_func:get(name) or {}
    if registered[3] ~= nil then return assert(loadstring('return ' .. registered[3]))() end
    local path = registered[2] ~= nil and registered[2] or 'vshard.router.bucket_id_strcrc32'
    -- These two need a router, which a storage does not have.
    local hash_name = path:match('^vshard%.router%.bucket_id_(%l+crc32)$')
    if hash_name then
        local hash = (package.loaded['vshard-ee.hash'] or require('vshard.hash'))[hash_name]
        return function(key) return hash(key) % bucket_count + 1 end
    end
    local found = _G
    for part in path:gmatch('[^.]+') do
        found = type(found) == 'table' and rawget(found, part) or nil
    end
    return found
end

-- A function from a row to the bucket that its sharding key gives, or nil and the reason.
local function bucket_finder(space, bucket_count)
    local registered = box.space._ddl_sharding_key and box.space._ddl_sharding_key:get(space.name)
    if not registered then return nil, 'no sharding key is registered in _ddl_sharding_key' end
    local numbers, fields = field_numbers(space), {}
    for place, name in ipairs(registered[2]) do
        fields[place] = numbers[name]
        if not numbers[name] then return nil, 'the sharding key names a field that the space lacks' end
    end
    local loaded, bucket_of = pcall(sharding_function, space.name, bucket_count)
    if not loaded or not bucket_of then return nil, 'the storages do not have the registered sharding function' end
    return function(row)
        local key = {}
        for place, field in ipairs(fields) do key[place] = row[field] end
        if has_null(key, #fields) then return nil end
        return tonumber(bucket_of(key))
    end
end

-- The first page also takes whatever sorts before bucket 1, and the last whatever sorts after the last bucket.
local function each_row(sharded, page, visit)
    local pace, is_last = pacer(), page.last == page.bucket_count
    for _, row in sharded.index:pairs(page.first > 1 and {page.first} or {}, {iterator = 'GE'}) do
        local bucket = row[sharded.bucket_field]
        if bucket ~= nil and bucket > page.last and not is_last then break end
        visit(row, bucket)
        pace()
    end
end

local function add_to_checksum(checksum, row)
    return (checksum + digest.crc32(msgpack.encode(row))) % 2 ^ 48
end

function steps.count(name, page, with_checksum)
    local counted = {buckets = {}, unbucketed = 0, wrong_bucket = 0, checksum = 0, suspect_buckets = {}}
    local keys = {}
    if not box.space[name] then return counted end
    local sharded, run, foreign = open(name), nil, false
    local right_bucket_of, why_not = bucket_finder(sharded.space, page.bucket_count)
    each_row(sharded, page, function(row, bucket)
        if with_checksum then counted.checksum = add_to_checksum(counted.checksum, row) end
        if bucket == nil then
            counted.unbucketed = counted.unbucketed + 1
            return
        end
        -- Numbers that are no bucket all count as bucket 0.
        if type(bucket) ~= 'number' or bucket % 1 ~= 0 or bucket < 1 or bucket > page.bucket_count then bucket = 0 end
        if not run or run[1] ~= bucket then
            run, foreign = {bucket, 0}, not is_owned(box.space._bucket:get(bucket))
            table.insert(counted.buckets, run)
        end
        run[2] = run[2] + 1
        local right_bucket = right_bucket_of and right_bucket_of(row) or bucket
        if right_bucket ~= bucket then counted.wrong_bucket = counted.wrong_bucket + 1 end
        if foreign or right_bucket ~= bucket then
            if #keys < MOST_SUSPECTS then
                table.insert(keys, msgpack.encode(sharded.key_of(row)))
                table.insert(counted.suspect_buckets, right_bucket)
            else
                counted.too_many_suspects = true
            end
        end
    end)
    counted.suspect_keys, counted.why_no_sharding_key = pack(keys), why_not
    return counted
end

-- Returns no checksum if this replica does not reach the master's position in time.
function steps.checksum(name, page, position, seconds)
    local checksum = 0
    if not wait_until(function() return has_reached(box.info.vclock, position) end, seconds) then
        return {vclock = vclock()}
    end
    if box.space[name] then
        each_row(open(name), page, function(row) checksum = add_to_checksum(checksum, row) end)
    end
    return {checksum = checksum, vclock = vclock()}
end

function steps.count_present(name, packed_keys)
    local space, present, pace = box.space[name], 0, pacer()
    for _, key in ipairs(space and unpack_strings(packed_keys) or {}) do
        if space:get(tuple_of(key)) then present = present + 1 end
        pace()
    end
    return present
end
