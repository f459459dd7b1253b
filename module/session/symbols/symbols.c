/* Keeps objects' files and indexes to name addresses. Any ordinary thread. */
#include "session/symbols/symbols.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/arena.h"
#include "base/text.h"
#include "reading/probe/helper_names.h"
#include "session/symbols/allowance.h"
#include "session/symbols/demangle.h"
#include "session/symbols/dwarf_frames.h"
#include "session/symbols/libdw.h"
#include "session/symbols/symbol_table.h"

/** Each holds one descriptor, or up to three with debug files. */
enum { KNOWN_OBJECTS_MAX = 64 };

/** DWARF in use is never dropped for other DWARF: they would take turns. */
#define DWARF_IDLE_NS (10 * NS_PER_SECOND)

struct known_object {
	/** In order of last use, the latest first. */
	struct known_object *next;
	int64_t used_at;
	struct object_identity identity;
	struct object_files files;
	struct symbol_table symbols;
	struct dwarf_info debug;
	size_t debug_cost;
	/** Its DWARF has found no memory. */
	bool is_starved;
};

struct symbolizer {
	struct known_object *objects;
	int64_t trimmed_at;
	/** The errno value with which libdw has failed to load in this pass. */
	int no_library;
};

static void
known_object_delete(struct known_object *known)
{
	dwarf_info_close(&known->debug);
	symbol_table_destroy(&known->symbols);
	object_files_close(&known->files);
	free(known);
}

/** Returns 0, or the errno value of what ran out. */
static int
known_object_new(const struct object_identity *object,
		 struct known_object **out)
{
	struct known_object *known = calloc(1, sizeof(*known));
	if (known == NULL)
		return ENOMEM;
	memcpy(&known->identity, object,
	       offsetof(struct object_identity, path) + strlen(object->path) +
		       1);
	int code = object_files_open(&known->files, object);
	if (code == 0 && !symbol_table_load(&known->symbols, &known->files))
		code = ENOMEM;
	if (code == 0) {
		errno = 0;
		known->debug_cost = dwarf_info_cost(&known->files);
		code = arena_has_run_out() ? ENOMEM : 0;
	}
	if (code != 0) {
		known_object_delete(known);
		return code;
	}
	*out = known;
	return 0;
}

/** Drops what is past the limits and was used longest ago. Names come first. */
static void
symbolizer_trim(struct symbolizer *symbolizer)
{
	struct known_object *first = symbolizer->objects, *known;
	size_t used = symbol_table_size(&first->symbols), indexed = 0;
	for (struct known_object **link = &first->next;
	     (known = *link) != NULL;) {
		size_t size = symbol_table_size(&known->symbols);
		if (used + size <= symbols_data_limit()) {
			used += size;
			link = &known->next;
		} else {
			*link = known->next;
			known_object_delete(known);
		}
	}
	for (known = first; known != NULL; known = known->next) {
		if (!known->debug.is_listed)
			continue;
		if (used + known->debug_cost <= symbols_data_limit())
			used += known->debug_cost;
		else
			dwarf_info_close(&known->debug);
		if (known != first &&
		    indexed + known->debug.index_size > symbols_index_limit())
			dwarf_info_drop_indexes(&known->debug);
		indexed += known->debug.index_size;
	}
}

/** Puts the object first in the list. Returns 0 or what ran out. */
static int
symbolizer_recall(struct symbolizer *symbolizer,
		  const struct object_identity *object)
{
	struct known_object **link = &symbolizer->objects;
	int count = 1;
	while (*link != NULL &&
	       !object_identity_equals(&(*link)->identity, object)) {
		if (count++ < KNOWN_OBJECTS_MAX) {
			link = &(*link)->next;
		} else {
			known_object_delete(*link);
			*link = NULL;
		}
	}
	int code = *link == NULL ? known_object_new(object, link) : 0;
	if (code != 0)
		return code;
	struct known_object *known = *link;
	*link = known->next;
	known->next = symbolizer->objects;
	known->used_at = clock_ns(CLOCK_MONOTONIC);
	symbolizer->objects = known;
	symbolizer_trim(symbolizer);
	return 0;
}

/** Makes room for the DWARF of the first object, if there can be room. */
static bool
symbolizer_admit_dwarf(struct symbolizer *symbolizer)
{
	struct known_object *first = symbolizer->objects;
	if (first->debug.is_listed)
		return true;
	size_t used = first->debug_cost;
	for (struct known_object *any = first; any != NULL; any = any->next)
		used += symbol_table_size(&any->symbols);
	if (!first->files.has_dwarf || used > symbols_data_limit())
		return false;
	for (struct known_object *other = first->next; other != NULL;
	     other = other->next) {
		if (!other->debug.is_listed)
			continue;
		if (used + other->debug_cost <= symbols_data_limit())
			used += other->debug_cost;
		else if (first->used_at - other->used_at > DWARF_IDLE_NS)
			dwarf_info_close(&other->debug);
		else
			return false;
	}
	return true;
}

