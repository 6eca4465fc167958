/* Describes the differences between two versions of a table's rows, by key and by differing
 * column. */
#pragma once

#include "base/reply.h"

/* Returns descriptions such as "product id = 1: stock 4, but serially 3", in an array that owns
 * them. Returns nullptr if `key_columns` is empty or does not match the rows, if there are too many
 * rows to match, or if no row differs. */
GPtrArray *format_row_differences(const char *table, BitSet key_columns, const Rows *observed,
                                  const Rows *serial);
