/* Reads a sysprof file, weaving each sample's two stacks. Any thread. */
#include "analysis/format/sysprof.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "analysis/format/sysprof_layout.h"
#include "analysis/format/sysprof_symbols.h"
#include "analysis/profile/infer.h"
#include "base/memory.h"

/** In a host stack, in place of a function. */
#define ANCHOR UINT32_MAX

/** Ids of functions, innermost first, so that weaving takes from the end. */
struct calls {
	uint32_t *functions;
	uint32_t count, capacity;
};

struct reader {
	struct cursor input;
	struct profile *profile;
	struct sysprof_symbols symbols;
	builtin_namer *name_builtin;
	struct calls lua, host;
	struct profile_sample sample;
	bool is_truncated, is_dropped;
	/** Of the whole input, and of its complete records. */
	size_t size, whole_size;
	/** For sysprof_find_chunks(), which wants no samples; else NULL. */
	struct buffer *chunk_offsets;
};

static void
push(struct reader *reader, struct calls *calls, uint32_t function)
{
	uint32_t *functions =
		budget_make_room(NULL, calls->functions, sizeof(function),
				 calls->count, &calls->capacity);
	if (functions == NULL) {
		reader->profile->failed = true;
		return;
	}
	calls->functions = functions;
	functions[calls->count++] = function;
}

static uint32_t
marker(struct reader *reader, const char *name)
{
	return profile_add_function(reader->profile, FUNCTION_MARKER, name, "",
				    0);
}

static uint32_t
read_prototype(struct reader *reader)
{
	uint64_t prototype = cursor_varint(&reader->input);
	uint32_t first_line = cursor_varint(&reader->input);
	return sysprof_symbols_lua(&reader->symbols, prototype, first_line);
}

static uint32_t
read_builtin(struct reader *reader)
{
	unsigned id = cursor_varint(&reader->input);
	const char *name =
		reader->name_builtin != NULL ? reader->name_builtin(id) : NULL;
	char numbered[32];
	if (name == NULL) {
		snprintf(numbered, sizeof(numbered), "builtin#%u", id);
		name = numbered;
	}
	return profile_add_function(reader->profile, FUNCTION_BUILTIN, name, "",
				    0);
}

static bool
read_lua_stack(struct reader *reader)
{
	for (;;) {
		unsigned tag = cursor_byte(&reader->input);
		uint32_t function;
		if (tag == SYSPROF_FRAME_LUA)
			function = read_prototype(reader);
		else if (tag == SYSPROF_FRAME_BUILTIN)
			function = read_builtin(reader);
		else if (tag == SYSPROF_FRAME_C)
			function = sysprof_symbols_host(
				&reader->symbols,
				cursor_varint(&reader->input));
		else
			return tag == SYSPROF_END;
		push(reader, &reader->lua, function);
	}
}

static bool
read_host_stack(struct reader *reader)
{
	for (uint64_t address;
	     (address = cursor_varint(&reader->input)) != 0;) {
		uint32_t function = ANCHOR;
		if (reader->symbols.is_own &&
		    address >= SYSPROF_ANCHOR_ADDRESS) {
			reader->sample.trace = address >> SYSPROF_STATE_BITS;
			reader->sample.state =
				address % (1 << SYSPROF_STATE_BITS);
		} else {
			function =
				sysprof_symbols_host(&reader->symbols, address);
		}
		push(reader, &reader->host, function);
	}
	return reader->sample.state < VM_STATE_COUNT;
}

static void
enter(struct reader *reader, uint32_t function)
{
	if (function == ANCHOR || reader->profile->failed)
		return;
	const char *name = function_name(reader->profile, function);
	reader->is_truncated |= strcmp(name, FRAME_NAME_TRUNCATED) == 0;
	reader->is_dropped |= strcmp(name, FRAME_NAME_DROPPED) == 0;
	reader->sample.stack = profile_add_call(
		reader->profile, reader->sample.stack, function, 0);
}

/** Enters the host's outer frames until `left` of them remain. */
static void
enter_host(struct reader *reader, uint32_t left)
{
	while (reader->host.count > left)
		enter(reader, reader->host.functions[--reader->host.count]);
}

/** How many of the remaining host frames lie inside the next Lua frames. */
static uint32_t
count_inside_vm(const struct reader *reader)
{
	for (uint32_t left = reader->host.count; left > 0; left--) {
		uint32_t function = reader->host.functions[left - 1];
		if (function == ANCHOR)
			return left - 1;
		if (reader->symbols.is_own)
			continue;
		const char *name = function_name(reader->profile, function);
		if (sysprof_is_entry(name))
			return left - 1;
		if (text_starts_with(name, "lj_"))
			return left;
	}
	return 0;
}

/** A C function is on both stacks, unless the host's is incomplete. */
static bool
enter_host_through(struct reader *reader, uint32_t function)
{
	for (uint32_t left = reader->host.count; left > 0; left--) {
		if (reader->host.functions[left - 1] == function) {
			enter_host(reader, left - 1);
			return true;
		}
	}
	return false;
}

static void
weave_stacks(struct reader *reader)
{
	bool is_in_vm = false;
	while (reader->lua.count > 0) {
		uint32_t function = reader->lua.functions[--reader->lua.count];
		bool is_c = !reader->symbols.is_own &&
			    profile_function(reader->profile, function)->kind ==
				    FUNCTION_NATIVE;
		if (!is_c || !enter_host_through(reader, function)) {
			if (!is_in_vm)
				enter_host(reader, count_inside_vm(reader));
			enter(reader, function);
		}
		is_in_vm = !is_c;
	}
	enter_host(reader, 0);
	if (reader->sample.stack == 0)
		enter(reader, marker(reader, FRAME_NAME_TRUNCATED));
}

