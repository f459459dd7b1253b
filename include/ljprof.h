/*
 * ljprof for programs that embed LuaJIT. Build with `pkg-config ljprof`.
 *
 * A function that takes a lua_State runs on that VM's thread, which is then
 * sampled; the others run on any thread. In each struct, a field left zero has
 * its default. Fields are only ever added at the end, and `size` tells which
 * ones the caller knows.
 */
#ifndef LJPROF_H
#define LJPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

/** The numbers are those of luaM_sysprof_*. ljprof_error() tells the cause. */
enum ljprof_status {
	LJPROF_OK = 0,
	/** A bad argument. */
	LJPROF_ERRUSE = 1,
	/**
	 * Running already, not running, or in conflict with another profiler.
	 */
	LJPROF_ERRRUN = 2,
	LJPROF_ERRMEM = 3,
	/** A file, a socket or the writer has failed. */
	LJPROF_ERRIO = 4
};

enum ljprof_mode {
	LJPROF_MODE_DEFAULT = 0,
	LJPROF_MODE_COUNTERS = 'D',
	LJPROF_MODE_LEAF = 'L',
	LJPROF_MODE_STACK = 'C'
};

/** As for ljprof.start() in Lua. */
struct ljprof_options {
	/** sizeof(struct ljprof_options) */
	size_t size;
	/** An enum ljprof_mode. */
	int mode;
	/** In milliseconds. */
	double interval;
	double seconds;
	const char *clock;
	const char *engine;
	const char *path;
};

/** For a port that the system picks; 0 is the default, 6060. */
#define LJPROF_ANY_PORT (-1)

/** As for ljprof.serve() in Lua. */
struct ljprof_serve_options {
	/** sizeof(struct ljprof_serve_options) */
	size_t size;
	const char *host;
	int port;
	unsigned socket_mode;
	const char *socket;
	const char *token;
	const char *tls_cert, *tls_key;
	/** Ends with NULL. */
	const char *const *allowed_hosts;
	const char *group;
	int source;
};

/** As in the report. */
struct ljprof_counters {
	/** sizeof(struct ljprof_counters) */
	size_t size;
	uint32_t id;
	int running;
	/** In seconds. */
	double duration, cpu_seconds, other_threads_cpu_seconds;
	uint64_t samples, overruns, dropped, truncated, outside_vm;
	uint64_t vmst_interp, vmst_lfunc, vmst_ffunc, vmst_cfunc, vmst_gc,
		vmst_exit, vmst_record, vmst_opt, vmst_asm, vmst_trace;
	/** Filled only if `size` is set. */
	uint64_t blocked, idle;
};

/**
 * Takes up to `size` bytes and returns how many; it is called again with the
 * rest. Returning 0 ends the call with LJPROF_ERRIO.
 */
typedef size_t (*ljprof_writer)(const void *bytes, size_t size, void *context);

/**
 * Adds this thread's VM to those that are sampled, until lua_close() or the end
 * of the thread. A program with one VM need not call it.
 */
int
ljprof_attach(struct lua_State *L);

/** `options` may be NULL. */
int
ljprof_start(struct lua_State *L, const struct ljprof_options *options);

int
ljprof_stop(struct lua_State *L);

/** Of the latest profile, also while it runs. */
int
ljprof_report(struct ljprof_counters *counters);

/** Writes the latest profile in a format such as "folded". NULL is "pprof". */
int
ljprof_export(const char *format, ljprof_writer writer, void *context);

/** Writes the caller's Lua and C stack as text. */
int
ljprof_stack(struct lua_State *L, ljprof_writer writer, void *context);

/**
 * Serves HTTP until ljprof_close_server(), or lua_close() of the last VM that
 * is sampled. Each pointer but `L` may be NULL.
 */
int
ljprof_serve(struct lua_State *L, const struct ljprof_serve_options *options,
	     int *port);

int
ljprof_close_server(void);

/** The message of this thread's latest failure. */
const char *
ljprof_error(void);

#ifdef __cplusplus
}
#endif

#endif
