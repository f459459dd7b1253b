/* Names a file that we do not read by its first bytes. Any thread. */
#include "analysis/format/read.h"

#include <string.h>

#include "base/util.h"

enum { SEARCHED_BYTES = 4096 };

#define BYTES(literal) literal, sizeof(literal) - 1
#define LEGACY                                                                 \
	"a profile in pprof's legacy format, which `pprof -proto` converts"
#define PERF_SCRIPT                                                            \
	"the output of `perf script`, which stackcollapse-perf.pl folds"

/** The first that fits counts. */
static const struct signature {
	const char *start;
	size_t start_size;
	/** Somewhere near the start. */
	const char *text;
	const char *name;
} signatures[] = {
	{BYTES("{"), "speedscope.app", "a speedscope file"},
	{BYTES("{\"report\":"), "", "the JSON of ljprof's viewer"},
	{BYTES("{"), "\"traceEvents\"", "a Chrome trace"},
	{BYTES("["), "\"ph\"", "a Chrome trace"},
	{BYTES("{"), "\"callFrame\"", "a profile of V8"},
	{BYTES("{"), "\":", "JSON"},
	{BYTES("["), "\":", "JSON"},
	{BYTES("<"), "<html", "an HTML page, which a browser opens"},
	{BYTES("<"), "<svg", "an SVG picture, which a browser opens"},
	{BYTES("<?xml"), "", "XML"},
	{BYTES("PERFILE2"), "", "a recording of Linux perf"},
	{BYTES("# ========"), "", PERF_SCRIPT},
	{BYTES("DTiJ"), "", "a jitdump file for Linux perf"},
	{BYTES("FLR\0"), "", "a Java Flight Recorder file"},
	{BYTES("# callgrind format"), "", "a callgrind file"},
	{BYTES("version: 1"), "\nevents:", "a callgrind file"},
	{BYTES("heap profile:"), "", LEGACY},
	{BYTES("--- "), " ---\n", LEGACY},
	{BYTES("--- contention:"), "", LEGACY},
	{BYTES("--- mutex:"), "", LEGACY},
	{BYTES(""), " profile: total ", LEGACY},
	{BYTES("\0\0\0\0\0\0\0\0\3\0\0\0"), "", LEGACY},
	{BYTES("\0\0\0\0\3\0\0\0"), "", LEGACY},
	{BYTES("PK\3\4"), "", "a zip archive, to be unpacked first"},
	{BYTES("\x28\xb5\x2f\xfd"), "", "a zstd file, to be unpacked first"},
	{BYTES("\xfd"
	       "7zXZ"),
	 "", "an xz file, to be unpacked first"},
	{BYTES("BZh"), "1AY&SY", "a bzip2 file, to be unpacked first"},
	{BYTES("\x04\x22\x4d\x18"), "", "an lz4 file, to be unpacked first"},
	{BYTES("\xff\xfe\0\0"), "", "text in UTF-32, to be saved as UTF-8"},
	{BYTES("\0\0\xfe\xff"), "", "text in UTF-32, to be saved as UTF-8"},
	{BYTES("\x7f"
	       "ELF"),
	 "", "an ELF file"},
	{BYTES("\x89PNG"), "", "a PNG picture"},
	{BYTES(""), ": \n\t", PERF_SCRIPT},
};

const char *
other_format_name(const char *bytes, size_t size)
{
	size = MIN(size, SEARCHED_BYTES);
	for (; size > 0 && (*bytes == '\n' || *bytes == '\r' || *bytes == ' ');
	     size--)
		bytes++;
	for (size_t i = 0; i < lengthof(signatures); i++) {
		const struct signature *is = &signatures[i];
		if (size >= is->start_size &&
		    memcmp(bytes, is->start, is->start_size) == 0 &&
		    memmem(bytes, size, is->text, strlen(is->text)) != NULL)
			return is->name;
	}
	return NULL;
}
