/* The viewer of web/ and a profile, in one file for offline use. Any thread. */
#pragma once

#include "profile/profile.h"

/** The viewer with its body left open, as a string. The build writes it. */
extern const unsigned char html_page_head[];

void
html_write(const struct profile *profile, struct buffer *out);
