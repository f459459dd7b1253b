/* A failure as it travels up to Lua or HTTP. Any thread. */
#pragma once

enum { ERROR_MESSAGE_MAX = 1024 };

struct error {
	/** An errno value. */
	int code;
	char message[ERROR_MESSAGE_MAX];
};

/** Fills in the error and returns -1, so that a caller can return it. */
__attribute__((format(printf, 3, 4))) int
error_set(struct error *error, int code, const char *format, ...);

/** Like error_set() for the current errno, whose text is appended. */
__attribute__((format(printf, 2, 3))) int
error_from_errno(struct error *error, const char *format, ...);

int
error_out_of_memory(struct error *error);
