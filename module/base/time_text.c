/* Parses durations and times as people type them. Any thread. */
#include "base/text.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/util.h"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

/** Nanoseconds fit until 2262. */
enum { YEAR_MIN = 1970, YEAR_MAX = 2254 };
#define DURATION_NS_MAX 9e18

static const char digits[] = "0123456789", number_bytes[] = "0123456789.";

/** 0 for an unknown unit. */
static int64_t
unit_length(const char *name, size_t size)
{
	static const struct {
		const char *name;
		int64_t ns;
	} units[] = {{"ns", 1},
		     {"us", 1000},
		     {"µs", 1000},
		     {"ms", NS_PER_MS},
		     {"s", NS_PER_SECOND},
		     {"m", MINUTE * NS_PER_SECOND},
		     {"min", MINUTE * NS_PER_SECOND},
		     {"h", HOUR * NS_PER_SECOND},
		     {"d", DAY * NS_PER_SECOND}};
	for (size_t i = 0; i < lengthof(units); i++) {
		if (strlen(units[i].name) == size &&
		    memcmp(units[i].name, name, size) == 0)
			return units[i].ns;
	}
	return 0;
}

bool
duration_parse(const char *text, int64_t *ns)
{
	bool is_negative = *text == '-';
	text += is_negative;
	double sum = 0;
	do {
		const char *unit = text + strspn(text, number_bytes);
		size_t unit_size = strcspn(unit, number_bytes);
		int64_t length = unit_length(unit, unit_size);
		struct decimal number;
		if (length == 0 || !decimal_parse(text, unit, &number))
			return false;
		sum += number.value * (double)length;
		text = unit + unit_size;
	} while (*text != '\0');
	if (sum > DURATION_NS_MAX)
		return false;
	*ns = __builtin_llround(is_negative ? -sum : sum);
	return true;
}

/** Takes one of those bytes off the text, if it is next. */
static bool
skip_any(const char **text, const char *bytes)
{
	bool is_there = **text != '\0' && strchr(bytes, **text) != NULL;
	*text += is_there;
	return is_there;
}

static bool
read_field(const char **text, size_t width, int max, int *value)
{
	if (strspn(*text, digits) != width)
		return false;
	for (*value = 0; width > 0; width--)
		*value = *value * 10 + (*(*text)++ - '0');
	return *value <= max;
}

/** Gives the start of that day in UTC. */
static bool
read_date(const char **text, time_t *midnight)
{
	int year, month, day;
	if (!read_field(text, 4, YEAR_MAX, &year) || !skip_any(text, "-") ||
	    !read_field(text, 2, 12, &month) || !skip_any(text, "-") ||
	    !read_field(text, 2, 31, &day) || year < YEAR_MIN || month == 0)
		return false;
	struct tm date = {
		.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
	*midnight = timegm(&date);
	/* It turns 30 February into a day of March. */
	return date.tm_mday == day;
}

static bool
read_time_of_day(const char **text, int64_t *ns)
{
	int hour, minute, second = 0;
	if (!read_field(text, strspn(*text, digits) == 1 ? 1 : 2, 23, &hour) ||
	    !skip_any(text, ":") || !read_field(text, 2, 59, &minute))
		return false;
	bool has_seconds = skip_any(text, ":");
	if (has_seconds && !read_field(text, 2, 60, &second))
		return false;
	*ns = (hour * HOUR + minute * MINUTE + second) * NS_PER_SECOND;
	if (!has_seconds || !skip_any(text, "."))
		return true;
	size_t count = strspn(*text, digits);
	int64_t place = NS_PER_SECOND;
	for (size_t i = 0; i < count; i++) {
		place /= 10;
		*ns += (*(*text)++ - '0') * place;
	}
	return count > 0;
}

struct zone {
	bool is_local;
	/** Otherwise, seconds ahead of UTC. */
	int offset;
};

/** Reads to the end of the text. */
static bool
read_zone(const char *text, struct zone *zone)
{
	*zone = (struct zone){.is_local = *text == '\0'};
	if (zone->is_local || skip_any(&text, "Zz"))
		return *text == '\0';
	int sign = *text == '-' ? -1 : 1, hours, minutes;
	/* A URL's query turns a plus sign into a space. */
	if (!skip_any(&text, "+- ") || !read_field(&text, 2, 23, &hours) ||
	    !skip_any(&text, ":") || !read_field(&text, 2, 59, &minutes))
		return false;
	zone->offset = sign * (hours * HOUR + minutes * MINUTE);
	return *text == '\0';
}

/**
 * Unlike mktime() and localtime(), localtime_r() does not read TZ again once
 * thread_start() has had it read on the application's thread.
 */
static long
offset_at(struct zone zone, time_t time)
{
	struct tm parts;
	return zone.is_local && localtime_r(&time, &parts) != NULL
		       ? parts.tm_gmtoff
		       : zone.offset;
}

static int64_t
to_unix_ns(struct zone zone, time_t midnight, int64_t of_day_ns)
{
	/* The first guess may be across a change of the clocks. */
	time_t shown = midnight + of_day_ns / NS_PER_SECOND;
	long offset = offset_at(zone, shown - offset_at(zone, shown));
	return (midnight - offset) * NS_PER_SECOND + of_day_ns;
}

bool
time_parse(const char *text, int64_t latest_ns, int64_t *ns)
{
	bool has_date = strspn(text, digits) == 4;
	time_t midnight = 0;
	int64_t of_day_ns = 0;
	struct zone zone;
	if (has_date && !read_date(&text, &midnight))
		return false;
	bool has_time = !has_date || *text != '\0';
	if ((has_date && has_time && !skip_any(&text, "Tt ")) ||
	    (has_time && !read_time_of_day(&text, &of_day_ns)) ||
	    !read_zone(text, &zone))
		return false;
	if (!has_date) {
		time_t latest = latest_ns / NS_PER_SECOND;
		midnight = (latest + offset_at(zone, latest)) / DAY * DAY;
		if (to_unix_ns(zone, midnight, of_day_ns) > latest_ns)
			midnight -= DAY;
	}
	*ns = to_unix_ns(zone, midnight, of_day_ns);
	return true;
}
