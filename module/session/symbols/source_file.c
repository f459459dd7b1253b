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
#include "base/os/file.h"
#include "base/os/subject.h"
#include "base/os/subject_files.h"
#include "base/text.h"
#include "base/util.h"

enum {
	SOURCE_SIZE_MAX = 8 << 20,
	STAT_START_FIELD = 22,
	PATH_SIZE = 2 * PATH_MAX
};

/** The working directory when ljprof was loaded, and $PWD; or empty. */
static char load_directory[PATH_MAX], shell_directory[PATH_MAX];

/** On CLOCK_REALTIME. A forked child keeps its parent's, as it does chunks. */
static int64_t process_start_ns;

static bool
examine(const char *path, struct stat *status)
{
	if (subject.pid == 0)
		return stat(path, status) == 0;
	int fd = subject_files_open(path);
	bool exists = fd >= 0 && fstat(fd, status) == 0;
	close(fd);
	return exists;
}

static bool
read_text(const char *path, struct buffer *text)
{
	char held[PROC_PATH_MAX];
	struct error error;
	int fd = subject.pid != 0 ? subject_files_open(path) : -1;
	if (subject.pid != 0 && fd < 0)
		return false;
	snprintf(held, sizeof(held), "/proc/self/fd/%d", fd);
	int status =
		file_read(fd >= 0 ? held : path, SOURCE_SIZE_MAX, text, &error);
	if (fd >= 0)
		close(fd);
	if (status != 0)
		errno = error.code;
	return status == 0;
}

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
		if (*directories[i] == '\0' || !examine(candidate, &status))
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
	if (!read_text(path, text) || !examine(path, &status))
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

/** Since the end of the clock tick in which it began. */
static int64_t
age_of(pid_t pid)
{
	struct buffer text = {0};
	struct error ignored;
	proc_read(pid, "stat", &text, &ignored);
	int64_t ticks =
		proc_stat_number(buffer_text(&text), STAT_START_FIELD) + 1;
	buffer_destroy(&text);
	return clock_ns(CLOCK_BOOTTIME) -
	       ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

void
source_file_follow_subject(void)
{
	struct buffer variables = {0};
	struct error ignored;
	load_directory[0] = shell_directory[0] = '\0';
	proc_read(subject.pid, "environ", &variables, &ignored);
	for (size_t at = 0; at < variables.size;
	     at += strlen(variables.data + at) + 1) {
		if (text_starts_with(variables.data + at, "PWD=/"))
			snprintf(shell_directory, sizeof(shell_directory), "%s",
				 variables.data + at + strlen("PWD="));
	}
	buffer_destroy(&variables);
	process_start_ns = clock_ns(CLOCK_REALTIME) - age_of(subject.pid);
}

__attribute__((constructor)) static void
source_file_on_load(void)
{
	if (getcwd(load_directory, sizeof(load_directory)) == NULL)
		load_directory[0] = '\0';
	/* chdir() leaves it alone, so it mostly tells where the process began.
	 */
	const char *shell = secure_getenv("PWD");
	if (shell != NULL && *shell == '/')
		snprintf(shell_directory, sizeof(shell_directory), "%s", shell);
	int64_t age = age_of(0);
	/* For a young process, its CPU time is the closer bound on its age. */
	process_start_ns = clock_ns(CLOCK_REALTIME) -
			   MAX(age, clock_ns(CLOCK_THREAD_CPUTIME_ID));
}
