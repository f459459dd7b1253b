/* Folded text, `outer;inner count` a line. Any thread. */
#pragma once

#include "profile/profile.h"

void
folded_write(const struct profile *profile, struct buffer *out);

/** Appends a name with each `;`, which would split it, turned into `,`. */
void
folded_append_name(struct buffer *out, const char *name);
