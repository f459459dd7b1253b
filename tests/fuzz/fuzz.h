/* What the libFuzzer targets share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "reading/signal/chain.h"

/** An assertion that no build type removes. */
#define REQUIRE(condition)                                                     \
	((condition) ? (void)0                                                 \
		     : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__,     \
				__LINE__, #condition),                         \
			abort()))

struct input {
	const uint8_t *next;
	size_t left;
};

/** A number of `size` bytes; zero past the end. */
static inline uint64_t
input_number(struct input *input, size_t size)
{
	uint64_t number = 0;
	for (size_t i = 0; i < size && input->left > 0; i++, input->left--)
		number |= (uint64_t)*input->next++ << (8 * i);
	return number;
}

/** The bytes up to the next `end`, which is skipped. */
static inline struct input
input_until(struct input *input, int end)
{
	struct input part = {input->next, 0};
	while (input->left > 0 && (int)input_number(input, 1) != end)
		part.left++;
	return part;
}

/** Lets a peek by load fault. Other faults still reach the sanitizer. */
static inline void
recover_from_peeks(void)
{
	/* Not in LLVMFuzzerInitialize(): libFuzzer sets its handlers later. */
	static bool is_done;
	if (!is_done)
		signal_chain_refresh();
	is_done = true;
}
