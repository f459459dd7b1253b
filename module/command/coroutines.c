/* Lists coroutines in memory that may change at any moment. */
#include "command/coroutines.h"

#include "base/util.h"
#include "reading/vm/objects.h"

enum {
	/** From the collector's white to the head of its list. */
	LIST_OF_OBJECTS = 8,
	OBJECTS_MAX = 1 << 25,
	REGISTRY_NODES_MAX = 1 << 12,
	LIGHT_USERDATA = 3,
};

static void
describe_nothing(const struct vm *vm, uintptr_t key, struct outermost outermost,
		 struct host_facts *facts)
{
	(void)vm, (void)key, (void)outermost, (void)facts;
}

static const char *
no_shortfall(void)
{
	return NULL;
}

static bool
look(const struct vm *vm, uintptr_t key, struct task *task)
{
	*task = (struct task){key, coroutine_version(vm, key),
			      .coroutine = key};
	return vm_has_coroutine(vm, key) && coroutine_has_yielded(vm, key);
}

/** The value at a place that counts through the array and then the nodes. */
static bool
value_at(const struct vm *vm, uintptr_t table, uint64_t place, uint64_t *value)
{
	uint64_t size = VM_GET(32, vm, table, table.array_size);
	struct vm_array nodes = vm_table_nodes(vm, table);
	return place < size + nodes.count &&
	       peek_bytes(vm->mode, value,
			  place < size
				  ? VM_REF(vm, table, table.array) +
					    place * VM_SLOT
				  : nodes.first + (place - size) * NODE_SIZE,
			  sizeof(*value));
}

static bool
is_light_userdata(const struct vm *vm, uint64_t value)
{
	return vm->layout.shape.is_gc64
		       ? ~value >> 47 == LIGHT_USERDATA
		       : ~value >> 48 == 0 && ~value >> 47 != 0;
}

static uintptr_t
next_anchored(const struct vm *vm, struct task_cursor *cursor)
{
	uintptr_t *node = &cursor->words[0], *place = &cursor->words[1];
	struct vm_array nodes = vm_table_nodes(
		vm,
		vm_value_object(
			vm,
			peek64(vm->mode, vm->global + vm->layout.heap.registry),
			VM_TABLE));
	for (; *node < MIN(nodes.count, REGISTRY_NODES_MAX);
	     ++*node, *place = 0) {
		uintptr_t at = nodes.first + *node * NODE_SIZE,
			  table = vm_value_object(vm, peek64(vm->mode, at),
						  VM_TABLE);
		if (!is_light_userdata(vm, peek64(vm->mode, at + NODE_KEY)))
			continue;
		for (uint64_t value; value_at(vm, table, (*place)++, &value);) {
			if (vm_value_object(vm, value, VM_COROUTINE) != 0)
				return vm_value_object(vm, value, VM_COROUTINE);
		}
	}
	return 0;
}

/** Each object begins with the link to the next. */
static uintptr_t
next_in_heap(const struct vm *vm, struct task_cursor *cursor)
{
	uintptr_t *object = &cursor->words[0], *count = &cursor->words[1];
	struct vm reader = *vm;
	reader.mode = peek_claim_copies();
	if (*count == 0)
		*object = vm->global + vm->layout.gc_white + LIST_OF_OBJECTS;
	do
		*object = ++*count < OBJECTS_MAX
				  ? vm_reference(&reader, *object)
				  : 0;
	while (*object != 0 && !vm_is(&reader, *object, VM_COROUTINE));
	peek_release_copies(reader.mode);
	return *object;
}

const struct host host_of_anchored_coroutines = {describe_nothing,
						 next_anchored, look,
						 no_shortfall},
		  host_of_all_coroutines = {describe_nothing, next_in_heap,
					    look, no_shortfall};
