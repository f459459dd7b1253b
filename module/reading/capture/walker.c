/* Interleaves native and Lua frames. Signal-safe. */
#include "reading/capture/walker.h"

#include "base/util.h"
#include "reading/hosts/nginx.h"
#include "reading/hosts/tarantool.h"
#include "reading/vm/c_frame.h"
#include "reading/vm/interpreter.h"

enum {
	HALF_DEPTH = STACK_DEPTH_MAX / 2,
	STEPS_MAX = 1 << 16,
};

/**
 * Adds the caller of the frame before. Fill it in place: a copy would read
 * wide what was just written narrow, which stalls the processor.
 */
static struct stack_frame *
stack_push(struct stack *stack, enum frame_kind kind)
{
	uint32_t index = stack->pushed++;
	struct stack_frame *frame =
		index < HALF_DEPTH ? &stack->frames[index]
				   : &stack->outermost[index % HALF_DEPTH];
	*frame = (struct stack_frame){.kind = kind};
	stack->latest = kind;
	return frame;
}

static void
stack_push_gap(struct stack *stack)
{
	stack->facts.is_truncated = true;
	if (stack->latest != FRAME_TRUNCATED)
		stack_push(stack, FRAME_TRUNCATED);
}

static void
stack_finish(struct stack *stack)
{
	stack->count = MIN(stack->pushed, HALF_DEPTH);
	uint32_t next = HALF_DEPTH;
	if (stack->pushed > STACK_DEPTH_MAX) {
		stack->facts.is_truncated = true;
		stack->frames[stack->count++] =
			(struct stack_frame){.kind = FRAME_TRUNCATED};
		next = stack->pushed - HALF_DEPTH;
	}
	for (; next < stack->pushed; next++)
		stack->frames[stack->count++] =
			stack->outermost[next % HALF_DEPTH];
}

static void
push_native(struct walker *walker, const struct object *object, uintptr_t pc,
	    uint32_t function_start)
{
	struct stack_frame *frame = stack_push(&walker->stack, FRAME_NATIVE);
	frame->address = pc - object->bias;
	frame->function_start = function_start;
	frame->object = object;
}

/** The collector and the compiler announce themselves; nothing else does. */
static enum vm_state
announced_state(const struct vm *vm)
{
	uint32_t after_gc = ~(uint32_t)vm_raw_state(vm) - vm->layout.state_gc;
	return after_gc <= VM_ASM - VM_GC ? VM_GC + after_gc : VM_STATE_COUNT;
}

static enum vm_state
state_under(const struct walker *walker, const struct lua_frame *innermost)
{
	enum vm_state announced = walker->is_parked
					  ? VM_STATE_COUNT
					  : announced_state(&walker->vm);
	if (announced != VM_STATE_COUNT)
		return announced;
	if (walker->state_by_place != VM_STATE_COUNT)
		return walker->state_by_place;
	if (innermost->proto != 0)
		return VM_LFUNC;
	return interpreter_runs_builtin(&walker->vm, innermost->function)
		       ? VM_FFUNC
		       : VM_CFUNC;
}

static void
meet_lua(struct walker *walker, const struct lua_frame *innermost)
{
	struct stack *stack = &walker->stack;
	walker->has_met_lua = true;
	stack->facts.state = state_under(walker, innermost);
	if (vm_state_frame(stack->facts.state) != NULL)
		stack_push(stack, FRAME_STATE);
	if (innermost->id != VM_ID_C && stack->pushed < HALF_DEPTH)
		stack->facts.leaf = stack->pushed;
}

static void
push_lua(struct walker *walker, const struct lua_frame *frame)
{
	bool follows_native = walker->stack.latest == FRAME_NATIVE;
	if (frame->proto != 0) {
		walker->outermost.proto = frame->proto;
		walker->outermost.function = frame->function;
	}
	if (!walker->has_met_lua)
		meet_lua(walker, frame);
	if (frame->id != VM_ID_C) {
		enum frame_kind kind =
			frame->proto != 0 ? FRAME_LUA : FRAME_BUILTIN;
		stack_push(&walker->stack, kind)->lua = frame;
	} else if (!follows_native) {
		/*
		 * A C function is shown once: by its native frame, if it has
		 * one.
		 */
		uintptr_t entry = VM_GET(64, &walker->vm, frame->function,
					 function.c_entry);
		const struct object *object = object_find(
			&walker->unwinder.objects, walker->vm.mode, entry);
		if (object != NULL)
			push_native(walker, object, entry,
				    entry - object->bias);
	}
}

