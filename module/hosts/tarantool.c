/* Finds where Tarantool keeps its running fiber, and a fiber its name. */
#include "hosts/tarantool.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

enum { FIBER_SIZE_MAX = 768, NAME_SIZE_MAX = 256, THREAD_DATA_MAX = 1 << 20 };

static struct {
	/** The address of the pointer to the running fiber; 0 until found. */
	_Atomic uintptr_t running;
	size_t name_offset;
	bool is_name_inline;
} fibers;

struct region {
	const uintptr_t *words;
	size_t count;
};

/** The program comes first in the loader's list. */
static int
find_thread_data(struct dl_phdr_info *program, size_t size, void *found)
{
	(void)size;
	for (int i = 0;
	     i < program->dlpi_phnum && program->dlpi_tls_data != NULL; i++) {
		if (program->dlpi_phdr[i].p_type == PT_TLS &&
		    program->dlpi_phdr[i].p_memsz < THREAD_DATA_MAX)
			*(struct region *)found =
				(struct region){program->dlpi_tls_data,
						program->dlpi_phdr[i].p_memsz /
							sizeof(uintptr_t)};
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
find_name(uintptr_t fiber, const char *name)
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
			fibers.name_offset = i * sizeof(words[0]);
			return true;
		}
	}
	fibers.name_offset = offset;
	fibers.is_name_inline = inside != NULL;
	return inside != NULL;
}

void
tarantool_probe(const char *name)
{
	void *(*fiber_self)(void) =
		(void *(*)(void))dlsym(RTLD_DEFAULT, "fiber_self");
	if (fibers.running != 0 || fiber_self == NULL || *name == '\0')
		return;
	uintptr_t fiber = (uintptr_t)fiber_self(), cord = find_cord(fiber);
	if (cord != 0 && find_name(fiber, name))
		fibers.running = cord;
}

void
tarantool_fiber_name(enum peek_mode mode, char name[FIBER_NAME_MAX])
{
	name[0] = '\0';
	uintptr_t running = fibers.running;
	if (running == 0)
		return;
	uintptr_t field = peek64(mode, running) + fibers.name_offset;
	peek_string(mode, name,
		    fibers.is_name_inline ? field : peek64(mode, field),
		    FIBER_NAME_MAX);
}
