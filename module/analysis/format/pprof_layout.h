/* The numbers of pprof's profile.proto, and the names that we agree on. */
#pragma once

/* Field numbers, by message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_TYPE = 14,
	/** Our own: the compiler's report as JSON. Other readers skip it. */
	PROFILE_JIT_REPORT = 7601,
	/** Likewise: the name of a view of memory that Go does not have. */
	PROFILE_VIEW = 7602,
	/** Likewise: a segment's notes as JSON. It is the first field. */
	PROFILE_NOTES = 7603,
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2, LABEL_NUMBER = 3, LABEL_UNIT = 4 };
enum {
	MAPPING_ID = 1,
	MAPPING_END = 3,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	MAPPING_HAS_INLINE_FRAMES = 10,
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4
};
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_SYSTEM_NAME = 3,
	FUNCTION_FILE = 4,
	FUNCTION_FIRST_LINE = 5,
};

enum {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5,
	WIRE_TYPE_BITS = 3
};

/* The labels that are fields of a sample. */
#define LABEL_STATE "vmstate"
#define LABEL_TRACE "trace"
#define LABEL_TIME "elapsed"

/** By enum memory_type. */
static const char *const memory_types[] = {"alloc_objects", "alloc_space",
					   "inuse_objects", "inuse_space"};
