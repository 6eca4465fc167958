/* Describes, as text, how a result set of the observed run differs from that of a serial run. */
#pragma once

#include "serializability/checked_trace.h"
#include "serializability/result_sets.h"

/* Returns a new difference, to be added to the `differences` of a SerialComparison, which frees
 * it. */
ResultDifference *result_difference_new(const ComparedResultSet *result_set);

/* Returns the qualified name of `column`, such as "audit.at" or "at in step load". The caller frees
 * the string. */
char *result_difference_format_column(const ComparedResultSet *result_set, int column);
