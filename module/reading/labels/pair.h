/* A label as a number. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LABEL_KEYS_MAX = 32, LABEL_VALUE_BITS = 10 };

/** A key's number above a value's. A value of 0 is none. */
typedef uint16_t label_pair;

/** Values beyond the limit of their key share this number and this text. */
enum { LABEL_OVERFLOW = (1 << LABEL_VALUE_BITS) - 1 };
#define LABEL_OVERFLOW_TEXT "[other]"

/** The first key. None has the number 0, so that no pair is 0. */
#define LABEL_KEY_FIBER "fiber"
enum { LABEL_FIBER_NUMBER = 1 };

/** The hosts' other keys follow the application's, and take none of those. */
enum { LABEL_HOST_KEYS_MAX = 6 };

static inline unsigned
label_key_of(label_pair pair)
{
	return pair >> LABEL_VALUE_BITS;
}

static inline unsigned
label_value_of(label_pair pair)
{
	return pair & LABEL_OVERFLOW;
}

/** A mark for each pair. */
struct pair_set {
	uint8_t bits[(LABEL_KEYS_MAX << LABEL_VALUE_BITS) / 8];
};

static inline void
pair_set_add(struct pair_set *set, label_pair pair)
{
	set->bits[pair / 8] |= 1 << pair % 8;
}

static inline bool
pair_set_has(const struct pair_set *set, label_pair pair)
{
	return (set->bits[pair / 8] & 1 << pair % 8) != 0;
}
