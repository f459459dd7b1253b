/* Loads our copy of a library. Any ordinary thread. */
#include "base/os/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/os/arena.h"
#include "base/os/descriptors.h"
#include "base/os/fork.h"
#include "base/pages.h"
#include "base/text.h"

enum { NAME_SIZE = 128, LIBRARIES_SIZE = 16 << 20 };

int
library_shortage(void)
{
	int fd = descriptor_open("/", O_RDONLY, 0), code = fd < 0 ? errno : 0;
	descriptor_close(fd);
	if (is_shortage(code))
		return code;
	void *room = pages_map(LIBRARIES_SIZE);
	pages_unmap(room, LIBRARIES_SIZE);
	return room == NULL ? ENOMEM : 0;
}

/**
 * Where the copies are, with a slash at the end. Empty in a program that is
 * linked to the system's libraries, as the unit tests are.
 */
static char directory[PATH_MAX];

/** Under musl or a sanitizer, dlopen() would not search our run path. */
__attribute__((constructor)) static void
library_on_load(void)
{
	Dl_info linked;
	if (dladdr(json_null, &linked) == 0 ||
	    !text_starts_with(text_basename(linked.dli_fname),
			      BUNDLED_FILE_PREFIX))
		return;
	/* The host may change its directory. */
	if (linked.dli_fname[0] == '/' ||
	    realpath(linked.dli_fname, directory) == NULL)
		snprintf(directory, sizeof(directory), "%s", linked.dli_fname);
	directory[text_basename(directory) - directory] = '\0';
}

/** On failure, dlerror() tells why. */
static bool
library_bind(struct library *library)
{
	bool is_private = directory[0] != '\0';
	char name[sizeof(directory) + NAME_SIZE];
	snprintf(name, sizeof(name), "%s%s%s", directory,
		 is_private ? BUNDLED_FILE_PREFIX : "lib", library->name);
	void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
	for (size_t i = 0; handle != NULL && i < library->function_count; i++) {
		const struct library_function *wanted = &library->functions[i];
		snprintf(name, sizeof(name), "%s%s",
			 is_private ? BUNDLED_SYMBOL_PREFIX : "", wanted->name);
		void *function = dlsym(handle, name);
		if (function == NULL && !wanted->is_optional)
			return false;
		if (function == NULL)
			function = dlsym(RTLD_DEFAULT, wanted->name);
		/* Threads that load at once all store the same. */
		__atomic_store_n((void **)wanted->address, function,
				 __ATOMIC_RELAXED);
	}
	return handle != NULL;
}

int
library_load(struct library *library, struct error *error)
{
	if (library->is_loaded)
		return 0;
	fork_enter_loader();
	bool is_bound = library_bind(library);
	const char *reason = dlerror();
	if (is_bound)
		library->is_loaded = true;
	else
		error_set(error, ELIBACC, "cannot load lib%s, which %s: %s",
			  library->name, library->purpose,
			  reason != NULL ? reason : "no reason given");
	fork_leave_loader();
	if (is_bound)
		return 0;
	int shortage = library_shortage();
	if (shortage != 0)
		error->code = shortage;
	return -1;
}