static bool
walk_coroutine(struct walker *walker, uintptr_t coroutine, uintptr_t c_frame,
	       const struct registers *registers)
{
	const struct vm *vm = &walker->vm;
	if (c_frame != c_frame_innermost(vm, coroutine))
		return frames_walk(vm, coroutine,
				   VM_GET(64, vm, coroutine, coroutine.base), 0,
				   &walker->lua);
	uintptr_t pc = registers_pc(registers);
	bool is_interpreting =
		vm_code_contains(vm, pc) && !interpreter_is_trace_glue(vm, pc);
	if (!is_interpreting && !walker->is_parked &&
	    frame_is_in_stack(vm, coroutine, trace_base(vm))) {
		/* Past missing frames, the place is not known. */
		if (walker->state_by_place == VM_STATE_COUNT)
			walker->state_by_place = pc == 0 ? VM_TRACE : VM_EXIT;
		return trace_walk(vm, coroutine, walker->stack.facts.trace,
				  registers, &walker->trace_paths,
				  &walker->lua);
	}
	return interpreter_walk(vm, coroutine, registers, &walker->lua);
}

/** Walks a coroutine's stack when the first of its C frames comes up. */
static struct coroutine_frames *
frames_of_coroutine(struct walker *walker, uintptr_t c_frame,
		    const struct registers *registers)
{
	uintptr_t coroutine = VM_REF(&walker->vm, c_frame, c_frame.coroutine);
	for (uint32_t i = 0; i < walker->coroutine_count; i++) {
		if (walker->coroutines[i].coroutine == coroutine)
			return &walker->coroutines[i];
	}
	uint32_t first = walker->lua.count;
	if (walker->coroutine_count == WALKER_COROUTINES_MAX ||
	    !walk_coroutine(walker, coroutine, c_frame, registers))
		return NULL;
	struct coroutine_frames *frames =
		&walker->coroutines[walker->coroutine_count++];
	*frames =
		(struct coroutine_frames){coroutine, first, walker->lua.count};
	if (walker->met_count < WALKER_COROUTINES_MAX)
		walker->met[walker->met_count++] = *frames;
	return frames;
}

static bool
push_suspended(struct walker *walker, uintptr_t coroutine)
{
	uint32_t first = walker->lua.count;
	if (walker->met_count == WALKER_COROUTINES_MAX ||
	    !frames_walk_suspended(&walker->vm, coroutine, &walker->lua)) {
		stack_push_gap(&walker->stack);
		return false;
	}
	walker->met[walker->met_count++] =
		(struct coroutine_frames){coroutine, first, walker->lua.count};
	walker->outermost.coroutine = coroutine;
	for (uint32_t i = first; i < walker->lua.count; i++)
		push_lua(walker, &walker->lua_frames[i]);
	return true;
}

static void
push_owned_frames(struct walker *walker, uintptr_t c_frame,
		  const struct registers *registers)
{
	struct coroutine_frames *frames =
		frames_of_coroutine(walker, c_frame, registers);
	if (frames == NULL) {
		stack_push_gap(&walker->stack);
		return;
	}
	walker->outermost.coroutine = frames->coroutine;
	/* Skip those of C frames that are on another stack, or were missed. */
	uint32_t next = frames->next;
	while (next < frames->end &&
	       walker->lua_frames[next].c_frame != c_frame)
		next++;
	for (;
	     next < frames->end && walker->lua_frames[next].c_frame == c_frame;
	     next++) {
		push_lua(walker, &walker->lua_frames[next]);
		frames->next = next + 1;
	}
	if (c_frame_previous(&walker->vm, c_frame) != 0)
		return;
	*frames = walker->coroutines[--walker->coroutine_count];
	/* nginx resumes from its own loop, and suspends the code that asks. */
	uintptr_t resumer = walker->outermost.coroutine;
	while ((resumer = nginx_resumer(&walker->vm, resumer)) != 0 &&
	       c_frame_innermost(&walker->vm, resumer) == 0 &&
	       push_suspended(walker, resumer))
		continue;
}

/** Passes a frame of the interpreter, which may not be in its chain yet. */
static void
pass_c_frame(struct walker *walker, uintptr_t c_frame, bool is_linked,
	     struct registers *registers)
{
	const struct vm *vm = &walker->vm;
	if (is_linked)
		push_owned_frames(walker, c_frame, registers);
	if (walker->stack.pushed == 0)
		walker->state_by_place = VM_INTERP;
	walker->stack.facts.is_outside_vm = false;
	interpreter_leave_c_frame(vm, c_frame, registers);
	walker->passed_sp = registers->value[REGISTER_SP];
}

