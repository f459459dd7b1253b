/* Reads the source files of loaded chunks. Any thread. */
#include "symbols/source_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "os/file.h"

enum { SOURCE_SIZE_MAX = 8 << 20, STAT_START_FIELD = 22 };

static char first_directory[PATH_MAX];

/** On CLOCK_REALTIME. A forked child keeps its parent's, as it does chunks. */
static int64_t process_start_ns;

bool
source_file_read(const char *path, struct buffer *text, bool *is_unchanged)
{
	char earlier[PATH_MAX * 2];
	snprintf(earlier, sizeof(earlier), "%s/%s", first_directory, path);
	struct stat status;
	if (*path != '/' && stat(earlier, &status) == 0)
		path = earlier;
	struct error error;
	if (file_read(path, SOURCE_SIZE_MAX, text, &error) != 0) {
		errno = error.code;
		return false;
	}
	if (stat(path, &status) != 0)
		return false;
	/* Unlike the time of modification, this one cannot be set back. */
	*is_unchanged = timespec_to_ns(status.st_ctim) <= process_start_ns;
	return true;
}

const char *
source_find_line(const char *text, uint32_t number)
{
	for (; number > 1 && *text != '\0'; number--) {
		text = strchrnul(text, '\n');
		text += *text != '\0';
	}
	return text;
}

/** The end of the clock tick in which the process began; on CLOCK_BOOTTIME. */
static int64_t
start_tick_end(void)
{
	struct buffer text = {0};
	struct error ignored;
	file_read("/proc/self/stat", SOURCE_SIZE_MAX, &text, &ignored);
	/* The second field is the program's name, which may hold anything. */
	const char *field = strrchr(buffer_text(&text), ')');
	for (int i = 2; field != NULL && i < STAT_START_FIELD; i++)
		field = strchr(field + 1, ' ');
	int64_t ticks = field != NULL ? strtoll(field, NULL, 10) + 1 : 0;
	buffer_destroy(&text);
	return ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

__attribute__((constructor)) static void
source_file_on_load(void)
{
	if (getcwd(first_directory, sizeof(first_directory)) == NULL)
		first_directory[0] = '\0';
	int64_t age = clock_ns(CLOCK_BOOTTIME) - start_tick_end();
	/* For a young process, its CPU time is the closer bound on its age. */
	process_start_ns = clock_ns(CLOCK_REALTIME) -
			   MAX(age, clock_ns(CLOCK_THREAD_CPUTIME_ID));
}
