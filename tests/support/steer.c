/* Takes samples, and crashes, at known places in C. Loaded by the Lua tests. */
#include <lauxlib.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void
steer(void)
{
	syscall(SYS_tgkill, getpid(), gettid(), SIGPROF);
}

/** The choice is made here, so that a trace has no branch to leave by. */
void
steer_if(int wanted)
{
	if (wanted)
		steer();
}

static int
steer_compare(const void *left, const void *right)
{
	steer();
	return *(const int *)left - *(const int *)right;
}

void
steer_in_libc(int wanted)
{
	int items[] = {2, 1};
	qsort(items, wanted ? 2 : 1, sizeof(items[0]), steer_compare);
}

#define ASSEMBLY_FUNCTION(name, before, after)                                 \
	__asm__(".text\n.globl " name "\n.type " name ", @function\n" name     \
		":\n" before "sub $40, %rsp\ncall steer@PLT\nadd $40, %rsp\n"  \
		"ret\n" after ".size " name ", . - " name "\n")

ASSEMBLY_FUNCTION("steer_without_rules", "", "");
/* The rule points at a slot of zeroes instead of the return address. */
ASSEMBLY_FUNCTION("steer_with_wrong_rules",
		  ".cfi_startproc\nmovq $0, -40(%rsp)\n", ".cfi_endproc\n");

static void *
burn(void *seconds)
{
	struct timespec used = {0};
	pthread_setname_np(pthread_self(), "burner");
	while ((double)used.tv_sec + (double)used.tv_nsec * 1e-9 <
	       *(double *)seconds)
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return NULL;
}

void
steer_burn_thread(double seconds)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, burn, &seconds) == 0)
		pthread_join(thread, NULL);
}

__attribute__((noinline, no_sanitize("undefined"))) void
steer_crash(void)
{
	static int *volatile nowhere;
	*nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static ssize_t
steer_crashing_write(void *cookie, const char *bytes, size_t size)
{
	(void)cookie;
	(void)bytes;
	steer_crash();
	return (ssize_t)size;
}

/** malloc_stats() prints while it holds the heap's lock. */
void
steer_crash_in_malloc(void)
{
	/* A process that has never had a second thread takes no such lock. */
	steer_burn_thread(0);
	stderr = fopencookie(
		NULL, "w",
		(cookie_io_functions_t){.write = steer_crashing_write});
	setvbuf(stderr, NULL, _IONBF, 0);
	malloc_stats();
}

/** Overwrites the links of free blocks of every small size. */
void
steer_crash_after_corruption(void)
{
	static void *(*volatile allocate)(size_t) = malloc;
	static void (*volatile release)(void *) = free;
	for (size_t size = 16; size <= 1024; size += 16) {
		void *first = allocate(size), *second = allocate(size);
		release(first);
		release(second);
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc) */
		memset(second, 0x41, sizeof(void *));
	}
	steer_crash();
}

static int
steer_from_lua(lua_State *L)
{
	(void)L;
	steer();
	return 0;
}

static int
steer_call(lua_State *L)
{
	lua_call(L, lua_gettop(L) - 1, 0);
	return 0;
}

static int
steer_resume(lua_State *L)
{
	lua_State *coroutine = lua_newthread(L);
	lua_pushvalue(L, 1);
	lua_xmove(L, coroutine, 1);
	lua_resume(coroutine, 0);
	return 0;
}

int
luaopen_steer(lua_State *L)
{
	static const luaL_Reg functions[] = {{"now", steer_from_lua},
					     {"call", steer_call},
					     {"resume", steer_resume},
					     {NULL, NULL}};
	lua_newtable(L);
	luaL_register(L, NULL, functions);
	return 1;
}
