/* Guesses a layout. The caller has selected the process's memory. */
#include "command/known_layouts.h"

#include <stdio.h>

#include "base/util.h"
#include "reading/probe/probe.h"
#include "reading/vm/builtins.h"
#include "reading/vm/interpreter.h"
#include "reading/vm/objects.h"

enum { HEADERS_OF_FUNCTIONS = 8, LIBRARY_NODES_MAX = 1024 };

/* clang-format off */
#define KNOWN(wide, table, state, current, base, trace_array, white, heap_size, roots, thread, length, gc, header, codes) \
	{.shape.is_gc64 = (wide), .dispatch = (table), .vmstate = (state), .current_coroutine = (current), \
	 .jit_base = (base), .traces = (trace_array), .gc_white = (white), \
	 .heap = {(heap_size), (roots), .coroutine_size = (thread)}, .string_length = (length), \
	 .string_bytes = (length) + 4, .state_gc = (gc), .opcode_function = (header), .snapshots_know_code = (codes)}

/** As the probe finds them; `dispatch` and the width tell them apart. */
static const struct vm_layout layouts[] = {
	KNOWN(true, 3968, 184, 368, 376, 1112, 32, 16, 272, 96, 20, 2, 89, true), /* LuaJIT of 2022 */
	KNOWN(false, 3176, 136, 288, 292, 848, 24, 16, 216, 64, 16, 2, 89, true), /* The same without GC64 */
	KNOWN(true, 4000, 184, 376, 384, 1128, 32, 16, 272, 96, 20, 2, 96, true), /* LuaJIT of 2026 */
	KNOWN(true, 4008, 184, 368, 376, 1120, 32, 16, 272, 112, 20, 2, 89, true), /* OpenResty's of 2023 */
	KNOWN(true, 4040, 184, 376, 384, 1136, 32, 16, 272, 112, 20, 2, 89, true), /* OpenResty's of 2026 */
	KNOWN(false, 3144, 120, 280, 284, 816, 72, 64, 168, 64, 12, 2, 89, false), /* Tarantool 2.6 */
	KNOWN(false, 3304, 352, 392, 400, 952, 88, 80, 280, 64, 12, 4, 89, true), /* Tarantool 3.2 */
};
/* clang-format on */

static uintptr_t
loaded_modules(const struct vm *vm)
{
	uintptr_t registry = vm_value_object(
		vm, peek64(vm->mode, vm->global + vm->layout.heap.registry),
		VM_TABLE);
	return vm_value_object(vm, vm_table_field(vm, registry, "_LOADED"),
			       VM_TABLE);
}

static bool
try_layout(struct vm *vm, const struct vm_layout *known)
{
	const struct vm_layout *found = &vm->layout;
	if (known->shape.is_gc64 != found->shape.is_gc64 ||
	    known->dispatch != found->dispatch ||
	    known->heap.coroutine_size != found->heap.coroutine_size)
		return false;
	struct vm guess = {*known, vm->global, vm->mode};
	struct vm_layout *layout = &guess.layout;
	layout->shape = found->shape;
	layout->code_start = found->code_start;
	layout->code_end = found->code_end;
	layout->c_frame_size = found->c_frame_size;
	for (size_t i = 0; i < lengthof(layout->helpers); i++)
		layout->helpers[i] = 0;
	layout->builtins_start =
		peek64(vm->mode, vm->global + layout->dispatch +
					 ((size_t)layout->opcode_function +
					  HEADERS_OF_FUNCTIONS) *
						 sizeof(uintptr_t));
	if (!vm_code_contains(&guess, layout->builtins_start))
		return false;
	interpreter_probe(&guess);
	uintptr_t current =
		vm_reference(vm, vm->global + layout->current_coroutine);
	if ((current != 0 && !vm_has_coroutine(&guess, current)) ||
	    loaded_modules(&guess) == 0)
		return false;
	*vm = guess;
	return true;
}

bool
known_layout_apply(struct vm *vm)
{
	struct error ignored;
	const struct vm_layout *own = vm_probed_layout(&ignored);
	for (size_t i = 0; i < lengthof(layouts); i++) {
		if (try_layout(vm, &layouts[i]))
			return true;
	}
	return own != NULL && try_layout(vm, own);
}

static void
name_members(const struct vm *vm, const char *prefix, uintptr_t library)
{
	struct vm_array nodes = vm_table_nodes(vm, library);
	for (size_t i = 0; i < MIN(nodes.count, LIBRARY_NODES_MAX); i++) {
		uintptr_t node = nodes.first + i * NODE_SIZE,
			  function = vm_value_object(vm, peek64(vm->mode, node),
						     VM_FUNCTION),
			  key = vm_value_object(
				  vm, peek64(vm->mode, node + NODE_KEY),
				  VM_STRING);
		char member[BUILTIN_NAME_SIZE], name[2 * BUILTIN_NAME_SIZE];
		peek_string(vm->mode, member, key + vm->layout.string_bytes,
			    sizeof(member));
		snprintf(name, sizeof(name), "%s%s%s", prefix,
			 *prefix != '\0' ? "." : "", member);
		if (key != 0 && VM_GET(8, vm, function, function.id) > VM_ID_C)
			builtin_define(VM_GET(8, vm, function, function.id),
				       name);
	}
}

void
known_layout_name_builtins(const struct vm *vm)
{
	/* The globals come last, since programs keep other names there. */
	static const char *const libraries[] = {
		"string", "table", "math", "coroutine", "io", "os",
		"bit",    "debug", "ffi",  "jit",       "_G"};
	uintptr_t loaded = loaded_modules(vm);
	for (size_t id = 0; id < lengthof(builtin_names.by_id); id++)
		builtin_names.by_id[id][0] = '\0';
	for (size_t i = 0; i < lengthof(libraries); i++)
		name_members(
			vm, i + 1 < lengthof(libraries) ? libraries[i] : "",
			vm_value_object(
				vm, vm_table_field(vm, loaded, libraries[i]),
				VM_TABLE));
}
