/* Finds the fields of a fiber by their values. The VM's thread. */
#include "reading/probe/probe.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "base/os/fork.h"
#include "reading/hosts/tarantool.h"
#include "reading/hosts/tarantool_layout.h"
#include "reading/unwind/machine_code.h"
#include "reading/unwind/unwinder.h"

enum {
	NAME_SIZE_MAX = 256,
	THREAD_DATA_MAX = 1 << 20,
	CORD_SIZE_MAX = 1 << 14,
	FIBERS_MAX = 1 << 20,
	SCHEDULER_ID = 1,
	WORD = sizeof(uintptr_t),
};

struct region {
	const uintptr_t *words;
	size_t count;
};

/** The program comes first in the loader's list. */
static int
find_thread_data(struct dl_phdr_info *program, size_t size, void *found)
{
	(void)size;
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		if (program->dlpi_tls_data != NULL &&
		    segment->p_type == PT_TLS &&
		    segment->p_memsz < THREAD_DATA_MAX)
			*(struct region *)found =
				(struct region){program->dlpi_tls_data,
						segment->p_memsz / WORD};
	}
	return 1;
}

/**
 * A thread-local variable points at the thread's cord, which begins with its
 * fiber.
 */
static uintptr_t
find_cord(uintptr_t fiber)
{
	struct region data = {0};
	dl_iterate_phdr(find_thread_data, &data);
	uintptr_t cord = 0;
	for (size_t i = 0; i < data.count; i++) {
		uintptr_t word = data.words[i];
		if (word == cord || word % sizeof(word) != 0 ||
		    peek64(PEEK_BY_SYSCALL, word) != fiber)
			continue;
		if (cord != 0)
			return 0;
		cord = word;
	}
	return cord;
}

static bool
holds_name(uintptr_t address, const char *name)
{
	char text[NAME_SIZE_MAX];
	peek_string(PEEK_BY_SYSCALL, text, address, sizeof(text));
	return strcmp(text, name) == 0;
}

/** Since 2.7 there is a pointer, which a long name makes point elsewhere. */
static bool
find_name(struct tarantool_layout *layout, uintptr_t fiber, const char *name)
{
	uintptr_t words[FIBER_SIZE_MAX / sizeof(uintptr_t)];
	peek_bytes(PEEK_BY_SYSCALL, words, fiber, sizeof(words));
	const char *inside =
		memmem(words, sizeof(words), name, strlen(name) + 1);
	size_t offset =
		inside != NULL ? (size_t)(inside - (const char *)words) : 0;
	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++) {
		if (inside != NULL ? words[i] == fiber + offset
				   : holds_name(words[i], name)) {
			layout->fiber.name = i * sizeof(words[0]);
			return true;
		}
	}
	layout->fiber.name = offset;
	layout->fiber.is_name_inline = inside != NULL;
	return inside != NULL;
}

static uintptr_t
word_at(uintptr_t address)
{
	return peek64(PEEK_BY_SYSCALL, address);
}

struct code {
	uintptr_t inside, start, end;
};

static int
find_code(struct dl_phdr_info *object, size_t size, void *wanted)
{
	(void)size;
	struct code *code = wanted;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		if (segment->p_type == PT_LOAD &&
		    (segment->p_flags & PF_X) != 0 &&
		    code->inside - start < segment->p_memsz) {
			code->start = start;
			code->end = start + segment->p_memsz;
		}
	}
	return code->end != 0;
}

/** The executable segment that holds the address, or one that ends at 0. */
static struct code
code_around(uintptr_t address)
{
	struct code code = {.inside = address};
	dl_iterate_phdr(find_code, &code);
	return code;
}

/** Every chain of callers ends at the scheduler, which lies in the cord. */
static uintptr_t
last_caller(uintptr_t cord, uintptr_t fiber, size_t offset)
{
	for (int i = 0; fiber != 0 && i < FIBERS_MAX; i++) {
		if (fiber - cord < CORD_SIZE_MAX)
			return fiber;
		fiber = word_at(fiber + offset);
	}
	return 0;
}

/**
 * The caller, the count of switches and the id follow each other. Returns the
 * scheduler, or 0.
 */
static uintptr_t
find_id(struct tarantool_layout *layout, uintptr_t fiber, uint64_t id)
{
	uintptr_t found = 0;
	for (size_t caller = WORD; caller + WORD + WORD < layout->fiber.name;
	     caller += WORD) {
		for (size_t size = sizeof(uint32_t); size <= WORD; size *= 2) {
			size_t switches = caller + WORD, at = switches + size;
			if (peek_number(PEEK_BY_SYSCALL, fiber + at, size) !=
			    id)
				continue;
			uintptr_t scheduler =
				last_caller(layout->cord, fiber, caller);
			if (peek_number(PEEK_BY_SYSCALL, scheduler + at,
					size) != SCHEDULER_ID ||
			    peek32(PEEK_BY_SYSCALL, scheduler + switches) == 0)
				continue;
			if (found != 0)
				return 0;
			found = scheduler;
			layout->fiber.switches = switches;
			layout->fiber.id = at;
			layout->fiber.id_size = size;
		}
	}
	return found;
}

