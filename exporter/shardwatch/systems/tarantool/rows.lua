-- What the steps of `audit` and `repair` share. Their files follow this one in a single chunk, on Tarantool 2.2 or later.
local clock, digest, ffi = require('clock'), require('digest'), require('ffi')
local fiber, key_def, msgpack = require('fiber'), require('key_def'), require('msgpack')
local vshard = package.loaded['vshard-ee'] or package.loaded.vshard

local ROWS_BETWEEN_YIELDS = 500

local steps = {}

-- Rows and keys travel as the bytes that are stored. Lua would turn the double 2.0 into the integer 2.
local function pack(strings)
    return digest.base64_encode(msgpack.encode(strings), {nowrap = true})
end

local function unpack_strings(text)
    return (msgpack.decode(digest.base64_decode(text)))
end

-- Before 2.10, only the C API makes a tuple of bytes. LuaJIT never frees a declaration, so it is made once.
if not pcall(function() return ffi.C.shardwatch_tuple_new end) then
    ffi.cdef([[
        void *shardwatch_tuple_format(void) asm("box_tuple_format_default");
        box_tuple_t *shardwatch_tuple_new(void *, const char *, const char *) asm("box_tuple_new");
    ]])
end
local Bytes, any_format = ffi.typeof('const char *'), ffi.C.shardwatch_tuple_format()

local function tuple_of(bytes)
    local first = ffi.cast(Bytes, bytes)
    local tuple = ffi.C.shardwatch_tuple_new(any_format, first, first + #bytes)
    if tuple == nil then box.error() end
    return box.internal.tuple.bless(tuple)
end

-- A function to call for each row of a long loop, so that the application's requests get their turn.
local function pacer()
    local rows = 0
    return function()
        rows = rows + 1
        if rows % ROWS_BETWEEN_YIELDS == 0 then fiber.yield() end
    end
end

local function wait_until(condition, seconds)
    local deadline = clock.monotonic() + seconds
    while not condition() do
        if clock.monotonic() > deadline then return false end
        fiber.sleep(0.001)
    end
    return true
end

-- Component 0 counts local writes, which are not replicated.
local function vclock()
    local components = {}
    for id, lsn in pairs(box.info.vclock) do
        if id ~= 0 then table.insert(components, {id, lsn}) end
    end
    return components
end

local function has_reached(position, components)
    for _, component in ipairs(components) do
        if (position[component[1]] or 0) < component[2] then return false end
    end
    return true
end

local function field_numbers(space)
    local numbers = {}
    for number, field in ipairs(space:format()) do numbers[field.name] = number end
    return numbers
end

-- With PRIMARY KEY (bucket_id, ...), a table of Picodata has no index of the usual name.
local function shard_index(space)
    local config = vshard.storage.internal.current_cfg or {}
    local index = space.index[config.shard_index or 'bucket_id']
    if not index and space.index[0] and space.index[0].parts[1].fieldno == field_numbers(space).bucket_id then
        index = space.index[0]
    end
    return index and index.type == 'TREE' and index or nil
end

local EXACT_IN_LUA = {unsigned = true, integer = true, string = true}

-- Two functions, which give the primary key of a row and of a key's bytes.
-- A tuple holds any key exactly, but costs a master several times as much as a table does.
local function key_makers(parts)
    local fields = {}
    for place, part in ipairs(parts) do
        if part.path or not EXACT_IN_LUA[part.type] then
            local definition = key_def.new(parts)
            return function(row) return definition:extract_key(row) end, tuple_of
        end
        fields[place] = part.fieldno
    end
    local function key_of(row)
        local key = {row[fields[1]]}
        for place = 2, #fields do key[place] = row[fields[place]] end
        return key
    end
    return key_of, function(bytes) return (msgpack.decode(bytes)) end
end

local function open(name)
    local space = box.space[name] or error('the table has been dropped', 0)
    local index = shard_index(space) or error('the table has lost its shard index', 0)
    local key_of, key_from = key_makers(space.index[0].parts)
    return {space = space, index = index, bucket_field = index.parts[1].fieldno, key_of = key_of, key_from = key_from}
end

local function is_owned(bucket)
    return bucket ~= nil and (bucket.status == 'active' or bucket.status == 'pinned')
end

local function has_null(key, length)
    for part = 1, length do
        if key[part] == nil then return true end
    end
    return false
end
