/* Finds what a walk of the heap starts from. Runs at the first require. */
#include "reading/probe/steps.h"

#include <string.h>

#include "reading/vm/objects.h"

enum { STEP = 4, GLOBAL_BYTES = 1024, TEXT_SIZE = 700, BUFFER_SIZE = 2048 };

static uint64_t
counted_bytes(lua_State *L)
{
	return (uint64_t)lua_gc(L, LUA_GCCOUNT, 0) * 1024 +
	       lua_gc(L, LUA_GCCOUNTB, 0);
}

static void
probe_roots(lua_State *L, struct vm *vm)
{
	uintptr_t registry = (uintptr_t)lua_topointer(L, LUA_REGISTRYINDEX);
	lua_pushliteral(L, "");
	lua_getmetatable(L, -1);
	uintptr_t metatable = (uintptr_t)lua_topointer(L, -1);
	for (int at = STEP; at < GLOBAL_BYTES; at += STEP) {
		uintptr_t field = vm->global + at;
		if (vm_value_object(vm, peek64(vm->mode, field), VM_TABLE) ==
		    registry)
			vm->layout.heap.registry = at;
		if (vm_reference(vm, field) == metatable)
			vm->layout.heap.string_metatable = at;
	}
}

/** The table's address is followed by its mask and its count of strings. */
static void
probe_strings(lua_State *L, struct vm *vm)
{
	static const char text[] = "a new string";
	uint32_t before[GLOBAL_BYTES / STEP], after[GLOBAL_BYTES / STEP];
	uint64_t size = counted_bytes(L);
	peek_bytes(vm->mode, before, vm->global, sizeof(before));
	lua_pushstring(L, text);
	peek_bytes(vm->mode, after, vm->global, sizeof(after));
	vm->layout.heap.are_strings_padded =
		counted_bytes(L) - size !=
		vm->layout.string_bytes + sizeof(text);
	for (int i = 2; i + 1 < GLOBAL_BYTES / STEP; i += 2) {
		if (after[i] >= UINT8_MAX && (after[i] & (after[i] + 1)) == 0 &&
		    after[i + 1] == before[i + 1] + 1)
			vm->layout.heap.string_table = i * STEP;
	}
}

/** A concatenation is put together in the buffer, whose size doubles. */
static void
probe_buffer(lua_State *L, struct vm *vm)
{
	char text[TEXT_SIZE];
	memset(text, 'x', sizeof(text));
	lua_pushlstring(L, text, sizeof(text));
	lua_pushvalue(L, -1);
	lua_concat(L, 2);
	for (int width = sizeof(uint32_t); width <= (int)sizeof(uint64_t);
	     width *= 2) {
		for (int at = width; at < GLOBAL_BYTES; at += width) {
			if (vm_span(vm, vm->global + at, width) ==
			    BUFFER_SIZE) {
				vm->layout.heap.buffer = at;
				vm->layout.heap.buffer_pointer = width;
			}
		}
	}
}

void
probe_heap(lua_State *scratch, struct vm *vm)
{
	struct vm_heap_layout *heap = &vm->layout.heap;
	/* Only the threshold lies between the size and the white. */
	int size = vm->layout.gc_white - 2 * vm->layout.shape.reference;
	if (size <= 0 ||
	    vm_reference(vm, vm->global + size) != counted_bytes(scratch))
		return;
	heap->size = size;
	heap->coroutine_size = vm->global - (uintptr_t)scratch;
	lua_gc(scratch, LUA_GCSTOP, 0);
	probe_roots(scratch, vm);
	probe_strings(scratch, vm);
	probe_buffer(scratch, vm);
}
