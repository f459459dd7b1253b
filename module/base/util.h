/* Arithmetic that every layer needs. Signal-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define lengthof(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

static inline uint64_t
hash_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
	return hash ^ (hash >> 32);
}

static inline uint64_t
hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	const unsigned char *next = bytes;
	uint64_t word;
	hash = hash_mix(hash, size);
	for (; size >= sizeof(word); size -= sizeof(word)) {
		__builtin_memcpy(&word, next, sizeof(word));
		hash = hash_mix(hash, word);
		next += sizeof(word);
	}
	for (word = 0; size > 0; size--)
		word = word << 8 | *next++;
	return hash_mix(hash, word);
}
