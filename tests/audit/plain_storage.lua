-- A storage without vshard: tarantool plain_storage.lua NAME CONFIG. It has all of vshard that a repair needs.
local file = assert(io.open(arg[2]))
local me = require('json').decode(file:read('*a')).instances[arg[1]]
file:close()

package.loaded.vshard = {storage = {internal = {}, _call = function() return true end}}
box.cfg({
    listen = '127.0.0.1:' .. me.port, memtx_memory = 128 * 2^20, read_only = me.read_only,
    replication = me.peers, replication_connect_quorum = 0, replication_connect_timeout = me.read_only and 30 or 0.01,
    replication_timeout = 0.25,
})
if not me.read_only and not box.space._bucket then
    box.schema.user.passwd('admin', 'admin')
    local buckets = box.schema.space.create('_bucket', {format = {{'id', 'unsigned'}, {'status', 'string'}}})
    buckets:create_index('pk')
    buckets:create_index('status', {parts = {'status'}, unique = false})
    for bucket = me.buckets[1], me.buckets[2] do buckets:insert({bucket, 'active'}) end
end
configured = true
