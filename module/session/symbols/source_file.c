/* Reads the source files of loaded chunks. Any thread. */
#include "session/symbols/source_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/proc.h"
#include "base/util.h"
#include "session/interfaces/subject.h"

enum { SOURCE_SIZE_MAX = 8 << 20, PATH_SIZE = 2 * PATH_MAX };

/** The working directory when ljprof was loaded, and $PWD; or empty. */
static char load_directory[PATH_MAX], shell_directory[PATH_MAX];

/** On CLOCK_REALTIME. A forked child keeps its parent's, as it does chunks. */
static int64_t process_start_ns;

/**
 * Looks for a relative path in each directory that the process is known to have
 * been in. Returns false if it names different files there.
 */
static bool
resolve(const char *path, char found[PATH_SIZE])
{
	const char *directories[] = {load_directory, ".", shell_directory};
	snprintf(found, PATH_SIZE, "%s", path);
	struct stat first = {0}, status;
	for (size_t i = 0; *path != '/' && i < lengthof(directories); i++) {
		char candidate[PATH_SIZE];
		snprintf(candidate, PATH_SIZE, "%s/%s", directories[i], path);
		if (*directories[i] == '\0' ||
		    subject->stat_file(candidate, &status) != 0)
			continue;
		if (first.st_mode == 0) {
			first = status;
			memcpy(found, candidate, PATH_SIZE);
		} else if (status.st_dev != first.st_dev ||
			   status.st_ino != first.st_ino) {
			return false;
		}
	}
	return true;
}

bool
source_file_read(const char *given, struct buffer *text, bool *is_unchanged)
{
	char path[PATH_SIZE];
	bool is_only_one = resolve(given, path);
	struct stat status;
	struct error error;
	if (subject->read_file(path, SOURCE_SIZE_MAX, text, &error) != 0) {
		errno = error.code;
		return false;
	}
	if (subject->stat_file(path, &status) != 0)
		return false;
	/* Unlike the time of modification, this one cannot be set back. */
	*is_unchanged = is_only_one &&
			timespec_to_ns(status.st_ctim) <= process_start_ns;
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

void
source_file_set_origin(const char *directory, int64_t started_ns)
{
	load_directory[0] = '\0';
	snprintf(shell_directory, sizeof(shell_directory), "%s", directory);
	process_start_ns = started_ns;
}

__attribute__((constructor)) static void
source_file_on_load(void)
{
	if (getcwd(load_directory, sizeof(load_directory)) == NULL)
		load_directory[0] = '\0';
	/* chdir() leaves it, so it mostly tells where the process began. */
	const char *shell = secure_getenv("PWD");
	if (shell != NULL && *shell == '/')
		snprintf(shell_directory, sizeof(shell_directory), "%s", shell);
	int64_t age = proc_age_ns(0);
	/* For a young process, its CPU time is the closer bound on its age. */
	process_start_ns = clock_ns(CLOCK_REALTIME) -
			   MAX(age, clock_ns(CLOCK_THREAD_CPUTIME_ID));
}
