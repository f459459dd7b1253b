/* Follows the entries of tables. In a copy of the process. */
#include "sources/retained/tables.h"

#include <string.h>

#include "base/util.h"
#include "sources/retained/keys.h"

enum { WEAK_KEYS = 1, WEAK_VALUES = 2 };

enum {
	NODE_WORDS = NODE_SIZE / VM_SLOT,
	ENTRIES_PER_READ = 128,
	MODULES_MAX = 4096
};

#define NIL UINT64_MAX

struct scan {
	struct search *search;
	uint32_t path;
	/** That of ANY_KEY, once it is needed. */
	uint32_t any_path;
	unsigned weakness;
};

typedef void
entry_visitor(struct scan *scan, uint64_t key, uint64_t value);

/** A part that is being resized may be shorter than it says, or gone. */
static void
visit_part(struct scan *scan, struct vm_array part, size_t width,
	   entry_visitor *visit)
{
	const struct vm *vm = scan->search->vm;
	uint64_t words[ENTRIES_PER_READ * NODE_WORDS];
	for (uint64_t at = 0; at < part.count; at += ENTRIES_PER_READ) {
		size_t count = MIN(part.count - at, ENTRIES_PER_READ) * width;
		if (!peek_bytes(vm->mode, words,
				part.first + at * width * VM_SLOT,
				count * VM_SLOT))
			return;
		for (size_t i = 0; i < count; i += width) {
			if (!vm_is_nil(vm, words[i]))
				visit(scan, width > 1 ? words[i + 1] : NIL,
				      words[i]);
		}
	}
}

static void
visit_entries(struct scan *scan, uintptr_t table, entry_visitor *visit)
{
	const struct vm *vm = scan->search->vm;
	struct vm_array array = {VM_REF(vm, table, table.array),
				 VM_GET(32, vm, table, table.array_size)};
	visit_part(scan, vm_table_nodes(vm, table), NODE_WORDS, visit);
	visit_part(scan, array, 1, visit);
}

static unsigned
weakness_of(struct search *search, uintptr_t table)
{
	const struct vm *vm = search->vm;
	uintptr_t metatable = VM_REF(vm, table, table.metatable);
	size_t place = hash_mix(0, metatable) % WEAKNESS_MEMO_SIZE;
	if (metatable == 0)
		return 0;
	if (search->weakness_memo[place].metatable != metatable) {
		char mode[8];
		uintptr_t string = vm_value_object(
			vm, vm_table_field(vm, metatable, "__mode"), VM_STRING);
		peek_string(vm->mode, mode, string + vm->layout.string_bytes,
			    sizeof(mode));
		search->weakness_memo[place].metatable = metatable;
		search->weakness_memo[place].weakness =
			(strchr(mode, 'k') != NULL ? WEAK_KEYS : 0) |
			(strchr(mode, 'v') != NULL ? WEAK_VALUES : 0);
	}
	return search->weakness_memo[place].weakness;
}

static uint32_t
any_path(struct scan *scan)
{
	if (scan->any_path == 0)
		scan->any_path = paths_take(&scan->search->paths,
					    step_word(scan->path, ANY_KEY));
	return scan->any_path;
}

static void
meet_entry(struct scan *scan, uint64_t key, uint64_t value)
{
	struct search *search = scan->search;
	enum vm_type key_type = VM_STRING, type = VM_STRING;
	uintptr_t key_object = vm_any_object(search->vm, key, &key_type),
		  object = vm_any_object(search->vm, value, &type);
	if ((scan->weakness & WEAK_VALUES) == 0 &&
	    search_is_new(search, object, type)) {
		struct step step = {scan->path, STEP_FIELD,
				    keys_find(search, key), 0};
		search_add(search, object, type,
			   step.name != 0 ? paths_take(&search->paths, step)
					  : any_path(scan));
	}
	if ((scan->weakness & WEAK_KEYS) == 0 &&
	    search_is_new(search, key_object, key_type))
		search_add(search, key_object, key_type,
			   keys_find(search, key) != 0 ? scan->path
						       : any_path(scan));
}

void
table_meet_references(struct search *search, uintptr_t table, uint32_t path)
{
	const struct vm *vm = search->vm;
	struct scan scan = {search, path,
			    .weakness = weakness_of(search, table)};
	visit_entries(&scan, table, meet_entry);
	search_meet(search, VM_REF(vm, table, table.metatable), VM_TABLE,
		    step_word(path, "[metatable]"));
	if (scan.weakness != 0)
		object_queue_push(search, &search->weak_tables, table, path);
}

static void
meet_module(struct scan *scan, uint64_t key, uint64_t value)
{
	struct search *search = scan->search;
	keys_add_module(search, vm_value_object(search->vm, key, VM_STRING));
	uintptr_t name = keys_find(search, key);
	if (name != 0)
		search_meet_value(search, value,
				  (struct step){0, STEP_MODULE, name, 0});
}

void
table_meet_modules(struct search *search, uintptr_t loaded)
{
	struct vm_array nodes = vm_table_nodes(search->vm, loaded);
	if (nodes.count <= MODULES_MAX)
		visit_part(&(struct scan){.search = search}, nodes, NODE_WORDS,
			   meet_module);
}

static void
add_key(struct scan *scan, uint64_t key, uint64_t value)
{
	(void)value;
	keys_add_constant(scan->search,
			  vm_value_object(scan->search->vm, key, VM_STRING));
}

void
table_add_constant_keys(struct search *search, uintptr_t table)
{
	visit_entries(&(struct scan){.search = search}, table, add_key);
}

static bool
outlives_collection(const struct search *search, uint64_t value)
{
	enum vm_type type = VM_STRING;
	uintptr_t object = vm_any_object(search->vm, value, &type);
	return type == VM_STRING || search_has_met(search, object);
}

static void
meet_strings(struct scan *scan, uint64_t key, uint64_t value)
{
	struct search *search = scan->search;
	const uint64_t halves[] = {key, value};
	for (int i = 0; i < 2; i++) {
		uintptr_t string =
			vm_value_object(search->vm, halves[i], VM_STRING);
		if (search_is_new(search, string, VM_STRING) &&
		    outlives_collection(search, halves[1 - i]))
			search_add(search, string, VM_STRING, any_path(scan));
	}
}

void
table_meet_weak_strings(struct search *search, uintptr_t table, uint32_t path)
{
	visit_entries(&(struct scan){.search = search, .path = path}, table,
		      meet_strings);
}
