/* Draws a flame graph in SVG, with no script, for a ticket. Any thread. */
#include "analysis/format/format.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/format/name_tree.h"
#include "base/clock.h"
#include "base/sort.h"
#include "base/util.h"

/*
 * In pixels. Places are worked out in tenths, and never printed as floats,
 * which would follow the host's locale.
 */
enum {
	WIDTH = 1200,
	MARGIN = 10,
	HEADER = 54,
	ROW = 17,
	LETTER = 7,
	TENTHS = 10,
	NARROWEST = 3
};

enum colour {
	COLOUR_COMPILED = FUNCTION_MARKER + 1,
	COLOUR_GC,
	COLOUR_COMPILER,
	COLOUR_COUNT
};

static const struct {
	const char *fill, *meaning;
} colours[COLOUR_COUNT] = {
	[FUNCTION_LUA] = {"#fbcd8b", "Lua"},
	[FUNCTION_BUILTIN] = {"#a3dbbd", "Built-in"},
	[FUNCTION_NATIVE] = {"#b7cff0", "C"},
	[FUNCTION_MARKER] = {"#dcdfe6", "Other"},
	[COLOUR_COMPILED] = {"#f4955a", "Compiled"},
	[COLOUR_GC] = {"#e29cc6", "GC"},
	[COLOUR_COMPILER] = {"#ab9df0", "JIT compiler"},
};

/** A path that is wide enough to see. The root is path 0. */
struct box {
	uint32_t path, caller, depth;
	const char *name;
	/** Where it begins, and where its next callee will. */
	uint64_t start, next_start;
};

struct drawing {
	/** Its counts are made to include the callees'. */
	struct name_tree tree;
	/** By path. */
	struct table boxes;
	uint32_t depth;
	/** What the counts are of. */
	const char *unit;
	struct buffer *out;
};

/** Callers come before their callees, and those in order of their names. */
static int
compare_boxes(const void *left, const void *right)
{
	const struct box *a = left, *b = right;
	if (a->caller != b->caller)
		return a->caller < b->caller ? -1 : 1;
	return strcmp(a->name, b->name);
}

/** The part of `whole` that a count is of the profile. */
static unsigned
scaled(const struct drawing *drawing, uint64_t count, unsigned whole)
{
	return (unsigned)__builtin_lround(
		(double)count / (double)MAX(drawing->tree.counts[0], 1) *
		whole);
}

static unsigned
box_width(const struct drawing *drawing, uint32_t id)
{
	return scaled(drawing, drawing->tree.counts[id],
		      (WIDTH - 2 * MARGIN) * TENTHS);
}

static bool
find_boxes(struct drawing *drawing)
{
	struct name_tree *tree = &drawing->tree;
	for (uint32_t id = tree->paths.count; id > 0; id--)
		tree->counts[path_at(tree, id)->caller] += tree->counts[id];
	for (uint32_t id = 1; id <= tree->paths.count; id++) {
		if (box_width(drawing, id) < NARROWEST)
			continue;
		uint32_t row = table_intern(&drawing->boxes, &id);
		if (row == 0)
			return false;
		struct box *box = table_row(&drawing->boxes, row);
		box->caller = path_at(tree, id)->caller;
		box->name =
			profile_string(&tree->names, path_at(tree, id)->name);
	}
	return true;
}

static void
lay_out(struct drawing *drawing)
{
	struct table *boxes = &drawing->boxes;
	sort(boxes->rows, boxes->count, boxes->row_size, compare_boxes);
	table_reindex(boxes);
	struct box root = {0};
	for (uint32_t row = 1; row <= boxes->count; row++) {
		struct box *box = table_row(boxes, row);
		struct box *caller =
			box->caller != 0
				? table_row(boxes,
					    table_find(boxes, &box->caller))
				: &root;
		box->start = box->next_start = caller->next_start;
		box->depth = caller->depth + 1;
		caller->next_start += drawing->tree.counts[box->path];
		drawing->depth = MAX(drawing->depth, box->depth);
	}
}

/** Appends at most `letters` characters, and marks a cut. */
static void
put_text(struct buffer *out, const char *text, size_t letters)
{
	for (; *text != '\0'; text++) {
		if ((*text & 0xc0) != 0x80 && letters-- == 0) {
			buffer_puts(out, "\xe2\x80\xa6");
			return;
		}
		if (strchr("<>&\"'", *text) != NULL)
			buffer_printf(out, "&#%d;", *text);
		else
			buffer_putc(out, *text);
	}
}

