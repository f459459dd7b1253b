/* Names the store's functions and native frames. The worker. */
#include "session/store/symbolize.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "base/os/lock.h"
#include "base/os/worker.h"
#include "base/util.h"
#include "session/symbols/lua_names.h"

static void
release_files(struct store *store)
{
	lock_release(&store->files_lock);
	if (store->are_files_unwanted)
		store_close_files(store);
}

static struct symbol *
resolve(struct store *store, const struct object_identity *object,
	const struct record_frame *frame)
{
	lock_take(&store->files_lock);
	if (store->symbolizer == NULL)
		store->symbolizer = symbolizer_new();
	struct symbol *symbol =
		store->symbolizer == NULL
			? NULL
			: symbolizer_resolve(store->symbolizer, object,
					     frame->position,
					     frame->function_start);
	release_files(store);
	return symbol;
}

/*
 * Each of these two is called, and returns, with the store's lock held. They
 * give 0, or the errno value of a shortage that calls for another try.
 */

static int
name_function(struct store *store, uint32_t id, struct source_cache *cache)
{
	struct store_definition *function = table_row(&store->definitions, id);
	if (!function->needs_name)
		return 0;
	function->needs_name = false;
	struct function_origin origin;
	memcpy(&origin, store_body(store, function),
	       MIN(function->body_size, sizeof(origin)));
	char caller_name[FUNCTION_NAME_MAX], name[FUNCTION_NAME_MAX];
	memcpy(caller_name, function->caller_name, sizeof(caller_name));
	store_unlock(store);
	bool is_in_source =
		lua_name_from_source(cache, &origin, caller_name, name);
	store_lock(store);
	function = table_row(&store->definitions, id);
	if (function->is_name_final)
		return 0;
	if (cache->shortage != 0)
		function->needs_name = store->has_unnamed_functions = true;
	function->is_name_final = is_in_source;
	if (is_in_source || function->name[0] == '\0')
		memcpy(function->name, is_in_source ? name : caller_name,
		       sizeof(name));
	return cache->shortage;
}

/** The functions that would be shown alike. */
struct namesakes {
	uint64_t label_hash;
	uint32_t fingerprint;
	bool differ;
};

/**
 * Returns false if memory ran out. A function with a name and several lines is
 * left out: its namesake is the same function, edited and loaded again.
 */
static bool
compare_function(struct store *store, uint32_t id, struct table *seen,
		 bool is_last_pass)
{
	struct store_definition *function = table_row(&store->definitions, id);
	if (!function->is_function)
		return true;
	const struct function_origin *origin = store_body(store, function);
	bool has_name = function->name[0] != '\0';
	if (origin->fingerprint == 0 || origin->first_line == LINE_OF_BUILTIN ||
	    (origin->line_count > 0 && (has_name || origin->first_line == 0))) {
		function->needs_fingerprint = false;
		return true;
	}
	uint64_t hash = hash_bytes(hash_bytes(origin->first_line, origin->chunk,
					      strlen(origin->chunk)),
				   function->name, strlen(function->name));
	uint32_t row = table_intern(seen, &hash);
	if (row == 0)
		return false;
	struct namesakes *namesakes = table_row(seen, row);
	if (namesakes->fingerprint == 0)
		namesakes->fingerprint = origin->fingerprint;
	namesakes->differ |= namesakes->fingerprint != origin->fingerprint;
	/* Stripped ones always have namesakes, if only in a later profile. */
	if (is_last_pass)
		function->needs_fingerprint =
			namesakes->differ ||
			(origin->first_line == 0 && !has_name);
	return true;
}

static int
tell_functions_apart(struct store *store, uint32_t count)
{
	struct table seen = TABLE_OF(uint64_t, struct namesakes);
	bool has_room = true;
	/* One pass counts and one decides, since exports read in between. */
	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t id = 1; id <= count && has_room; id++) {
			store_pause(store);
			has_room =
				compare_function(store, id, &seen, pass == 1);
		}
	}
	table_clear(&seen);
	store->has_unnamed_functions |= !has_room;
	return has_room ? 0 : ENOMEM;
}

static int
name_frame(struct store *store, uint32_t id)
{
	struct store_frame *frame = table_row(&store->frames, id);
	struct record_frame raw = frame->raw;
	if (raw.kind != FRAME_NATIVE ||
	    (frame->symbol != NULL && frame->symbol->shortage == 0))
		return 0;
	const struct store_definition *definition =
		store_definition(store, raw.key);
	struct object_identity object;
	memcpy(&object, store_body(store, definition),
	       MIN(definition->body_size, sizeof(object)));
	store_unlock(store);
	struct symbol *symbol = resolve(store, &object, &raw);
	store_lock(store);
	if (symbol == NULL)
		return ENOMEM;
	frame = table_row(&store->frames, id);
	store->budget.used -= frame->symbol != NULL ? frame->symbol->size : 0;
	memory_free(frame->symbol);
	frame->symbol = symbol;
	/* Past the cap if need be: no more frames are taken in then. */
	store->budget.used += symbol->size;
	return symbol->shortage;
}

/** It reads files, so it holds the lock only between them. */
static void
name_pending(void *argument)
{
	ASSERT(worker_is_current());
	struct store *store = argument;
	struct source_cache cache = {0};
	lock_take(&store->files_lock);
	if (store->symbolizer != NULL)
		symbolizer_begin_pass(store->symbolizer);
	release_files(store);
	store_lock(store);
	uint32_t frame_count = store->frames.count;
	uint32_t function_count =
		store->has_unnamed_functions ? store->definitions.count : 0;
	store->has_unnamed_functions = false;
	store->is_naming = true;
	int shortage = 0;
	for (uint32_t id = 1; id <= function_count; id++) {
		store_pause(store);
		int code = name_function(store, id, &cache);
		shortage = code != 0 ? code : shortage;
	}
	if (tell_functions_apart(store, function_count) != 0)
		shortage = ENOMEM;
	for (uint32_t id = store->named_frame_count + 1; id <= frame_count;
	     id++) {
		store_pause(store);
		int code = name_frame(store, id);
		shortage = code != 0 ? code : shortage;
		if (code == 0 && store->named_frame_count == id - 1)
			store->named_frame_count = id;
	}
	store->symbol_shortage = shortage;
	store->is_naming = false;
	store_unlock(store);
	source_cache_destroy(&cache);
}

int
store_symbolize(struct store *store, struct error *error)
{
	store_lock(store);
	bool is_needed = store->has_unnamed_functions || store->is_naming ||
			 store->symbol_shortage != 0 ||
			 store->named_frame_count < store->frames.count;
	store_unlock(store);
	return is_needed ? worker_call(name_pending, store, error) : 0;
}

bool
store_close_files(struct store *store)
{
	/* The caller may hold the store's lock, and so must not wait. */
	store->are_files_unwanted = true;
	if (!lock_try(&store->files_lock))
		return false;
	symbolizer_delete(store->symbolizer);
	store->symbolizer = NULL;
	store->are_files_unwanted = false;
	lock_release(&store->files_lock);
	return true;
}
