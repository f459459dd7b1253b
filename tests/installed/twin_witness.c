/* Writes down the rights of the twin, when that loads it beside the VM. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void
witness(void)
{
	char line[256];
	FILE *status = fopen("/proc/self/status", "r");
	FILE *note = getenv("IS_TARGET") == NULL ? fopen(NOTE, "w") : NULL;
	while (status != NULL && note != NULL &&
	       fgets(line, sizeof(line), status) != NULL)
		fputs(line, note);
	if (note != NULL)
		fclose(note);
	if (status != NULL)
		fclose(status);
}
