-- An empty Tarantool database in this process, and clients of it.
local fiber = require('fiber')
local fio = require('fio')
local msgpack = require('msgpack')
local net_box = require('net.box')
local socket = require('socket')

local database = {SOCKET = './database.sock'}

function database.start(options)
    fio.rmtree('data')
    assert(fio.mkdir('data'))
    os.remove(database.SOCKET)
    options = options or {}
    options.listen, options.log = 'unix/:' .. database.SOCKET, 'data/log'
    options.memtx_dir, options.wal_dir, options.vinyl_dir = 'data', 'data', 'data'
    box.cfg(options)
    box.schema.user.grant('guest', 'super')
end

function database.connect()
    local connection = net_box.connect('unix/:' .. database.SOCKET)
    assert(connection:ping())
    return connection
end

-- A client that gives every call the same sync, as some connectors do.
function database.connect_plainly()
    local GREETING_SIZE, LENGTH_SIZE = 128, 5
    local peer = assert(socket.tcp_connect('unix/', database.SOCKET))
    assert(peer:read(GREETING_SIZE))
    local client = {}
    function client.send(name)
        local packet = '\x82\x00\x0a\x01\x00' .. '\x82\x22' .. msgpack.encode(name) .. '\x21\x90'
        assert(peer:write(msgpack.encode(#packet) .. packet))
    end
    function client.receive() assert(peer:read((msgpack.decode(peer:read(LENGTH_SIZE))))) end
    function client.close() peer:close() end
    return client
end

-- Two connected sockets.
function database.socket_pair()
    os.remove('pair.sock')
    local listener = socket('AF_UNIX', 'SOCK_STREAM', 0)
    assert(listener:bind('unix/', 'pair.sock') and listener:listen())
    local near = assert(socket.tcp_connect('unix/', './pair.sock'))
    local far = assert(listener:accept())
    listener:close()
    return near, far
end

function database.await(is_ready)
    local deadline = fiber.clock() + 60
    while not is_ready() do
        assert(fiber.clock() < deadline, 'waited in vain')
        fiber.sleep(0.001)
    end
end

return database
