/* The collected objects: their types, parts and sizes. Signal-safe. */
#pragma once

#include "reading/vm/layout.h"

/** An array in the VM's memory. */
struct vm_array {
	uintptr_t first;
	uint64_t count;
};

/** As collectgarbage('count'), in bytes. 0 if it is not known. */
static inline uint64_t
vm_heap_size(const struct vm *vm)
{
	uint16_t offset = vm->layout.heap.size;
	return offset != 0 ? vm_reference(vm, vm->global + offset) : 0;
}

/** The size of a buffer, from the pointers to its end and then to its start. */
static inline uint64_t
vm_span(const struct vm *vm, uintptr_t address, size_t width)
{
	return peek_number(vm->mode, address, width) -
	       peek_number(vm->mode, address + width, width);
}

/** The object in a Lua value, whatever its type, or 0. */
static inline uintptr_t
vm_any_object(const struct vm *vm, uint64_t value, enum vm_type *type)
{
	uint64_t tag = ~value >> vm_tag_shift(vm);
	if (tag < VM_STRING || tag > VM_USERDATA)
		return 0;
	*type = tag;
	return vm_value_object(vm, value, *type);
}

static inline bool
vm_is_nil(const struct vm *vm, uint64_t value)
{
	return ~value >> vm_tag_shift(vm) == 0;
}

static inline struct vm_array
vm_table_nodes(const struct vm *vm, uintptr_t table)
{
	if (table == 0)
		return (struct vm_array){0};
	return (struct vm_array){VM_REF(vm, table, table.nodes),
				 (uint64_t)VM_GET(32, vm, table, table.mask) +
					 1};
}

/** The value under a string key, or nil. It looks at every node. */
uint64_t
vm_table_field(const struct vm *vm, uintptr_t table, const char *key);

/** The FFI's table of types, which is empty until the FFI is loaded. */
struct vm_array
vm_c_types(const struct vm *vm);

/** What the collector counts for an object and for the arrays that it owns. */
uint64_t
vm_object_size(const struct vm *vm, uintptr_t object, enum vm_type type,
	       struct vm_array c_types);

/** The string or cdata that a `string.buffer` has borrowed its bytes from. */
uintptr_t
vm_buffer_lender(const struct vm *vm, uintptr_t userdata);
