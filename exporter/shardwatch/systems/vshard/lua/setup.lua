-- The monitoring user for shardwatch. It can read no row of your data, and can change nothing.
-- Put a password below, and run this as admin on every router and on the master of every replicaset.
-- It is safe to run again. A user who already exists keeps the old password.
do
    local user, password = $user, ''

    if not box.schema.user.exists(user) then
        assert(password ~= '', 'put a password in the script first')
        box.schema.user.create(user, {password = password})
    end
    local function grant(right, kind, name)
        box.schema.user.grant(user, right, kind, name, {if_not_exists = true})
    end

    -- On a restart, vshard drops each function whose name starts with "vshard" and is not its own. Hence "_G.".
    for _, name in ipairs({
        'box.info', 'box.slab.info', 'box.stat',
        '_G.vshard.storage.info', '_G.vshard.storage.buckets_count',
        '_G.vshard.router.info', '_G.vshard.router.bucket_count',
    }) do
        box.schema.func.create(name, {if_not_exists = true})
        grant('execute', 'function', name)
    end

    -- Bucket ids, and the definitions of spaces and indexes.
    for _, name in ipairs({'_bucket', '_space', '_index', '_ddl_sharding_key'}) do
        if box.space[name] then grant('read', 'space', name) end
    end

    -- State, config, definitions and sizes. It runs with the rights of admin, so that the user needs none on your
    -- spaces. It changes nothing, and returns no row and no password.
    -- Tarantool evaluates a body without its global variables, so the code is put together at the first call.
    local body = [==[
(function() local answer return function(wanted) answer = answer or (function()

$parts
end)() return answer(wanted) end end)()]==]
    local old = box.space._func.index.name:get('exporter_facts')
    if old and old.body ~= body then box.schema.func.drop('exporter_facts') end
    box.schema.func.create('exporter_facts', {body = body, setuid = true, if_not_exists = true})
    grant('execute', 'function', 'exporter_facts')
end