/** Adds what the first object's DWARF says. Returns 0 or what ran out. */
static int
symbolizer_read_dwarf(struct symbolizer *symbolizer,
		      struct dwarf_frames *frames)
{
	struct known_object *known = symbolizer->objects;
	if (known->is_starved)
		return ENOMEM;
	if (!symbolizer_admit_dwarf(symbolizer))
		return 0;
	int code = known->debug.is_listed ? 0
					  : object_files_restore(&known->files);
	if (code != 0)
		return code;
	struct dwarf_frame named = frames->items[0];
	if (dwarf_info_run(&known->debug, &known->files, dwarf_frames_find,
			   frames))
		return 0;
	frames->items[0] = named;
	frames->count = 1;
	known->is_starved = true;
	return ENOMEM;
}

/** Describes the address in the first object. Returns 0 or what ran out. */
static int
symbolizer_describe(struct symbolizer *symbolizer, struct dwarf_frames *frames,
		    uint32_t function_start)
{
	struct known_object *known = symbolizer->objects;
	bool is_stub;
	const char *name = symbol_table_find(&known->symbols, frames->address,
					     function_start, &is_stub);
	if (name == NULL && !known->symbols.is_complete)
		name = helper_name(&known->identity, function_start);
	if (name != NULL) {
		frames->items[0].name = frames->text.size;
		demangle_append(&frames->text, name, &frames->shortage);
		buffer_puts(&frames->text, is_stub ? "@plt" : "");
		buffer_putc(&frames->text, '\0');
	}
	return is_stub ? 0 : symbolizer_read_dwarf(symbolizer, frames);
}

static struct symbol *
symbol_new(const struct dwarf_frames *frames)
{
	size_t head = sizeof(struct symbol) +
		      frames->count * sizeof(struct symbol_frame);
	struct symbol *symbol =
		frames->text.failed
			? NULL
			: memory_resize(NULL, head + frames->text.size);
	if (symbol == NULL)
		return NULL;
	symbol->size = head + frames->text.size;
	symbol->frame_count = frames->count;
	symbol->shortage = frames->shortage;
	const char *text = memcpy((char *)symbol + head, frames->text.data,
				  frames->text.size);
	for (uint32_t i = 0; i < frames->count; i++) {
		const struct dwarf_frame *frame = &frames->items[i];
		symbol->frames[i] = (struct symbol_frame){
			text + frame->name, text + frame->file, frame->line,
			frame->first_line};
	}
	return symbol;
}

struct symbolizer *
symbolizer_new(void)
{
	return calloc(1, sizeof(struct symbolizer));
}

void
symbolizer_delete(struct symbolizer *symbolizer)
{
	while (symbolizer != NULL && symbolizer->objects != NULL) {
		struct known_object *known = symbolizer->objects;
		symbolizer->objects = known->next;
		known_object_delete(known);
	}
	free(symbolizer);
}

struct symbol *
symbolizer_resolve(struct symbolizer *symbolizer,
		   const struct object_identity *object, uint32_t address,
		   uint32_t function_start)
{
	struct dwarf_frames frames = {.address = address, .count = 1};
	buffer_putc(&frames.text, '\0');
	struct error error;
	if (symbolizer->no_library == 0 && libdw_load(&error) != 0)
		symbolizer->no_library = error.code;
	int code = symbolizer->no_library;
	if (code == 0)
		code = symbolizer_recall(symbolizer, object);
	if (code == 0)
		code = symbolizer_describe(symbolizer, &frames, function_start);
	if (code != 0)
		frames.shortage = code;
	if (frames.items[0].name == 0) {
		frames.items[0].name = frames.text.size;
		buffer_printf(&frames.text, "%s+0x%x",
			      text_basename(object->path),
			      function_start != 0 ? function_start : address);
		buffer_putc(&frames.text, '\0');
	}
	struct symbol *symbol = symbol_new(&frames);
	buffer_destroy(&frames.text);
	return symbol;
}

void
symbolizer_begin_pass(struct symbolizer *symbolizer)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	symbolizer->no_library = 0;
	/* Or the indexes of rarely seen units would gather for hours. */
	bool trims = now - symbolizer->trimmed_at > DWARF_IDLE_NS;
	if (trims)
		symbolizer->trimmed_at = now;
	for (struct known_object *known = symbolizer->objects; known != NULL;
	     known = known->next) {
		known->is_starved = false;
		if (trims)
			dwarf_info_trim(&known->debug);
	}
}
