/* Reads the fields of a protocol buffer's message. Any thread. */
#pragma once

#include "analysis/format/cursor.h"
#include "analysis/format/pprof_layout.h"

struct field {
	uint64_t number;
	/** Of an integer; 0 for bytes. */
	uint64_t value;
	/** Its bytes, or those of its integer, so that packing is no matter. */
	struct cursor content;
};

/** False at the end, and for a damaged message, whose cursor has `ended`. */
static inline bool
protobuf_next(struct cursor *message, struct field *field)
{
	if (message->left == 0 || message->ended)
		return false;
	uint64_t tag = cursor_varint(message),
		 type = tag % (1 << WIRE_TYPE_BITS);
	*field = (struct field){.number = tag >> WIRE_TYPE_BITS,
				.content = *message};
	if (type == WIRE_VARINT) {
		field->value = cursor_varint(message);
		field->content.left -= message->left;
	} else if (type == WIRE_BYTES) {
		field->content.left = cursor_varint(message);
		field->content.next = cursor_take(message, field->content.left);
	} else {
		field->content.left = 0;
		cursor_take(message, type == WIRE_64_BITS ? 8 : 4);
		message->ended |= type != WIRE_64_BITS && type != WIRE_32_BITS;
	}
	message->ended |= field->number == 0;
	return !message->ended;
}

static inline bool
protobuf_find(struct cursor *message, uint64_t number, struct field *field)
{
	while (protobuf_next(message, field)) {
		if (field->number == number)
			return true;
	}
	return false;
}

/** An absent integer is 0. */
static inline uint64_t
protobuf_integer(struct cursor message, uint64_t number)
{
	struct field field;
	return protobuf_find(&message, number, &field) ? field.value : 0;
}