static void
count_sample(struct reader *reader)
{
	struct profile *profile = reader->profile;
	profile_add_sample(profile, reader->sample);
	profile->report.samples++;
	profile->report.vmstate[reader->sample.state]++;
	profile->report.truncated += reader->is_truncated;
	profile->report.dropped += reader->is_dropped;
}

static bool
read_sample(struct reader *reader, enum vm_state state)
{
	reader->sample = (struct profile_sample){.count = 1, .state = state};
	reader->is_truncated = reader->is_dropped = false;
	if (!reader->symbols.is_own && vm_state_frame(state) != NULL)
		push(reader, &reader->lua,
		     marker(reader, vm_state_frame(state)));
	if (state == VM_TRACE) {
		reader->sample.trace = cursor_varint(&reader->input);
		push(reader, &reader->lua, read_prototype(reader));
	} else if ((sysprof_has_lua_stack(state) && !read_lua_stack(reader)) ||
		   !read_host_stack(reader)) {
		return false;
	}
	if (reader->input.ended || reader->profile->failed)
		return false;
	if (reader->chunk_offsets == NULL) {
		weave_stacks(reader);
		count_sample(reader);
	}
	reader->lua.count = reader->host.count = 0;
	return true;
}

static bool
read_magic(struct reader *reader, const char *magic)
{
	const void *bytes = cursor_take(&reader->input, SYSPROF_MAGIC_SIZE);
	return bytes != NULL && memcmp(bytes, magic, SYSPROF_MAGIC_SIZE) == 0;
}

static bool
read_symbol(struct reader *reader, unsigned tag)
{
	struct cursor name = reader->input;
	if (!sysprof_symbols_read(&reader->symbols, tag, &reader->input) ||
	    reader->input.ended)
		return false;
	if (reader->chunk_offsets != NULL && tag == SYSPROF_SYMBOL_LUA) {
		cursor_varint(&name);
		buffer_append(reader->chunk_offsets,
			      &(size_t){reader->size - name.left},
			      sizeof(size_t));
	}
	return true;
}

/** Reads up to an end mark. Tags below `first_symbol` are samples. */
static bool
read_records(struct reader *reader, unsigned first_symbol)
{
	for (unsigned tag;
	     (tag = cursor_byte(&reader->input)) != SYSPROF_END;) {
		if (reader->input.ended || reader->profile->failed)
			return false;
		if (tag < first_symbol
			    ? !read_sample(reader, tag)
			    : !read_symbol(reader, tag - first_symbol))
			return false;
		reader->whole_size = reader->size - reader->input.left;
	}
	reader->whole_size = reader->size - reader->input.left;
	return true;
}

/** Other files begin with the same table of symbols. NULL for none of them. */
static const char *
name_other_events(struct cursor input)
{
	const char *magic = cursor_take(&input, SYSPROF_MAGIC_SIZE);
	if (magic == NULL)
		return NULL;
	if (memcmp(magic, "ljm", 3) == 0)
		return "a file of Tarantool's misc.memprof";
	/* A version far from ours is more likely damage. */
	if (memcmp(magic, "ljp", 3) == 0 && magic[3] > 0 && magic[3] < 10 &&
	    magic[3] != SYSPROF_EVENTS_MAGIC[3])
		return "a sysprof file with events of a version other than 2";
	return NULL;
}

static int
read_file(struct reader *reader, struct error *error)
{
	struct profile *profile = reader->profile;
	if (!read_magic(reader, SYSPROF_SYMBOLS_MAGIC))
		return error_set(error, EINVAL,
				 "not a sysprof file: it does not begin with "
				 "a symbol table of version 3");
	if (profile->report.interval_ns == 0)
		profile->report.interval_ns = ASSUMED_INTERVAL_NS;
	sysprof_symbols_create(&reader->symbols, profile);
	bool has_symbols = read_records(reader, 0);
	const char *other =
		has_symbols ? name_other_events(reader->input) : NULL;
	bool is_whole = has_symbols &&
			read_magic(reader, SYSPROF_EVENTS_MAGIC) &&
			read_records(reader, SYSPROF_LATE_SYMBOL);
	sysprof_symbols_destroy(&reader->symbols);
	memory_free(reader->lua.functions);
	memory_free(reader->host.functions);
	if (profile->failed)
		return error_out_of_memory(error);
	if (other != NULL)
		return error_set(error, EINVAL,
				 "this is %s, which ljprof does not read",
				 other);
	if (reader->input.ended)
		report_warn(&profile->report,
			    "the sysprof file ends early; its last samples "
			    "may be missing");
	else if (!is_whole)
		return error_set(error, EINVAL,
				 "the sysprof file is damaged before byte %zu",
				 reader->size - reader->input.left);
	return 0;
}

int
sysprof_read(const void *bytes, size_t size, builtin_namer *name_builtin,
	     struct profile *profile, struct error *error)
{
	struct reader reader = {.input = {.next = bytes, .left = size},
				.profile = profile,
				.name_builtin = name_builtin,
				.size = size};
	return read_file(&reader, error);
}

int
sysprof_find_chunks(struct buffer *file, struct buffer *offsets,
		    struct error *error)
{
	struct profile profile;
	profile_create(&profile);
	struct reader reader = {
		.input = {.next = (const void *)file->data, .left = file->size},
		.profile = &profile,
		.size = file->size,
		.chunk_offsets = offsets};
	int status = read_file(&reader, error);
	profile_destroy(&profile);
	buffer_truncate(file, reader.whole_size);
	return status;
}
