/* Keeps copies of symbols, and starts afresh when full. Any ordinary thread. */
#include "session/symbols/symbol_cache.h"

#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/util.h"

enum { ENTRY_COUNT = 1024, SPACE_SIZE = 256 << 10 };

/** Debug information may be installed at any time. */
#define LINELESS_LIFE_NS (60 * NS_PER_SECOND)

static struct {
	/**
	 * Nobody waits for it: in a copy of the process made in mid-update it
	 * stays set, and the cache is passed by.
	 */
	_Atomic bool is_busy;
	uint32_t count, used;
	struct entry {
		uint64_t key;
		int64_t expires_at;
		const struct symbol *symbol;
	} entries[ENTRY_COUNT];
	_Alignas(struct symbol) char space[SPACE_SIZE];
} cache;

static struct symbol *
symbol_copy(void *room, const struct symbol *symbol)
{
	struct symbol *copy = memcpy(room, symbol, symbol->size);
	const char *old = (const char *)symbol;
	for (uint32_t i = 0; i < copy->frame_count; i++) {
		struct symbol_frame *frame = &copy->frames[i];
		frame->name = (char *)room + (frame->name - old);
		frame->file = (char *)room + (frame->file - old);
	}
	return copy;
}

static const struct symbol *
cache_find(uint64_t key)
{
	for (uint32_t i = cache.count; i-- > 0;) {
		const struct entry *entry = &cache.entries[i];
		if (entry->key == key &&
		    entry->expires_at > clock_ns(CLOCK_MONOTONIC))
			return entry->symbol;
	}
	return NULL;
}

static void
cache_add(uint64_t key, const struct symbol *symbol)
{
	size_t size = (symbol->size + 7) & ~(size_t)7;
	if (size > SPACE_SIZE)
		return;
	if (cache.count == ENTRY_COUNT || size > SPACE_SIZE - cache.used)
		cache.count = cache.used = 0;
	cache.entries[cache.count++] = (struct entry){
		key,
		*symbol->frames[0].file != '\0' ? DEADLINE_NEVER
						: deadline_in(LINELESS_LIFE_NS),
		symbol_copy(cache.space + cache.used, symbol)};
	cache.used += size;
}

struct symbol *
symbol_cache_resolve(struct symbolizer *symbolizer,
		     const struct object_identity *object, uint32_t address,
		     uint32_t function_start)
{
	uint64_t key = hash_bytes(object->code_digest, object->path,
				  strlen(object->path));
	key = hash_bytes(key, object->build_id, object->build_id_size);
	key = hash_mix(key, (uint64_t)function_start << 32 | address);
	if (!atomic_exchange(&cache.is_busy, true)) {
		const struct symbol *known = cache_find(key);
		void *room =
			known != NULL ? memory_resize(NULL, known->size) : NULL;
		if (room != NULL)
			symbol_copy(room, known);
		cache.is_busy = false;
		if (known != NULL)
			return room;
	}
	struct symbol *symbol =
		symbolizer_resolve(symbolizer, object, address, function_start);
	if (symbol != NULL && symbol->shortage == 0 &&
	    !atomic_exchange(&cache.is_busy, true)) {
		cache_add(key, symbol);
		cache.is_busy = false;
	}
	return symbol;
}
