/* Sizes objects as the collector does when it frees them. Signal-safe. */
#include "reading/vm/objects.h"

#include <string.h>

enum {
	GLOBAL_BYTES = 1024,
	KEY_SIZE_MAX = 32,
	SNAPSHOT_ENTRY = 4,
	COLOCATED_MASK = 0x7f,
	/* The FFI's state: its table, two counts, a coroutine, and the VM. */
	C_STATE_CAPACITY = 12,
	C_STATE_GLOBAL = 24,
	/* A type starts with a word of its kind and its base, then its size. */
	C_KIND_SHIFT = 28,
	C_KIND_LAST_SIZED = 5,
	C_KIND_ATTRIBUTE = 8,
	C_ATTRIBUTES_MAX = 16,
	C_TYPE_BYTES = 4,
	/* A cdata with this mark is preceded by its padding and its length. */
	MARK_VARIABLE = 0x80,
	VARIABLE_PADDING = -6,
	VARIABLE_LENGTH = -4,
	/* A string.buffer: three pointers, its flags, and its lender. */
	USERDATA_BUFFER = 3,
	BUFFER_END = 8,
	BUFFER_FLAGS = 24,
	BUFFER_IS_BORROWED = 2,
};

uint64_t
vm_table_field(const struct vm *vm, uintptr_t table, const char *key)
{
	struct vm_array nodes = vm_table_nodes(vm, table);
	for (uint64_t i = 0, node[2];
	     i < nodes.count &&
	     peek_bytes(vm->mode, node, nodes.first + i * NODE_SIZE,
			sizeof(node));
	     i++) {
		char text[KEY_SIZE_MAX];
		uintptr_t string = vm_value_object(vm, node[1], VM_STRING);
		if (string == 0 || vm_is_nil(vm, node[0]))
			continue;
		peek_string(vm->mode, text, string + vm->layout.string_bytes,
			    sizeof(text));
		if (strcmp(text, key) == 0)
			return node[0];
	}
	return UINT64_MAX;
}

struct vm_array
vm_c_types(const struct vm *vm)
{
	for (int at = 0; at < GLOBAL_BYTES; at += vm->layout.shape.reference) {
		uintptr_t state = vm_reference(vm, vm->global + at);
		if (peek64(vm->mode, state + C_STATE_GLOBAL) == vm->global &&
		    vm_is(vm,
			  peek64(vm->mode, state + C_STATE_GLOBAL - VM_SLOT),
			  VM_COROUTINE))
			return (struct vm_array){
				peek64(vm->mode, state),
				peek32(vm->mode, state + C_STATE_CAPACITY)};
	}
	return (struct vm_array){0};
}

static uint64_t
table_size(const struct vm *vm, uintptr_t table)
{
	/* Negative once the array has moved out of the table's own block. */
	uint8_t colocated = VM_GET(8, vm, table, table.colocated);
	uint64_t slots = colocated & COLOCATED_MASK,
		 nodes = vm_table_nodes(vm, table).count;
	if (colocated == 0 || colocated > COLOCATED_MASK)
		slots += VM_GET(32, vm, table, table.array_size);
	return vm->layout.shape.table.size + slots * VM_SLOT +
	       (nodes > 1 ? nodes * NODE_SIZE : 0);
}

static uint64_t
cdata_size(const struct vm *vm, uintptr_t cdata, struct vm_array types)
{
	const struct vm_shape *shape = &vm->layout.shape;
	if ((peek8(vm->mode, cdata + shape->type - 1) & MARK_VARIABLE) != 0)
		return (uint64_t)peek32(vm->mode, cdata + VARIABLE_LENGTH) +
		       peek16(vm->mode, cdata + VARIABLE_PADDING);
	uint16_t id = VM_GET(16, vm, cdata, cdata.type_id);
	for (int i = 0; i < C_ATTRIBUTES_MAX && id < types.count; i++) {
		uintptr_t type = types.first + (size_t)id * shape->c_type.size;
		uint32_t word = peek32(vm->mode, type);
		if (word >> C_KIND_SHIFT <= C_KIND_LAST_SIZED)
			return (uint64_t)shape->cdata.size +
			       peek32(vm->mode, type + C_TYPE_BYTES);
		if (word >> C_KIND_SHIFT != C_KIND_ATTRIBUTE)
			break;
		id = (uint16_t)word;
	}
	return shape->cdata.size + sizeof(void *);
}

/** The flags of a string.buffer are in a reference to a coroutine. */
static uintptr_t
buffer_flags(const struct vm *vm, uintptr_t userdata)
{
	if (VM_GET(8, vm, userdata, userdata.kind) != USERDATA_BUFFER)
		return 0;
	return vm_reference(vm, userdata + vm->layout.shape.userdata.size +
					BUFFER_FLAGS);
}

uintptr_t
vm_buffer_lender(const struct vm *vm, uintptr_t userdata)
{
	const struct vm_shape *shape = &vm->layout.shape;
	if ((buffer_flags(vm, userdata) & BUFFER_IS_BORROWED) == 0)
		return 0;
	return vm_reference(vm, userdata + shape->userdata.size + BUFFER_FLAGS +
					shape->reference);
}

static uint64_t
userdata_size(const struct vm *vm, uintptr_t userdata)
{
	uint64_t header = vm->layout.shape.userdata.size,
		 size = header + VM_GET(32, vm, userdata, userdata.length);
	uintptr_t flags = buffer_flags(vm, userdata);
	if (flags != 0 && (flags & BUFFER_IS_BORROWED) == 0)
		size += vm_span(vm, userdata + header + BUFFER_END,
				sizeof(void *));
	return size;
}

static uint64_t
function_size(const struct vm *vm, uintptr_t function)
{
	const struct vm_shape *shape = &vm->layout.shape;
	uint64_t count = VM_GET(8, vm, function, function.upvalue_count);
	return VM_GET(8, vm, function, function.id) == VM_ID_LUA
		       ? shape->function.upvalues + count * shape->reference
		       : shape->function.c_upvalues + count * VM_SLOT;
}

/** One block, which the map of its snapshots ends. */
static uint64_t
trace_size(const struct vm *vm, uintptr_t trace)
{
	uint64_t entries =
		peek32(vm->mode, trace + vm->layout.shape.trace.ir_start +
					 sizeof(uint32_t));
	return VM_GET(64, vm, trace, trace.snapshot_map) +
	       entries * SNAPSHOT_ENTRY - trace;
}

static uint64_t
string_size(const struct vm *vm, uintptr_t string)
{
	uint64_t length = peek32(vm->mode, string + vm->layout.string_length);
	return vm->layout.string_bytes +
	       (vm->layout.heap.are_strings_padded ? length | 3 : length) + 1;
}

uint64_t
vm_object_size(const struct vm *vm, uintptr_t object, enum vm_type type,
	       struct vm_array c_types)
{
	switch (type) {
	case VM_STRING:
		return string_size(vm, object);
	case VM_UPVALUE:
		return vm->layout.shape.upvalue_size;
	case VM_COROUTINE:
		return vm->layout.heap.coroutine_size +
		       (uint64_t)VM_GET(32, vm, object, coroutine.stack_size) *
			       VM_SLOT;
	case VM_PROTO:
		return VM_GET(32, vm, object, proto.total_size);
	case VM_FUNCTION:
		return function_size(vm, object);
	case VM_TRACE_OBJECT:
		return trace_size(vm, object);
	case VM_CDATA:
		return cdata_size(vm, object, c_types);
	case VM_TABLE:
		return table_size(vm, object);
	default:
		return userdata_size(vm, object);
	}
}
