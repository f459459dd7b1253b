/*
 * stack_freeing main|thread EARLY LATE: ends a thread as Tarantool 3 does. It
 * runs the chunk EARLY, then the shutdown triggers, then LATE, and then frees
 * whichever signal stack is installed. A further thread closes its VM instead
 * of running triggers.
 */
#include <err.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { STACK_SIZE = 64 << 10 };

typedef int
handler(void *);

static handler *trigger;

int
box_on_shutdown(void *argument, handler *added, handler *removed)
{
	(void)argument, (void)removed;
	trigger = added;
	return 0;
}

static void
run(lua_State *L, const char *chunk)
{
	if (luaL_dostring(L, chunk) != 0)
		errx(1, "%s", lua_tostring(L, -1));
}

static void *
live(void *argument)
{
	char **words = argument;
	bool is_main = strcmp(words[1], "main") == 0;
	stack_t stack = {.ss_size = STACK_SIZE};
	void *own = stack.ss_sp = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaltstack(&stack, NULL);
	lua_State *L = luaL_newstate();
	luaL_openlibs(L);
	run(L, words[2]);
	if (is_main && trigger != NULL)
		trigger(NULL);
	run(L, words[3]);
	if (!is_main)
		lua_close(L);
	sigaltstack(NULL, &stack);
	if (stack.ss_sp != NULL && stack.ss_sp != own)
		errx(1, "the signal stack is not the host's to free");
	/* A signal that uses it from here on is fatal. */
	mprotect(own, STACK_SIZE, PROT_NONE);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;)
		continue;
	return NULL;
}

int
main(int count, char **words)
{
	pthread_t thread;
	if (count != 4)
		errx(2, "usage: stack_freeing main|thread EARLY LATE");
	if (strcmp(words[1], "main") == 0)
		return live(words) != NULL;
	return pthread_create(&thread, NULL, live, words) != 0 ||
	       pthread_join(thread, NULL) != 0;
}