/** The head of the list that `node` is in, if the cord has it; or 0. */
static uintptr_t
head_in_cord(uintptr_t cord, uintptr_t node)
{
	if (word_at(word_at(node + LIST_NEXT) + LIST_PREVIOUS) != node ||
	    word_at(word_at(node + LIST_PREVIOUS) + LIST_NEXT) != node)
		return 0;
	/* Both ways, since the caller is usually among the oldest or newest. */
	uintptr_t older = node, newer = node;
	for (int i = 0; i < FIBERS_MAX; i++) {
		older = word_at(older + LIST_NEXT);
		newer = word_at(newer + LIST_PREVIOUS);
		if (older - cord < CORD_LISTS_MAX)
			return older;
		if (newer - cord < CORD_LISTS_MAX)
			return newer;
		if (older == node || older == 0)
			break;
	}
	return 0;
}

/** Of the cord's lists, a running fiber is only in that of the live ones. */
static uintptr_t
find_list(struct tarantool_layout *layout, uintptr_t fiber)
{
	uintptr_t found = 0;
	for (size_t at = WORD; at + WORD < layout->fiber.name; at += WORD) {
		uintptr_t head = head_in_cord(layout->cord, fiber + at);
		if (head == 0)
			continue;
		if (found != 0)
			return 0;
		found = head;
		layout->fiber.link = at;
	}
	return found;
}

/** Only other links lie between the link and the function. */
static bool
find_function(struct tarantool_layout *layout, uintptr_t fiber,
	      uintptr_t scheduler)
{
	for (size_t at = layout->fiber.link; at < layout->fiber.name;
	     at += WORD) {
		if (code_around(word_at(fiber + at)).end != 0) {
			layout->fiber.function = at;
			return word_at(scheduler + at) == 0;
		}
	}
	return false;
}

/** Whether a parked fiber's stack is as arch/ expects. */
static bool
is_switch_known(uintptr_t fiber)
{
	uintptr_t pc = registers_of_fiber(PEEK_BY_SYSCALL, word_at(fiber))
			       .value[REGISTER_PC];
	return code_around(pc).end != 0 &&
	       code_follows_call(PEEK_BY_SYSCALL, pc);
}

static void
find_fields(struct tarantool_layout *layout, uintptr_t fiber, const char *name,
	    uint64_t id)
{
	if (*name == '\0' || !find_name(layout, fiber, name))
		return;
	layout->cord = find_cord(fiber);
	uintptr_t scheduler =
		layout->cord != 0 ? find_id(layout, fiber, id) : 0;
	if (scheduler == 0 || !is_switch_known(scheduler))
		return;
	uintptr_t alive = find_list(layout, fiber);
	if (alive != 0 && find_function(layout, fiber, scheduler))
		layout->alive = alive;
}

/** Between fork_hold() and fork_release(), which keep other writers out. */
static void
add_thread(uintptr_t global, uintptr_t cord, uintptr_t globals)
{
	const struct tarantool_layout *first = &tarantool_layout;
	struct tarantool_thread *thread = tarantool_thread_find(0);
	if (thread == NULL) {
		if ((thread = calloc(1, sizeof(*thread))) == NULL)
			return;
		thread->next = tarantool_threads;
		tarantool_threads = thread;
	}
	thread->cord = cord;
	thread->alive = cord != 0 && first->alive != 0
				? cord + (first->alive - first->cord)
				: 0;
	thread->globals = globals;
	thread->owner = global;
}

void
tarantool_probe(uintptr_t global, const char *name, uint64_t id,
		uintptr_t globals)
{
	void *(*fiber_self)(void) =
		(void *(*)(void))dlsym(RTLD_DEFAULT, "fiber_self");
	const struct tarantool_thread *known = tarantool_thread_find(global);
	if (fiber_self == NULL || (known != NULL && known->cord != 0))
		return;
	uintptr_t fiber = (uintptr_t)fiber_self();
	struct tarantool_layout found = {.globals = globals};
	if (current_host == NULL) {
		struct code code = code_around((uintptr_t)fiber_self);
		found.code_start = code.start;
		found.code_end = code.end;
		find_fields(&found, fiber, name, id);
	} else {
		found.cord = find_cord(fiber);
	}
	fork_hold();
	if (current_host == NULL) {
		tarantool_layout = found;
		current_host = &tarantool_host;
	}
	tarantool_forget_vm(global);
	if (global != 0)
		add_thread(global, tarantool_layout.cord != 0 ? found.cord : 0,
			   globals);
	fork_release();
}

void
tarantool_add_plain_vm(uintptr_t global)
{
	if (dlsym(RTLD_DEFAULT, "fiber_self") == NULL)
		return;
	fork_hold();
	if (tarantool_thread_find(global) == NULL)
		add_thread(global, 0, 0);
	fork_release();
}

void
tarantool_forget_vm(uintptr_t global)
{
	struct tarantool_thread *thread =
		global != 0 ? tarantool_thread_find(global) : NULL;
	if (thread != NULL)
		thread->owner = 0;
}
