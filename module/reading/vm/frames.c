/* Walks the Lua stack of one coroutine. Signal-safe. */
#include "reading/vm/frames.h"

#include "reading/vm/c_frame.h"

enum {
	CONTINUATION_FFI_CALLBACK = 1,
	STACK_SPARE = 16 * VM_SLOT,
	/** Of a moved frame: its header and the first of its own. */
	COMPARED_SLOTS = 5,
	SEARCHED_BYTES_MAX = 1024 * VM_SLOT,
};

bool
frame_is_in_stack(const struct vm *vm, uintptr_t coroutine, uintptr_t base)
{
	return base % VM_SLOT == 0 &&
	       base >= VM_REF(vm, coroutine, coroutine.stack) +
			       vm->layout.shape.frame_header &&
	       base <= VM_REF(vm, coroutine, coroutine.stack_limit) +
			       STACK_SPARE;
}

static bool
frames_are_equal(const struct vm *vm, uintptr_t base, uintptr_t other)
{
	uintptr_t offset = -(uintptr_t)vm->layout.shape.frame_header;
	for (int i = 0; i < COMPARED_SLOTS; i++, offset += VM_SLOT) {
		if (peek64(vm->mode, base + offset) !=
		    peek64(vm->mode, other + offset))
			return false;
	}
	return true;
}

/*
 * Having moved a stack, the VM clears the new slots before it adjusts the base.
 * Until then the base is in the freed original, and the frame is known by its
 * copy, unless there is a second like it.
 */
uintptr_t
frame_saved_base(const struct vm *vm, uintptr_t coroutine)
{
	uintptr_t saved = VM_GET(64, vm, coroutine, coroutine.base), copy = 0;
	if (frame_is_in_stack(vm, coroutine, saved))
		return saved;
	uintptr_t base = VM_REF(vm, coroutine, coroutine.stack) +
			 vm->layout.shape.frame_header,
		  limit = VM_REF(vm, coroutine, coroutine.stack_limit);
	if (limit - base > SEARCHED_BYTES_MAX)
		return saved;
	for (; base <= limit; base += VM_SLOT) {
		if (!frames_are_equal(vm, base, saved))
			continue;
		if (copy != 0)
			return saved;
		copy = base;
	}
	return copy != 0 ? copy : saved;
}

bool
frame_from_function(const struct vm *vm, uintptr_t function,
		    struct lua_frame *frame)
{
	if (!vm_is(vm, function, VM_FUNCTION))
		return false;
	*frame = (struct lua_frame){.function = function,
				    .id = VM_GET(8, vm, function, function.id)};
	if (frame->id != VM_ID_LUA)
		return true;
	frame->proto = proto_of_function(vm, function);
	return vm_is(vm, frame->proto, VM_PROTO);
}

/** The VM does not always tag this slot. */
static uintptr_t
frame_object(const struct vm *vm, uintptr_t base)
{
	return vm_reference(vm, base - vm->layout.shape.frame_header) &
	       VM_POINTER_MASK;
}

bool
frame_read(const struct vm *vm, uintptr_t base, struct lua_frame *frame)
{
	if (!frame_from_function(vm, frame_object(vm, base), frame))
		return false;
	frame->base = base;
	return true;
}

/** The place of the walk in the Lua stack. */
struct position {
	uintptr_t base, pc;
	/** The pc came from a link, so it must be in the function. */
	bool is_pc_certain;
};

/** The place of the walk in the chain of C frames. */
struct ownership {
	uintptr_t stack, c_frame;
	/** The first frame that has no owner yet. */
	uint32_t unowned;
};

/**
 * Gives the frames since the last return to C to the next C frame that can own
 * them. `base` and `link` are those of the outermost one.
 */
static bool
ownership_assign(const struct vm *vm, struct ownership *ownership,
		 struct frame_list *list, uintptr_t base, uintptr_t link)
{
	for (int i = 0; ownership->c_frame != 0 && i < C_FRAME_CHAIN_MAX; i++) {
		uintptr_t owner = ownership->c_frame;
		ownership->c_frame = c_frame_previous(vm, owner);
		/* A protected C call notes the top, and may add no frame. */
		intptr_t top = -(intptr_t)(int32_t)VM_GET(32, vm, owner,
							  c_frame.results);
		if (top > 0 && ((link & LINK_TYPE_MASK) != LINK_PROTECTED_C ||
				base - (ownership->stack + top) >
					2UL * vm->layout.shape.frame_header))
			continue;
		for (; ownership->unowned < list->count; ownership->unowned++)
			list->items[ownership->unowned].c_frame = owner;
		return true;
	}
	return false;
}

