/* Escapes untrusted text for each kind of output, and measures and wraps text for a terminal. The
 * caller frees each returned string or array. */
#pragma once

#include "base/base.h"

/* Returns `text` as one line of valid UTF-8 that no terminal, parser or CI runner interprets.
 * Control characters, invisible characters and invalid bytes become escape sequences, such as \n,
 * \x1b and \u202e. */
char *escape_unprintable(const char *text);
/* Like escape_unprintable(), but keeps newlines and tabs. */
char *escape_unprintable_multiline(const char *text);

/* Appends `text`, escaped for XML or HTML content and attribute values. Keeps newlines. */
void markup_append_text(GString *out, const char *text);
/* Like g_string_append_printf(), but supports only %d and %s, and escapes each %s argument with
 * markup_append_text(). */
void markup_append_printf(GString *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Returns `text` as one POSIX shell word, quoted only if necessary. */
char *escape_shell_argument(const char *text);

/* Returns the width of `text` in terminal columns. `text` must be printable. */
int text_get_width(const char *text);
/* Splits printable `text` into lines of at most `width` columns, at spaces where possible. */
GPtrArray *text_wrap_lines(const char *text, int width);
