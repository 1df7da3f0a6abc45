local MOST_FOREIGN_ROWS = 1000 -- counted in one space; beyond that, the count is "at least"
local MOST_VINYL_STATEMENTS = 100000 -- a probe of a larger vinyl space would read too much from disk
local PROBE_SECONDS = 0.25 -- for one call; the next call goes on with the spaces that were probed longest ago

-- For each bucket that has a row in _bucket, the last id of its run of consecutive ids.
local function bucket_runs()
    local run_end = {}
    for _, row in box.space._bucket:pairs({}, {iterator = 'LE'}) do
        run_end[row[1]] = run_end[row[1] + 1] or row[1]
        let_others_run()
    end
    return run_end
end

-- Counts by bucket the rows that are in none of this storage's buckets, with one probe for each gap between them.
local function probe(index, run_end)
    local field, found, total, after = index.parts[1].fieldno, {}, 0, nil
    while total < MOST_FOREIGN_ROWS do
        local row = read(index, {after or 0}, {iterator = after and 'GT' or 'GE', limit = 1})[1]
        if row == nil then break end
        local bucket = row[field]
        after = run_end[bucket] or bucket
        if not run_end[bucket] then
            -- The bucket may have arrived since the runs were read, so it is looked up again after its rows.
            local rows = #read(index, {bucket}, {limit = MOST_FOREIGN_ROWS})
            local is_id, has_row = pcall(box.space._bucket.get, box.space._bucket, bucket)
            if rows > 0 and not (is_id and has_row) then
                table.insert(found, {tonumber(bucket), rows})
                total = total + rows
            end
        end
        let_others_run()
    end
    return found
end

local function can_probe(space, index)
    local part = index and index.type == 'TREE' and index.parts[1]
    local numeric = part and not part.path and ({unsigned = true, integer = true, number = true})[part.type]
    return numeric and (space.engine == 'memtx' or space:len() <= MOST_VINYL_STATEMENTS)
end

local probes = {} -- the latest of each space, by name
local function foreign_rows(spaces)
    local run_end, shard_index = bucket_runs(), storage_config().shard_index or 'bucket_id'
    -- Spaces with foreign rows go first, and then those that have never been probed.
    local queue, turn = {}, {}
    for place, space in ipairs(spaces) do
        local last = probes[space.name]
        queue[place], turn[space] = space, not last and 1 or #last.found > 0 and 0 or last.at
    end
    table.sort(queue, function(one, other) return turn[one] < turn[other] end)

    local deadline, kept, foreign, unprobed = require('clock').monotonic() + PROBE_SECONDS, {}, map(), {}
    for _, space in ipairs(queue) do
        local now, latest = require('clock').monotonic(), probes[space.name]
        if now < deadline then
            -- A space can be dropped or altered while others run.
            local index = space.index[shard_index]
            local done, found = pcall(function() return can_probe(space, index) and probe(index, run_end) end)
            latest = done and found and {at = now, found = found} or nil
        end
        kept[space.name] = latest
        if not latest then
            table.insert(unprobed, space.name)
        elseif #latest.found > 0 then
            foreign[space.name] = latest.found
        end
        let_others_run()
    end
    probes = kept
    return foreign, table.concat(unprobed, '\n')
end

-- Columns and one text of names cost far less to send and to decode than a map for each space.
local function sizes()
    local spaces, names, rows, data_bytes, total_bytes = {}, {}, {}, {}, {}
    for _, definition in ipairs(read_definitions(box.space._space)) do
        local space = box.space[definition[1]]
        -- A view has no index, and no size.
        if space and space.index[0] then
            local in_indexes = 0
            for id, index in pairs(space.index) do
                if type(id) == 'number' then in_indexes = in_indexes + index:bsize() end
            end
            local place = #spaces + 1
            spaces[place], names[place] = space, space.name
            rows[place], data_bytes[place], total_bytes[place] = space:len(), space:bsize(), space:bsize() + in_indexes
        end
        let_others_run()
    end
    local reply = {names = table.concat(names, '\n'), rows = rows, data_bytes = data_bytes, total_bytes = total_bytes}
    if storage_config() and box.space._bucket then reply.foreign, reply.unprobed = foreign_rows(spaces) end
    return reply
end
