/* A C module that leaks, and that allocates where a walk is at risk. */
#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

enum { THREADS = 4, HELD_MAX = 1 << 16, SMALL_STACK = 2048, ROOM = 1 << 16 };

static void *volatile latest;
static void *held[HELD_MAX];
static size_t count, size;

static void
read_arguments(lua_State *state)
{
	count = luaL_checkinteger(state, 1);
	size = luaL_checkinteger(state, 2);
	luaL_argcheck(state, count <= HELD_MAX, 1, "too many");
}

__attribute__((noinline)) static void
leaky_fill(void)
{
	for (size_t i = 0; i < count; i++)
		held[i] = malloc(size);
}

static int
leaky_leak(lua_State *state)
{
	read_arguments(state);
	leaky_fill();
	return 0;
}

static void *
leaky_thread_leak(void *unused)
{
	for (size_t i = 0; i < count; i++) {
		latest = malloc(size);
		void *volatile brief = malloc(size);
		free(brief);
	}
	return unused;
}

/** Frees what the latest leak holds, or with a size, resizes it. */
static void *
leaky_thread_resize(void *unused)
{
	for (size_t i = 0; i < count; i++) {
		if (size == 0)
			free(held[i]);
		else
			held[i] = realloc(held[i], size);
	}
	return unused;
}

static int
run_threads(lua_State *state, void *(*run)(void *), int thread_count)
{
	read_arguments(state);
	pthread_t threads[THREADS];
	for (int i = 0; i < thread_count; i++) {
		if (pthread_create(&threads[i], NULL, run, NULL) != 0)
			abort();
	}
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

static int
leak_on_threads(lua_State *state)
{
	return run_threads(state, leaky_thread_leak, THREADS);
}

static int
resize_on_thread(lua_State *state)
{
	return run_threads(state, leaky_thread_resize, 1);
}

static void
on_signal(int signo)
{
	(void)signo;
	leaky_fill();
}

static int
leak_on_signal_stack(lua_State *state)
{
	read_arguments(state);
	struct sigaction action = {.sa_handler = on_signal,
				   .sa_flags = SA_ONSTACK};
	sigaction(SIGUSR2, &action, NULL);
	raise(SIGUSR2);
	return 0;
}

/** Returns whether the memory below the stack is as it was. */
static int
leak_on_small_stack(lua_State *state)
{
	static char room[ROOM];
	static ucontext_t small, back;
	read_arguments(state);
	/* Binding a function lazily takes more stack than there is. */
	latest = malloc(1);
	sigset_t all, saved;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &saved);
	getcontext(&small);
	small.uc_stack = (stack_t){.ss_sp = room + ROOM - SMALL_STACK,
				   .ss_size = SMALL_STACK};
	small.uc_link = &back;
	makecontext(&small, leaky_fill, 0);
	swapcontext(&back, &small);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	int touched = 0;
	for (int i = 0; i < ROOM - SMALL_STACK; i++)
		touched |= room[i];
	lua_pushboolean(state, touched == 0);
	return 1;
}

/** Allocates `batch` blocks and frees them, until `total` have been made. */
void
leaky_churn(void *(*allocate)(size_t), void (*release)(void *), long total,
	    size_t bytes, size_t batch)
{
	for (; total > 0; total -= (long)batch) {
		for (size_t i = 0; i < batch; i++)
			held[i] = allocate(bytes);
		for (size_t i = 0; i < batch; i++)
			release(held[i]);
	}
}

int
luaopen_leaky(lua_State *state)
{
	static const luaL_Reg functions[] = {
		{"leak", leaky_leak},
		{"leak_on_threads", leak_on_threads},
		{"resize_on_thread", resize_on_thread},
		{"leak_on_signal_stack", leak_on_signal_stack},
		{"leak_on_small_stack", leak_on_small_stack},
		{NULL, NULL}};
	lua_newtable(state);
	luaL_register(state, NULL, functions);
	return 1;
}
