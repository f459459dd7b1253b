/* Follows every reference from the roots. In a copy of the process. */
#pragma once

#include "sources/retained/search.h"

/** Leaves each live object in the search's paths. */
void
references_follow(struct search *search);
