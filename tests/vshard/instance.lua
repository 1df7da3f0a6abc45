-- One instance of a test cluster: tarantool instance.lua NAME CONFIG. Without `sharding`, it is a plain server.
local name, path = arg[1], arg[2]

function configure()
    local file = assert(io.open(path))
    local config = require('json').decode(file:read('*a'))
    file:close()
    local me = config.instances[name]
    local options = {listen = '127.0.0.1:' .. me.port, memtx_memory = 64 * 2^20}
    if not config.sharding or me.no_vshard then return box.cfg(options) end

    local vshard = require('vshard')
    if not me.no_global then _G.vshard = vshard end
    for key, value in pairs(config.options) do options[key] = value end
    for key, value in pairs(me.options) do options[key] = value end
    options.sharding = config.sharding
    if me.uuid then
        options.replication_timeout = 0.25
        vshard.storage.cfg(options, me.uuid)
    elseif me.router_name then
        box.cfg({listen = options.listen, memtx_memory = options.memtx_memory})
        vshard.router.new(me.router_name, options)
    else
        vshard.router.cfg(options)
    end
end

configure()
configured = true
require('fiber').create(function()
    box.ctl.wait_rw()
    box.schema.user.passwd('admin', 'admin')
end)
