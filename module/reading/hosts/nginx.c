/* Finds the request that a coroutine of nginx works for. Signal-safe. */
#include "reading/hosts/nginx.h"

#include <stddef.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"
#include "reading/hosts/nginx_layout.h"

struct nginx_layout nginx_layout;

/** By the number of their bit, and named as by ngx.get_phase(). */
static const struct phase {
	char name[PHASE_NAME_MAX];
	/** It cannot yield, and has no coroutine of its own. */
	bool is_on_main;
} phases[] = {
	{"set", true},
	{"rewrite", false},
	{"access", false},
	{"content", false},
	{"log", true},
	{"header_filter", true},
	{"body_filter", true},
	{"timer", false},
	{"init_worker", true},
	{"balancer", true},
	{"ssl_cert", false},
	{"ssl_session_store", true},
	{"ssl_session_fetch", false},
	{"exit_worker", true},
	{"ssl_client_hello", false},
	{"server_rewrite", false},
	{"proxy_ssl_verify", false},
	{"precontent", false},
	{"proxy_ssl_cert", false},
};

/** 0 unless nginx runs the coroutine, and its record is still its own. */
static uintptr_t
record_of(const struct vm *vm, uintptr_t coroutine)
{
	if (vm->layout.coroutine_host_data == 0)
		return 0;
	uintptr_t record =
		peek64(vm->mode, coroutine + vm->layout.coroutine_host_data);
	return peek64(vm->mode, record + offsetof(struct nginx_record_head,
						  coroutine)) == coroutine
		       ? record
		       : 0;
}

uintptr_t
nginx_parent(const struct vm *vm, uintptr_t coroutine)
{
	if (vm->layout.coroutine_host_data == 0)
		return 0;
	uintptr_t record = peek64(
		vm->mode, record_of(vm, coroutine) +
				  offsetof(struct nginx_record_head, parent));
	uintptr_t parent =
		peek64(vm->mode,
		       record + offsetof(struct nginx_record_head, coroutine));
	return vm_is(vm, parent, VM_COROUTINE) &&
			       record_of(vm, parent) == record
		       ? parent
		       : 0;
}

/** Only a light thread is anchored. From outside, the field must be sought. */
static bool
is_light_thread(const struct vm *vm, uintptr_t record)
{
	size_t known = nginx_layout.reference,
	       end = known != 0 ? known + 1 : NGINX_REFERENCE_REACH;
	for (size_t at = known; at < end; at += sizeof(int32_t)) {
		if ((int32_t)peek32(vm->mode, record + at) ==
		    NGINX_NO_REFERENCE)
			return false;
	}
	return true;
}

uintptr_t
nginx_resumer(const struct vm *vm, uintptr_t coroutine)
{
	uintptr_t parent = nginx_parent(vm, coroutine);
	return parent != 0 && !is_light_thread(vm, record_of(vm, coroutine))
		       ? parent
		       : 0;
}

/** A word of `copy`, which has what is at `address` unless loads are cheap. */
static uint64_t
word_at(const struct vm *vm, const uint64_t *copy, uintptr_t address,
	size_t offset)
{
	return vm->mode == PEEK_BY_LOAD ? peek64(PEEK_BY_LOAD, address + offset)
					: copy[offset / sizeof(*copy)];
}

static void
copy_up_to(const struct vm *vm, uint64_t *copy, uintptr_t address, size_t last)
{
	if (vm->mode != PEEK_BY_LOAD)
		peek_bytes(vm->mode, copy, address, last + sizeof(*copy));
}

/**
 * Returns the serial of its request. The address and the start of a request
 * would not do: the next one often has both the same.
 */
static uint64_t
connection_read(const struct vm *vm, uintptr_t address,
		struct nginx_connection_head *head)
{
	uint64_t copy[NGINX_CONNECTION_REACH / sizeof(uint64_t)];
	copy_up_to(vm, copy, address, nginx_layout.request_count);
	head->active = word_at(vm, copy, address,
			       offsetof(struct nginx_connection_head, active));
	head->socket =
		(int)word_at(vm, copy, address,
			     offsetof(struct nginx_connection_head, socket));
	return hash_mix(
		       hash_mix(0, word_at(vm, copy, address,
					   nginx_layout.number)),
		       word_at(vm, copy, address, nginx_layout.request_count)) |
	       1;
}

