/* Searches the globals, and the tables among them. Signal-safe. */
#include "reading/vm/call_site.h"

#include <string.h>

#include "base/util.h"
#include "reading/vm/chunk_name.h"
#include "reading/vm/objects.h"

enum {
	GLOBALS_MAX = 4096,
	/* A larger table is more likely data than procedures. */
	MEMBERS_MAX = 512,
	ALL_MEMBERS_MAX = 8192,
	NODES_PER_READ = 16,
	MEMO_SIZE = 1024,
	CALLED_MAX = 2048,
	CALLED_PROBES = 8,
};

/** The node of a function, and that of its table unless this is the globals. */
struct path {
	uintptr_t outer, inner;
};

/** By function. Threads may tear an entry, so each is checked before use. */
static struct {
	_Atomic uintptr_t outer, inner;
} found[MEMO_SIZE];

/** Prototypes for which a search has failed. */
static _Atomic uintptr_t missing[MEMO_SIZE];

/** Hashes of the names that clients have called. */
static _Atomic uint64_t called[CALLED_MAX];

static uintptr_t
object_at(const struct vm *vm, uintptr_t slot, enum vm_type type)
{
	return vm_value_object(vm, peek64(vm->mode, slot), type);
}

static bool
nodes_contain(struct vm_array nodes, uintptr_t node)
{
	return node - nodes.first < nodes.count * NODE_SIZE;
}

static uintptr_t
find_node(const struct vm *vm, struct vm_array nodes, uintptr_t function)
{
	uint64_t read[NODES_PER_READ][NODE_SIZE / VM_SLOT];
	for (size_t at = 0; at < nodes.count; at += NODES_PER_READ) {
		size_t count = MIN(NODES_PER_READ, nodes.count - at);
		peek_bytes(vm->mode, read, nodes.first + at * NODE_SIZE,
			   count * NODE_SIZE);
		for (size_t i = 0; i < count; i++) {
			if (vm_value_object(vm, read[i][0], VM_FUNCTION) ==
				    function &&
			    vm_value_object(vm, read[i][NODE_KEY / VM_SLOT],
					    VM_STRING) != 0)
				return nodes.first + (at + i) * NODE_SIZE;
		}
	}
	return 0;
}

static struct path
search(const struct vm *vm, struct vm_array globals, uintptr_t function)
{
	globals.count = MIN(globals.count, GLOBALS_MAX);
	struct path path = {.inner = find_node(vm, globals, function)};
	size_t searched = 0;
	for (size_t i = 0;
	     path.inner == 0 && i < globals.count && searched < ALL_MEMBERS_MAX;
	     i++) {
		path.outer = globals.first + i * NODE_SIZE;
		struct vm_array members =
			vm_table_nodes(vm, object_at(vm, path.outer, VM_TABLE));
		if (members.count > MEMBERS_MAX ||
		    object_at(vm, path.outer + NODE_KEY, VM_STRING) == 0)
			continue;
		path.inner = find_node(vm, members, function);
		searched += members.count;
	}
	return path;
}

static bool
leads_to(const struct vm *vm, struct vm_array globals, struct path path,
	 uintptr_t function)
{
	if (object_at(vm, path.inner, VM_FUNCTION) != function)
		return false;
	if (path.outer == 0)
		return nodes_contain(globals, path.inner);
	return nodes_contain(globals, path.outer) &&
	       nodes_contain(
		       vm_table_nodes(vm, object_at(vm, path.outer, VM_TABLE)),
		       path.inner);
}

static struct path
find_path(const struct vm *vm, uintptr_t table, uintptr_t function,
	  uintptr_t proto)
{
	struct vm_array globals = vm_table_nodes(vm, table);
	size_t place = hash_mix(0, function) % MEMO_SIZE,
	       proto_place = hash_mix(0, proto) % MEMO_SIZE;
	struct path path = {found[place].outer, found[place].inner};
	if (leads_to(vm, globals, path, function))
		return path;
	if (missing[proto_place] == proto)
		return (struct path){0};
	path = search(vm, globals, function);
	if (path.inner == 0) {
		missing[proto_place] = proto;
	} else {
		found[place].outer = path.outer;
		found[place].inner = path.inner;
	}
	return path;
}

static size_t
copy_key(const struct vm *vm, uintptr_t node, char *to, size_t size)
{
	uintptr_t key = object_at(vm, node + NODE_KEY, VM_STRING);
	return peek_string(vm->mode, to, key + vm->layout.string_bytes, size);
}

/** Where the name's hash is, or may be put; NULL if there is no room. */
static _Atomic uint64_t *
called_place(uint64_t hash)
{
	for (size_t i = 0; i < CALLED_PROBES; i++) {
		_Atomic uint64_t *place = &called[(hash + i) % CALLED_MAX];
		if (*place == hash || *place == 0)
			return place;
	}
	return NULL;
}

static uint64_t
hash_name(const char *name)
{
	return MAX(hash_bytes(0, name, strlen(name)), 1);
}

void
global_name_note_call(const char *name)
{
	uint64_t hash = hash_name(name);
	_Atomic uint64_t *place = called_place(hash);
	if (place != NULL && *place == 0)
		*place = hash;
}

static bool
was_called(const char *name)
{
	uint64_t hash = hash_name(name);
	const _Atomic uint64_t *place = called_place(hash);
	return place != NULL && *place == hash;
}

void
global_name_or_place(const struct vm *vm, uintptr_t globals, uintptr_t function,
		     uintptr_t proto, char *name, size_t size)
{
	struct path path = function != 0
				   ? find_path(vm, globals, function, proto)
				   : (struct path){0};
	if (path.inner != 0) {
		size_t length = 0;
		if (path.outer != 0) {
			length = copy_key(vm, path.outer, name, size - 1);
			name[length++] = '.';
		}
		copy_key(vm, path.inner, name + length, size - length);
		/* A table of callbacks may have tokens for its keys. */
		if (path.outer == 0 || was_called(name))
			return;
	}
	chunk_write_place(vm, proto, VM_GET(32, vm, proto, proto.first_line),
			  name, size);
}
