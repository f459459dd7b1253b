-- What makes the shop a demo: its customers, and a hint on what to try.

local app = require('shop.app')
local catalog = require('shop.catalog')

local demo = {}

local PAGES_PER_VISIT = 150
local HEADERS = ' HTTP/1.1\r\nHost: shop.example\r\nAccept: text/html\r\nUser-Agent: demo\r\n\r\n'

--- Where to serve ljprof; 0 picks a free port.
demo.PORT = assert(tonumber(os.getenv('LJPROF_PORT') or 6060), 'LJPROF_PORT must be a number')

---@param storage shop.Storage
---@param target string
local function send(storage, target)
    local response = app.handle(storage, target .. HEADERS)
    assert(response:find('^HTTP/1.1 200'), response)
end

--- One customer searches once, with a typo, looks at many products, buys some and pays.
---@param storage shop.Storage
function demo.visit(storage)
    local thing = catalog.THINGS[math.random(#catalog.THINGS)]
    send(storage, 'GET /search?q=' .. thing:sub(1, 2) .. thing:sub(4))
    for page = 1, PAGES_PER_VISIT do
        local route = page % 5 == 0 and 'POST /order' or 'GET /product'
        send(storage, route .. '?id=' .. math.random(catalog.SIZE))
    end
    send(storage, 'POST /pay?id=1')
end

---@param url string
function demo.announce(url)
    local hint = [[

A shop is serving its own customers, and one function makes it slow.
Open URL/ to see what is wrong with it, or try:

  curl URL/profile/diagnosis
  curl URL/profile/start
  curl URL/profile/report
  curl URL/profile/stop
  curl -o shop.pb.gz URL/profile/download
  curl 'URL/profile/download?format=folded'
  curl 'URL/profile/history?from=-10&label=route:GET+/search&format=folded'
  curl 'URL/profile/heap?view=allocated&format=folded'
  curl 'URL/profile/parked?format=folded'
  curl URL/profile/requests

Ctrl-C ends it.
]]
    io.write((hint:gsub('URL', url)))
    io.flush()
end

return demo
