/* Transaction isolation levels and their names. All returned strings are static. */
#pragma once

#include "base/base.h"

/* The levels are ordered from the weakest to the strictest. */
typedef enum : uint8_t {
    ISOLATION_LEVEL_READ_UNCOMMITTED,
    ISOLATION_LEVEL_READ_COMMITTED,
    ISOLATION_LEVEL_REPEATABLE_READ,
    ISOLATION_LEVEL_SERIALIZABLE,
    ISOLATION_LEVEL_COUNT
} IsolationLevel;

/* These functions return names such as "rr", "repeatable read" and "Repeatable Read". */
const char *isolation_level_get_short_name(IsolationLevel level);
const char *isolation_level_get_sql_name(IsolationLevel level);
const char *isolation_level_get_title(IsolationLevel level);
/* Returns true if all statements of a transaction at `level` use its first snapshot. */
static inline bool isolation_level_has_fixed_snapshot(IsolationLevel level) {
    return level == ISOLATION_LEVEL_REPEATABLE_READ || level == ISOLATION_LEVEL_SERIALIZABLE;
}

/* Returns the set of levels that `name` denotes ("rr", "Repeatable Read", "all"), or 0 if `name` is
 * unknown. */
BitSet isolation_level_parse_set(const char *name);
