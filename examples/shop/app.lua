-- The shop: turns the text of an HTTP request into the text of a response.

local ljprof = require('ljprof')
local payment = require('shop.payment')
local find_products = require('shop.search')

local app = {}

---@class shop.Storage
---@field get fun(id: integer): shop.Product?
---@field all fun(): shop.Product[]
---@field set_stock fun(id: integer, stock: integer)
---@field sleep fun(seconds: number)

---@class shop.Request
---@field route string like `GET /product`
---@field query table<string, string>
---@field headers table<string, string>

local RESTOCK = 100

---@param text string
---@return shop.Request
local function parse_request(text)
    local route, query = text:match('^(%u+ [^? ]+)%??(%S*)')
    local request = {route = route, query = {}, headers = {}}
    for key, value in query:gmatch('([^&=]+)=([^&]*)') do
        request.query[key] = value
    end
    for name, value in text:gmatch('\n([%w-]+): ([^\r]*)') do
        request.headers[name:lower()] = value
    end
    return request
end

---@param products shop.Product[]
---@return string
local function render_products(products)
    local items = {}
    for i, product in ipairs(products) do
        items[i] = ('<li><a href="/product?id=%d">%s</a> %.2f, %d left</li>'):format(
            product.id, product.title:gsub('^%l', string.upper), product.price / 100, product.stock)
    end
    return '<ul>' .. table.concat(items) .. '</ul>'
end

---@param storage shop.Storage
---@param request shop.Request
---@return shop.Product[]
local function show_product(storage, request)
    return {storage.get(tonumber(request.query.id) or 0)}
end

---@param storage shop.Storage
---@param request shop.Request
---@return shop.Product[]
local function place_order(storage, request)
    local products = show_product(storage, request)
    for _, product in ipairs(products) do
        storage.set_stock(product.id, product.stock > 1 and product.stock - 1 or RESTOCK)
    end
    return products
end

---@param storage shop.Storage
---@param request shop.Request
---@return shop.Product[]
local function search(storage, request)
    return find_products(storage.all(), request.query.q:lower())
end

---@param storage shop.Storage
---@param request shop.Request
---@return shop.Product[]
local function pay(storage, request)
    payment.collect(storage.sleep)
    return show_product(storage, request)
end

local ROUTES = {
    ['GET /product'] = show_product,
    ['GET /search'] = search,
    ['POST /order'] = place_order,
    ['POST /pay'] = pay,
}

---@param storage shop.Storage
---@param request shop.Request
---@return string response
local function respond(storage, request)
    local handler = ROUTES[request.route]
    local products = handler and handler(storage, request) or {}
    local body = render_products(products)
    local status = #products > 0 and '200 OK' or '404 Not Found'
    return ('HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n'):format(status, #body) .. body
end

---@param storage shop.Storage
---@param text string
---@return string response
function app.handle(storage, text)
    local request = parse_request(text)
    return ljprof.with_labels({route = request.route}, respond, storage, request)
end

return app
