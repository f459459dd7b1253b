/* Works out what a call instruction calls. Signal-safe. */
#include "reading/vm/call_site.h"

#include <string.h>

#include "reading/vm/chunk_name.h"

enum {
	SCAN_MAX = 256,
	FIELD_DEPTH_MAX = 6,
	INHERITANCE_MAX = 6,
	LOADING_STEPS_MAX = 6,
	COLLISIONS_MAX = 32,
	METATABLE_NODES_MAX = 256,
};

/** "__index" with its NUL, as a little-endian word. */
#define INDEX_KEY UINT64_C(0x007865646e695f5f)

static uintptr_t
node_key(const struct vm *vm, uintptr_t node)
{
	return vm_value_object(vm, peek64(vm->mode, node + NODE_KEY),
			       VM_STRING);
}

/** 0, which is no object, stands for a missing value. */
static uint64_t
table_get(const struct vm *vm, uintptr_t table, uintptr_t key)
{
	size_t bucket = VM_GET(32, vm, key, string_bucket) &
			VM_GET(32, vm, table, table.mask);
	uintptr_t node = VM_REF(vm, table, table.nodes) + bucket * NODE_SIZE;
	for (int i = 0; table != 0 && node != 0 && i < COLLISIONS_MAX; i++) {
		if (node_key(vm, node) == key)
			return peek64(vm->mode, node);
		node = vm_reference(vm, node + NODE_NEXT);
	}
	return 0;
}

/** The table in the __index field of an object's metatable, or 0. */
static uintptr_t
object_parent(const struct vm *vm, uintptr_t object)
{
	uintptr_t metatable = VM_REF(vm, object, table.metatable);
	uintptr_t node = VM_REF(vm, metatable, table.nodes);
	uint32_t mask = VM_GET(32, vm, metatable, table.mask);
	for (uint32_t i = 0;
	     metatable != 0 && i <= mask && i < METATABLE_NODES_MAX; i++) {
		uintptr_t key = node_key(vm, node);
		if (key != 0 &&
		    peek64(vm->mode, key + vm->layout.string_bytes) ==
			    INDEX_KEY)
			return vm_value_object(vm, peek64(vm->mode, node),
					       VM_TABLE);
		node += NODE_SIZE;
	}
	return 0;
}

static uint64_t
table_index(const struct vm *vm, uintptr_t table, uintptr_t key)
{
	for (int i = 0; table != 0 && i < INHERITANCE_MAX; i++) {
		uint64_t value = table_get(vm, table, key);
		if (value != 0)
			return value;
		table = object_parent(vm, table);
	}
	return 0;
}

static uint64_t
value_index(const struct vm *vm, uint64_t value, uintptr_t key)
{
	uintptr_t userdata = vm_value_object(vm, value, VM_USERDATA);
	return table_index(vm,
			   userdata != 0 ? object_parent(vm, userdata)
					 : vm_value_object(vm, value, VM_TABLE),
			   key);
}

static uint64_t
local_value(const struct vm *vm, const struct lua_frame *frame, unsigned slot)
{
	return frame->base != 0
		       ? peek64(vm->mode, frame->base + (size_t)slot * VM_SLOT)
		       : 0;
}

static uint64_t
upvalue_value(const struct vm *vm, uintptr_t function, unsigned index)
{
	if (index >= VM_GET(8, vm, function, function.upvalue_count))
		return 0;
	uintptr_t upvalue = VM_REF(
		vm, function + (size_t)index * vm->layout.shape.reference,
		function.upvalues);
	return peek64(vm->mode, VM_REF(vm, upvalue, upvalue_value));
}

/** Moves `pc` back to the one instruction that sets the slot, if any. */
static bool
find_setter(const struct vm *vm, const struct lua_frame *caller, unsigned slot,
	    uintptr_t *pc, struct instruction *setter)
{
	uintptr_t first = proto_code(vm, caller->proto) + 2UL * VM_INSTRUCTION;
	for (int i = 0; i<SCAN_MAX && * pc> first; i++) {
		*pc -= VM_INSTRUCTION;
		*setter = vm_instruction_before(vm, *pc);
		if (setter->a != slot || !instruction_sets_a(*setter))
			continue;
		/*
		 * In `(f or g)()`, a test that copies f jumps over the setter.
		 * In `if f() then g() end`, it jumps over the call too.
		 */
		uintptr_t start = *pc - VM_INSTRUCTION;
		struct instruction jump = vm_instruction_before(vm, start),
				   test = vm_instruction_before(
					   vm, start - VM_INSTRUCTION);
		return jump.op != OP_JUMP || test.op > OP_LAST_TEST ||
		       (test.a != slot && test.d != slot) ||
		       start + (intptr_t)instruction_jump(jump) *
					       VM_INSTRUCTION >=
			       caller->pc;
	}
	return false;
}

