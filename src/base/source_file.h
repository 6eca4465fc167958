/* The text of a spec file, positions in that text, and errors that cite a position. A SourceFile
 * owns its strings, and a SourcePosition borrows its SourceFile. All errors are ERROR_INPUT. */
#pragma once

#include "base/base.h"

#include <stdio.h>

constexpr int MAX_SPEC_BYTES = 16 * 1024 * 1024;

typedef struct {
    char *path;
    char *text;
    size_t length;
} SourceFile;

typedef struct {
    const SourceFile *source;
    const char *pointer;
} SourcePosition;

SourceFile *source_file_new(const char *path, const char *text);
/* Reads `stream` without any conversion. Fails if the content is binary or exceeds MAX_SPEC_BYTES.
 * `path` is the name to use in messages. */
[[nodiscard]] SourceFile *source_file_read_bytes(const char *path, FILE *stream, GError **error);
/* Reads a UTF-8 file, removes its byte-order mark, and converts CRLF and CR to LF. */
[[nodiscard]] SourceFile *source_file_read_utf8(const char *path, GError **error);
void source_file_free(SourceFile *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceFile, source_file_free)

/* Fails with the cause if `prefix`, the first `length` bytes of the file `path`, is not text. */
[[nodiscard]] bool source_file_check_not_binary(const char *path, const char *prefix, size_t length,
                                                GError **error);
/* Returns the length of the UTF-8 byte-order mark at the start of `text`, or 0. */
size_t source_file_get_bom_length(const char *text);

/* Resolves `path` relative to the directory of `source`. The caller frees the result. */
char *source_file_resolve_path(const SourceFile *source, const char *path);

/* Returns the 1-based line number of `position`. */
int source_position_get_line(SourcePosition position);

/* Sets an ERROR_INPUT whose message is "file:line:column: cause", followed by the source line and a
 * caret under `position`. Returns false. */
bool source_position_set_error(GError **error, SourcePosition position, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
