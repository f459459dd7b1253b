-- Downloads several URLs at once through libcurl, each into a file that has no name.
local console = require('ljprof.cli.console')
local ffi = require('ffi')

ffi.cdef([[
    struct ljprof_curl_message { int kind; void *transfer; union { void *pointer; int result; } data; };
    void *ljprof_curl_new(void) asm("curl_easy_init");
    int ljprof_curl_set(void *transfer, int option, ...) asm("curl_easy_setopt");
    int ljprof_curl_get(void *transfer, int item, ...) asm("curl_easy_getinfo");
    const char *ljprof_curl_explain(int result) asm("curl_easy_strerror");
    void *ljprof_curl_append(void *list, const char *text) asm("curl_slist_append");
    void *ljprof_curl_batch(void) asm("curl_multi_init");
    int ljprof_curl_add(void *batch, void *transfer) asm("curl_multi_add_handle");
    int ljprof_curl_proceed(void *batch, int *running) asm("curl_multi_perform");
    int ljprof_curl_wait(void *batch, void *extra, unsigned count, int ms, int *ready) asm("curl_multi_wait");
    struct ljprof_curl_message *ljprof_curl_next(void *batch, int *left) asm("curl_multi_info_read");
    int ljprof_curl_sockets(void *batch, void *read, void *write, void *other, int *last) asm("curl_multi_fdset");
    int ljprof_shutdown(int socket, int how) asm("shutdown");
    int ljprof_fileno(void *file) asm("fileno");
]])

-- The numbers of curl/curl.h.
local OPTION = {
    url = 10002, file = 10001, errors = 10010, headers = 10023, cacert = 10065, socket = 10231, no_proxy = 10177,
    timeout = 13, connect_timeout = 78, no_signals = 99,
}
local RESPONSE_CODE, ERROR_SIZE = 0x200002, 256
local CONNECT_SECONDS, WAIT_MS = 10, 100
local SHUT_WR, FD_SETSIZE = 1, 1024

---@class ljprof.cli.Download
---@field url string
---@field socket? string
---@field path? string where the body can be read, once it is there
---@field status? integer
---@field failure? string
---@field file? file*
---@field errors? ffi.cdata*
---@field transfer? ffi.cdata*

local curl = {}

---@return any
local function load_library()
    for _, name in ipairs({'libcurl.so.4', 'libcurl-gnutls.so.4'}) do
        local is_loaded, library = pcall(ffi.load, name)
        if is_loaded then
            return library
        end
    end
    return console.fail('talking to a server needs libcurl; on Debian, install libcurl4')
end

---@param library any
---@param download ljprof.cli.Download
---@param settings {seconds: number, cacert?: string, token?: string}
local function prepare(library, download, settings)
    download.file = console.check(io.tmpfile())
    download.errors = ffi.new('char[?]', ERROR_SIZE)
    download.transfer = library.ljprof_curl_new()
    local values = {
        url = download.url, socket = download.socket, cacert = settings.cacert,
        file = ffi.cast('void *', download.file), errors = download.errors,
        headers = settings.token and library.ljprof_curl_append(nil, 'Authorization: Bearer ' .. settings.token),
        no_proxy = (os.getenv('no_proxy') or os.getenv('NO_PROXY') or '') .. ',localhost,127.0.0.1,::1',
        timeout = math.ceil(settings.seconds), connect_timeout = CONNECT_SECONDS, no_signals = 1,
    }
    for name, value in pairs(values) do
        library.ljprof_curl_set(download.transfer, OPTION[name],
            type(value) == 'number' and ffi.new('long', value) or value)
    end
end

---@param library any
---@param download ljprof.cli.Download
---@param result integer
local function conclude(library, download, result)
    local status = ffi.new('long[1]')
    library.ljprof_curl_get(download.transfer, RESPONSE_CODE, status)
    download.status = tonumber(status[0])
    download.path = '/proc/self/fd/' .. ffi.C.ljprof_fileno(download.file)
    download.failure = select(2, download.file:flush())
    if result ~= 0 then
        local detail = ffi.string(download.errors)
        download.failure = detail ~= '' and detail or ffi.string(library.ljprof_curl_explain(result))
    end
end

---A server answers with what it has sampled so far once its client closes for writing.
---@param library any
---@param batch ffi.cdata*
local function hurry(library, batch)
    local reading, others = ffi.new('uint8_t[?]', FD_SETSIZE / 8), ffi.new('uint8_t[?]', FD_SETSIZE / 8)
    local last = ffi.new('int[1]', -1)
    library.ljprof_curl_sockets(batch, reading, others, others, last)
    for socket = 0, last[0] do
        if math.floor(reading[math.floor(socket / 8)] / 2 ^ (socket % 8)) % 2 == 1 then
            ffi.C.ljprof_shutdown(socket, SHUT_WR)
        end
    end
end

---Fills in each download's `status` and `path`, or its `failure`.
---@param downloads ljprof.cli.Download[]
---@param settings {seconds: number, cacert?: string, token?: string}
---@param on_wait fun(): boolean? called several times a second; true asks the servers to end their sampling
function curl.fetch(downloads, settings, on_wait)
    local library = load_library()
    local batch, count = library.ljprof_curl_batch(), ffi.new('int[1]')
    for _, download in ipairs(downloads) do
        prepare(library, download, settings)
        library.ljprof_curl_add(batch, download.transfer)
    end
    while library.ljprof_curl_proceed(batch, count) == 0 and count[0] > 0 do
        if on_wait() then
            hurry(library, batch)
        end
        library.ljprof_curl_wait(batch, nil, 0, WAIT_MS, nil)
    end
    local message = library.ljprof_curl_next(batch, count)
    while message ~= nil do
        for _, download in ipairs(downloads) do
            if download.transfer == message.transfer then
                conclude(library, download, message.data.result)
            end
        end
        message = library.ljprof_curl_next(batch, count)
    end
end

return curl