/** Whether only C frames that need no Lua frame are left. */
static bool
ownership_is_complete(const struct vm *vm, const struct ownership *ownership)
{
	uintptr_t c_frame = ownership->c_frame;
	for (int i = 0; c_frame != 0 && i < C_FRAME_CHAIN_MAX; i++) {
		if ((int32_t)VM_GET(32, vm, c_frame, c_frame.results) >= 0)
			return false;
		c_frame = c_frame_previous(vm, c_frame);
	}
	return c_frame == 0;
}

static bool
walk_append(const struct vm *vm, uintptr_t coroutine, struct position at,
	    uintptr_t link, struct frame_list *list)
{
	/* The VM fills a gap with a frame that holds the coroutine itself. */
	if (frame_object(vm, at.base) == coroutine)
		return true;
	struct lua_frame *frame = &list->items[list->count];
	if (list->count == list->capacity || !frame_read(vm, at.base, frame))
		return false;
	if (frame->proto != 0 && proto_contains(vm, frame->proto, at.pc))
		frame->pc = at.pc;
	else if (at.is_pc_certain)
		return false;
	frame->is_called_by_lua = link_is_pc(link);
	frame->is_called_by_pcall = (link & LINK_TYPE_MASK) == LINK_PCALL;
	list->count++;
	return true;
}

static bool
follow_links(const struct vm *vm, uintptr_t coroutine, struct position at,
	     uintptr_t c_frame, struct frame_list *list)
{
	const struct vm_shape *shape = &vm->layout.shape;
	struct ownership ownership = {VM_REF(vm, coroutine, coroutine.stack),
				      c_frame, list->count};
	uintptr_t bottom = ownership.stack + shape->frame_header;
	while (at.base > bottom) {
		uintptr_t base = at.base, link = frame_link(vm, base);
		/* A vararg function has a second frame, below its arguments. */
		if ((link & LINK_TYPE_MASK) == LINK_VARARG) {
			base -= link_distance(link);
			if (base >= at.base || base <= bottom)
				return false;
			link = frame_link(vm, base);
		}
		if (!walk_append(vm, coroutine, at, link, list))
			return false;
		bool returns_to_c = link % VM_INSTRUCTION == LINK_C;
		at = (struct position){.base = base - link_distance(link)};
		if (link_is_pc(link)) {
			at = (struct position){
				frame_caller_base(vm, base, link), link, true};
		} else if ((link & LINK_TYPE_MASK) == LINK_CONTINUATION) {
			uintptr_t below = base - shape->frame_header;
			at.pc = frame_link(vm, below);
			returns_to_c = frame_object(vm, below) ==
				       CONTINUATION_FFI_CALLBACK;
		}
		if (at.base >= base)
			return false;
		if (!returns_to_c || c_frame == 0)
			continue;
		if (!ownership_assign(vm, &ownership, list, base, link))
			return false;
		/* Where a finalizer, hook or handler has interrupted Lua. */
		at.pc = VM_REF(vm, ownership.c_frame, c_frame.pc);
	}
	return at.base == bottom &&
	       (ownership.unowned == list->count || c_frame == 0) &&
	       ownership_is_complete(vm, &ownership);
}

/** Holds the loop twice, so that the usual one tests no mode at each read. */
__attribute__((flatten)) static bool
walk(const struct vm *vm, uintptr_t coroutine, struct position at,
     uintptr_t c_frame, struct frame_list *list)
{
	if (vm->mode != PEEK_BY_LOAD)
		return follow_links(vm, coroutine, at, c_frame, list);
	struct vm by_load = vm_by_load(vm);
	return follow_links(&by_load, coroutine, at, c_frame, list);
}

bool
frames_walk(const struct vm *vm, uintptr_t coroutine, uintptr_t base,
	    uintptr_t pc, struct frame_list *list)
{
	if (!frame_is_in_stack(vm, coroutine, base))
		return false;
	uint32_t count = list->count;
	uintptr_t c_frame = c_frame_innermost(vm, coroutine);
	/* While the VM is entered or left, its C frame has no Lua frame. */
	for (int attempt = 0; attempt < 2 && c_frame != 0; attempt++) {
		if (walk(vm, coroutine, (struct position){base, pc, false},
			 c_frame, list))
			return true;
		list->count = count;
		c_frame = c_frame_previous(vm, c_frame);
	}
	return base == VM_REF(vm, coroutine, coroutine.stack) +
			       vm->layout.shape.frame_header;
}

bool
frames_walk_suspended(const struct vm *vm, uintptr_t coroutine,
		      struct frame_list *list)
{
	uint32_t count = list->count;
	struct position top = {
		.base = VM_GET(64, vm, coroutine, coroutine.base)};
	if (frame_is_in_stack(vm, coroutine, top.base) &&
	    walk(vm, coroutine, top, 0, list))
		return true;
	list->count = count;
	return false;
}