/** A search of the chain for each frame would take quadratic time. */
static uintptr_t
next_c_frame(struct walker *walker, uintptr_t sp)
{
	const struct vm *vm = &walker->vm;
	uintptr_t c_frame = walker->expected_c_frame;
	if (c_frame - sp >= vm->layout.c_frame_size)
		c_frame = c_frame_near(vm, sp, vm->layout.c_frame_size);
	if (c_frame != 0)
		walker->expected_c_frame = c_frame_previous(vm, c_frame);
	return c_frame;
}

static enum unwind_result
step_interpreter(struct walker *walker, struct registers *registers)
{
	const struct vm *vm = &walker->vm;
	uintptr_t pc = registers_pc(registers),
		  sp = registers->value[REGISTER_SP];
	bool is_glue = interpreter_is_trace_glue(vm, pc);
	if (interpreter_leave_routine(vm, registers)) {
		if (!is_glue &&
		    !vm_code_contains(vm, registers->value[REGISTER_PC]))
			walker->state_by_place = VM_INTERP;
		walker->stack.facts.is_outside_vm = false;
		return UNWIND_STEPPED;
	}
	uintptr_t c_frame =
		is_glue ? c_frame_of_trace(vm, sp) : next_c_frame(walker, sp);
	if (c_frame == 0 && is_glue)
		return UNWIND_FAILED;
	bool is_linked = c_frame != 0 || c_frame_coroutine(vm, sp) != 0;
	pass_c_frame(walker, c_frame != 0 ? c_frame : sp, is_linked, registers);
	return UNWIND_STEPPED;
}

/** Also for the stubs through which a trace is left, with a number of 0. */
static enum unwind_result
step_trace(struct walker *walker, uint32_t number, struct registers *registers)
{
	uintptr_t c_frame =
		c_frame_of_trace(&walker->vm, registers->value[REGISTER_SP]);
	if (c_frame == 0)
		return UNWIND_FAILED;
	walker->stack.facts.trace = number;
	walker->state_by_place = number != 0 ? VM_TRACE : VM_EXIT;
	pass_c_frame(walker, c_frame, true, registers);
	return UNWIND_STEPPED;
}

/**
 * A fiber's first frame would return to 0. Its rules say so only once it has
 * started, and only if Tarantool was built with backtraces.
 */
static bool
returns_nowhere(const struct walker *walker, const struct cfi_rule *rule,
		const struct registers *registers)
{
	const uintptr_t *value = registers->value;
	uintptr_t slot = value[rule->base] + rule->offset + rule->pc.operand,
		  pc;
	bool is_unstarted = walker->is_parked && walker->stack.pushed == 1,
	     has_begun_chain = registers->is_caller &&
			       rule->base == REGISTER_SP &&
			       value[REGISTER_FP] == 0;
	return (is_unstarted || has_begun_chain) && rule->kind == CFI_OFFSET &&
	       peek_bytes(walker->vm.mode, &pc, slot, sizeof(pc)) && pc == 0;
}

static enum unwind_result
step_native(struct walker *walker, const struct object *object,
	    struct registers *registers)
{
	uintptr_t pc = registers_pc(registers), *value = registers->value;
	const struct code_site *site =
		unwinder_site(&walker->unwinder, object, pc);
	push_native(walker, object, pc, site->function_start);
	enum unwind_result result =
		unwind_step(walker->vm.mode, &site->rule, registers);
	if (result == UNWIND_FAILED &&
	    returns_nowhere(walker, &site->rule, registers))
		return UNWIND_AT_ROOT;
	/* It is unknown in a blocked thread, and replaced by a throw. */
	if (result == UNWIND_FAILED && site->rule.kind == CFI_OFFSET &&
	    site->rule.base == REGISTER_FP) {
		value[REGISTER_FP] = unwinder_find_frame_pointer(
			&walker->unwinder, object->bias + site->function_start,
			value[REGISTER_SP]);
		result = unwind_step(walker->vm.mode, &site->rule, registers);
	}
	return tarantool_is_fiber_root(registers) ? UNWIND_AT_ROOT : result;
}

