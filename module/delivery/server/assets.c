/* Looks up the embedded files of the viewer. Any thread. */
#include "delivery/server/assets.h"

#include <string.h>

const struct asset *
asset_find(const char *path)
{
	for (const struct asset *asset = assets; asset->path != NULL; asset++) {
		if (strcmp(asset->path, path) == 0)
			return asset;
	}
	return NULL;
}
