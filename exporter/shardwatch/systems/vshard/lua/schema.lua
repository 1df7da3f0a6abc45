-- Ids and owners are left out, as they differ between replicasets that have the same spaces.
local function digest_definitions(spaces, indexes)
    local names, parts = {}, {}
    for _, row in ipairs(spaces) do
        names[row[1]] = row[3]
        table.insert(parts, md5(row:transform(1, 2)))
        let_others_run()
    end
    for _, row in ipairs(indexes) do
        table.insert(parts, md5({names[row[1]], row:transform(1, 1)}))
        let_others_run()
    end
    table.sort(parts)
    return md5(parts)
end

-- The definitions of spaces and indexes, and the sharding keys of ddl and crud.
local digested = {}
local function schema(with_details)
    local keys, functions, in_order = read_all(box.space._ddl_sharding_key), map(), {}
    for _, row in ipairs(read_all(box.space._ddl_sharding_func)) do
        functions[row[1]] = row[2] ~= nil and row[2] or 'code ' .. md5(row[3]):sub(1, 8)
        table.insert(in_order, {row[1], functions[row[1]]})
    end
    local version, latest, spaces, indexes = schema_version(), digested, nil, nil
    if with_details or latest.version ~= version then
        spaces, indexes = read_definitions(box.space._space), read_definitions(box.space._index)
        latest = {version = version, digest = digest_definitions(spaces, indexes)}
        digested = latest
    end
    local digest = md5({latest.digest, keys, in_order})
    if not with_details then return {digest = digest} end
    return {digest = digest, spaces = spaces, indexes = indexes, keys = keys, functions = functions}
end
