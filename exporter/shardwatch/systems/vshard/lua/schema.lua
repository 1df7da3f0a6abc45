-- The definitions of spaces and indexes, and the sharding keys of ddl and crud.
local function schema(with_details)
    local spaces, indexes = read_definitions(box.space._space), read_definitions(box.space._index)
    local keys, functions = read_all(box.space._ddl_sharding_key), map()
    for _, row in ipairs(read_all(box.space._ddl_sharding_func)) do
        functions[row[1]] = row[2] ~= nil and row[2] or 'code ' .. md5(row[3]):sub(1, 8)
    end

    -- Ids and owners are left out of the digest, as they differ between replicasets that have the same spaces.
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
    for name, sharding_function in pairs(functions) do table.insert(parts, md5({name, sharding_function})) end
    table.sort(parts)

    local digest = md5({parts, keys})
    if not with_details then return {digest = digest} end
    return {digest = digest, spaces = spaces, indexes = indexes, keys = keys, functions = functions}
end
