/*
 * Runs a fuzz target without libFuzzer, on a corpus that has one input on each
 * line, in hexadecimal.
 */
#include "fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
replay(const char *line)
{
	size_t digits = strspn(line, "0123456789ABCDEFabcdef");
	REQUIRE(digits > 0 && digits % 2 == 0 && line[digits] == '\n');
	/* With no room to spare, so that a read past the end is seen. */
	size_t size = digits / 2;
	uint8_t *data = malloc(size);
	REQUIRE(data != NULL);
	for (size_t i = 0; i < size; i++) {
		const char pair[] = {line[2 * i], line[2 * i + 1], '\0'};
		data[i] = strtoul(pair, NULL, 16);
	}
	LLVMFuzzerTestOneInput(data, size);
	free(data);
}

int
main(int argc, char **argv)
{
	REQUIRE(argc == 2);
	FILE *corpus = fopen(argv[1], "r");
	REQUIRE(corpus != NULL);
	char *line = NULL;
	size_t capacity = 0, number = 0;
	while (getline(&line, &capacity, corpus) > 0) {
		/* After a crash, the last of these names the input. */
		fprintf(stderr, "line %zu\n", ++number);
		replay(line);
	}
	REQUIRE(number > 0);
	free(line);
	fclose(corpus);
	return 0;
}
