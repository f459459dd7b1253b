/*
 * Finds a request from the root of its fiber's stack. Signal-safe. No probe can
 * make a request unnoticed, so each is recognized by how its parts agree:
 *
 *   tx_process_call's frame     the message           the connection's input
 *   trigger: link, run, data -> hop, type, sync
 *                               body, name ---------> header | body: .. name
 *
 * At the first yield that trigger releases the input, and later requests of the
 * connection overwrite it.
 */
#include "reading/hosts/tarantool.h"

#include <string.h>

#include "base/util.h"
#include "reading/hosts/tarantool_layout.h"
#include "reading/vm/call_site.h"

enum { ROOT_WORDS = 128, HEADER_MAX = 64, BODY_MAX = INT32_MAX };

/** A trigger has its data within this many words. */
enum { TRIGGER_WORDS = 6 };

/** From the binary protocol. */
enum { KEY_TYPE = 0, KEY_SYNC = 1, KEY_FUNCTION_NAME = 0x22 };
enum { TYPE_CALL_16 = 6, TYPE_EVAL = 8, TYPE_CALL = 10 };

/** From MessagePack. */
enum {
	MP_FIXMAP = 0x80,
	MP_FIXMAP_MAX = 15,
	MP_FIXSTR = 0xa0,
	MP_FIXSTR_MAX = 31,
	MP_UINT8 = 0xcc,
	MP_UINT64 = 0xcf,
	MP_STR8 = 0xd9,
	MP_STR32 = 0xdb,
};

/** How an iproto_msg begins in every version. What follows has moved. */
struct message {
	uintptr_t fifo, route, hop, connection;
	uint32_t type, replica_id, group_id;
	uint64_t sync;
	uintptr_t rest[20];
};

static bool
is_code(uintptr_t word)
{
	return word >= tarantool_layout.code_start &&
	       word < tarantool_layout.code_end;
}

static bool
may_point_to_object(uintptr_t word)
{
	return word % sizeof(word) == 0 && peek_is_plausible(word) &&
	       !is_code(word);
}

/** The `data` of what looks like a trigger at words[0], or 0. */
static uintptr_t
trigger_data(const uintptr_t words[TRIGGER_WORDS])
{
	if (!may_point_to_object(words[0]) || !may_point_to_object(words[1]))
		return 0;
	/* Later versions have a second link. */
	for (size_t run = 2; run < TRIGGER_WORDS; run += 2) {
		if (is_code(words[run]))
			return words[run + 1];
	}
	return 0;
}

/**
 * Stacks keep triggers of past requests. The present message is also held by a
 * caller, and has not gone on along its route.
 */
static bool
read_message(enum peek_mode mode, uintptr_t address, const uintptr_t *outer,
	     size_t outer_count, struct message *message)
{
	bool is_held = false;
	for (size_t i = 0; i < outer_count; i++)
		is_held |= outer[i] == address;
	return is_held &&
	       peek_bytes(mode, message, address, sizeof(*message)) &&
	       peek_is_plausible(message->route) &&
	       message->hop == message->route &&
	       (message->type == TYPE_CALL || message->type == TYPE_CALL_16 ||
		message->type == TYPE_EVAL);
}

static uint64_t
big_endian(const uint8_t *bytes, size_t size)
{
	uint64_t number = 0;
	for (size_t i = 0; i < size; i++)
		number = number << 8 | bytes[i];
	return number;
}

static bool
read_unsigned(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
	if (*at == end)
		return false;
	uint8_t tag = *(*at)++;
	*number = tag;
	if (tag < MP_UINT8 || tag > MP_UINT64)
		return tag < MP_FIXMAP;
	size_t size = (size_t)1 << (tag - MP_UINT8);
	if (size > (size_t)(end - *at))
		return false;
	*number = big_endian(*at, size);
	*at += size;
	return true;
}

static bool
is_header_of(const struct message *message, const uint8_t *at,
	     const uint8_t *end)
{
	unsigned count = *at++ - MP_FIXMAP;
	uint64_t key, value, type = 0, sync = 0;
	if (count > MP_FIXMAP_MAX)
		return false;
	for (; count > 0; count--) {
		if (!read_unsigned(&at, end, &key) ||
		    !read_unsigned(&at, end, &value))
			return false;
		type = key == KEY_TYPE ? value : type;
		sync = key == KEY_SYNC ? value : sync;
	}
	return at == end && type == message->type && sync == message->sync;
}

/** Input is written forwards, so what follows an intact header is intact. */
static bool
is_input_intact(enum peek_mode mode, const struct message *message,
		uintptr_t body)
{
	uint8_t bytes[HEADER_MAX];
	peek_bytes(mode, bytes, body - HEADER_MAX, HEADER_MAX);
	for (size_t start = HEADER_MAX; start-- > 0;) {
		if (is_header_of(message, bytes + start, bytes + HEADER_MAX))
			return true;
	}
	return false;
}

