/* Borrows another process's user and its root for one open(). Any thread. */
#include "command/remote_files.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "base/os/proc.h"
#include "base/text.h"
#include "base/util.h"
#include "command/process.h"
#include "session/symbols/source_file.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From linux/openat2.h, which older systems lack. */
enum { OPENAT2 = 437, STAY_BENEATH = 0x08, STAY_IN_ROOT = 0x10 };

enum { NOBODY = 65534 };

static struct {
	pid_t pid;
	/** Paths that lead there even after its end. */
	char root[PROC_PATH_MAX], directory[PROC_PATH_MAX],
		program[PROC_PATH_MAX];
} held;

char remote_debug_directory[PROC_PATH_MAX + sizeof(SYSTEM_DEBUG_DIR)];

static _Atomic uid_t user;
static _Atomic gid_t group;

void
remote_files_limit_to(pid_t pid)
{
	struct process_status its = process_status(pid);
	if (its.user <= 0 || its.user == user)
		return;
	/* Of two users, neither may read the other's files. */
	group = user == 0 ? its.group : NOBODY;
	user = user == 0 ? its.user : NOBODY;
}

static const char *
path_of(int fd, char path[PROC_PATH_MAX])
{
	snprintf(path, PROC_PATH_MAX, "/proc/self/fd/%d", fd);
	return path;
}

/** In a container, no link and no ".." may lead out. */
static int
locate(const char *path)
{
	struct stat ours, theirs;
	bool is_absolute = *path == '/';
	int start = open(is_absolute ? held.root : held.directory,
			 O_PATH | O_CLOEXEC);
	uint64_t how[] = {O_PATH | O_CLOEXEC, 0,
			  is_absolute ? STAY_IN_ROOT : STAY_BENEATH};
	path += strspn(path, "/");
	int fd = stat("/", &ours) == 0 && stat(held.root, &theirs) == 0 &&
				 ours.st_dev == theirs.st_dev &&
				 ours.st_ino == theirs.st_ino
			 ? openat(start, path, O_PATH | O_CLOEXEC)
			 : (int)syscall(OPENAT2, start, path, how, sizeof(how));
	close(start);
	return fd;
}

/** Opening a device may already do something. */
static int
open_if_regular(const char *path)
{
	struct stat status;
	char name[PROC_PATH_MAX];
	int place = locate(path);
	if (place < 0)
		return -1;
	path_of(place, name);
	errno = EINVAL;
	int fd = fstat(place, &status) == 0 && S_ISREG(status.st_mode)
			 ? open(name, O_RDONLY | O_CLOEXEC)
			 : -1;
	close(place);
	return fd;
}

/** Opens a regular file. Returns -1 and sets errno on failure. */
static int
open_as_its_user(const char *path)
{
	uid_t borrowed = user;
	if (geteuid() != 0 || borrowed == 0)
		return open_if_regular(path);
	/* These concern one thread, and tell of a failure only when asked. */
	setfsgid(group);
	setfsuid(borrowed);
	errno = EACCES;
	int fd = (uid_t)setfsuid(-1) == borrowed ? open_if_regular(path) : -1;
	setfsuid(0);
	setfsgid(getegid());
	return fd;
}

int
remote_files_stat(const char *path, struct stat *status)
{
	int fd = open_as_its_user(path),
	    result = fd >= 0 ? fstat(fd, status) : -1;
	close(fd);
	return result;
}

int
remote_files_read(const char *path, size_t size_max, struct buffer *text,
		  struct error *error)
{
	char name[PROC_PATH_MAX];
	int fd = open_as_its_user(path);
	if (fd < 0)
		return error_from_errno(error, "%s", path);
	int status = file_read(path_of(fd, name), size_max, text, error);
	close(fd);
	return status;
}

/** Tries each file that the other process has mapped as code. */
static int
binary_try_mappings(struct elf_file *file, const struct object_identity *object)
{
	struct buffer maps = {0}, path = {0};
	struct error ignored;
	struct mapping mapping;
	int code = ENOENT;
	proc_read(held.pid, "maps", &maps, &ignored);
	for (char *rest = maps.data;
	     code != 0 && mapping_next(&rest, &mapping);) {
		if (strcmp(mapping.access, "r-xp") != 0 ||
		    mapping.name[0] != '/')
			continue;
		/* Only root may open the first, which also leads to a deleted
		 * file. */
		buffer_printf(&path,
			      "/proc/%d/map_files/%" PRIxPTR "-%" PRIxPTR
			      "%c%s%s",
			      held.pid, mapping.start, mapping.end, '\0',
			      held.root, mapping.name);
		const char *paths[] = {
			buffer_text(&path),
			path.failed ? "" : strchr(path.data, '\0') + 1,
			mapping.name};
		for (size_t i = 0; code != 0 && i < lengthof(paths); i++)
			code = binary_try(file, object, paths[i]);
		buffer_truncate(&path, 0);
	}
	buffer_destroy(&maps);
	buffer_destroy(&path);
	return code;
}

int
remote_files_open_binary(struct elf_file *file,
			 const struct object_identity *object)
{
	char path[PROC_PATH_MAX + OBJECT_PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s",
		 object->path[0] == '/' ? held.root : held.directory,
		 object->path);
	if (object->role == OBJECT_PROGRAM &&
	    binary_try(file, object, held.program) == 0)
		return 0;
	int code = binary_try(file, object, path);
	return code == 0 || binary_try_mappings(file, object) == 0 ? 0 : code;
}

static int
hold(const char *name, char path[PROC_PATH_MAX], struct error *error)
{
	int fd = open(proc_path(held.pid, name, path), O_PATH | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(error, "%s", path);
	path_of(fd, path);
	return 0;
}

int
remote_files_hold(pid_t pid, struct error *error)
{
	held.pid = pid;
	if (hold("root", held.root, error) != 0 ||
	    hold("cwd", held.directory, error) != 0 ||
	    hold("exe", held.program, error) != 0)
		return -1;
	snprintf(remote_debug_directory, sizeof(remote_debug_directory),
		 "%s" SYSTEM_DEBUG_DIR, held.root);
	struct buffer variables = {0};
	const char *directory = "";
	proc_read(pid, "environ", &variables, error);
	for (size_t at = 0; at < variables.size;
	     at += strlen(variables.data + at) + 1) {
		if (text_starts_with(variables.data + at, "PWD=/"))
			directory = variables.data + at + strlen("PWD=");
	}
	source_file_set_origin(directory,
			       clock_ns(CLOCK_REALTIME) - proc_age_ns(pid));
	buffer_destroy(&variables);
	return 0;
}
