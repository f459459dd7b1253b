/*
 * Where nginx and its Lua module keep things, as byte offsets. Signal-safe.
 *
 *   coroutine -> request -> connection
 *       |           `-> Lua context: the phase, the entry thread's record,
 *       v                            a list of the other coroutines' records
 *    record -> the record of the coroutine that resumed or spawned it
 *
 * Every version and build begins these structures alike. What lies further on
 * is found by nginx_probe().
 */
#pragma once

#include <stdint.h>

/** "HTTP" */
enum { NGINX_SIGNATURE = 0x50545448 };

struct nginx_request_head {
	uint32_t signature;
	/** The last four are arrays, indexed by module. */
	uintptr_t connection, contexts, main_conf, server_conf, location_conf;
};

struct nginx_connection_head {
	/** The request or subrequest that may send now. */
	uintptr_t active;
	uintptr_t read_event, write_event;
	/** -1 under the request that is made up for a timer or a handshake. */
	int socket;
};

/** The entry thread's record follows. */
struct nginx_context_head {
	uintptr_t vm_state, request, resume_handler, running_record, records;
};

struct nginx_record_head {
	uintptr_t data, coroutine, parent;
};

struct nginx_list_part {
	uintptr_t items, count, next;
};

struct nginx_list {
	uintptr_t last;
	struct nginx_list_part first;
	uintptr_t item_size;
};

/** How far into each structure an offset may lie. */
enum {
	NGINX_POOL_REACH = 128,
	NGINX_CONNECTION_REACH = 384,
	NGINX_RECORD_REACH = 384,
	/** Past a record's reference, and short of the next record's. */
	NGINX_REFERENCE_REACH = 320,
};

/** The reference of a coroutine that is not anchored in the registry. */
enum { NGINX_NO_REFERENCE = -2 };

/** 0 is an offset that has not been found. */
struct nginx_layout {
	uint16_t core_index, lua_index;
	/** In a request. Without `pool`, nothing is known. */
	uint16_t pool, main, start;
	/** In a connection: $connection and $connection_requests. */
	uint16_t number, request_count;
	/** In a Lua context. */
	uint16_t phase, phase_size;
	/** In a record. Its flags follow the reference. */
	uint16_t cleanup, reference, record_size;
};

extern struct nginx_layout nginx_layout;
