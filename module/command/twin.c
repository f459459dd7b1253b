/* Runs the twin, as the other process's user and with no privilege. */
#include "command/twin.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <grp.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/descriptors.h"
#include "base/os/proc.h"
#include "base/text.h"
#include "base/util.h"

#define TIMEOUT_NS (10 * NS_PER_SECOND)

/* The twin inherits these, since its user may be unable to reach them. */
#define BINARY_FD 3
#define MODULE_FD 4
#define ANSWER_FD 5
#define PATH_OF(fd) "/proc/self/fd/" NUMBER_OF(fd)
#define NUMBER_OF(fd) TEXT_OF(fd)
#define TEXT_OF(number) #number

enum {
	INHERITED_COUNT = 3,
	HIGH_FD = 64,
	CLOSE_RANGE = 436,
	CAPABILITIES_3 = 0x20080522,
	ROOT_HAS_NO_RIGHTS = 3
};

/* clang-format off */
static const char chunk[] =
	"local core = package.loadlib('" PATH_OF(MODULE_FD) "/command.so', 'luaopen_ljprof_command')()\n"
	"if rawget(_G, '_TARANTOOL') then\n"
	"  core.find_fibers(nil, require('fiber').name(), require('fiber').id())\n"
	"end\n"
	"core.describe_vm({descriptor = " NUMBER_OF(ANSWER_FD) "})\n"
	"os.exit(0)";
/* clang-format on */

struct launch {
	int inherited[INHERITED_COUNT];
	bool is_library;
	uid_t user;
	gid_t group;
	/** LD_LIBRARY_PATH, for a program that has libraries of its own. */
	struct buffer libraries;
};

/** Another program would take our arguments for its own, and might serve. */
static bool
is_interpreter(const char *path)
{
	static const char *const names[] = {"luajit", "luajit2",
					    "luajit-[0-9]*", "tarantool",
					    "tarantool-[0-9]*"};
	for (size_t i = 0; i < lengthof(names); i++) {
		if (fnmatch(names[i], text_basename(path), 0) == 0)
			return true;
	}
	return false;
}

