/*
 * Where LuaJIT keeps things, as byte offsets. The objects have had one shape
 * for each width of reference since 2.1 began; the rest differs from build to
 * build and is found by vm_probe(). Signal-safe.
 */
#pragma once

#include "reading/signal/peek.h"

/** The type byte of a collected object. */
enum vm_type {
	VM_STRING = 4,
	VM_UPVALUE = 5,
	VM_COROUTINE = 6,
	VM_PROTO = 7,
	VM_FUNCTION = 8,
	VM_TRACE_OBJECT = 9,
	VM_CDATA = 10,
	VM_TABLE = 11,
	VM_USERDATA = 12,
};

enum { VM_SLOT = 8, VM_INSTRUCTION = 4, VM_HELPER_COUNT = 6 };

/* A table's node is its value, its key and a link. */
enum { NODE_SIZE = 24, NODE_KEY = 8, NODE_NEXT = 16 };

/** A function's id; higher ones are built-ins. */
enum { VM_ID_LUA = 0, VM_ID_C = 1, VM_ID_COUNT = 256 };

struct vm_shape {
	bool is_gc64;
	/** The size of a reference, and of what a frame has below its base. */
	uint8_t reference, frame_header;
	uint8_t type;
	struct {
		uint8_t global, base, top, stack_limit, stack, environment,
			c_frame, stack_size;
	} coroutine;
	struct {
		uint8_t id, upvalue_count, environment, code, upvalues, c_entry,
			c_upvalues;
	} function;
	struct {
		uint8_t code_size, constants, upvalues, object_count,
			number_count, total_size, upvalue_count, chunk,
			first_line, line_count, lines, upvalue_names, variables,
			size;
	} proto;
	struct {
		uint8_t colocated, array, metatable, nodes, array_size, mask,
			size;
	} table;
	struct {
		uint8_t kind, environment, length, metatable, size;
	} userdata;
	struct {
		uint8_t type_id, size;
	} cdata;
	struct {
		uint8_t name, size;
	} c_type;
	struct {
		uint8_t snapshot_count, ir_end, ir, ir_start, snapshots,
			snapshot_map, start_pc, start_instruction, code_size,
			code, loop, root, next_side;
	} trace;
	/** It depends on the processor, so interpreter_probe() sets it. */
	struct c_frame_shape {
		uint8_t previous, results, coroutine, pc, return_address;
	} c_frame;
	uint8_t upvalue_value, upvalue_size, string_bucket;
};

extern const struct vm_shape vm_shape_gc64, vm_shape_gc32;

/** What only a walk of the heap needs. A field that was not found is 0. */
struct vm_heap_layout {
	/** In the global state. `size` is what collectgarbage() counts. */
	uint16_t size, registry, string_metatable, string_table;
	/** Likewise the end of the scratch buffer, which its start follows. */
	uint16_t buffer;
	uint8_t buffer_pointer;
	/** The main coroutine lies just before the global state. */
	uint8_t coroutine_size;
	bool are_strings_padded;
};

struct vm_layout {
	struct vm_shape shape;
	/** In the global state. The last two are 0 if nothing is compiled. */
	uint16_t vmstate, current_coroutine, jit_base, traces;
	/**
	 * Likewise: the allocator, and the collector's white, which its phase
	 * follows.
	 */
	uint16_t allocator, gc_white;
	struct vm_heap_layout heap;
	/**
	 * In a coroutine of OpenResty's LuaJIT, nginx's record of it and its
	 * request; else 0.
	 */
	uint8_t coroutine_host_data, coroutine_request;
	/** From the global state to the dispatch table. */
	uint16_t dispatch;
	uint8_t string_length, string_bytes;
	/** The complement of vmstate in the collector; later states follow. */
	uint8_t state_gc;
	/** Of the header of a Lua function; C functions' headers follow. */
	uint8_t opcode_function;
	bool snapshots_know_code;
	/** Functions that traces call, by enum work; 0 if not found. */
	uintptr_t helpers[VM_HELPER_COUNT];
	/** The interpreter's native frame. */
	uint8_t c_frame_size;
	/** The interpreter's code has these parts, in this order. */
	uintptr_t code_start, builtins_start, trace_glue_start, callback_start,
		code_end;
};

/** A VM as one reader sees it. */
struct vm {
	struct vm_layout layout;
	uintptr_t global;
	enum peek_mode mode;
};

/** A copy whose mode the compiler knows, and which no store can change. */
static inline struct vm
vm_by_load(const struct vm *vm)
{
	return (struct vm){vm->layout, vm->global, PEEK_BY_LOAD};
}

static inline uintptr_t
vm_reference(const struct vm *vm, uintptr_t address)
{
	return vm->layout.shape.is_gc64 ? peek64(vm->mode, address)
					: peek32(vm->mode, address);
}

/** Read a reference, or a field of `bits` bits, named as in the shape. */
#define VM_REF(vm, object, field)                                              \
	vm_reference(vm, (object) + (vm)->layout.shape.field)
#define VM_GET(bits, vm, object, field)                                        \
	peek##bits((vm)->mode, (object) + (vm)->layout.shape.field)

static inline bool
vm_is(const struct vm *vm, uintptr_t object, enum vm_type type)
{
	return object % 8 == 0 && VM_GET(8, vm, object, type) == type;
}

/** Whether the address holds a coroutine of this VM. */
static inline bool
vm_has_coroutine(const struct vm *vm, uintptr_t coroutine)
{
	return vm_is(vm, coroutine, VM_COROUTINE) &&
	       VM_REF(vm, coroutine, coroutine.global) == vm->global;
}

/** An object's address in a Lua value has no more, on any processor. */
enum { VM_POINTER_BITS = 47 };
#define VM_POINTER_MASK (((uintptr_t)1 << VM_POINTER_BITS) - 1)

static inline int
vm_tag_shift(const struct vm *vm)
{
	return vm->layout.shape.is_gc64 ? VM_POINTER_BITS : 32;
}

/** The object in a Lua value, or 0 if it holds another type. */
static inline uintptr_t
vm_value_object(const struct vm *vm, uint64_t value, enum vm_type type)
{
	int tag_shift = vm_tag_shift(vm);
	if (~value >> tag_shift != type)
		return 0;
	return value & ((UINT64_C(1) << tag_shift) - 1);
}

/** Negative off a trace. On one, some processors have its number here. */
static inline int32_t
vm_raw_state(const struct vm *vm)
{
	return (int32_t)peek32(vm->mode, vm->global + vm->layout.vmstate);
}

static inline bool
vm_code_contains(const struct vm *vm, uintptr_t pc)
{
	return pc >= vm->layout.code_start && pc < vm->layout.code_end;
}

/** Whether a VM with this interpreter has its global state there. */
static inline bool
vm_is_at(const struct vm *vm, uintptr_t global)
{
	return vm_code_contains(
		       vm, peek64(vm->mode, global + vm->layout.dispatch)) &&
	       VM_REF(vm, global - vm->layout.heap.coroutine_size,
		      coroutine.global) == global;
}
