/* Packs, checks and moves the results of the probe. */
#include "command/description.h"

#include <string.h>

#include "base/os/worker.h"
#include "base/util.h"
#include "reading/probe/probe.h"

static void
copy_helpers(void *argument)
{
	struct vm_description *description = argument;
	helper_names_copy(&description->helpers, &description->object);
}

int
vm_describe(struct vm_description *description, struct error *error)
{
	const struct vm_layout *layout = vm_probed_layout(error);
	if (layout == NULL)
		return -1;
	description->size = sizeof(*description);
	description->layout = *layout;
	description->tarantool = tarantool_layout;
	description->builtins = builtin_names;
	return worker_call(copy_helpers, description, error);
}

static void
move(uintptr_t *address, uintptr_t distance)
{
	*address += *address != 0 ? distance : 0;
}

void
vm_layout_move(struct vm_layout *layout, uintptr_t distance)
{
	uintptr_t *const places[] = {
		&layout->code_start, &layout->builtins_start,
		&layout->trace_glue_start, &layout->callback_start,
		&layout->code_end};
	for (size_t i = 0; i < lengthof(places); i++)
		move(places[i], distance);
	for (size_t i = 0; i < lengthof(layout->helpers); i++)
		move(&layout->helpers[i], distance);
}

/** These offsets also index copies on our own stack. */
static bool
are_fibers_sound(const struct tarantool_layout *layout)
{
	size_t last = MAX(
		MAX(layout->fiber.switches, layout->fiber.id),
		MAX(layout->fiber.link + LIST_NEXT, layout->fiber.function));
	return MAX(last, layout->fiber.name) <= FIBER_SIZE_MAX &&
	       layout->fiber.id_size <= sizeof(uint64_t);
}

static void
end_names(struct vm_description *description)
{
	struct builtin_names *builtins = &description->builtins;
	for (size_t i = 0; i < lengthof(builtins->by_id); i++)
		builtins->by_id[i][BUILTIN_NAME_SIZE - 1] = '\0';
	for (size_t i = 0; i < lengthof(builtins->in_bytecode); i++)
		builtins->in_bytecode[i][BUILTIN_NAME_SIZE - 1] = '\0';
	for (size_t i = 0; i < lengthof(description->helpers.items); i++)
		description->helpers.items[i].name[HELPER_NAME_SIZE - 1] = '\0';
}

bool
vm_description_move(struct vm_description *description,
		    const struct object *object)
{
	const struct object_identity *ours = &description->object.identity,
				     *theirs = &object->identity;
	struct vm_layout *layout = &description->layout;
	struct tarantool_layout *tarantool = &description->tarantool;
	if (description->size != sizeof(*description) ||
	    ours->code_digest != theirs->code_digest ||
	    memcmp(ours->build_id, theirs->build_id, BUILD_ID_MAX) != 0 ||
	    !are_fibers_sound(tarantool) ||
	    description->helpers.count > HELPERS_MAX ||
	    description->builtins.in_bytecode_count > BUILTINS_IN_BYTECODE_MAX)
		return false;
	end_names(description);
	struct c_frame_shape c_frame = layout->shape.c_frame;
	layout->shape = layout->shape.reference == sizeof(uint64_t)
				? vm_shape_gc64
				: vm_shape_gc32;
	layout->shape.c_frame = c_frame;
	uintptr_t distance = object->bias - description->object.bias;
	vm_layout_move(layout, distance);
	/* The main thread's cord is a static variable. */
	uintptr_t *const places[] = {&tarantool->cord, &tarantool->alive,
				     &tarantool->code_start,
				     &tarantool->code_end};
	for (size_t i = 0; i < lengthof(places); i++)
		move(places[i], distance);
	for (uint32_t i = 0; i < description->helpers.count; i++)
		move(&description->helpers.items[i].address, distance);
	description->object = *object;
	return true;
}
