/* What the two halves of the pprof reader share. Any thread. */
#pragma once

#include "analysis/format/protobuf.h"
#include "analysis/profile/profile.h"

/** A string, function or location of the file, by its id there. */
struct entry {
	uint64_t id;
	/** The profile's string or function, or the first of the lines. */
	uint32_t value;
	uint32_t line_count;
};

struct reader {
	struct cursor file;
	struct profile *profile;
	struct table strings, functions, locations;
	/** Arrays of struct profile_frame, and of one sample's locations. */
	struct buffer lines, path;
	/** Which of a sample's values is read, and how much is one count. */
	uint64_t column, unit;
	uint64_t call_count;
	/** The first thing found wrong, or NULL. */
	const char *fault;
	/** The file is valid, and `fault` says why we cannot show it. */
	bool is_sound;
};

static inline void
reader_fail(struct reader *reader, const char *fault)
{
	if (reader->fault == NULL)
		reader->fault = fault;
}

static inline struct entry
find_entry(struct reader *reader, const struct table *table, uint64_t id)
{
	uint32_t row = table_find(table, &id);
	if (row != 0)
		return *(const struct entry *)table_row(table, row);
	reader_fail(
		reader,
		"it refers to a string, function or location that it lacks");
	return (struct entry){0};
}

static inline uint32_t
string_field(struct reader *reader, struct cursor message, uint64_t number)
{
	return find_entry(reader, &reader->strings,
			  protobuf_integer(message, number))
		.value;
}

static inline const char *
text_field(struct reader *reader, struct cursor message, uint64_t number)
{
	return profile_string(reader->profile,
			      string_field(reader, message, number));
}

/** Sets what the profile measures, and which value of a sample holds that. */
void
pprof_read_types(struct reader *reader);
