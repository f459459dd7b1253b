/* What each kind of object holds, and the roots. In a copy of the process. */
#include "sources/retained/search.h"

#include "base/util.h"
#include "reading/vm/c_frame.h"
#include "reading/vm/ir.h"
#include "reading/vm/trace_array.h"
#include "sources/retained/keys.h"
#include "sources/retained/tables.h"

enum {
	FRAME_SLOTS_MAX = 250,
	/** Around the strings' metatable: the other types', and the default
	 * files and the FFI's finalizers. */
	ROOTS_BEFORE = 4,
	ROOTS_AFTER = 12,
	/** The compiler's state and dispatch table follow the global state. */
	DISPATCH_BYTES = 2048,
};

static void
meet_slots(struct search *search, uintptr_t from, uintptr_t to,
	   struct step step)
{
	for (uintptr_t slot = from; slot < to; slot += VM_SLOT)
		search_meet_value(search, peek64(search->vm->mode, slot), step);
}

static void
meet_upvalue(struct search *search, uintptr_t function, unsigned index,
	     uint32_t path)
{
	const struct vm *vm = search->vm;
	uintptr_t proto = proto_of_function(vm, function),
		  upvalue = vm_reference(
			  vm,
			  function + vm->layout.shape.function.upvalues +
				  (size_t)index * vm->layout.shape.reference);
	if (!search_is_new(search, upvalue, VM_UPVALUE))
		return;
	search_add(search, upvalue, VM_UPVALUE, path);
	enum vm_type type = VM_STRING;
	uintptr_t object = vm_any_object(
		vm, peek64(vm->mode, VM_REF(vm, upvalue, upvalue_value)),
		&type);
	if (!search_is_new(search, object, type))
		return;
	/* No field has named the function, so its place does. */
	if (search->paths.all[path].step.kind == STEP_WORD)
		path = paths_take(&search->paths,
				  (struct step){path, STEP_FUNCTION, 0, proto});
	search_meet(search, object, type,
		    (struct step){path, STEP_UPVALUE,
				  proto_upvalue_name(vm, proto, index), proto});
}

static void
function_meet_references(struct search *search, uintptr_t function,
			 uint32_t path)
{
	const struct vm *vm = search->vm;
	size_t count = VM_GET(8, vm, function, function.upvalue_count);
	search_meet(search, VM_REF(vm, function, function.environment),
		    VM_TABLE, step_word(path, "[environment]"));
	if (VM_GET(8, vm, function, function.id) != VM_ID_LUA) {
		uintptr_t first =
			function + vm->layout.shape.function.c_upvalues;
		meet_slots(search, first, first + count * VM_SLOT,
			   step_word(path, "[upvalues]"));
		return;
	}
	search_meet_part(search, proto_of_function(vm, function), path);
	for (unsigned i = 0; i < count; i++)
		meet_upvalue(search, function, i, path);
}

static void
proto_meet_references(struct search *search, uintptr_t proto, uint32_t path)
{
	const struct vm *vm = search->vm;
	uint32_t count = MIN(VM_GET(32, vm, proto, proto.object_count),
			     VM_GET(32, vm, proto, proto.total_size));
	search_meet_part(search, VM_REF(vm, proto, proto.chunk), path);
	bool has_keys = search->is_scouting && keys_trust(search, proto);
	for (uint32_t i = 0; i < count; i++) {
		uintptr_t constant = proto_constant(vm, proto, i);
		search_meet_part(search, constant, path);
		if (has_keys && vm_is(vm, constant, VM_TABLE))
			table_add_constant_keys(search, constant);
		else if (has_keys)
			keys_add_constant(search, constant);
	}
}

static void
userdata_meet_references(struct search *search, uintptr_t userdata,
			 uint32_t path)
{
	const struct vm *vm = search->vm;
	search_meet(search, VM_REF(vm, userdata, userdata.metatable), VM_TABLE,
		    step_word(path, "[metatable]"));
	search_meet(search, VM_REF(vm, userdata, userdata.environment),
		    VM_TABLE, step_word(path, "[environment]"));
	search_meet_part(search, vm_buffer_lender(vm, userdata), path);
}

static void
trace_meet_references(struct search *search, uintptr_t trace, uint32_t path)
{
	const struct vm *vm = search->vm;
	uintptr_t ir = VM_GET(64, vm, trace, trace.ir);
	for (uint32_t i = VM_GET(32, vm, trace, trace.ir_start); i < IR_FIRST;
	     i++) {
		enum vm_type type = ir_at(vm, ir, i).type;
		/* The IR's low types are the VM's, bar a few pointers. */
		if (type >= VM_STRING && type <= VM_USERDATA)
			search_meet(search, ir_object(vm, ir, i), type,
				    step_word(path, "[constants]"));
	}
}

