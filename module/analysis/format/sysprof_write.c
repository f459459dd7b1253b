/*
 * Writes sysprof files that Tarantool's parser prints as whole stacks. Native
 * frames at either end go on the host stack, around the anchor, and all that
 * lies between them becomes prototypes. Any thread.
 */
#include "analysis/format/sysprof.h"

#include <string.h>

#include "analysis/format/name_tree.h"
#include "analysis/format/sysprof_layout.h"
#include "analysis/profile/aggregate.h"
#include "base/memory.h"

enum {
	/** In place of a function's kind, in the id of a host symbol. */
	KIND_HOST = (1 << SYSPROF_KIND_BITS) - 1,
	/** Past this a stream forgets its names, and declares them anew. */
	REMEMBERED_BYTES_MAX = 4 << 20,
};

struct sysprof_stream {
	/** Only its strings are used: a symbol's id comes from its name's. */
	struct profile names;
	uint64_t forgotten_names;
	/** The ids that the file has a symbol for. */
	struct table declared;
	bool in_events;
};

/** A function of the part, with its ids once they are declared. */
struct symbol {
	const struct profile_function *function;
	uint64_t prototype, address;
};

/** The work on one part. */
struct encoder {
	struct sysprof_stream *stream;
	const struct profile *part;
	struct buffer *out;
	/** By function id. */
	struct symbol *symbols;
	/** The stack at hand, innermost first. */
	struct symbol **frames;
	struct buffer record, name;
	/** The format has no weights. A record of memory is a mean sample. */
	uint64_t unit, owed;
};

static void
put_symbol(const struct sysprof_stream *stream, int tag, uint64_t id,
	   const char *name, struct buffer *out)
{
	buffer_putc(out, tag + (stream->in_events ? SYSPROF_LATE_SYMBOL : 0));
	buffer_put_varint(out, id);
	buffer_put_varint(out, strlen(name));
	buffer_puts(out, name);
}

/** Turns `handler (app.lua:42)` into `handler @app.lua`. */
static void
append_lua_name(struct buffer *out, const char *name, const char *file)
{
	size_t start = out->size;
	name_tree_append_name(out, name);
	size_t file_end = strrchr(name, ':') - name;
	buffer_truncate(out, start + file_end - strlen(file) - strlen(" ("));
	buffer_puts(out, SYSPROF_FILE_MARK);
	name_tree_append_name(out, file);
}

static void
compose_name(struct encoder *encoder, const struct profile_function *function,
	     uint32_t kind)
{
	const char *name = profile_string(encoder->part, function->name);
	buffer_truncate(&encoder->name, 0);
	if (kind == KIND_HOST && sysprof_is_entry(name))
		buffer_putc(&encoder->name, ' ');
	if (kind == FUNCTION_LUA)
		append_lua_name(&encoder->name, name,
				profile_string(encoder->part, function->file));
	else
		name_tree_append_name(&encoder->name, name);
}

/** Returns the id of a symbol, which is written if it is new. */
static uint64_t
declare(struct encoder *encoder, const struct profile_function *function,
	uint32_t kind)
{
	struct sysprof_stream *stream = encoder->stream;
	compose_name(encoder, function, kind);
	const char *name = buffer_text(&encoder->name);
	uint64_t number =
		stream->forgotten_names + 1 +
		profile_add_string(&stream->names, name, encoder->name.size);
	uint64_t id = number << SYSPROF_KIND_BITS | kind;
	uint32_t known = stream->declared.count;
	uint32_t row = table_intern(&stream->declared, &id);
	if (row == 0 || stream->names.failed || encoder->name.failed)
		encoder->out->failed = true;
	if (row <= known)
		return id;
	if (kind == KIND_HOST) {
		put_symbol(stream, SYSPROF_SYMBOL_HOST, id, name, encoder->out);
	} else {
		put_symbol(stream, SYSPROF_SYMBOL_LUA, id, name, encoder->out);
		buffer_put_varint(encoder->out, function->first_line);
	}
	return id;
}

static void
put_lua_frames(struct encoder *encoder, size_t from, size_t to)
{
	for (size_t i = from; i < to; i++) {
		struct symbol *symbol = encoder->frames[i];
		const struct profile_function *function = symbol->function;
		if (symbol->prototype == 0)
			symbol->prototype =
				declare(encoder, function, function->kind);
		buffer_putc(&encoder->record, SYSPROF_FRAME_LUA);
		buffer_put_varint(&encoder->record, symbol->prototype);
		buffer_put_varint(&encoder->record, function->first_line);
	}
	buffer_putc(&encoder->record, SYSPROF_END);
}

static void
put_host_frames(struct encoder *encoder, size_t from, size_t to)
{
	for (size_t i = from; i < to; i++) {
		struct symbol *symbol = encoder->frames[i];
		if (symbol->address == 0)
			symbol->address =
				declare(encoder, symbol->function, KIND_HOST);
		buffer_put_varint(&encoder->record, symbol->address);
	}
}

static bool
is_native(const struct symbol *symbol)
{
	return symbol->function->kind == FUNCTION_NATIVE;
}

