/* Detects collisions between identifiers that an application generates. An identifier that occurs
 * twice has normally been copied, so its occurrences show which session read which write. However,
 * two requests can also compute the same identifier from the clock. */
#pragma once

#include "serializability/value_token.h"
#include "trace/trace.h"

/* Returns true if `token` is not a time and is too long to recur by chance. */
bool value_token_is_identifier(const ValueToken *token);

/* Returns the set of value_token_hash() values of the identifiers that several sessions used
 * without having read them. The caller unrefs the set. */
GHashTable *find_colliding_identifiers(const Trace *trace);
