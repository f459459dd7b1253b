/* Makes users' bytes fit to show. Any thread. */
#include "base/text.h"

#include <string.h>

/** The size of the multi-byte character at `bytes`, or 0 if it is invalid. */
static size_t
utf8_sequence_size(const unsigned char *bytes, size_t left)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	size_t size = __builtin_clz(~((unsigned)bytes[0] << 24));
	if (size < 2 || size > 4 || size > left)
		return 0;
	uint32_t code = bytes[0] & (0x7f >> size);
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
	bool is_noncharacter = code == 0xfffe || code == 0xffff;
	if (code < smallest[size] || code > 0x10ffff || is_surrogate ||
	    is_noncharacter)
		return 0;
	return size;
}

void
text_append_clean(struct buffer *out, const char *bytes, size_t size)
{
	for (size_t at = 0; at < size;) {
		const unsigned char *next = (const unsigned char *)bytes + at;
		size_t taken = 0;
		if (*next < 0x80)
			buffer_putc(out,
				    *next < ' ' || *next == 0x7f ? ' ' : *next);
		else if ((taken = utf8_sequence_size(next, size - at)) > 0)
			buffer_append(out, next, taken);
		else
			buffer_puts(out, "\xef\xbf\xbd");
		at += taken > 0 ? taken : 1;
	}
}

void
text_append_json(struct buffer *out, const char *clean_text)
{
	buffer_putc(out, '"');
	while (*clean_text != '\0') {
		size_t plain = strcspn(clean_text, "\"\\<");
		buffer_append(out, clean_text, plain);
		clean_text += plain;
		if (*clean_text != '\0')
			buffer_printf(out, "\\u%04x", *clean_text++);
	}
	buffer_putc(out, '"');
}

bool
text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool
text_ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text), suffix_size = strlen(suffix);
	return size >= suffix_size &&
	       strcmp(text + size - suffix_size, suffix) == 0;
}
