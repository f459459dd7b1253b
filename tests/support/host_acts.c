/* What hosts do to their process, and Lua cannot. Loaded by the Lua tests. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <lauxlib.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, SPIN_ROUNDS = 200000 };

__attribute__((noinline)) void
acts_spin(void)
{
	static volatile unsigned noise;
	for (int i = 0; i < SPIN_ROUNDS; i++)
		noise = noise * 31 + 7;
}

/* Its rules put the caller's frame at an address that is not mapped. */
__asm__(".text\n.globl acts_spin_astray\n.type acts_spin_astray, @function\n"
	"acts_spin_astray: .cfi_startproc\n"
	"push %rbp\n"
	"mov %rsp, %rbp\nadd $0x10000000, %rbp\n.cfi_def_cfa %rbp, 16\n"
	"call acts_spin@PLT\npop %rbp\n.cfi_def_cfa %rsp, 8\nret\n"
	".cfi_endproc\n.size acts_spin_astray, . - acts_spin_astray\n");

/** Takes a sample under a name that needs the demangler. */
void
acts_mangled(void) __asm__("_Z12acts_mangledv");

void
acts_mangled(void)
{
	raise(SIGPROF);
}

/** Loads a copy of this library, runs it and unloads it, with a backtrace. */
int
acts_load_and_trace(const char *path)
{
	void *library = dlopen(path, RTLD_NOW), *frames[16];
	if (library == NULL)
		return 0;
	((void (*)(void))dlsym(library, "acts_spin"))();
	return backtrace(frames, 16) > 1 && dlclose(library) == 0;
}

static pthread_t loader;
static atomic_bool is_loading;

static void *
keep_loading(void *path)
{
	while (acts_load_and_trace(path)) {
		if (!is_loading)
			return path;
	}
	return NULL;
}

int
acts_start_loader(const char *path)
{
	is_loading = true;
	return pthread_create(&loader, NULL, keep_loading, (void *)path) == 0;
}

int
acts_stop_loader(void)
{
	void *result = NULL;
	is_loading = false;
	pthread_join(loader, &result);
	return result != NULL;
}

void
acts_block(int signo, int is_blocked)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signo);
	pthread_sigmask(is_blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

atomic_int acts_signals_on_main_thread;

static void
count_signal(int signo)
{
	(void)signo;
	acts_signals_on_main_thread += gettid() == getpid();
}

void
acts_count_signal(int signo)
{
	sigaction(signo, &(struct sigaction){.sa_handler = count_signal}, NULL);
}

/** Returns, so that the fault comes again and ends the process. */
static void
report_crash(int signo, siginfo_t *info, void *context)
{
	(void)signo;
	(void)context;
	const char *text = info->si_code == SEGV_MAPERR && info->si_addr == NULL
				   ? "the host saw a null pointer\n"
				   : "the host saw a stray fault\n";
	if (write(STDOUT_FILENO, text, strlen(text)) < 0)
		_exit(1);
}

void
acts_catch_crashes(void)
{
	struct sigaction action = {.sa_sigaction = report_crash,
				   .sa_flags = SA_SIGINFO | SA_RESETHAND};
	sigaction(SIGSEGV, &action, NULL);
}

/** An overflow hits the guard below it. */
static stack_t
guarded_stack(size_t size)
{
	enum { GUARD = 16 * PAGE };
	char *base = mmap(NULL, GUARD + size, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mprotect(base + GUARD, size, PROT_READ | PROT_WRITE) != 0)
		abort();
	return (stack_t){.ss_sp = base + GUARD, .ss_size = size};
}

/** `room` is what is left for a handler beside the kernel's frame. */
int
acts_set_signal_stack(size_t room)
{
	/* The kernel refuses less, even where its frame is smaller. */
	enum { KERNEL_MIN = 2048 };
	size_t size = sysconf(_SC_MINSIGSTKSZ) + room;
	stack_t stack = guarded_stack(size > KERNEL_MIN ? size : KERNEL_MIN);
	return sigaltstack(&stack, NULL);
}

static void
run_as_fiber(void (*body)(void), size_t size)
{
	ucontext_t caller, fiber;
	getcontext(&fiber);
	fiber.uc_stack = guarded_stack(size);
	fiber.uc_link = &caller;
	makecontext(&fiber, body, 0);
	swapcontext(&caller, &fiber);
}

enum { SMALL_FIBER = 16 << 10, LEFT_FREE = 256 };

static void
spin_at_the_brim(void)
{
	volatile char *filling = alloca(SMALL_FIBER - LEFT_FREE);
	filling[0] = 1;
	for (int i = 0; i < 200; i++)
		acts_spin();
}

void
acts_fill_small_fiber(void)
{
	/* The loader needs far more stack to bind the call. */
	acts_spin();
	run_as_fiber(spin_at_the_brim, SMALL_FIBER);
}

/** Stops a system call whose third argument passes a test against `value`. */
static int
refuse(unsigned call, unsigned test, unsigned value, unsigned action)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {sizeof(rules) / sizeof(rules[0]), rules};
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

/** Refuses mprotect(PROT_EXEC), as systemd's MemoryDenyWriteExecute does. */
int
acts_forbid_executable_memory(void)
{
	return refuse(SYS_mprotect, BPF_JSET, PROT_EXEC,
		      SECCOMP_RET_ERRNO | EPERM);
}

/** What mlockall() does to this thread's madvise(), without the privilege. */
int
acts_keep_pages(void)
{
	return refuse(SYS_madvise, BPF_JEQ, MADV_DONTNEED,
		      SECCOMP_RET_ERRNO | EINVAL);
}

/** As systemd's SystemCallFilter does, with or without an error number. */
int
acts_forbid_perf(int kills)
{
	return refuse(SYS_perf_event_open, BPF_JGE, 0,
		      kills ? SECCOMP_RET_KILL_PROCESS
			    : SECCOMP_RET_ERRNO | EPERM);
}

/** In small pages, which make a fork slow. */
int
acts_touch_memory(size_t size)
{
	char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED)
		return 0;
	madvise(bytes, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += PAGE)
		bytes[at] = 1;
	return 1;
}

/** As when malloc's heap has grown up to the low memory that LuaJIT takes. */
int
acts_block_heap_growth(void)
{
	char *end = (char *)sbrk(0) + PAGE - 1;
	end -= (uintptr_t)end % PAGE;
	return mmap(end, PAGE, PROT_NONE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
		    0) == end ||
	       errno == EEXIST;
}

static lua_State *fiber_vm;
static int fiber_status;

static void
call_lua(void)
{
	fiber_status = lua_pcall(fiber_vm, 0, 0, 0);
}

/** call_on_fiber(stack size, function) */
static int
call_on_fiber(lua_State *L)
{
	fiber_vm = L;
	run_as_fiber(call_lua, lua_tointeger(L, 1));
	return fiber_status != 0 ? lua_error(L) : 0;
}

int
luaopen_host_acts(lua_State *L)
{
	lua_pushcfunction(L, call_on_fiber);
	return 1;
}
