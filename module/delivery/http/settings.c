/* Checks the options of ljprof.serve(). Any thread. */
#include "delivery/http/settings.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/os/file.h"
#include "base/text.h"

enum {
	DEFAULT_PORT = 6060,
	DEFAULT_SOCKET_MODE = 0600,
	MODE_MAX = 0777,
	TOKEN_FILE_MAX = 4 << 10
};

bool
address_parse(const char *host, int port, union address *address)
{
	if (strcasecmp(host, "localhost") == 0)
		host = "127.0.0.1";
	address->v4 = (struct sockaddr_in){.sin_family = AF_INET,
					   .sin_port = htons(port)};
	if (inet_pton(AF_INET, host, &address->v4.sin_addr) == 1)
		return true;
	address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
					    .sin6_port = htons(port)};
	return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
}

bool
address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
	       IN_LOOPBACKNET;
}

static bool
is_given(struct options options, const char *name)
{
	return json_object_get(options.values, name) != NULL;
}

static int
parse_tcp(struct options options, struct settings *settings,
	  struct error *error)
{
	const char *host = "127.0.0.1";
	int64_t port = DEFAULT_PORT;
	if (is_given(options, "socket_mode"))
		return error_set(error, EINVAL,
				 "option 'socket_mode' needs option 'socket'");
	if (option_string(options, "host", &host, error) != 0 ||
	    option_integer(options, "port", 0, UINT16_MAX, &port, error) != 0)
		return -1;
	if (!address_parse(host, (int)port, &settings->address))
		return option_refuse(options, "host", "an IPv4 or IPv6 address",
				     error);
	if (settings->token == NULL && !address_is_loopback(&settings->address))
		return option_refuse(
			options, "host",
			"a loopback address unless a 'token' is given", error);
	return 0;
}

/** Lua has no octal numbers, so the digits may come as a string. */
static int
parse_socket_mode(struct options options, mode_t *mode, struct error *error)
{
	const char *digits = json_string_value(
		json_object_get(options.values, "socket_mode"));
	int64_t value = DEFAULT_SOCKET_MODE;
	bool is_valid;
	if (digits != NULL) {
		value = strtol(digits, NULL, 8);
		is_valid = *digits != '\0' && value <= MODE_MAX &&
			   digits[strspn(digits, "01234567")] == '\0';
	} else {
		is_valid = option_integer(options, "socket_mode", 0, MODE_MAX,
					  &value, error) == 0;
	}
	if (!is_valid)
		return option_refuse(options, "socket_mode",
				     "octal digits in a string, like '0660', "
				     "or a number from 0 to 511",
				     error);
	*mode = value;
	return 0;
}

static int
parse_socket(struct options options, const char *path,
	     struct settings *settings, struct error *error)
{
	struct sockaddr_un *address = &settings->address.local;
	if (is_given(options, "host") || is_given(options, "port"))
		return error_set(error, EINVAL,
				 "option 'socket' excludes 'host' and 'port'");
	if (strlen(path) >= sizeof(address->sun_path))
		return option_refuse(options, "socket",
				     "a path of at most 107 bytes", error);
	address->sun_family = AF_UNIX;
	memcpy(address->sun_path, path, strlen(path) + 1);
	return parse_socket_mode(options, &settings->socket_mode, error);
}

/** Whether it is a string that a header can carry unchanged. */
static bool
is_header_text(const json_t *value)
{
	const unsigned char *text =
		(const unsigned char *)json_string_value(value);
	size_t size = json_string_length(value);
	for (size_t i = 0; i < size; i++) {
		if (text[i] < ' ')
			return false;
	}
	return size > 0 && text[0] != ' ' && text[size - 1] != ' ';
}

/** Without what editors and `echo` put around it. NULL for no memory. */
static json_t *
token_in(const struct buffer *file)
{
	static const char mark[] = "\xef\xbb\xbf", blanks[] = " \t\r\n";
	const char *start = buffer_text(file), *end = start + file->size;
	if (text_starts_with(start, mark))
		start += strlen(mark);
	start += strspn(start, blanks);
	while (end > start && end[-1] != '\0' &&
	       strchr(blanks, end[-1]) != NULL)
		end--;
	return json_stringn_nocheck(start, end - start);
}

