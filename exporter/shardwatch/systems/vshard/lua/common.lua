local function map(entries) return setmetatable(entries or {}, {__serialize = 'map'}) end
local function md5(value) return require('digest').md5_hex(require('msgpack').encode(value)) end

local function schema_version() return box.info.schema_version or box.internal.schema_version() end

local function sorted_keys(entries)
    local keys = {}
    for key in pairs(entries) do table.insert(keys, key) end
    table.sort(keys)
    return keys
end

-- Long loops call this, to let the application's requests through every 2 ms.
local last_yield = 0
local function let_others_run()
    if require('clock').monotonic() - last_yield > 0.002 then
        require('fiber').sleep(0)
        last_yield = require('clock').monotonic()
    end
end

-- What this function adds to box.stat is taken out again, so that it is not mistaken for the application's load.
local own_calls, own_selects = 0, 0
local function read(index, key, options)
    own_selects = own_selects + 1
    return index:select(key, options)
end
local function read_all(space) return space and read(space, {}, {fullscan = true}) or {} end
local function read_definitions(space) return read(space, {box.schema.SYSTEM_ID_MAX + 1}, {iterator = 'GE'}) end

-- vshard is looked up among the loaded modules, because an application need not keep it in a global variable.
local function vshard_module() return package.loaded['vshard-ee'] or package.loaded.vshard end

local function storage_config()
    local vshard = vshard_module()
    return vshard and vshard.storage.internal.current_cfg
end

local function routers()
    -- Cartridge cannot delete a router, and leaves a dummy behind when its role is switched off.
    local roles = package.loaded['cartridge.service-registry']
    if not vshard_module() or (roles and not roles.get('vshard-router')) then return {} end
    return vshard_module().router.internal.routers
end

local function cartridge_topology()
    local applier = package.loaded['cartridge.confapplier']
    return applier and applier.get_readonly('topology')
end
