#include "base/source_file.h"

#include <errno.h>

/* The maximum number of bytes that an excerpt shows on each side of the error position. */
constexpr int MAX_EXCERPT_CONTEXT_LENGTH = 100;

SourceFile *source_file_new(const char *path, const char *text) {
    SourceFile *source = g_new(SourceFile, 1);
    *source = (SourceFile){g_strdup(path), g_strdup(text), strlen(text)};
    return source;
}

void source_file_free(SourceFile *source) {
    g_free(source->path);
    g_free(source->text);
    g_free(source);
}

bool source_file_check_not_binary(const char *path, const char *prefix, size_t length,
                                  GError **error) {
    const char *nul_byte = memchr(prefix, '\0', length);
    const bool has_utf16_bom =
        length >= 2 && (!memcmp(prefix, "\xFF\xFE", 2) || !memcmp(prefix, "\xFE\xFF", 2));
    if (has_utf16_bom || (nul_byte && nul_byte < prefix + 2))
        return error_set(error, ERROR_INPUT,
                         "%s:1:1: the file is UTF-16 or not text; save it as UTF-8", path);
    if (length >= 5 && !memcmp(prefix, "PGDMP", 5))
        return error_set(
            error, ERROR_INPUT,
            "%s:1:1: this is a custom-format dump; make a plain one with pg_restore -f", path);
    return !nul_byte ||
           error_set(error, ERROR_INPUT, "%s: the file holds a zero byte, so it is not text", path);
}

size_t source_file_get_bom_length(const char *text) {
    return strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

SourceFile *source_file_read_bytes(const char *path, FILE *stream, GError **error) {
    g_autoptr(GString) text = g_string_new(nullptr);
    char chunk[BUFSIZ];
    while (text->len <= MAX_SPEC_BYTES && !feof(stream) && !ferror(stream)) {
        const size_t read_length = fread(chunk, 1, sizeof chunk, stream);
        g_string_append_len(text, chunk, (gssize)read_length);
    }
    if (ferror(stream))
        error_set(error, ERROR_INPUT, "cannot read %s: %s", path, g_strerror(errno));
    else if (text->len > MAX_SPEC_BYTES)
        error_set(
            error, ERROR_INPUT,
            "%s:1:1: the file is larger than the limit of 16 MiB; load data with `setup from`",
            path);
    else if (source_file_check_not_binary(path, text->str, text->len, error))
        return source_file_new(path, text->str);
    return nullptr;
}

static void normalize_line_endings(SourceFile *source) {
    char *out = source->text;
    for (const char *in = out + source_file_get_bom_length(out); *in; in++)
        if (*in != '\r')
            *out++ = *in;
        else if (in[1] != '\n')
            *out++ = '\n';
    *out = '\0';
    source->length = (size_t)(out - source->text);
}

SourceFile *source_file_read_utf8(const char *path, GError **error) {
    FILE *stream = fopen(path, "rbe");
    if (!stream) {
        error_set(error, ERROR_INPUT, "cannot read %s: %s", path, g_strerror(errno));
        return nullptr;
    }
    g_autoptr(SourceFile) source = source_file_read_bytes(path, stream, error);
    fclose(stream);
    if (!source)
        return nullptr;
    normalize_line_endings(source);
    const char *invalid;
    if (g_utf8_validate(source->text, -1, &invalid))
        return g_steal_pointer(&source);
    source_position_set_error(error, (SourcePosition){source, invalid},
                              "byte 0x%02X is not UTF-8; save the file as UTF-8",
                              (unsigned char)*invalid);
    return nullptr;
}

char *source_file_resolve_path(const SourceFile *source, const char *path) {
    g_autofree char *directory = g_path_get_dirname(source->path);
    return g_path_is_absolute(path) || g_str_equal(directory, ".")
               ? g_strdup(path)
               : g_build_filename(directory, path, nullptr);
}

int source_position_get_line(SourcePosition position) {
    int line = 1;
    for (const char *cursor = position.source->text; cursor < position.pointer; cursor++)
        line += *cursor == '\n';
    return line;
}

static void append_excerpt(GString *out, const char *line, const char *cursor) {
    const char *excerpt_start =
        cursor - line > MAX_EXCERPT_CONTEXT_LENGTH ? cursor - MAX_EXCERPT_CONTEXT_LENGTH : line;
    const size_t remaining_length = strcspn(cursor, "\n");
    g_autofree char *left = g_utf8_make_valid(excerpt_start, cursor - excerpt_start);
    g_autofree char *right =
        g_utf8_make_valid(cursor, (gssize)MIN(remaining_length, MAX_EXCERPT_CONTEXT_LENGTH));
    g_string_append_printf(out, "\n    %s%s\n    ", g_strdelimit(left, "\t", ' '), right);
    for (const char *character = left; *character; character = g_utf8_next_char(character))
        g_string_append(out, g_unichar_iswide(g_utf8_get_char(character)) ? "  " : " ");
    g_string_append_c(out, '^');
}

bool source_position_set_error(GError **error, SourcePosition position, const char *format, ...) {
    const char *line = position.pointer;
    while (line > position.source->text && line[-1] != '\n')
        line--;
    g_autoptr(GString) message = g_string_new(nullptr);
    g_string_printf(message, "%s:%d:%ld: ", position.source->path,
                    source_position_get_line(position),
                    g_utf8_strlen(line, position.pointer - line) + 1);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(message, format, arguments);
    va_end(arguments);
    append_excerpt(message, line, position.pointer);
    error_set(error, ERROR_INPUT, "%s", message->str);
    return error_set_location(error, position.source->path, source_position_get_line(position));
}
