/*
 * Any line program gives sorted rows and whole paths, or is called damaged. The
 * input serves as .debug_line and as both sections of strings.
 */
#include "fuzz.h"
#include "session/symbols/line_table.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor section = {data, size, false};
	struct line_source source = {section, section, section, 0,
				     size % 2 == 0 ? "/build" : NULL};
	struct line_table table = {0};
	REQUIRE(line_table_read(&table, &source, true));
	REQUIRE(table.damage == NULL || table.row_count == 0);
	for (uint32_t i = 0; i < table.row_count; i++) {
		const struct line_row *row = &table.rows[i];
		REQUIRE(i == 0 || row[-1].address <= row->address);
		const struct line_row *found =
			line_table_row(&table, row->address);
		REQUIRE(found != NULL ? found->address == row->address
				      : row->line == 0);
		REQUIRE(strlen(line_table_file(&table, row->file)) <=
			table.paths.size);
	}
	line_table_destroy(&table);
	return 0;
}
