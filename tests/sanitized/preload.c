/*
 * Preloaded into a host beside a sanitizer, and initialized before every other
 * library, which starts the sanitizer too. Left to start in the first malloc(),
 * which p11-kit makes under glibc's locale lock, it breaks that lock, and
 * Tarantool hangs at exit.
 */
#include <string.h>

/** Programs that the host runs get no sanitizer. `environ` is not set yet. */
__attribute__((constructor)) static void
forget_preload(int argc, char **argv, char **environment)
{
	(void)argc, (void)argv;
	static const char name[] = "LD_PRELOAD=";
	for (char **entry = environment; *entry != NULL; entry++) {
		if (strncmp(*entry, name, strlen(name)) == 0)
			(*entry)[strlen(name)] = '\0';
	}
}
