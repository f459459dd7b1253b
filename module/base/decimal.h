/* Parses a number without strtod, which follows the locale. Any thread. */
#pragma once

#include <stdbool.h>

struct decimal {
	double value;
	/** How many digits its fraction has, without trailing zeros. */
	int decimals;
};

/** False unless all the text is a number such as 12, 12.5 or 1.25e+06. */
bool
decimal_parse(const char *start, const char *end, struct decimal *number);
