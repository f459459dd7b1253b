/* Writes the viewer with a profile inside it. Any thread. */
#include "format/html.h"

#include "format/viewer_data.h"

void
html_write(const struct profile *profile, struct buffer *out)
{
	buffer_puts(out, (const char *)html_page_head);
	buffer_puts(out, "<script id=\"embedded\" type=\"application/json\">");
	viewer_data_write(profile, out);
	buffer_puts(out, "</script>\n</body>\n</html>\n");
}
