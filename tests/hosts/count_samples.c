/* Prints how many samples a sysprof file has, and whether it is complete. */
#include <stdio.h>

#include "analysis/format/sysprof.h"
#include "base/os/file.h"

int
main(int argc, char **argv)
{
	struct buffer file = {0};
	struct profile profile;
	struct error error = {.message = "usage: count_samples FILE"};
	profile_create(&profile);
	bool is_read =
		argc == 2 && file_read(argv[1], SIZE_MAX, &file, &error) == 0 &&
		sysprof_read(file.data, file.size, NULL, &profile, &error) == 0;
	if (is_read)
		printf("{\"samples\": %llu, \"isComplete\": %s}\n",
		       (unsigned long long)profile.report.samples,
		       profile.report.warning_count == 0 ? "true" : "false");
	else
		fprintf(stderr, "%s\n", error.message);
	profile_destroy(&profile);
	buffer_destroy(&file);
	return !is_read;
}
