/* Names the prototypes and addresses of a sysprof file. Any thread. */
#include "analysis/format/sysprof_symbols.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/format/sysprof_layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/util.h"
#include "reading/vm/chunk_name.h"

enum { LOAD_ALIGNMENT = 4096, ALIASES_MAX = 4 };

struct symbol {
	uint64_t id;
	/** Within the input. */
	const char *name;
	size_t name_size;
	uint32_t times_renamed;
	/** The function last made from it, or 0, and that one's line. */
	uint32_t function, first_line;
};

void
sysprof_symbols_create(struct sysprof_symbols *symbols, struct profile *profile)
{
	*symbols = (struct sysprof_symbols){
		.profile = profile,
		.prototypes = TABLE_OF(uint64_t, struct symbol),
		.hosts = TABLE_OF(uint64_t, struct symbol),
	};
}

void
sysprof_symbols_destroy(struct sysprof_symbols *symbols)
{
	table_clear(&symbols->prototypes);
	table_clear(&symbols->hosts);
	memory_free(symbols->sorted);
	buffer_destroy(&symbols->name);
	buffer_destroy(&symbols->file);
}

static bool
is_named(const struct symbol *symbol, const char *name, size_t size)
{
	return symbol->name != NULL && symbol->name_size == size &&
	       memcmp(symbol->name, name, size) == 0;
}

static void
read_name(struct sysprof_symbols *symbols, struct table *table,
	  struct cursor *input)
{
	uint64_t id = cursor_varint(input);
	uint64_t size = cursor_varint(input);
	const char *name = cursor_take(input, size);
	if (name == NULL)
		return;
	uint32_t row = table_intern(table, &id);
	if (row == 0) {
		symbols->profile->failed = true;
		return;
	}
	struct symbol *symbol = table_row(table, row);
	if (!is_named(symbol, name, size))
		*symbol = (struct symbol){id, name, size,
					  .times_renamed =
						  symbol->times_renamed + 1};
	symbols->is_own |= id == SYSPROF_ANCHOR_ADDRESS &&
			   is_named(symbol, SYSPROF_ANCHOR_NAME,
				    strlen(SYSPROF_ANCHOR_NAME));
}

bool
sysprof_symbols_read(struct sysprof_symbols *symbols, unsigned tag,
		     struct cursor *input)
{
	/* Samples repeat the lines and the traces' prototypes. */
	switch (tag) {
	case SYSPROF_SYMBOL_LUA:
		read_name(symbols, &symbols->prototypes, input);
		cursor_varint(input);
		return true;
	case SYSPROF_SYMBOL_HOST:
		read_name(symbols, &symbols->hosts, input);
		return true;
	case SYSPROF_SYMBOL_TRACE:
		for (int field = 0; field < 3; field++)
			cursor_varint(input);
		return true;
	default:
		return false;
	}
}

static struct symbol *
find_symbol(const struct table *table, uint64_t id)
{
	uint32_t row = table_find(table, &id);
	return row != 0 ? table_row(table, row) : NULL;
}

/** Makes a function of the name and file at hand, and empties them. */
static uint32_t
finish_function(struct sysprof_symbols *symbols, enum function_kind kind,
		uint32_t first_line)
{
	symbols->profile->failed |=
		symbols->name.failed || symbols->file.failed;
	uint32_t function = profile_add_function(
		symbols->profile, kind, buffer_text(&symbols->name),
		buffer_text(&symbols->file), first_line);
	buffer_truncate(&symbols->name, 0);
	buffer_truncate(&symbols->file, 0);
	return function;
}

static enum function_kind
describe_own_prototype(struct sysprof_symbols *symbols,
		       const struct symbol *symbol)
{
	enum function_kind kind =
		MIN(symbol->id % (1 << SYSPROF_KIND_BITS), FUNCTION_MARKER);
	size_t size = symbol->name_size, mark_size = strlen(SYSPROF_FILE_MARK);
	const char *mark =
		memmem(symbol->name, size, SYSPROF_FILE_MARK, mark_size);
	if (kind == FUNCTION_LUA && mark != NULL) {
		size = mark - symbol->name;
		buffer_append(&symbols->file, mark + mark_size,
			      symbol->name_size - size - mark_size);
	}
	buffer_append(&symbols->name, symbol->name, size);
	return kind;
}