/** Copies the string at `address`, if its key is that of a function's name. */
static bool
copy_name(enum peek_mode mode, uintptr_t address, uintptr_t end,
	  char name[PLACE_NAME_MAX])
{
	uint8_t bytes[2 + sizeof(uint32_t) + PLACE_NAME_MAX] = {0};
	peek_bytes(mode, bytes, address - 1,
		   MIN(sizeof(bytes), end - address + 1));
	uint8_t tag = bytes[1];
	bool is_long = tag >= MP_STR8 && tag <= MP_STR32;
	size_t width = is_long ? (size_t)1 << (tag - MP_STR8) : 0;
	size_t length = is_long ? big_endian(bytes + 2, width)
				: (size_t)tag - MP_FIXSTR;
	if (bytes[0] != KEY_FUNCTION_NAME ||
	    (!is_long && length > MP_FIXSTR_MAX))
		return false;
	length = MIN(length, PLACE_NAME_MAX - 1);
	memcpy(name, bytes + 2 + width, length);
	name[length] = '\0';
	return true;
}

/** The body is a pointer and a size, and the name a later pointer into it. */
static bool
read_called_name(enum peek_mode mode, const struct message *message,
		 char name[PLACE_NAME_MAX])
{
	const uintptr_t *words = message->rest;
	for (size_t i = 0; i + 2 < lengthof(message->rest); i++) {
		uintptr_t body = words[i], size = words[i + 1];
		if (!peek_is_plausible(body) || size > BODY_MAX)
			continue;
		for (size_t j = i + 2; j < lengthof(message->rest); j++) {
			if (words[j] > body && words[j] < body + size &&
			    copy_name(mode, words[j], body + size, name))
				return is_input_intact(mode, message, body);
		}
	}
	return false;
}

/**
 * Some clients never change their sync, and messages and connections are
 * reused. But the pool's fiber keeps the time when it last went idle, and
 * nothing else out there looks like seconds in floating point.
 */
static uint64_t
hash_times(uint64_t hash, const uintptr_t *outer, size_t outer_count)
{
	enum { FRACTION_BITS = 52, EXPONENT_OF_ONE = 1023, EXPONENTS = 32 };
	for (size_t i = 0; i < outer_count; i++) {
		if ((outer[i] >> FRACTION_BITS) - EXPONENT_OF_ONE < EXPONENTS)
			hash = hash_mix(hash, outer[i]);
	}
	return hash;
}

static void
name_procedure(const struct vm *vm, const struct message *message,
	       const struct outermost *outermost, char name[PLACE_NAME_MAX])
{
	if (message->type == TYPE_EVAL) {
		memcpy(name, "eval", sizeof("eval"));
	} else if (read_called_name(vm->mode, message, name)) {
		global_name_note_call(name);
	} else {
		name[0] = '\0';
		if (outermost->proto != 0)
			global_name_or_place(
				vm, tarantool_thread_of(vm->global).globals,
				outermost->function, outermost->proto, name,
				PLACE_NAME_MAX);
	}
}

void
tarantool_request_describe(const struct vm *vm,
			   const struct outermost *outermost,
			   struct host_facts *facts)
{
	if (outermost->root <= outermost->walked_from)
		return;
	uintptr_t words[ROOT_WORDS];
	size_t count =
		MIN(ROOT_WORDS, (outermost->root - outermost->walked_from) /
					sizeof(*words));
	uintptr_t first = outermost->root - count * sizeof(*words);
	peek_bytes(vm->mode, words, first, count * sizeof(*words));
	for (size_t end = count; end >= TRIGGER_WORDS; end--) {
		size_t i = end - TRIGGER_WORDS;
		uintptr_t at = first + i * sizeof(*words),
			  data = trigger_data(words + i);
		struct message message;
		/* Most of what looks like a trigger is a chain of frames. */
		if (!may_point_to_object(data) ||
		    (data >= outermost->walked_from && data < outermost->root))
			continue;
		/* Its link is sound, whether it is in a list or alone. */
		if (!read_message(vm->mode, data, words + end, count - end,
				  &message) ||
		    peek64(vm->mode, words[i + 1] + LIST_PREVIOUS) != at)
			continue;
		uint64_t hash = hash_mix(hash_mix(0, outermost->root), data);
		hash = hash_mix(hash_mix(hash, message.connection),
				message.sync);
		facts->request = hash_times(hash, words + end, count - end) | 1;
		facts->place_key = HOST_PROCEDURE;
		name_procedure(vm, &message, outermost, facts->place);
		return;
	}
}
