/* A profile for the viewer in web/. Any thread. */
#pragma once

#include "analysis/profile/profile.h"

/** The viewer with its body left open, as a string. The build writes it. */
extern const unsigned char html_page_head[];

/**
 * The report and the profile's tables as JSON, an array for each column;
 * web/profile.js describes them. The text is safe inside a <script> element.
 */
void
viewer_data_write(const struct profile *profile, struct buffer *out);

/** The page and that JSON, in one file for offline use. */
void
html_write(const struct profile *profile, struct buffer *out);
