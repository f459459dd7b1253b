/*
 * Runs out_of_memory.lua once for each allocation of the module's, in a process
 * of its own in which that allocation fails. The linker sends the module's
 * calls to the wrappers here, and jansson is told to use them.
 */
#include "seeded.h"

#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/format/format.h"
#include "analysis/format/sysprof.h"
#include "base/clock.h"
#include "base/text.h"
#include "session/session.h"
#include "session/store/eviction.h"

enum { LIVE_MAX = 4096, EXIT_NOTHING_FAILED = 77, TIMEOUT_SECONDS = 60 };

int
luaopen_ljprof_core(lua_State *L);

/** The allocation that brings this to zero fails. */
static _Atomic long countdown;
static _Atomic bool has_failed;
static void *_Atomic live[LIVE_MAX];

static bool
must_fail(void)
{
	if (--countdown != 0)
		return false;
	has_failed = true;
	errno = ENOMEM;
	return true;
}

/** Blocks that libc has allocated for us are not listed. */
static bool
live_replace(void *old, void *new)
{
	for (size_t i = 0; old != new &&i < LIVE_MAX; i++) {
		void *expected = old;
		if (live[i] == old &&
		    atomic_compare_exchange_strong(&live[i], &expected, new))
			return true;
	}
	return old == new;
}

#define WRAP(type, name, parameters)                                           \
	type __real_##name parameters;                                         \
	type __wrap_##name parameters

/* `old` is unlisted first: once it is freed, another thread may get it. */
#define WRAP_ALLOCATOR(name, parameters, arguments, old)                       \
	WRAP(void *, name, parameters)                                         \
	{                                                                      \
		if (must_fail())                                               \
			return NULL;                                           \
		live_replace(old, NULL);                                       \
		void *block = __real_##name arguments;                         \
		if (!live_replace(NULL, block))                                \
			abort();                                               \
		return block;                                                  \
	}

WRAP_ALLOCATOR(malloc, (size_t size), (size), NULL)
WRAP_ALLOCATOR(calloc, (size_t count, size_t size), (count, size), NULL)
WRAP_ALLOCATOR(strdup, (const char *text), (text), NULL)
WRAP_ALLOCATOR(realloc, (void *old, size_t size), (old, size), old)
WRAP_ALLOCATOR(reallocarray, (void *old, size_t count, size_t size),
	       (old, count, size), old)

WRAP(void, free, (void *block))
{
	live_replace(block, NULL);
	__real_free(block);
}

WRAP(void *, mmap,
     (void *at, size_t size, int access, int flags, int fd, off_t offset))
{
	return must_fail() ? MAP_FAILED
			   : __real_mmap(at, size, access, flags, fd, offset);
}

/* Where libc's debug file is installed, reading it takes most of each run. */
WRAP(int, descriptor_open, (const char *path, int flags, mode_t mode))
{
	errno = ENOENT;
	return text_starts_with(path, "/usr/lib/debug/")
		       ? -1
		       : __real_descriptor_open(path, flags, mode);
}

static int
script_sample(lua_State *L)
{
	(void)L;
	return raise(SIGPROF);
}

static int
script_has_failed(lua_State *L)
{
	lua_pushboolean(L, has_failed);
	return 1;
}

static int
script_stop_failing(lua_State *L)
{
	(void)L;
	countdown = 0;
	return 0;
}

/** Of a sysprof file; nil unless it is whole. */
static int
script_count_samples(lua_State *L)
{
	size_t size;
	const char *bytes = luaL_checklstring(L, 1, &size);
	struct profile profile;
	struct error error;
	profile_create(&profile);
	bool is_whole =
		sysprof_read(bytes, size, NULL, &profile, &error) == 0 &&
		profile.report.warning_count == 0;
	lua_pushinteger(L, (lua_Integer)profile.report.samples);
	profile_destroy(&profile);
	return is_whole;
}

static int
run_script(lua_State *L)
{
	luaL_openlibs(L);
	lua_getglobal(L, "package");
	lua_getfield(L, -1, "preload");
	lua_pushcfunction(L, luaopen_ljprof_core);
	lua_setfield(L, -2, "ljprof.core");
	if (luaL_loadfile(L, TESTS_DIR "/unit/out_of_memory.lua") != 0)
		lua_error(L);
	lua_pushcfunction(L, script_sample);
	lua_pushcfunction(L, script_has_failed);
	lua_pushcfunction(L, script_stop_failing);
	lua_pushcfunction(L, script_count_samples);
	lua_newtable(L);
	for (int i = 0; formats[i].name != NULL; i++) {
		lua_pushstring(L, formats[i].name);
		lua_rawseti(L, -2, i + 1);
	}
	lua_call(L, 5, 0);
	return 0;
}

/** Our threads end by themselves once nothing is sampled. */
static void
wait_for_threads(void)
{
	struct error ignored;
	struct stat tasks;
	background_wake(&session.collector, &ignored);
	while (stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3)
		thread_sleep(NS_PER_MS / 10);
}

static int
run_in_child(long failing)
{
	signal(SIGSEGV, SIG_DFL);
	alarm(TIMEOUT_SECONDS);
	json_set_alloc_funcs(__wrap_malloc, __wrap_free);
	countdown = failing;
	lua_State *L = luaL_newstate();
	if (lua_cpcall(L, run_script, NULL) != 0) {
		fprintf(stderr, "%s\n", lua_tostring(L, -1));
		return EXIT_FAILURE;
	}
	lua_close(L);
	wait_for_threads();
	store_lock(&session.store);
	store_destroy(&session.store);
	store_unlock(&session.store);
	for (size_t i = 0; i < LIVE_MAX; i++) {
		if (live[i] != NULL) {
			fputs("a block has leaked\n", stderr);
			return EXIT_FAILURE;
		}
	}
	return has_failed ? EXIT_SUCCESS : EXIT_NOTHING_FAILED;
}

static void
any_allocation_may_fail(void **state)
{
	(void)state;
	const char *every = getenv("LJPROF_FAIL_EVERY");
	long step = every != NULL ? strtol(every, NULL, 10) : 1;
	assert_true(step > 0);
	long failing = 0, faults = 0;
	for (int status = 0; WEXITSTATUS(status) != EXIT_NOTHING_FAILED;) {
		failing += step;
		fflush(NULL);
		pid_t child = fork();
		if (child == 0)
			_exit(run_in_child(failing));
		assert_int_equal(waitpid(child, &status, 0), child);
		if (status != 0 && WEXITSTATUS(status) != EXIT_NOTHING_FAILED) {
			print_error("allocation %ld: status %#x\n", failing,
				    status);
			assert_true(++faults < 20);
		}
	}
	print_message("%ld allocations failed in turn\n", failing / step - 1);
	assert_int_equal(faults, 0);
	assert_true(failing > 700);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_allocation_may_fail),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
