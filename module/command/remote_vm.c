/* Chooses a layout: the twin's, or else a known one that walks real stacks. */
#include "command/remote_vm.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "command/coroutines.h"
#include "command/find_vm.h"
#include "command/known_layouts.h"
#include "command/twin.h"
#include "reading/hosts/tarantool.h"
#include "reading/vm/interpreter.h"

enum { GOOD_WALKS_MIN = 3, FAILED_WALKS_MAX = 10 };

/** Of the first VM that was found. */
static struct {
	struct vm_description description;
	struct vm vm;
	bool is_found, is_guess;
	struct error no_twin;
	char warning[ERROR_MESSAGE_MAX + 128];
} first;

static void
warn(const char *cause, const char *consequence)
{
	if (first.warning[0] == '\0')
		snprintf(first.warning, sizeof(first.warning),
			 "stacks are native only: %s%s", cause, consequence);
}

const char *
remote_vm_warning(void)
{
	return first.warning[0] != '\0' ? first.warning : NULL;
}

static void
choose_host(const struct process *process)
{
	const struct vm *vm = &first.vm;
	const char *name = text_basename(process->program.path);
	tarantool_layout = first.is_guess ? (struct tarantool_layout){0}
					  : first.description.tarantool;
	tarantool_layout.globals =
		VM_REF(vm, vm->global - vm->layout.heap.coroutine_size,
		       coroutine.environment);
	if (tarantool_layout.code_end != 0)
		current_host = &tarantool_host;
	else if (text_starts_with(name, "nginx") ||
		 text_starts_with(name, "openresty"))
		current_host = &host_of_anchored_coroutines;
	else
		current_host = &host_of_all_coroutines;
}

static void
describe_first(const struct process *process, struct vm found,
	       const struct object *object)
{
	first.is_found = true;
	first.vm = found;
	first.is_guess = twin_describe(process, object, &first.description,
				       &first.no_twin) != 0;
	first.description.object = *object;
	if (!first.is_guess) {
		first.vm.layout = first.description.layout;
		builtin_names = first.description.builtins;
		helper_names_set(&first.description.helpers,
				 &first.description.object);
	} else if (known_layout_apply(&first.vm)) {
		known_layout_name_builtins(&first.vm);
	} else {
		warn(first.no_twin.message,
		     ", and its layout is none that we know");
		first.vm.global = 0;
	}
	choose_host(process);
}

static bool
find_vm(struct process *process)
{
	/* A forked child has its parent's, unless that has made another. */
	process->vm = first.vm;
	if (first.vm.global != 0 && vm_is_at(&first.vm, first.vm.global))
		return true;
	struct vm found;
	process->vm.global = 0;
	if (!vm_find_in_memory(process, &found))
		return false;
	const struct object *object =
		object_find(&process->walker->unwinder.objects, found.mode,
			    found.layout.code_start);
	if (object != NULL && !first.is_found)
		describe_first(process, found, object);
	if (object == NULL || object->key != first.description.object.key) {
		warn("a process has another LuaJIT than the first",
		     "; run ljprof again with its own pid");
	} else if (first.vm.global != 0) {
		process->vm =
			(struct vm){first.vm.layout, found.global, found.mode};
		vm_layout_move(&process->vm.layout,
			       found.layout.code_start -
				       first.vm.layout.code_start);
	}
	return true;
}

bool
remote_vm_find(struct process *process)
{
	peek_from(&process->memory);
	bool has_vm = find_vm(process);
	peek_from(NULL);
	process->is_unverified = first.is_guess;
	return has_vm;
}

/** False if the walk should not count. */
static bool
verify_layout(struct process *process)
{
	const struct walker *walker = process->walker;
	bool is_whole = !walker->stack.facts.is_truncated;
	process->good_walks += is_whole && walker->has_met_lua;
	process->failed_walks +=
		!is_whole && !walker->stack.facts.is_outside_vm;
	process->is_unverified = process->good_walks < GOOD_WALKS_MIN;
	if (process->failed_walks > FAILED_WALKS_MAX) {
		warn(first.no_twin.message,
		     ", and no layout that we know walks its stacks");
		process->vm.global = 0;
	}
	return is_whole;
}

static void
walk_in(struct process *process, enum peek_mode mode,
	const struct registers *registers, uintptr_t global)
{
	process->walker->vm = (struct vm){process->vm.layout, .global = global};
	walker_run(process->walker, mode, *registers);
}

void
remote_vm_walk(struct process *process, enum peek_mode mode,
	       const struct registers *registers, uintptr_t *global)
{
	const struct walker *walker = process->walker;
	if (process->vm.global == 0) {
		walk_in(process, mode, registers, 0);
		return;
	}
	walk_in(process, mode, registers,
		*global != 0 ? *global : process->vm.global);
	bool is_in_vm = !walker->stack.facts.is_outside_vm;
	/* The thread may run another VM of the process than we thought. */
	if (walker->stack.facts.is_truncated ||
	    (is_in_vm && !walker->has_met_lua)) {
		uintptr_t other = interpreter_find_vm(&walker->vm, registers);
		if (other != 0 && other != walker->vm.global)
			walk_in(process, mode, registers, other);
	}
	if (walker->has_met_lua)
		*global = walker->vm.global;
	if (process->is_unverified && !verify_layout(process))
		walk_in(process, mode, registers, 0);
}
