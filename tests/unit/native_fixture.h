/* Builds and loads the small libraries of the native tests. */
#pragma once

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/os/environment.h"
#include "reading/unwind/object.h"

#define CC "cc -shared -fPIC -O2 -Wl,--build-id "
#define PLAIN " \"$FIXTURES/plain.c\" "
#define ASSEMBLY " \"$FIXTURES/handwritten.S\" "
#define BUILD(flags) CC flags " -o lib.so" PLAIN

/** Moves the DWARF and the symbol table of lib.so to lib.debug. */
#define SPLIT "objcopy --only-keep-debug lib.so lib.debug && strip lib.so"
#define LINK "objcopy --add-gnu-debuglink=lib.debug lib.so"
/** Moves lib.debug to where its build id is sought under ./debug. */
#define FILE_BY_ID                                                             \
	"id=$(readelf -n lib.so | sed -n 's|.*Build ID: \\(..\\)|\\1/|p') && " \
	"mkdir -p debug/.build-id/${id%/*} && "                                \
	"mv lib.debug debug/.build-id/$id.debug"
#define UPGRADE(flags)                                                         \
	CC flags " -g -DOTHER_BUILD -o new.so" PLAIN "&& mv new.so lib.so"

static struct {
	char home[PATH_MAX], directory[PATH_MAX];
	void *handle;
	struct object object;
} fixture;

static inline void
shell(const char *command)
{
	/* NOLINTNEXTLINE(cert-env33-c): the commands are the tests' own. */
	if (system(command) != 0)
		fail_msg("failed: %s", command);
}

/** A path in the test's own directory, valid until the next call. */
static inline const char *
fixture_path(const char *name)
{
	static char path[2 * PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", fixture.directory, name);
	return path;
}

static inline struct object
object_at(const void *address)
{
	struct object object = {0};
	while (object_next(&object, PEEK_BY_SYSCALL)) {
		if ((uintptr_t)address >= object.code_start &&
		    (uintptr_t)address < object.code_end)
			return object;
	}
	fail_msg("no object holds %p", address);
	return object;
}

static inline void
fixture_open(const char *path)
{
	fixture.handle = dlopen(path, RTLD_NOW);
	assert_non_null(fixture.handle);
	fixture.object = (struct object){0};
	do
		assert_true(object_next(&fixture.object, PEEK_BY_SYSCALL));
	while (strcmp(fixture.object.identity.path, path) != 0);
}

/** Runs a command that makes lib.so, and loads that. */
static inline void
fixture_load(const char *command)
{
	shell(command);
	fixture_open(fixture_path("lib.so"));
}

static inline void
fixture_unload(void)
{
	if (fixture.handle != NULL)
		dlclose(fixture.handle);
	fixture.handle = NULL;
}

static inline int
fixture_setup(void **state)
{
	(void)state;
	char name[] = "native-XXXXXX";
	assert_non_null(getcwd(fixture.home, sizeof(fixture.home)));
	assert_non_null(mkdtemp(name));
	assert_non_null(realpath(name, fixture.directory));
	setenv("FIXTURES", TESTS_DIR "/fixtures/native", 1);
	setenv("DIRECTORY", fixture.directory, 1);
	char directories[3 * PATH_MAX];
	snprintf(directories, sizeof(directories), "/absent::%s",
		 fixture_path("debug"));
	setenv("LJPROF_DEBUG_DIRS", directories, 1);
	environment_refresh();
	return chdir(name);
}

static inline int
fixture_teardown(void **state)
{
	(void)state;
	fixture_unload();
	shell("rm -r \"$DIRECTORY\"");
	return chdir(fixture.home);
}