static const char *
box_fill(const struct name_tree *tree, const struct box *box)
{
	int colour = (int)tree->facts[path_at(tree, box->path)->name].kind;
	for (int state = VM_GC; state < VM_STATE_COUNT; state++) {
		if (strcmp(box->name, vm_state_frame(state)) != 0)
			continue;
		colour = state == VM_GC ? COLOUR_GC : COLOUR_COMPILER;
		colour = state == VM_TRACE ? COLOUR_COMPILED : colour;
	}
	return colours[colour].fill;
}

static void
draw_box(const struct drawing *drawing, const struct box *box)
{
	struct buffer *out = drawing->out;
	uint64_t total = drawing->tree.counts[box->path];
	unsigned width = box_width(drawing, box->path),
		 share = scaled(drawing, total, 100 * TENTHS);
	unsigned x = MARGIN * TENTHS +
		     scaled(drawing, box->start, (WIDTH - 2 * MARGIN) * TENTHS);
	unsigned y = HEADER + (drawing->depth - box->depth) * ROW;
	buffer_puts(out, "<g><title>");
	put_text(out, box->name, SIZE_MAX);
	buffer_printf(out, ": %" PRIu64 " ", total);
	put_text(out, drawing->unit, SIZE_MAX);
	buffer_printf(out,
		      ", %u.%u%%</title><rect x=\"%u.%u\" "
		      "y=\"%u\" width=\"%u.%u\" "
		      "height=\"%d\" fill=\"%s\" stroke=\"#fff\" "
		      "stroke-width=\".5\"/>",
		      share / TENTHS, share % TENTHS, x / TENTHS, x % TENTHS, y,
		      width / TENTHS, width % TENTHS, ROW,
		      box_fill(&drawing->tree, box));
	unsigned letters = width / TENTHS / LETTER;
	if (letters > 4) {
		buffer_printf(out, "<text x=\"%u\" y=\"%u\">", x / TENTHS + 4,
			      y + ROW - 5);
		put_text(out, box->name, letters - 2);
		buffer_puts(out, "</text>");
	}
	buffer_puts(out, "</g>\n");
}

static void
draw_header(const struct drawing *drawing, const struct report *report)
{
	struct buffer *out = drawing->out;
	unsigned height = HEADER + drawing->depth * ROW + MARGIN;
	buffer_printf(out,
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" "
		      "height=\"%u\" viewBox=\"0 0 %d %u\" "
		      "font-family=\"monospace\" font-size=\"11.5\" "
		      "fill=\"#1c2026\">\n"
		      "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		      "<text x=\"%d\" y=\"22\" font-size=\"14\" "
		      "font-weight=\"bold\">ljprof: %" PRIu64 " ",
		      WIDTH, height, WIDTH, height, MARGIN,
		      drawing->tree.counts[0]);
	put_text(out, drawing->unit, SIZE_MAX);
	if (report_measure(report)->is_memory) {
		buffer_printf(out, " %s", report_measure(report)->name);
	} else if (!report_is_foreign(report)) {
		buffer_printf(out, " of %" PRId64 " \xc2\xb5s",
			      report->interval_ns / 1000);
	} else if (strcmp(report->unit, "count") != 0) {
		buffer_puts(out, " of ");
		put_text(out, report->type, SIZE_MAX);
	}
	buffer_printf(out, ", over %" PRId64 " ms</text>\n",
		      report->duration_ns / NS_PER_MS);
	size_t x = MARGIN;
	for (int i = 0; i < COLOUR_COUNT; i++) {
		buffer_printf(
			out,
			"<rect x=\"%zu\" y=\"33\" width=\"10\" height=\"10\" "
			"fill=\"%s\"/><text x=\"%zu\" y=\"42\">%s</text>\n",
			x, colours[i].fill, x + 14, colours[i].meaning);
		x += (strlen(colours[i].meaning) + 4) * LETTER;
	}
}

static const char *
unit_of_counts(const struct report *report)
{
	if (!report_is_foreign(report))
		return report_measure(report)->unit;
	return strcmp(report->unit, "count") == 0 ? report->type : report->unit;
}

void
svg_write(const struct profile *profile, struct buffer *out)
{
	struct drawing drawing = {.boxes = TABLE_OF(uint32_t, struct box),
				  .out = out,
				  .unit = unit_of_counts(&profile->report)};
	if (name_tree_create(&drawing.tree, profile) && find_boxes(&drawing)) {
		lay_out(&drawing);
		draw_header(&drawing, &profile->report);
		for (uint32_t row = 1; row <= drawing.boxes.count; row++)
			draw_box(&drawing, table_row(&drawing.boxes, row));
		buffer_puts(out, "</svg>\n");
	} else {
		out->failed = true;
	}
	table_clear(&drawing.boxes);
	name_tree_destroy(&drawing.tree);
}
