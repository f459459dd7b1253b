/* Works out what a call that is inlined in a trace calls. Signal-safe. */
#include "reading/vm/trace_path.h"

#include "reading/vm/call_site.h"
#include "reading/vm/ir.h"

/** A trace that inlines a closure holds it, or its prototype. */
static bool
is_constant(const struct vm *vm, uintptr_t trace, const struct lua_frame *frame,
	    int *budget)
{
	uintptr_t ir = VM_GET(64, vm, trace, trace.ir);
	for (size_t i = VM_GET(32, vm, trace, trace.ir_start);
	     i < IR_FIRST && --*budget > 0; i++) {
		uintptr_t object = ir_object(vm, ir, i);
		if (object != 0 &&
		    (object == frame->function || object == frame->proto))
			return true;
	}
	return false;
}

/**
 * The object of a method call is not in memory. But the trace loads the method
 * by its key, and checks it against a constant. 0 unless there is just one.
 */
static uintptr_t
method_by_key(const struct vm *vm, uintptr_t trace, uintptr_t key, int *budget)
{
	uintptr_t ir = VM_GET(64, vm, trace, trace.ir), found = 0;
	for (size_t i = IR_FIRST, end = VM_GET(32, vm, trace, trace.ir_end);
	     i < end; i++) {
		if (--*budget <= 0)
			return 0;
		struct ir check = ir_at(vm, ir, i);
		if (check.op != IR_EQUAL || check.type != VM_FUNCTION)
			continue;
		struct ir load = ir_at(vm, ir, check.left),
			  node = ir_at(vm, ir, load.left);
		if (load.left < IR_FIRST || node.right >= IR_FIRST ||
		    node.right < VM_GET(32, vm, trace, trace.ir_start))
			continue;
		uint16_t name = ir_at(vm, ir, node.right).left;
		if (name < node.right || ir_object(vm, ir, name) != key)
			continue;
		uintptr_t method = ir_object(vm, ir, check.right);
		if (found != 0 && method != found)
			return 0;
		found = method;
	}
	return found;
}

enum trace_callee
trace_callee(const struct vm *vm, uintptr_t trace,
	     const struct lua_frame *caller, int *budget,
	     struct lua_frame *callee)
{
	struct callee named = call_site_callee(vm, caller);
	struct instruction call = vm_instruction_before(vm, caller->pc);
	/* A loop keeps its iterator three slots below the call. */
	if (call.op == OP_CALL_ITERATOR && caller->base != 0)
		named.function = vm_value_object(
			vm,
			peek64(vm->mode,
			       caller->base + (call.a - 3UL) * VM_SLOT),
			VM_FUNCTION);
	/* A variable may have changed, or be out of date in memory. */
	if (frame_from_function(vm, named.function, callee) &&
	    is_constant(vm, trace, callee, budget))
		return CALLEE_KNOWN;
	uintptr_t key = named.name - vm->layout.string_bytes;
	if (named.is_field &&
	    frame_from_function(vm, method_by_key(vm, trace, key, budget),
				callee))
		return CALLEE_KNOWN;
	return named.function != 0 ? CALLEE_STRANGER : CALLEE_UNKNOWN;
}
