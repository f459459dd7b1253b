/* Formats failures. Any thread. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int
error_set(struct error *error, int code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	error->code = code;
	return -1;
}

int
error_from_errno(struct error *error, const char *format, ...)
{
	int code = errno;
	/* Shorter than the message, so that the cause always fits. */
	char subject[ERROR_MESSAGE_MAX - 128];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(subject, sizeof(subject), format, arguments);
	va_end(arguments);
	return error_set(error, code, "%s: %s", subject, strerror(code));
}

int
error_out_of_memory(struct error *error)
{
	return error_set(error, ENOMEM, "out of memory");
}