static void
encode_record(void *context, const struct aggregate *aggregate)
{
	struct encoder *encoder = context;
	struct aggregate_key key = aggregate->key;
	key.state = state_in_vm(key.state);
	buffer_truncate(&encoder->record, 0);
	const struct profile *part = encoder->part;
	size_t depth = 0;
	for (uint32_t id = key.stack; id != 0;
	     id = profile_stack(part, id)->caller)
		encoder->frames[depth++] =
			&encoder->symbols[profile_stack_function(part, id)];
	size_t inner = 0, outer = depth;
	while (inner < depth && is_native(encoder->frames[inner]))
		inner++;
	while (outer > inner && is_native(encoder->frames[outer - 1]))
		outer--;
	bool has_anchor =
		inner < outer || key.state == VM_TRACE || key.trace != 0;
	enum vm_state state = key.state;
	if (has_anchor && !sysprof_has_lua_stack(state))
		state = VM_LFUNC;
	buffer_putc(&encoder->record, (int)state);
	if (sysprof_has_lua_stack(state))
		put_lua_frames(encoder, inner, outer);
	put_host_frames(encoder, 0, inner);
	if (has_anchor)
		buffer_put_varint(&encoder->record,
				  SYSPROF_ANCHOR_ADDRESS |
					  key.trace << SYSPROF_STATE_BITS |
					  key.state);
	put_host_frames(encoder, outer, depth);
	buffer_putc(&encoder->record, 0);
}

static void
begin_events(struct sysprof_stream *stream, struct buffer *out)
{
	if (stream->in_events)
		return;
	buffer_putc(out, SYSPROF_END);
	buffer_append(out, SYSPROF_EVENTS_MAGIC, SYSPROF_MAGIC_SIZE);
	stream->in_events = true;
}

static void
put_records(void *context, const struct aggregate *aggregate)
{
	struct encoder *encoder = context;
	struct buffer *out = encoder->out;
	encode_record(encoder, aggregate);
	out->failed |= encoder->record.failed;
	for (encoder->owed += aggregate->count;
	     encoder->owed >= encoder->unit && !out->failed;
	     encoder->owed -= encoder->unit)
		buffer_append(out, encoder->record.data, encoder->record.size);
}

/** Symbols have to come first, so a first pass only declares them. */
static void
put_part(struct encoder *encoder)
{
	const struct profile *part = encoder->part;
	bool *failed = &encoder->out->failed;
	for (uint32_t id = 1; id <= part->functions.count; id++)
		encoder->symbols[id].function = profile_function(part, id);
	aggregates_visit(part, AGGREGATE_BY_STATES, encode_record, encoder,
			 failed);
	begin_events(encoder->stream, encoder->out);
	/* An event stands for one interval, of time or of bytes. */
	encoder->unit = report_measure(&part->report)->is_memory
				? part->report.interval_ns
				: 1;
	encoder->owed = encoder->unit / 2;
	aggregates_visit(part, AGGREGATE_BY_STATES, put_records, encoder,
			 failed);
}

static void
forget_names(struct sysprof_stream *stream)
{
	stream->forgotten_names += stream->names.strings.count + 1;
	profile_destroy(&stream->names);
	table_clear(&stream->declared);
}

struct sysprof_stream *
sysprof_stream_begin(struct buffer *out)
{
	struct sysprof_stream *stream = memory_new(1, sizeof(*stream));
	if (stream == NULL)
		return NULL;
	profile_create(&stream->names);
	stream->declared = TABLE_OF(uint64_t, uint64_t);
	buffer_append(out, SYSPROF_SYMBOLS_MAGIC, SYSPROF_MAGIC_SIZE);
	put_symbol(stream, SYSPROF_SYMBOL_HOST, SYSPROF_ANCHOR_ADDRESS,
		   SYSPROF_ANCHOR_NAME, out);
	return stream;
}

void
sysprof_stream_add(struct sysprof_stream *stream, const struct profile *part,
		   struct buffer *out)
{
	struct encoder encoder = {
		stream, part, out,
		.symbols = memory_new(part->functions.count + 1,
				      sizeof(struct symbol)),
		.frames = memory_new(part->stacks.count + 1,
				     sizeof(struct symbol *))};
	if (encoder.symbols == NULL || encoder.frames == NULL || part->failed)
		out->failed = true;
	else
		put_part(&encoder);
	if (stream->names.string_bytes.size > REMEMBERED_BYTES_MAX)
		forget_names(stream);
	buffer_destroy(&encoder.record);
	buffer_destroy(&encoder.name);
	memory_free(encoder.frames);
	memory_free(encoder.symbols);
}

void
sysprof_stream_end(struct sysprof_stream *stream, struct buffer *out)
{
	begin_events(stream, out);
	buffer_putc(out, SYSPROF_END);
	forget_names(stream);
	memory_free(stream);
}

void
sysprof_write(const struct profile *profile, struct buffer *out)
{
	struct sysprof_stream *stream = sysprof_stream_begin(out);
	if (stream == NULL) {
		out->failed = true;
		return;
	}
	sysprof_stream_add(stream, profile, out);
	sysprof_stream_end(stream, out);
}