bool
nginx_request_read(const struct vm *vm, uintptr_t address,
		   struct nginx_request *request)
{
	uint64_t copy[NGINX_POOL_REACH / sizeof(uint64_t)];
	copy_up_to(vm, copy, address, nginx_layout.pool);
	/* nginx clears the pool's field before it frees a real request. */
	if ((uint32_t)word_at(vm, copy, address, 0) != NGINX_SIGNATURE ||
	    word_at(vm, copy, address, nginx_layout.pool) == 0)
		return false;
	struct nginx_connection_head head;
	request->address = address;
	request->contexts =
		word_at(vm, copy, address,
			offsetof(struct nginx_request_head, contexts));
	request->location_conf =
		word_at(vm, copy, address,
			offsetof(struct nginx_request_head, location_conf));
	request->owner.connection =
		word_at(vm, copy, address,
			offsetof(struct nginx_request_head, connection));
	request->owner.serial =
		connection_read(vm, request->owner.connection, &head);
	request->is_fake = head.socket == -1;
	request->is_active = head.active == address;
	return request->is_active || !request->is_fake;
}

uintptr_t
nginx_context(const struct vm *vm, const struct nginx_request *request)
{
	return peek64(vm->mode, request->contexts + nginx_layout.lua_index *
							    sizeof(uintptr_t));
}

static const struct phase *
phase_of(const struct vm *vm, uintptr_t context)
{
	if (nginx_layout.phase == 0)
		return NULL;
	uint32_t bit = nginx_layout.phase_size == sizeof(uint16_t)
			       ? peek16(vm->mode, context + nginx_layout.phase)
			       : peek32(vm->mode, context + nginx_layout.phase);
	return bit != 0 && (bit & (bit - 1)) == 0 &&
			       bit < 1U << lengthof(phases)
		       ? &phases[__builtin_ctz(bit)]
		       : NULL;
}

static bool
request_of(const struct vm *vm, uintptr_t coroutine,
	   struct nginx_request *request)
{
	if (nginx_layout.pool == 0 ||
	    !nginx_request_read(
		    vm,
		    peek64(vm->mode, coroutine + vm->layout.coroutine_request),
		    request))
		return false;
	if (record_of(vm, coroutine) != 0)
		return true;
	/* Any other coroutine still points at a request that has left it. */
	uintptr_t context = nginx_context(vm, request);
	const struct phase *phase = phase_of(vm, context);
	return nginx_layout.phase == 0 ||
	       (phase != NULL && phase->is_on_main) ||
	       peek64(vm->mode, context + offsetof(struct nginx_context_head,
						   running_record)) != 0;
}

struct nginx_owner
nginx_owner_of(const struct vm *vm, uintptr_t coroutine)
{
	struct nginx_request request;
	return request_of(vm, coroutine, &request) ? request.owner
						   : (struct nginx_owner){0};
}

bool
nginx_owner_lives(const struct vm *vm, struct nginx_owner owner)
{
	struct nginx_connection_head head;
	return connection_read(vm, owner.connection, &head) == owner.serial &&
	       peek32(vm->mode, head.active) == NGINX_SIGNATURE;
}

/** The core module's settings for a location begin with its name. */
static void
read_location(const struct vm *vm, const struct nginx_request *request,
	      char name[PLACE_NAME_MAX])
{
	uintptr_t settings = peek64(
		vm->mode, request->location_conf +
				  nginx_layout.core_index * sizeof(uintptr_t));
	size_t length = peek64(vm->mode, settings);
	length = MIN(length, PLACE_NAME_MAX - 1);
	peek_bytes(vm->mode, name, peek64(vm->mode, settings + sizeof(size_t)),
		   length);
	name[length] = '\0';
}

void
nginx_describe(const struct vm *vm, uintptr_t key, struct outermost outermost,
	       struct host_facts *facts)
{
	(void)key;
	struct nginx_request request;
	/* nginx compiles chunks on the main coroutine, not telling for whom. */
	if (outermost.proto == 0 && record_of(vm, outermost.coroutine) == 0)
		return;
	if (!request_of(vm, outermost.coroutine, &request))
		return;
	facts->place_key = HOST_LOCATION;
	read_location(vm, &request, facts->place);
	const struct phase *phase = phase_of(vm, nginx_context(vm, &request));
	if (phase != NULL)
		memcpy(facts->phase, phase->name, sizeof(facts->phase));
	if (request.is_fake)
		return;
	facts->request = request.owner.serial;
	if (nginx_layout.start == 0)
		return;
	/* Seconds, then milliseconds. */
	uintptr_t start =
		peek64(vm->mode, request.address + nginx_layout.main) +
		nginx_layout.start;
	facts->started_ns =
		(int64_t)(peek64(vm->mode, start) * NS_PER_SECOND +
			  peek64(vm->mode, start + sizeof(uint64_t)) *
				  NS_PER_MS);
}
