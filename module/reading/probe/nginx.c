/* Probes nginx and its Lua module. The VM's thread. */
#include "reading/probe/probe.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#include "base/util.h"
#include "reading/hosts/nginx.h"
#include "reading/hosts/nginx_layout.h"

enum {
	WORD = sizeof(uintptr_t),
	POOL_BYTES = 16 << 10,
	REQUEST_BYTES_MAX = 4 << 10,
	/* More than a connection, a log or a Lua context takes. */
	DUMMY_WORDS = 256,
	/* Since then, a connection has a time between its two numbers. */
	TIMED_CONNECTIONS = 1019010,
	BAD_CONTEXT = -101,
};

struct module_head {
	uintptr_t index, place, name, spare[2], version;
};

#define EXPORTED(result, name, ...)                                            \
	result (*name)(__VA_ARGS__) =                                          \
		(result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name)

/** The offset of the only word with that value, or 0. */
static uint16_t
find_word(const uintptr_t *words, size_t size, uintptr_t value)
{
	size_t found = 0, count = 0;
	for (size_t i = 0; i < size / WORD; i++) {
		if (words[i] == value) {
			found = i;
			count++;
		}
	}
	return count == 1 ? found * WORD : 0;
}

/** Each place of the context holds its own offset, and the getter reads one. */
static void
probe_phase(struct nginx_layout *layout, struct nginx_request_head *request)
{
	EXPORTED(int, ngx_http_lua_ffi_get_phase, void *, char **);
	if (ngx_http_lua_ffi_get_phase == NULL)
		return;
	_Alignas(WORD) uint16_t context[DUMMY_WORDS * WORD / 2];
	for (size_t i = 0; i < lengthof(context); i++)
		context[i] = 2 * i;
	void **slot = (void **)request->contexts + layout->lua_index;
	char *message;
	*slot = context;
	uint32_t marks = ngx_http_lua_ffi_get_phase(request, &message),
		 offset = marks & UINT16_MAX;
	memset(context, 0, sizeof(context));
	if (offset < sizeof(context)) {
		const int known = 0x40;
		context[offset / 2] = known;
		if (ngx_http_lua_ffi_get_phase(request, &message) == known) {
			layout->phase = offset;
			layout->phase_size = marks > UINT16_MAX
						     ? sizeof(uint32_t)
						     : sizeof(uint16_t);
		}
	}
	*slot = NULL;
}

static void
probe_start(struct nginx_layout *layout)
{
	EXPORTED(double, ngx_http_lua_ffi_req_start_time, void *);
	uintptr_t request[REQUEST_BYTES_MAX / WORD] = {0};
	for (size_t i = 1;
	     ngx_http_lua_ffi_req_start_time != NULL && i < layout->main / WORD;
	     i++) {
		request[i - 1] = 0;
		request[i] = 7;
		request[i + 1] = 250;
		if (ngx_http_lua_ffi_req_start_time(request) == 7.25)
			layout->start = i * WORD;
	}
}

/** A new record is all zeroes, but for its reference and a link to itself. */
static void
probe_record(struct nginx_layout *layout, void *request)
{
	EXPORTED(const uintptr_t *, ngx_http_lua_create_co_ctx, void *, void *);
	uintptr_t context[DUMMY_WORDS] = {0};
	const uintptr_t *record =
		ngx_http_lua_create_co_ctx != NULL
			? ngx_http_lua_create_co_ctx(request, context)
			: NULL;
	const struct nginx_list *list = (void *)
		context[offsetof(struct nginx_context_head, records) / WORD];
	if (record == NULL || list == NULL ||
	    list->first.items != (uintptr_t)record || list->first.count != 1 ||
	    list->item_size > NGINX_RECORD_REACH)
		return;
	const int32_t none = NGINX_NO_REFERENCE;
	const char *reference = memmem(record, list->item_size - sizeof(none),
				       &none, sizeof(none));
	if (reference == NULL ||
	    (reference - (const char *)record) % sizeof(none) != 0)
		return;
	layout->record_size = list->item_size;
	layout->reference = reference - (const char *)record;
	/* The list of ended children comes first, in later versions with that
	 * link. */
	size_t children = sizeof(struct nginx_record_head);
	bool has_link =
		record[children / WORD + 1] == (uintptr_t)record + children;
	layout->cleanup = children + (has_link ? 2UL : 1UL) * WORD;
}

