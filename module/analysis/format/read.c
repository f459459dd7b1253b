/* Opens a saved profile of any format. Any thread. */
#include "analysis/format/read.h"

#include <errno.h>
#include <string.h>

#include "analysis/format/gzip.h"
#include "analysis/format/sysprof.h"
#include "base/util.h"
#include "reading/vm/builtins.h"

enum { SNIFFED_BYTES = 256 };

/** A protocol buffer has no magic, but soon has bytes that no text has. */
static bool
is_binary(const unsigned char *bytes, size_t size)
{
	if (folded_is_utf16(bytes, size))
		return false;
	for (size_t i = 0; i < MIN(size, SNIFFED_BYTES); i++) {
		if (bytes[i] < '\t')
			return true;
	}
	return false;
}

static int
read_by_content(const void *bytes, size_t size, struct profile *profile,
		struct error *error)
{
	if (!is_binary(bytes, size))
		return folded_read(bytes, size, profile, error);
	if (size < 3 || memcmp(bytes, "ljs", 3) != 0)
		return pprof_read(bytes, size, profile, error);
	report_warn(&profile->report, "a sysprof file has no interval, so "
				      "times assume 10 ms for each sample");
	return sysprof_read(bytes, size, builtin_name, profile, error);
}

/** Other formats are tried last: a stack may begin with any name. */
static int
read_unpacked(const void *bytes, size_t size, struct profile *profile,
	      struct error *error)
{
	if (read_by_content(bytes, size, profile, error) == 0)
		return 0;
	const char *other = other_format_name(bytes, size);
	if (other == NULL || error->code != EINVAL)
		return -1;
	return error_set(error, EINVAL,
			 "this is %s; ljprof reads pprof's protocol buffers, "
			 "sysprof files and folded text",
			 other);
}

int
profile_read(const void *bytes, size_t size, size_t limit,
	     struct profile *profile, struct error *error)
{
	if (size == 0)
		return error_set(error, EINVAL, "the file is empty");
	profile_set_limit(profile, 2 * limit);
	profile->report.origin = ORIGIN_FILE;
	profile->report.mode = MODE_STACK;
	struct buffer unpacked = {0};
	int status = -1;
	if (!gzip_begins(bytes, size))
		status = read_unpacked(bytes, size, profile, error);
	else if (gzip_unpack(bytes, size, limit, &unpacked, error) == 0)
		status = read_unpacked(buffer_text(&unpacked), unpacked.size,
				       profile, error);
	buffer_destroy(&unpacked);
	if (profile->failed)
		return error_set(error, ENOMEM,
				 "out of memory, or the profile would take "
				 "more than %zu MiB",
				 2 * limit >> 20);
	return status;
}
