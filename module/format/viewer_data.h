/* A profile as the JSON that the viewer in web/ reads. Any thread. */
#pragma once

#include "profile/profile.h"

/**
 * Appends the report and the profile's tables, an array for each column;
 * web/profile.js describes them. The text is safe inside a <script> element.
 * When memory runs out, `out` is marked failed.
 */
void
viewer_data_write(const struct profile *profile, struct buffer *out);