static enum unwind_result
step(struct walker *walker, struct registers *registers)
{
	const struct vm *vm = &walker->vm;
	uintptr_t pc = registers_pc(registers);
	bool has_vm = vm->global != 0;
	if (has_vm && vm_code_contains(vm, pc))
		return step_interpreter(walker, registers);
	bool may_be_trace = has_vm && !walker->has_met_lua &&
			    !walker->is_parked && trace_base(vm) != 0;
	if (may_be_trace && trace_contains(vm, vm_raw_state(vm), pc))
		return step_trace(walker, vm_raw_state(vm), registers);
	const struct object *object =
		object_find(&walker->unwinder.objects, vm->mode, pc);
	if (object != NULL)
		return step_native(walker, object, registers);
	if (may_be_trace)
		return step_trace(walker,
				  trace_find(vm, &walker->trace_memo, pc),
				  registers);
	if (!interpreter_leave_callback_stub(vm, registers))
		return UNWIND_FAILED;
	walker->state_by_place = VM_INTERP;
	return UNWIND_STEPPED;
}

/** Missing or wrong unwind rules cost only the frames up to the VM's next. */
static bool
skip_to_vm(struct walker *walker, struct registers *registers)
{
	stack_push_gap(&walker->stack);
	if (walker->vm.global == 0)
		return false;
	/* A wrong rule may overshoot, so search from the VM's last frame. */
	uintptr_t c_frame = c_frame_scan(&walker->vm, walker->passed_sp);
	if (c_frame == 0 && registers->value[REGISTER_SP] >
				    walker->passed_sp + C_FRAME_SCAN_BYTES)
		c_frame = c_frame_scan(&walker->vm,
				       registers->value[REGISTER_SP]);
	if (c_frame == 0)
		return false;
	*registers = (struct registers){.is_caller = true};
	registers->value[REGISTER_PC] = 1;
	pass_c_frame(walker, c_frame, true, registers);
	return true;
}

static void
walker_begin(struct walker *walker, enum peek_mode mode)
{
	struct stack *stack = &walker->stack;
	walker->vm.mode = mode;
	walker->lua = (struct frame_list){walker->lua_frames, 0,
					  WALKER_LUA_FRAMES_MAX};
	walker->coroutine_count = walker->met_count = 0;
	walker->state_by_place = VM_STATE_COUNT;
	walker->has_met_lua = false;
	walker->expected_c_frame = 0;
	unwinder_begin(&walker->unwinder, mode);
	stack->facts = (struct sample_facts){.is_outside_vm = true};
	stack->pushed = 0;
	stack->latest = FRAME_STATE;
	walker->outermost = (struct outermost){0};
}

void
walker_run(struct walker *walker, enum peek_mode mode,
	   struct registers registers)
{
	struct stack *stack = &walker->stack;
	walker_begin(walker, mode);
	walker->passed_sp = registers.value[REGISTER_SP];
	walker->outermost.walked_from = walker->passed_sp;
	enum unwind_result result = UNWIND_STEPPED;
	for (int i = 0; result == UNWIND_STEPPED && i < STEPS_MAX; i++) {
		result = step(walker, &registers);
		if (result == UNWIND_FAILED && skip_to_vm(walker, &registers))
			result = UNWIND_STEPPED;
	}
	if (result == UNWIND_AT_ROOT)
		walker->outermost.root = registers.value[REGISTER_SP];
	else
		stack_push_gap(stack);
	stack_finish(stack);
}

static bool
walk_switched_out(struct walker *walker, enum peek_mode mode, uintptr_t sp)
{
	struct registers registers = registers_of_fiber(mode, sp);
	walker_run(walker, mode, registers);
	/* A fiber stops being the running one just before it saves its sp. */
	return !walker->stack.facts.is_truncated ||
	       unwinder_is_return_address(&walker->unwinder,
					  registers.value[REGISTER_PC]);
}

bool
walker_run_task(struct walker *walker, enum peek_mode mode,
		const struct task *task)
{
	bool is_sound = true;
	walker->is_parked = true;
	if (task->coroutine == 0) {
		is_sound = walk_switched_out(walker, mode, task->saved_sp);
	} else {
		walker_begin(walker, mode);
		walker->stack.facts.is_outside_vm = false;
		uintptr_t coroutine = task->coroutine;
		/* What has spawned a light thread is a task of its own. */
		while (coroutine != 0 && push_suspended(walker, coroutine) &&
		       coroutine != task->key)
			coroutine = nginx_parent(&walker->vm, coroutine);
		stack_finish(&walker->stack);
	}
	walker->is_parked = false;
	return is_sound;
}
