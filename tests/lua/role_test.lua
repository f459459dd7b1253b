-- The role's three functions, called as Tarantool 3 calls them.
local check = require('check')
local ljprof = require('ljprof')
local role = require('roles.ljprof')

local function refusal(call, config)
    local is_done, message = pcall(call, config)
    assert(not is_done)
    return message
end

check.test('validate raises, and has no effects', function()
    role.validate(nil)
    role.validate({port = 0, history = true, heap = {every = 4096}})
    assert(not ljprof.server() and not ljprof.history.report() and not ljprof.heap.report())
    check.contains(refusal(role.validate, {port = 'http'}), "roles.ljprof: option 'port' is 'http'")
    check.contains(refusal(role.validate, {prot = 1}), "unknown option 'prot'")
    check.contains(refusal(role.validate, {history = {keep = -1}}), "history: option 'keep'")
    check.contains(refusal(role.validate, {heap = 'yes'}), 'heap: options must be a table')
    check.contains(refusal(role.validate, 6060), 'must be a map')
end)

check.test('apply restarts only what has changed', function()
    role.apply({port = 0, allowed_hosts = {'a'}, history = true})
    local server, id = ljprof.server(), ljprof.history.report().id
    role.apply({port = 0, allowed_hosts = {'a'}, history = {}, heap = true})
    assert(ljprof.server() == server and ljprof.history.report().id == id and ljprof.heap.report().running)
    role.apply({port = 0, allowed_hosts = {'b'}, history = true, heap = false})
    assert(ljprof.server() ~= server and ljprof.history.report().id == id and not ljprof.heap.report().running)
    role.stop()
    assert(not ljprof.server() and not ljprof.history.report().running)
end)

check.test('jit is a part like the others', function()
    check.contains(refusal(role.validate, {jit = {keep = 1}}), "jit: unknown option 'keep'")
    role.apply({port = 0, jit = true})
    assert(ljprof.jit.report().running)
    role.stop()
    assert(not ljprof.jit.report().running)
end)

check.test('the key `requests` starts and stops the list of slow requests', function()
    check.contains(refusal(role.validate, {requests = {slower_than = -1}}), "requests: option 'slower_than'")
    role.apply({port = 0, requests = {slower_than = 250, keep = 5}})
    assert(ljprof.requests.report().running)
    check.equal(#ljprof.requests.list(), 0)
    role.apply({port = 0})
    assert(not ljprof.requests.report().running)
    role.stop()
end)

check.test('a server that cannot start leaves the one before', function()
    role.apply({socket = 'role.sock'})
    check.contains(refusal(role.apply, {socket = 'nowhere/role.sock'}), 'cannot listen')
    check.equal(ljprof.server().url, 'unix:role.sock')
    role.stop()
end)

check.test('the token may come from the environment, and is never a template', function()
    check.contains(refusal(role.validate, {token_env = 'LJPROF_UNSET'}), "'token_env' must name an environment")
    check.contains(refusal(role.validate, {token_env = 'LJPROF_BUILD', token = 'x'}), "'token_env' excludes")
    check.contains(refusal(role.validate, {token = '{{ context.token }}'}), 'has not filled in')
    check.contains(refusal(role.validate, {token_file = 'gone'}), "'token_file': gone")
    role.apply({port = 0, token_env = 'LJPROF_BUILD'})
    local function status(token)
        local command = "curl -so /dev/null -w '%%{http_code}' -u ':%s' %s/metrics"
        local curl = assert(io.popen(command:format(token, ljprof.server().url)))
        local code = curl:read('*a')
        curl:close()
        return code
    end
    check.equal(status(os.getenv('LJPROF_BUILD')) .. ' ' .. status('LJPROF_BUILD'), '200 401')
    role.stop()
end)

check.done()
