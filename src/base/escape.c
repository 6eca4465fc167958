#include "base/escape.h"

static char *escape_unprintable_except(const char *text, const char *allowed_characters) {
    GString *out = g_string_sized_new(strlen(text));
    while (*text) {
        const gunichar c = g_utf8_get_char_validated(text, -1);
        if (!g_unichar_validate(c)) {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        const bool is_joiner = c == 0x200C || c == 0x200D;
        const bool is_printable =
            c < 0x80 ? g_ascii_isprint(*text) || strchr(allowed_characters, *text)
                     : is_joiner || (g_unichar_isprint(c) && c != 0x2028 && c != 0x2029);
        /* The GitHub Actions runner interprets "##[" anywhere in a line as a command. */
        if (is_printable && !(c == '[' && g_str_has_suffix(out->str + MAX(out->len, 2) - 2, "##")))
            g_string_append_unichar(out, c);
        else if (c == '\n' || c == '\t' || c == '\r')
            g_string_append(out, c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\r");
        else
            g_string_append_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
        text = g_utf8_next_char(text);
    }
    return g_string_free(out, FALSE);
}

char *escape_unprintable(const char *text) {
    return escape_unprintable_except(text, "");
}

char *escape_unprintable_multiline(const char *text) {
    return escape_unprintable_except(text, "\n\t");
}

void markup_append_text(GString *out, const char *text) {
    g_autofree char *printable = escape_unprintable_multiline(text);
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    g_string_append(out, escaped);
}

void markup_append_printf(GString *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *cursor = format; *cursor; cursor++) {
        if (*cursor != '%')
            g_string_append_c(out, *cursor);
        else if (*++cursor == 's')
            markup_append_text(out, va_arg(arguments, const char *));
        else
            g_string_append_printf(out, "%d", va_arg(arguments, int));
    }
    va_end(arguments);
}

char *escape_shell_argument(const char *text) {
    if (*text && strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=./,:@") == strlen(text))
        return g_strdup(text);
    return g_shell_quote(text);
}

static int get_character_width(gunichar c) {
    return c < 0x80 ? 1 : g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

int text_get_width(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += get_character_width(g_utf8_get_char(text));
    return width;
}

GPtrArray *text_wrap_lines(const char *text, int width) {
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    do {
        const char *end = text, *last_space = nullptr;
        for (int line_width = 0;
             *end &&
             ((line_width += get_character_width(g_utf8_get_char(end))) <= width || end == text);
             end = g_utf8_next_char(end))
            last_space = *end == ' ' && end > text ? end : last_space;
        if (*end && *end != ' ' && last_space)
            end = last_space;
        g_ptr_array_add(lines, g_strndup(text, (size_t)(end - text)));
        text = end + strspn(end, " ");
    } while (*text);
    return lines;
}
