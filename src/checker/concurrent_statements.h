/* Detects races between statements that one request sends concurrently. Such statements run in one
 * order only, which is sufficient unless they conflict with each other. */
#pragma once

#include "spec/spec.h"
#include "trace/trace.h"

/* Returns a message that names a statement of `trace` with such a race, or nullptr if there is
 * none. The caller frees the message. */
char *concurrent_statements_find_race(const Spec *spec, const Trace *trace);
