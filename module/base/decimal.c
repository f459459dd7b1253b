/* Parses a decimal number that has no sign. Any thread. */
#include "base/text.h"

#include <stdint.h>

enum { DIGITS_MAX = 40 };

/** A double holds every whole number below this. */
#define EXACT_MAX 0x1p53

struct text {
	const char *start, *end;
};

/** Takes digits off the text, and says how many there were. */
static int
read_digits(struct text *text, double *value)
{
	int count = 0;
	for (; text->start < text->end && *text->start >= '0' &&
	       *text->start <= '9' && count < DIGITS_MAX;
	     count++)
		*value = *value * 10 + (*text->start++ - '0');
	return count;
}

static bool
skip_byte(struct text *text, char byte)
{
	bool is_there = text->start < text->end && *text->start == byte;
	text->start += is_there;
	return is_there;
}

bool
decimal_parse(const char *start, const char *end, struct decimal *number)
{
	struct text word = {start, end};
	double digits = 0, exponent = 0;
	int length = read_digits(&word, &digits),
	    decimals = skip_byte(&word, '.') ? read_digits(&word, &digits) : 0;
	if (length + decimals == 0)
		return false;
	if (skip_byte(&word, 'e') || skip_byte(&word, 'E')) {
		bool is_negative = skip_byte(&word, '-');
		if ((!is_negative && !skip_byte(&word, '+')) ||
		    read_digits(&word, &exponent) == 0 || exponent > DIGITS_MAX)
			return false;
		decimals += (int)(is_negative ? exponent : -exponent);
	}
	for (; decimals < 0; decimals++)
		digits *= 10;
	for (; decimals > 0 && digits < EXACT_MAX && (uint64_t)digits % 10 == 0;
	     decimals--)
		digits /= 10;
	*number = (struct decimal){digits, decimals};
	while (decimals-- > 0)
		number->value /= 10;
	return word.start == word.end;
}