static void
append_chunk(struct buffer *file, const char *name, size_t size)
{
	/* A file may hold a longer path than a label does. */
	if (size > 0 && (*name == '@' || *name == '=')) {
		text_append_clean(file, name + 1, size - 1);
		return;
	}
	char chunk[CHUNK_NAME_MAX] = {0}, label[LUA_FILE_MAX];
	memcpy(chunk, name, MIN(size, sizeof(chunk) - 1));
	chunk_note_length(chunk, size);
	lua_chunk_label(label, chunk);
	text_append_clean(file, label, strlen(label));
}

uint32_t
sysprof_symbols_lua(struct sysprof_symbols *symbols, uint64_t prototype,
		    uint32_t first_line)
{
	struct symbol *symbol = find_symbol(&symbols->prototypes, prototype);
	if (symbol != NULL && symbol->function != 0 &&
	    symbol->first_line == first_line)
		return symbol->function;
	enum function_kind kind = FUNCTION_LUA;
	if (symbol != NULL && symbols->is_own) {
		kind = describe_own_prototype(symbols, symbol);
	} else {
		buffer_puts(&symbols->name,
			    first_line == 0 ? "main chunk" : "anonymous");
		if (symbol != NULL)
			append_chunk(&symbols->file, symbol->name,
				     symbol->name_size);
		else
			buffer_printf(&symbols->file, "%#" PRIx64, prototype);
	}
	uint32_t function = finish_function(symbols, kind, first_line);
	if (symbol != NULL) {
		symbol->function = function;
		symbol->first_line = first_line;
	}
	return function;
}

static int
compare_addresses(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

static void
sort_hosts(struct sysprof_symbols *symbols)
{
	uint32_t count = symbols->hosts.count;
	uint64_t *sorted =
		memory_resize(symbols->sorted, count * sizeof(*sorted));
	if (sorted == NULL) {
		symbols->profile->failed = true;
		return;
	}
	for (uint32_t i = symbols->sorted_count; i < count; i++) {
		const struct symbol *symbol = table_row(&symbols->hosts, i + 1);
		sorted[i] = symbol->id;
	}
	sort(sorted, count, sizeof(*sorted), compare_addresses);
	symbols->sorted = sorted;
	symbols->sorted_count = count;
}

/** Symbols have no size, so the nearest one below is the best guess. */
static struct symbol *
find_host_below(struct sysprof_symbols *symbols, uint64_t address)
{
	if (symbols->sorted_count < symbols->hosts.count)
		sort_hosts(symbols);
	uint32_t low = 0, high = symbols->sorted_count;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (symbols->sorted[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return NULL;
	struct symbol *symbol =
		find_symbol(&symbols->hosts, symbols->sorted[low - 1]);
	/* An object's imports are all listed at its load address. */
	bool is_import = symbol->id % LOAD_ALIGNMENT == 0 &&
			 symbol->times_renamed > ALIASES_MAX;
	return is_import ? NULL : symbol;
}

uint32_t
sysprof_symbols_host(struct sysprof_symbols *symbols, uint64_t address)
{
	struct symbol *symbol = find_symbol(&symbols->hosts, address);
	if (symbol == NULL)
		symbol = find_host_below(symbols, address);
	if (symbol == NULL || symbol->name_size == 0) {
		buffer_printf(&symbols->name, "%#" PRIx64, address);
		return finish_function(symbols, FUNCTION_NATIVE, 0);
	}
	if (symbol->function == 0) {
		size_t escape = symbols->is_own && symbol->name[0] == ' ';
		buffer_append(&symbols->name, symbol->name + escape,
			      symbol->name_size - escape);
		symbol->function = finish_function(symbols, FUNCTION_NATIVE, 0);
	}
	return symbol->function;
}