/** `end` is that of its slots, or 0 if that is not known. */
static void
meet_locals(struct search *search, const struct lua_frame *frame, uintptr_t end,
	    uint32_t path)
{
	const struct vm *vm = search->vm;
	for (unsigned slot = 0;
	     slot < FRAME_SLOTS_MAX &&
	     (end == 0 || frame->base + (size_t)slot * VM_SLOT < end);
	     slot++) {
		enum vm_type type = VM_STRING;
		bool is_parameter;
		uintptr_t object = vm_any_object(
			vm,
			peek64(vm->mode, frame->base + (size_t)slot * VM_SLOT),
			&type);
		uintptr_t name = search_is_new(search, object, type)
					 ? proto_variable_name(vm, frame->proto,
							       frame->pc, slot,
							       &is_parameter)
					 : 0;
		if (name == 0)
			continue;
		uint32_t holder = paths_take(
			&search->paths,
			(struct step){path, STEP_COROUTINE, 0, frame->proto});
		search_meet(
			search, object, type,
			(struct step){holder, STEP_LOCAL, name, frame->proto});
	}
}

static uintptr_t
running_coroutine(const struct vm *vm)
{
	return vm_reference(vm, vm->global + vm->layout.current_coroutine);
}

/** Running code keeps its place in registers, so the last saved one is used. */
static void
find_frames(const struct vm *vm, uintptr_t coroutine, struct frame_list *frames)
{
	uintptr_t c_frame = c_frame_innermost(vm, coroutine),
		  base = VM_GET(64, vm, coroutine, coroutine.base);
	if (coroutine == running_coroutine(vm) && vm->layout.jit_base != 0 &&
	    vm_raw_state(vm) >= 0)
		base = vm_reference(vm, vm->global + vm->layout.jit_base);
	frames->count = 0;
	if (c_frame == 0)
		frames_walk_suspended(vm, coroutine, frames);
	else
		frames_walk(vm, coroutine, base,
			    VM_REF(vm, c_frame, c_frame.pc), frames);
}

static void
coroutine_meet_references(struct search *search, uintptr_t coroutine,
			  uint32_t path)
{
	const struct vm *vm = search->vm;
	const struct frame_list *frames = &search->frames;
	find_frames(vm, coroutine, &search->frames);
	/* Outermost first: a value belongs to who passed it on. */
	for (uint32_t i = frames->count; i-- > 0;) {
		const struct lua_frame *frame = &frames->items[i];
		if (frame->proto != 0 && frame->pc != 0)
			meet_locals(search, frame,
				    i > 0 ? frames->items[i - 1].base : 0,
				    path);
	}
	search_meet(search, VM_REF(vm, coroutine, coroutine.environment),
		    VM_TABLE, step_word(path, "[environment]"));
	object_queue_push(search, &search->coroutines, coroutine, path);
}

/** The top of running Lua code is not saved, so any slot may be in use. */
static void
meet_unnamed_slots(struct search *search, uintptr_t coroutine, uint32_t path)
{
	const struct vm *vm = search->vm;
	struct step step = step_word(path, "[stack]");
	uintptr_t first = VM_REF(vm, coroutine, coroutine.stack),
		  end = first + (size_t)VM_GET(32, vm, coroutine,
					       coroutine.stack_size) *
					VM_SLOT;
	bool is_in_c = ~vm_raw_state(vm) == vm->layout.state_gc - 1;
	if (is_in_c || coroutine != running_coroutine(vm))
		end = MIN(end, VM_GET(64, vm, coroutine, coroutine.top));
	find_frames(vm, coroutine, &search->frames);
	for (uint32_t i = 0; i < search->frames.count; i++)
		search_meet(search, search->frames.items[i].function,
			    VM_FUNCTION, step);
	meet_slots(search, first, end, step);
}

static void
drain(struct search *search)
{
	static void (*const by_type[])(struct search *, uintptr_t, uint32_t) = {
		[VM_COROUTINE] = coroutine_meet_references,
		[VM_PROTO] = proto_meet_references,
		[VM_FUNCTION] = function_meet_references,
		[VM_TRACE_OBJECT] = trace_meet_references,
		[VM_TABLE] = table_meet_references,
		[VM_USERDATA] = userdata_meet_references};
	uint32_t path;
	for (uintptr_t object;
	     !search->failed &&
	     (object = object_queue_pop(&search->queue, &path)) != 0;) {
		uint8_t type = VM_GET(8, search->vm, object, type);
		/* This second read of the type may fail, or differ. */
		if (type < lengthof(by_type) && by_type[type] != NULL)
			by_type[type](search, object, path);
	}
}

