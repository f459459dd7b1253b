/* Recognizes a VM by its table of the interpreter's routines. */
#include "command/find_vm.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/os/descriptors.h"
#include "base/os/proc.h"
#include "base/util.h"
#include "reading/probe/probe.h"

enum {
	WORD = sizeof(uintptr_t),
	PAGE = 4096,
	PAGES_PER_STEP = 512,
	/** An entry for each bytecode and built-in; the whole is far longer. */
	ENTRIES_MIN = 128,
	ENTRIES_PER_LOOK = 32,
	INTERPRETER_BYTES_MAX = 1 << 16,
	STATE_BYTES_MAX = 8192,
	COROUTINE_BYTES_MAX = 160,
	/** The VM is the first block of its heap, which is at one end. */
	EDGE_BYTES = 1 << 20,
	PAGE_IS_PRESENT = 63,
	PAGE_IS_SWAPPED = 62,
};

/** The main coroutine and the global state come before it, in one block. */
static bool
find_global(struct vm *vm, uintptr_t dispatch)
{
	const struct vm_shape *shapes[] = {&vm_shape_gc64, &vm_shape_gc32};
	for (uintptr_t at = dispatch; at > dispatch - STATE_BYTES_MAX;
	     at -= WORD) {
		for (size_t i = 0; i < lengthof(shapes); i++) {
			vm->layout.shape = *shapes[i];
			vm->global = VM_REF(vm, at, coroutine.global);
			vm->layout.dispatch = dispatch - vm->global;
			vm->layout.heap.coroutine_size = vm->global - at;
			if (vm_is(vm, at, VM_COROUTINE) &&
			    vm->global - at - 1 < COROUTINE_BYTES_MAX)
				return true;
		}
	}
	return false;
}

/** All entries lead into one function, since one unwind entry covers them. */
static bool
check_table(struct process *process, struct vm *vm, uintptr_t at)
{
	uintptr_t routine = peek64(vm->mode, at);
	const struct object *object = object_find(
		&process->walker->unwinder.objects, vm->mode, routine);
	if (object == NULL ||
	    !vm_bound_interpreter(vm, vm->mode, object->frame_index, routine))
		return false;
	while (vm_code_contains(vm, peek64(vm->mode, at - WORD)))
		at -= WORD;
	for (size_t i = 0; i < ENTRIES_MIN; i++) {
		if (!vm_code_contains(vm, peek64(vm->mode, at + i * WORD)))
			return false;
	}
	return find_global(vm, at);
}

static bool
look_alike(const uintptr_t *words)
{
	bool differ = false;
	for (int i = 1; i < ENTRIES_PER_LOOK; i++) {
		if (words[i] - words[0] + INTERPRETER_BYTES_MAX >
		    2UL * INTERPRETER_BYTES_MAX)
			return false;
		/* Pointers to data are aligned, and code is not. */
		differ |= (words[i] - words[0]) % WORD != 0;
	}
	return differ && peek_is_plausible(words[0]);
}

static bool
search_page(struct process *process, struct vm *vm, uintptr_t page)
{
	uintptr_t words[PAGE / WORD];
	peek_bytes(PEEK_BY_SYSCALL, words, page, sizeof(words));
	for (size_t i = 0; i < lengthof(words); i += ENTRIES_PER_LOOK) {
		if (look_alike(&words[i]) &&
		    check_table(process, vm, page + i * WORD))
			return true;
	}
	return false;
}

/** Reading a page that was never written would make the kernel map it. */
static bool
search_range(struct process *process, struct vm *vm, int page_map,
	     uintptr_t start, uintptr_t end)
{
	for (uintptr_t at = start; at < end;
	     at += (uintptr_t)PAGES_PER_STEP * PAGE) {
		uint64_t pages[PAGES_PER_STEP];
		ssize_t size = pread(
			page_map, pages,
			MIN(sizeof(pages), (end - at) / PAGE * sizeof(*pages)),
			(off_t)(at / PAGE * sizeof(*pages)));
		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*pages); i++) {
			if (((pages[i] >> PAGE_IS_PRESENT |
			      pages[i] >> PAGE_IS_SWAPPED) &
			     1) != 0 &&
			    search_page(process, vm, at + i * PAGE))
				return true;
		}
	}
	return false;
}

static bool
search_mappings(struct process *process, struct vm *vm, int page_map,
		bool is_thorough)
{
	struct buffer maps = {0};
	struct error ignored;
	struct mapping mapping;
	bool is_found = false;
	proc_read(process->memory.pid, "maps", &maps, &ignored);
	for (char *rest = maps.data;
	     !is_found && mapping_next(&rest, &mapping);) {
		if (strcmp(mapping.access, "rw-p") != 0 ||
		    mapping.name[0] == '/')
			continue;
		uintptr_t low = MIN(mapping.start + EDGE_BYTES, mapping.end),
			  high = MAX(mapping.end - EDGE_BYTES, low);
		is_found =
			is_thorough
				? search_range(process, vm, page_map, low, high)
				: search_range(process, vm, page_map,
					       mapping.start, low) ||
					  search_range(process, vm, page_map,
						       high, mapping.end);
	}
	buffer_destroy(&maps);
	return is_found;
}

bool
vm_find_in_memory(struct process *process, struct vm *vm)
{
	char path[PROC_PATH_MAX];
	int page_map = descriptor_open(
		proc_path(process->memory.pid, "pagemap", path), O_RDONLY, 0);
	*vm = (struct vm){.mode = peek_claim_copies()};
	bool is_found = search_mappings(process, vm, page_map, false) ||
			search_mappings(process, vm, page_map, true);
	peek_release_copies(vm->mode);
	vm->mode = PEEK_BY_SYSCALL;
	descriptor_close(page_map);
	return is_found;
}
