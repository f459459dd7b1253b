/*
 * A program with a VM on each of several threads. It obeys the lines of its
 * input, where N numbers a thread:
 *
 *   open N NAME [blocked]   starts it, maybe with all signals blocked
 *   N LUA                   has it run that, and goes on at once
 *   N close                 closes its VM, and leaves the thread
 *   N exit                  ends the thread, and leaves its VM
 *   N attach                calls ljprof_attach(), and prints the status
 *   join N                  waits for its end, and prints `joined`
 */
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREAD_COUNT = 8, LINE_SIZE = 2048, NAME_SIZE = 16 };

static struct thread {
	pthread_t id;
	char name[NAME_SIZE];
	/** A pipe of whole lines. */
	int orders[2];
	lua_State *L;
} threads[THREAD_COUNT];

static void
run(lua_State *L, const char *code)
{
	if (luaL_dostring(L, code) == 0)
		return;
	fprintf(stderr, "%s\n", lua_tostring(L, -1));
	exit(1);
}

static int
attach_from_c(lua_State *L)
{
	run(L, "return package.searchpath('ljprof.core', package.cpath)");
	void *library = dlopen(lua_tostring(L, -1), RTLD_NOW);
	lua_pop(L, 1);
	int (*attach)(lua_State *) = NULL;
	if (library != NULL)
		*(void **)&attach = dlsym(library, "ljprof_attach");
	return attach != NULL ? attach(L) : -1;
}

static void *
obey(void *argument)
{
	struct thread *self = argument;
	pthread_setname_np(pthread_self(), self->name);
	for (char line[LINE_SIZE];
	     read(self->orders[0], line, LINE_SIZE) == LINE_SIZE &&
	     strcmp(line, "exit\n") != 0;) {
		if (self->L == NULL) {
			self->L = luaL_newstate();
			luaL_openlibs(self->L);
		}
		if (strcmp(line, "close\n") == 0) {
			lua_close(self->L);
			self->L = NULL;
		} else if (strcmp(line, "attach\n") == 0) {
			printf("%d\n", attach_from_c(self->L));
		} else {
			run(self->L, line);
		}
	}
	return NULL;
}

static struct thread *
thread_at(const char *number, char **rest)
{
	struct thread *thread =
		&threads[strtoul(number, rest, 10) % THREAD_COUNT];
	*rest += **rest == ' ';
	return thread;
}

static void
open_thread(struct thread *thread, const char *arguments)
{
	snprintf(thread->name, NAME_SIZE, "%.*s",
		 (int)strcspn(arguments, " \n"), arguments);
	sigset_t blocked;
	sigemptyset(&blocked);
	if (strstr(arguments, " blocked") != NULL)
		sigfillset(&blocked);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	if (pipe(thread->orders) != 0 ||
	    pthread_create(&thread->id, NULL, obey, thread) != 0)
		abort();
}

int
main(void)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (char line[LINE_SIZE], *rest;
	     fgets(line, LINE_SIZE, stdin) != NULL;) {
		if (strncmp(line, "open ", strlen("open ")) == 0) {
			struct thread *thread =
				thread_at(line + strlen("open "), &rest);
			open_thread(thread, rest);
		} else if (strncmp(line, "join ", strlen("join ")) == 0) {
			pthread_join(
				thread_at(line + strlen("join "), &rest)->id,
				NULL);
			puts("joined");
		} else {
			struct thread *thread = thread_at(line, &rest);
			char order[LINE_SIZE] = "";
			snprintf(order, LINE_SIZE, "%s", rest);
			if (write(thread->orders[1], order, LINE_SIZE) !=
			    LINE_SIZE)
				abort();
		}
	}
	return 0;
}
