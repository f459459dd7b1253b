/* Whatever a connection's input holds, a name is its own part of it or none. */
#include "fuzz.h"
#include "reading/hosts/tarantool.h"
#include "reading/hosts/tarantool_layout.h"

enum { CODE = 0x400000, TYPE_CALL = 10, LEAD = 64 };

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	uintptr_t sync = input_number(&input, 1),
		  body = input_number(&input, 1),
		  name = input_number(&input, 1);
	if (body >= input.left)
		return 0;
	uint8_t *bytes = calloc(1, LEAD + input.left);
	REQUIRE(bytes != NULL);
	memcpy(bytes + LEAD, input.next, input.left);
	uintptr_t start = (uintptr_t)bytes + LEAD;
	uintptr_t message[32] = {0,           CODE,         CODE,
				 0,           TYPE_CALL,    0,
				 sync,        start + body, input.left - body,
				 start + name};
	/* A trigger that has run, and a caller that holds its message. */
	uintptr_t stack[8] = {0, 0, CODE,
			      (uintptr_t)message, [7] = (uintptr_t)message};
	stack[0] = stack[1] = (uintptr_t)stack;
	tarantool_layout = (struct tarantool_layout){.code_start = CODE,
						     .code_end = CODE + 1};
	struct outermost outermost = {
		.walked_from = (uintptr_t)stack,
		.root = (uintptr_t)(stack + lengthof(stack))};
	struct host_facts facts = {0};
	tarantool_request_describe(&(struct vm){.mode = PEEK_BY_SYSCALL},
				   &outermost, &facts);
	REQUIRE(facts.request != 0);
	size_t length = strnlen(facts.place, sizeof(facts.place));
	REQUIRE(length < sizeof(facts.place));
	REQUIRE(memmem(input.next + body, input.left - body, facts.place,
		       length) != NULL);
	free(bytes);
	return 0;
}
