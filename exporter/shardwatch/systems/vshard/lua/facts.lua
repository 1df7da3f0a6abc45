return function(wanted)
    own_calls = own_calls + 1
    wanted = type(wanted) == 'table' and wanted or {state = true}
    if wanted.config then return config(wanted.router) end
    if wanted.schema then return schema(wanted.details) end
    if wanted.sizes then return sizes() end
    return state()
end