static bool
is_same_file(pid_t pid, const char *name)
{
	char path[PROC_PATH_MAX];
	struct stat ours, theirs;
	/* The kernel may have no namespaces of some kind. */
	if (stat(proc_path(0, name, path), &ours) != 0)
		return errno == ENOENT;
	return stat(proc_path(pid, name, path), &theirs) == 0 &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/** Outside a container or a sandbox, its code would have more rights. */
static bool
is_confined(pid_t pid)
{
	static const char *const bounds[] = {"root",   "ns/mnt", "ns/user",
					     "ns/pid", "ns/net", "ns/ipc"};
	for (size_t i = 0; i < lengthof(bounds); i++) {
		if (!is_same_file(pid, bounds[i]))
			return true;
	}
	return process_status(pid).filters > process_status(0).filters;
}

/** The container chooses the path, so it may name only the system's files. */
static bool
is_trusted(const char *path)
{
	return (text_starts_with(path, "/usr/") ||
		text_starts_with(path, "/lib/")) &&
	       strstr(path, "/../") == NULL;
}

/** The very file that it has mapped, even if that has been replaced since. */
static void
open_mapped(struct launch *launch, pid_t pid, const struct object *object)
{
	struct buffer maps = {0};
	struct error ignored;
	struct mapping mapping;
	char name[PROC_PATH_MAX / 2], path[PROC_PATH_MAX];
	int *fd = &launch->inherited[0];
	if (!launch->is_library)
		*fd = open(proc_path(pid, "exe", path), O_RDONLY | O_CLOEXEC);
	proc_read(pid, "maps", &maps, &ignored);
	for (char *rest = maps.data; mapping_next(&rest, &mapping);) {
		if (strcmp(mapping.access, "r-xp") == 0 &&
		    mapping.name[0] == '/')
			buffer_printf(&launch->libraries, "%.*s:",
				      (int)(text_basename(mapping.name) -
					    mapping.name),
				      mapping.name);
		if (*fd >= 0 || object->code_start < mapping.start ||
		    object->code_start >= mapping.end)
			continue;
		snprintf(name, sizeof(name), "map_files/%" PRIxPTR "-%" PRIxPTR,
			 mapping.start, mapping.end);
		*fd = open(proc_path(pid, name, path), O_RDONLY | O_CLOEXEC);
		if (*fd < 0)
			*fd = open(mapping.name, O_RDONLY | O_CLOEXEC);
	}
	buffer_destroy(&maps);
}

static int
open_own_directory(void)
{
	char path[PATH_MAX];
	Dl_info module;
	if (dladdr(chunk, &module) == 0)
		return -1;
	snprintf(path, sizeof(path), "%.*s.",
		 (int)(text_basename(module.dli_fname) - module.dli_fname),
		 module.dli_fname);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool
give_up_rights(const struct launch *launch)
{
	/* Without this, root would get its capabilities back from exec(). */
	bool has_bounded_root =
		prctl(PR_SET_SECUREBITS, ROOT_HAS_NO_RIGHTS) == 0;
	if (geteuid() == 0 && (setgroups(0, NULL) != 0 ||
			       (launch->user == 0 && !has_bounded_root)))
		return false;
	uint32_t header[] = {CAPABILITIES_3, 0}, none[6] = {0};
	return setresgid(launch->group, launch->group, launch->group) == 0 &&
	       setresuid(launch->user, launch->user, launch->user) == 0 &&
	       syscall(SYS_capset, header, none) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

static void
become_twin(const struct launch *launch)
{
	int moved[INHERITED_COUNT],
		nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	for (int i = 0; i < INHERITED_COUNT; i++)
		moved[i] =
			fcntl(launch->inherited[i], F_DUPFD_CLOEXEC, HIGH_FD);
	for (int fd = 0; fd <= ANSWER_FD; fd++)
		dup2(fd < BINARY_FD ? nothing : moved[fd - BINARY_FD], fd);
	syscall(CLOSE_RANGE, ANSWER_FD + 1, ~0U, 0);
	const char *for_library[] = {PATH_OF(MODULE_FD) "/twin",
				     PATH_OF(BINARY_FD), "-e", chunk, NULL},
		   *const *words = for_library + !launch->is_library,
		   *environment[] = {buffer_text(&launch->libraries), NULL};
	alarm(TIMEOUT_NS / NS_PER_SECOND);
	if (setsid() >= 0 && chdir("/") == 0 && give_up_rights(launch))
		execve(words[0], (char **)words, (char **)environment);
	_exit(1);
}

static bool
receive(int fd, struct vm_description *description)
{
	int64_t deadline = deadline_in(TIMEOUT_NS);
	size_t size = 0;
	for (ssize_t got = 1; got > 0 && size < sizeof(*description);
	     size += MAX(got, 0)) {
		struct pollfd input = {fd, .events = POLLIN};
		while (descriptors_poll(&input, 1, deadline) <= 0 &&
		       clock_ns(CLOCK_MONOTONIC) < deadline)
			continue;
		got = input.revents != 0 ? read(fd, (char *)description + size,
						sizeof(*description) - size)
					 : 0;
	}
	return size == sizeof(*description);
}

static bool
run_twin(struct launch *launch, struct vm_description *description)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;
	launch->inherited[2] = ends[1];
	pid_t twin = fork();
	if (twin == 0)
		become_twin(launch);
	close(ends[1]);
	bool has_answer = twin > 0 && receive(ends[0], description);
	close(ends[0]);
	if (twin > 0 && kill(twin, SIGKILL) == 0)
		waitpid(twin, NULL, 0);
	return has_answer;
}

int
twin_describe(const struct process *process, const struct object *object,
	      struct vm_description *description, struct error *error)
{
	pid_t pid = process->memory.pid;
	const char *path = object->identity.path;
	struct launch launch = {{-1, -1, -1},
				.is_library = object->identity.role ==
					      OBJECT_LIBRARY};
	if (!launch.is_library && !is_interpreter(path))
		return error_set(error, ENOTSUP,
				 "%.200s has LuaJIT built in, and cannot be "
				 "run to probe that",
				 path);
	struct process_status status = process_status(pid);
	if (status.user < 0 || status.group < 0)
		return process_explain(pid, ENOENT, error);
	launch.user = status.user;
	launch.group = status.group;
	buffer_puts(&launch.libraries, "LD_LIBRARY_PATH=");
	bool is_ours_only = is_confined(pid);
	if (!is_ours_only)
		open_mapped(&launch, pid, object);
	else if (is_trusted(path))
		launch.inherited[0] = open(path, O_RDONLY | O_CLOEXEC);
	launch.inherited[1] = open_own_directory();
	bool is_described = launch.inherited[0] >= 0 &&
			    run_twin(&launch, description) &&
			    vm_description_move(description, object);
	close(launch.inherited[0]);
	close(launch.inherited[1]);
	buffer_destroy(&launch.libraries);
	if (is_described)
		return 0;
	return error_set(
		error, ENOTSUP,
		is_ours_only
			? "%.200s runs in a container or a sandbox, and there "
			  "is no copy of it under our /usr or /lib to probe"
			: "%.200s could not be probed in a process of its own",
		path);
}
