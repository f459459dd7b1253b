/* Loads a library, bundled or the system's. Any ordinary thread. */
#include "os/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/pages.h"
#include "os/arena.h"
#include "os/descriptors.h"
#include "os/fork.h"

enum { NAME_SIZE = 128, LIBRARIES_SIZE = 16 << 20 };

int
library_shortage(void)
{
	int fd = descriptor_open("/", O_RDONLY, 0), code = fd < 0 ? errno : 0;
	descriptor_close(fd);
	if (is_shortage(code))
		return code;
	void *room = pages_map(LIBRARIES_SIZE);
	if (room == NULL)
		return ENOMEM;
	pages_unmap(room, LIBRARIES_SIZE);
	return 0;
}

/** Bundling renames the libraries that we link to as well. */
static bool
is_bundled(void)
{
	return dlsym(RTLD_DEFAULT, BUNDLED_SYMBOL_PREFIX "json_null") != NULL;
}

/** On failure, dlerror() tells why. */
static bool
library_bind(struct library *library)
{
	bool is_private = is_bundled();
	char name[NAME_SIZE];
	snprintf(name, sizeof(name), "%s%s",
		 is_private ? BUNDLED_FILE_PREFIX : "lib", library->name);
	/* Not RTLD_DEEPBIND, which would go past the host's malloc(). */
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