/** The module makes a request as for a timer, and the connection counts it. */
static void
probe_request(struct nginx_layout *layout, uintptr_t pool, uintptr_t version)
{
	EXPORTED(struct nginx_request_head *, ngx_http_lua_create_fake_request,
		 void *);
	EXPORTED(int, ngx_http_lua_ffi_is_subrequest, void *);
	if (ngx_http_lua_create_fake_request == NULL ||
	    ngx_http_lua_ffi_is_subrequest == NULL)
		return;
	uintptr_t connection[DUMMY_WORDS];
	for (size_t i = 0; i < lengthof(connection); i++)
		connection[i] = pool;
	struct nginx_request_head *request =
		ngx_http_lua_create_fake_request(connection);
	/* The array of contexts is allocated right after it. */
	size_t size = request != NULL ? request->contexts - (uintptr_t)request
				      : SIZE_MAX;
	if (size > REQUEST_BYTES_MAX || request->signature != NGINX_SIGNATURE ||
	    request->connection != (uintptr_t)connection ||
	    connection[0] != (uintptr_t)request)
		return;
	layout->main = find_word((void *)request, size, (uintptr_t)request);
	layout->request_count =
		find_word(connection, NGINX_CONNECTION_REACH, pool + 1);
	connection[offsetof(struct nginx_connection_head, socket) / WORD] =
		UINTPTR_MAX;
	if (layout->main == 0 ||
	    layout->request_count <= sizeof(struct nginx_connection_head) ||
	    ngx_http_lua_ffi_is_subrequest(request) != BAD_CONTEXT)
		return;
	layout->number = layout->request_count -
			 (version >= TIMED_CONNECTIONS ? 2 : 1) * WORD;
	layout->pool = find_word((void *)request, NGINX_POOL_REACH, pool);
	probe_phase(layout, request);
	probe_start(layout);
	probe_record(layout, request);
}

void
nginx_probe(void)
{
	const struct module_head *lua =
		dlsym(RTLD_DEFAULT, "ngx_http_lua_module");
	if (lua == NULL)
		return;
	const struct module_head *core =
		dlsym(RTLD_DEFAULT, "ngx_http_core_module");
	const uintptr_t *module_count =
		dlsym(RTLD_DEFAULT, "ngx_http_max_module");
	EXPORTED(void *, ngx_create_pool, size_t, void *);
	EXPORTED(void, ngx_destroy_pool, void *);
	struct error ignored;
	const struct vm_layout *vm = vm_probed_layout(&ignored);
	if (vm == NULL || vm->coroutine_request == 0 || core == NULL ||
	    module_count == NULL || lua->index >= *module_count ||
	    ngx_create_pool == NULL || ngx_destroy_pool == NULL)
		return;
	/* A log of level 0 is silent. */
	uintptr_t log[DUMMY_WORDS] = {0};
	void *pool = ngx_create_pool(POOL_BYTES, log);
	if (pool == NULL)
		return;
	struct nginx_layout layout = {.core_index = core->index,
				      .lua_index = lua->index};
	probe_request(&layout, (uintptr_t)pool, core->version);
	ngx_destroy_pool(pool);
	if (vm->coroutine_host_data == 0)
		layout.record_size = 0;
	/* A sampler may be reading it. */
	if (memcmp(&layout, &nginx_layout, sizeof(layout)) != 0)
		nginx_layout = layout;
}

static bool
can_list_tasks(void)
{
	return nginx_layout.pool != 0 && nginx_layout.record_size != 0;
}

static const char *
nginx_shortfall(void)
{
	if (nginx_layout.pool == 0)
		return "cannot read the requests of this nginx, so there are "
		       "no labels 'location' and 'phase', a request is only "
		       "what with_labels marks, and ljprof.label can outlast "
		       "its request";
	if (!can_list_tasks())
		return "cannot list the waiting requests of this nginx, so "
		       "only those inside with_labels show as parked";
	if (nginx_layout.phase == 0)
		return "cannot read the phases of this nginx, so there is no "
		       "label 'phase'";
	if (nginx_layout.start == 0)
		return "cannot read when a request of this nginx began, so its "
		       "duration counts from its first sample";
	return NULL;
}

void
nginx_adopt(lua_State *L)
{
	static const struct host whole = {.describe = nginx_describe,
					  .next_task = nginx_next_task,
					  .look = nginx_look,
					  .shortfall = nginx_shortfall},
				 labels_only = {.describe = nginx_describe,
						.shortfall = nginx_shortfall};
	void *key = dlsym(RTLD_DEFAULT, "ngx_http_lua_coroutines_key");
	if (key == NULL)
		return;
	lua_pushlightuserdata(L, (void *)((uintptr_t)key & VM_POINTER_MASK));
	lua_rawget(L, LUA_REGISTRYINDEX);
	/* A VM of the stream module has none. */
	nginx_anchors =
		lua_istable(L, -1) ? (uintptr_t)lua_topointer(L, -1) : 0;
	lua_pop(L, 1);
	current_host = nginx_anchors == 0 ? NULL
		       : can_list_tasks() ? &whole
					  : &labels_only;
}
