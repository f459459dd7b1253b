/*
 * Reads binary input without overrunning it. Any thread. Past the end every
 * read gives zero, so a parser tests `ended` once for each record.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
	const unsigned char *next;
	size_t left;
	bool ended;
};

/** The next `size` bytes, or NULL. */
static inline const void *
cursor_take(struct cursor *cursor, uint64_t size)
{
	if (cursor->ended || size > cursor->left) {
		cursor->ended = true;
		return NULL;
	}
	cursor->next += size;
	cursor->left -= size;
	return cursor->next - size;
}

static inline unsigned
cursor_byte(struct cursor *cursor)
{
	const unsigned char *byte = cursor_take(cursor, 1);
	return byte != NULL ? *byte : 0;
}

/** Unsigned LEB128. Bits past the 64th are dropped. */
static inline uint64_t
cursor_varint(struct cursor *cursor)
{
	uint64_t number = 0;
	for (uint64_t shift = 0;; shift += 7) {
		unsigned byte = cursor_byte(cursor);
		if (shift < 64)
			number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return cursor->ended ? 0 : number;
	}
}