/** The value that an expression such as `a.b.c` starts from. */
static uint64_t
variable_value(const struct vm *vm, const struct lua_frame *frame, uintptr_t pc,
	       struct instruction load, uintptr_t *name)
{
	uintptr_t key;
	switch (load.op) {
	case OP_MOVE:
		*name = proto_local_name(vm, frame->proto, pc, load.d);
		return local_value(vm, frame, load.d);
	case OP_GET_UPVALUE:
		*name = proto_upvalue_name(vm, frame->proto, load.d);
		return upvalue_value(vm, frame->function, load.d);
	case OP_GET_GLOBAL:
		key = proto_constant(vm, frame->proto, load.d);
		*name = key + vm->layout.string_bytes;
		return table_index(
			vm, VM_REF(vm, frame->function, function.environment),
			key);
	default:
		return 0;
	}
}

struct callee
call_site_callee(const struct vm *vm, const struct lua_frame *caller)
{
	struct callee callee = {0};
	uintptr_t pc = caller->pc, fields[FIELD_DEPTH_MAX];
	struct instruction load = vm_instruction_before(vm, pc);
	if (caller->proto == 0 || load.op < OP_CALL_MULTIPLE ||
	    load.op > OP_TAIL_CALL)
		return callee;
	unsigned slot = load.a;
	int depth = 0;
	uint64_t value = 0;
	while (depth < FIELD_DEPTH_MAX &&
	       find_setter(vm, caller, slot, &pc, &load)) {
		if (load.op != OP_GET_FIELD) {
			value = variable_value(vm, caller, pc, load,
					       &callee.name);
			break;
		}
		fields[depth++] = proto_constant(vm, caller->proto, load.c);
		/* Slots below the call hold locals; others held the object. */
		if (load.b < slot) {
			value = local_value(vm, caller, load.b);
			break;
		}
	}
	callee.is_field = depth > 0;
	while (depth > 0) {
		value = value_index(vm, value, fields[--depth]);
		callee.name = fields[depth] + vm->layout.string_bytes;
	}
	callee.function = vm_value_object(vm, value, VM_FUNCTION);
	return callee;
}

static bool
has_hidden_source(const struct vm *vm, uintptr_t proto)
{
	struct function_origin origin;
	proto_origin(vm, proto, &origin);
	return chunk_is_hidden(origin.chunk);
}

bool
callee_copy_name(const struct vm *vm, const struct lua_frame *caller,
		 struct callee callee, char *name, size_t size)
{
	return callee.name != 0 &&
	       !(callee.is_field && has_hidden_source(vm, caller->proto)) &&
	       peek_string(vm->mode, name, callee.name, size) > 0;
}

static bool
calls_builtin(const struct vm *vm, const struct lua_frame *caller,
	      const char *name)
{
	uintptr_t function = call_site_callee(vm, caller).function;
	unsigned id = VM_GET(8, vm, function, function.id);
	return strcmp(lua_builtin_label(id), name) == 0;
}

/** Follows a slot back through copies and assert() to a load; else gives 0. */
static uint32_t
find_loading_line(const struct vm *vm, const struct lua_frame *caller,
		  unsigned slot)
{
	struct lua_frame at = *caller;
	struct instruction setter;
	for (int i = 0; i < LOADING_STEPS_MAX &&
			find_setter(vm, caller, slot, &at.pc, &setter);
	     i++) {
		bool is_call = instruction_is_call(setter);
		/* A copy downwards assigns, and a branch may pass over it. */
		if (setter.op == OP_MOVE && setter.d < slot)
			slot = setter.d;
		else if (is_call && calls_builtin(vm, &at, "assert"))
			slot += vm->layout.shape.frame_header / VM_SLOT;
		else if (is_call && (calls_builtin(vm, &at, "loadstring") ||
				     calls_builtin(vm, &at, "load")))
			return proto_line(vm, at.proto, at.pc);
		else
			break;
	}
	return 0;
}

static bool
name_by_loader(const struct vm *vm, const struct lua_frame *frame,
	       char name[FUNCTION_NAME_MAX])
{
	bool is_protected = frame->is_called_by_pcall;
	frame += is_protected;
	const struct lua_frame *caller = frame + 1;
	if (!frame->is_called_by_lua || caller->proto == 0 || caller->pc == 0)
		return false;
	unsigned slot = vm_instruction_before(vm, caller->pc).a +
			is_protected * vm->layout.shape.frame_header / VM_SLOT;
	uint32_t line = find_loading_line(vm, caller, slot);
	if (line == 0)
		return false;
	size_t lead = strlen(MAIN_CHUNK_FROM);
	memcpy(name, MAIN_CHUNK_FROM, lead + 1);
	chunk_write_place(vm, caller->proto, line, name + lead,
			  FUNCTION_NAME_MAX - lead);
	return true;
}

bool
stack_frame_name(const struct vm *vm, const struct lua_frame *frame,
		 char name[FUNCTION_NAME_MAX])
{
	if (VM_GET(32, vm, frame->proto, proto.first_line) == 0 &&
	    VM_GET(32, vm, frame->proto, proto.line_count) != 0)
		return has_hidden_source(vm, frame->proto) &&
		       name_by_loader(vm, frame, name);
	if (!frame->is_called_by_lua)
		return false;
	struct callee callee = call_site_callee(vm, frame + 1);
	return callee.function != 0 &&
	       proto_of_function(vm, callee.function) == frame->proto &&
	       callee_copy_name(vm, frame + 1, callee, name, FUNCTION_NAME_MAX);
}
