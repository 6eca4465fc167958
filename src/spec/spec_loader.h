/* Parses spec files into Specs, which the caller owns. Errors are ERROR_INPUT and include the
 * source position. The module has no state. */
#pragma once

#include "spec/spec.h"

/* Each function returns one Spec per combination of `for` values, in an array that owns the Specs.
 * Unless `schedule` is nullptr, it is parsed as a permutation into each Spec.schedule. */
[[nodiscard]] GPtrArray *spec_load_file(const char *path, const char *schedule, GError **error);
[[nodiscard]] GPtrArray *spec_parse_source(const SourceFile *source, const char *schedule,
                                           GError **error);

/* Parses `source` in isolationtester's dialect, and reports errors with isolationtester's
 * messages. */
[[nodiscard]] Spec *spec_parse_classic(const SourceFile *source, GError **error);

/* Returns the comment at the start of `text`, without its # characters. The caller frees the
 * string. */
char *spec_extract_header_comment(const char *text);
