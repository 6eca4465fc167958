/* Redirects calls of the built-in clock and UUID functions to deterministic replacements in
 * INTERNAL_SCHEMA. */
#pragma once

#include "base/base.h"

typedef enum : uint8_t { GENERATOR_CLOCKS, GENERATOR_UUIDS } GeneratorKind;

/* Redirects the calls in `text` whose GeneratorKind is in `generators`, including those in function
 * bodies and DO blocks. Returns nullptr if `text` needs no change. The caller frees the result. */
char *generator_redirect_calls(const char *text, BitSet generators);

/* Returns the SqlProperty set for the clocks and random generators that `code` uses, including any
 * code in its string literals. A call that is not redirected adds SQL_PROPERTY_SYSTEM_CLOCK or
 * SQL_PROPERTY_UNSEEDED_RANDOM. */
BitSet generator_collect_properties(const char *code);
