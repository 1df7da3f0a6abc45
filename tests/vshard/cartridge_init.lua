-- One instance of a test cluster under Cartridge, with two vshard groups. Its settings come from the environment.
require('table.clear') -- Cartridge expects it loaded, which it is not in Tarantool 2.6

package.preload['picky'] = function()
    return {role_name = 'picky', apply_config = function()
        assert(not rawget(_G, 'refuse_config'), 'this role refuses the config')
    end}
end

assert(require('cartridge').cfg({
    roles = {'cartridge.roles.vshard-storage', 'cartridge.roles.crud-storage', 'cartridge.roles.crud-router', 'picky'},
    vshard_groups = {hot = {bucket_count = 20}, cold = {bucket_count = 30}},
    cluster_cookie = 'test-cookie',
    http_enabled = false,
    swim_broadcast = false,
}, {memtx_memory = 64 * 2^20}))