/** Among paths of one length, that from a module wins. */
static void
meet_program_roots(struct search *search)
{
	const struct vm *vm = search->vm;
	uintptr_t main_coroutine = vm->global - vm->layout.heap.coroutine_size;
	uintptr_t registry = vm_value_object(
		vm, peek64(vm->mode, vm->global + vm->layout.heap.registry),
		VM_TABLE);
	uintptr_t globals = VM_REF(vm, main_coroutine, coroutine.environment);
	uintptr_t loaded = vm_value_object(
		vm, vm_table_field(vm, registry, "_LOADED"), VM_TABLE);
	search_meet(search, globals, VM_TABLE,
		    (struct step){0, STEP_MODULE, (uintptr_t) "_G", 0});
	table_meet_modules(search, loaded);
	search_meet(search, loaded, VM_TABLE, step_word(0, "package.loaded"));
	search_meet(search, registry, VM_TABLE, step_word(0, "registry"));
	search_meet(search, main_coroutine, VM_COROUTINE,
		    step_word(0, "main coroutine"));
}

static void
hold_internal(struct search *search, uint32_t vm_path, const char *name,
	      uint64_t bytes)
{
	if (bytes <= search->heap_size)
		paths_hold(&search->paths,
			   paths_take(&search->paths, step_word(vm_path, name)),
			   HELD_INTERNAL, bytes);
}

static void
meet_vm_roots(struct search *search)
{
	const struct vm *vm = search->vm;
	const struct vm_layout *layout = &vm->layout;
	size_t reference = layout->shape.reference;
	uint32_t path = paths_take(&search->paths, step_word(0, "[VM]"));
	paths_hold(&search->paths, path, HELD_INTERNAL,
		   layout->dispatch + DISPATCH_BYTES);
	uintptr_t roots = vm->global + layout->heap.string_metatable -
			  ROOTS_BEFORE * reference;
	for (size_t i = 0; i <= ROOTS_BEFORE + ROOTS_AFTER; i++) {
		uintptr_t root = vm_reference(vm, roots + i * reference);
		search_meet(search, root, VM_TABLE,
			    step_word(path, "[metatables and finalizers]"));
		search_meet(search, root, VM_USERDATA,
			    step_word(path, "[files]"));
	}
	for (uint32_t number = 1; number < trace_capacity(vm); number++)
		search_meet(search, trace_by_number(vm, number),
			    VM_TRACE_OBJECT, step_word(path, "[traces]"));
	for (uint64_t id = 0; id < search->c_types.count; id++)
		search_meet(search,
			    VM_REF(vm,
				   search->c_types.first +
					   id * layout->shape.c_type.size,
				   c_type.name),
			    VM_STRING, step_word(path, "[C types]"));
	hold_internal(search, path, "[C types]",
		      search->c_types.count * layout->shape.c_type.size);
	if (layout->heap.string_table != 0)
		hold_internal(search, path, "[string table]",
			      (peek32(vm->mode,
				      vm->global + layout->heap.string_table) +
			       UINT64_C(1)) *
				      reference);
	if (layout->heap.buffer != 0)
		hold_internal(search, path, "[buffer]",
			      vm_span(vm, vm->global + layout->heap.buffer,
				      layout->heap.buffer_pointer));
}

/** A slot without a name is often one that is left over from a call. */
static void
meet_stacks(struct search *search)
{
	uint32_t path;
	for (uintptr_t coroutine;
	     (coroutine = object_queue_pop(&search->coroutines, &path)) != 0;)
		meet_unnamed_slots(search, coroutine, path);
}

static void
meet_running_code(struct search *search)
{
	search_meet(search, running_coroutine(search->vm), VM_COROUTINE,
		    step_word(0, "running coroutine"));
}

static void
follow_roots(struct search *search)
{
	/* Later roots get only what the program does not hold by itself. */
	void (*const roots[])(struct search *) = {
		meet_program_roots, meet_running_code, meet_vm_roots};
	for (size_t i = 0; i < lengthof(roots); i++) {
		roots[i](search);
		drain(search);
		while (search->coroutines.tail != search->coroutines.head) {
			meet_stacks(search);
			drain(search);
		}
	}
	uint32_t path;
	for (uintptr_t table;
	     (table = object_queue_pop(&search->weak_tables, &path)) != 0;)
		table_meet_weak_strings(search, table, path);
}

void
references_follow(struct search *search)
{
	/* A table may be met before the code that names its keys. */
	follow_roots(search);
	search_end_scouting(search);
	follow_roots(search);
}