/** Sets the option `token` from the file, if one is named. */
static int
read_token_file(struct options options, struct settings *settings,
		struct error *error)
{
	const char *path = NULL;
	if (option_string(options, "token_file", &path, error) != 0)
		return -1;
	if (path == NULL)
		return 0;
	if (is_given(options, "token"))
		return error_set(error, EINVAL,
				 "option 'token_file' excludes 'token'");
	struct buffer file = {0};
	struct error cause;
	int status = file_read(path, TOKEN_FILE_MAX, &file, &cause);
	json_t *token = status == 0 ? token_in(&file) : NULL;
	buffer_destroy(&file);
	if (status != 0)
		return error_set(error, cause.code, "option 'token_file': %s",
				 cause.message);
	if (json_object_set_new(settings->values, "token", token) != 0)
		return error_out_of_memory(error);
	if (!is_header_text(token))
		return error_set(error, EINVAL,
				 "option 'token_file': %s must hold the token "
				 "alone, on one line, in UTF-8",
				 path);
	return 0;
}

static int
parse_token(struct options options, struct settings *settings,
	    struct error *error)
{
	const json_t *token = json_object_get(options.values, "token");
	/* Unlike other errors this one hides the value: it may be logged. */
	if (token != NULL && !is_header_text(token))
		return error_set(error, EINVAL,
				 "option 'token' must be a string that is not "
				 "empty, with no control characters and no "
				 "space at either end");
	settings->token = json_string_value(token);
	return 0;
}

static int
parse_allowed_hosts(struct options options, struct settings *settings,
		    struct error *error)
{
	const json_t *hosts = json_object_get(options.values, "allowed_hosts");
	bool is_valid = hosts == NULL || json_is_array(hosts);
	for (size_t i = 0; i < json_array_size(hosts); i++)
		is_valid &= is_header_text(json_array_get(hosts, i));
	if (!is_valid)
		return option_refuse(options, "allowed_hosts",
				     "a list of host names", error);
	settings->allowed_hosts = hosts;
	return 0;
}

static int
parse_tls(struct options options, struct settings *settings,
	  struct error *error)
{
	static const char *const known[] = {"cert", "key", NULL};
	struct options tls = {.values = json_object_get(options.values, "tls")};
	if (tls.values == NULL)
		return 0;
	if (!is_given(tls, "cert") || !is_given(tls, "key"))
		return option_refuse(options, "tls",
				     "{cert = path, key = path}", error);
	if (options_check_known(tls, known, error) != 0 ||
	    option_string(tls, "cert", &settings->cert_path, error) != 0)
		return -1;
	return option_string(tls, "key", &settings->key_path, error);
}

int
settings_parse(struct options options, struct settings *settings,
	       struct error *error)
{
	static const char *const known[] = {
		"host",          "port",  "socket",     "socket_mode",
		"allowed_hosts", "token", "token_file", "tls",
		"source",        "group", NULL};
	*settings = (struct settings){.values = json_deep_copy(options.values)};
	if (options.values != NULL && settings->values == NULL)
		return error_out_of_memory(error);
	options.values = settings->values;
	const char *path = NULL;
	if (options_check_known(options, known, error) != 0 ||
	    read_token_file(options, settings, error) != 0 ||
	    parse_token(options, settings, error) != 0 ||
	    parse_allowed_hosts(options, settings, error) != 0 ||
	    parse_tls(options, settings, error) != 0 ||
	    option_boolean(options, "source", &settings->shows_source, error) !=
		    0 ||
	    option_string(options, "group", &settings->group_path, error) !=
		    0 ||
	    option_string(options, "socket", &path, error) != 0)
		return -1;
	return path != NULL ? parse_socket(options, path, settings, error)
			    : parse_tcp(options, settings, error);
}

void
settings_destroy(struct settings *settings)
{
	json_decref(settings->values);
	*settings = (struct settings){0};
}
