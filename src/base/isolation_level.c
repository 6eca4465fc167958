#include "base/isolation_level.h"

static const struct {
    const char *short_name, *sql_name, *title;
} ISOLATION_LEVEL_NAMES[ISOLATION_LEVEL_COUNT] = {
    {"ru", "read uncommitted", "Read Uncommitted"},
    {"rc", "read committed", "Read Committed"},
    {"rr", "repeatable read", "Repeatable Read"},
    {"ser", "serializable", "Serializable"},
};

const char *isolation_level_get_short_name(IsolationLevel level) {
    return ISOLATION_LEVEL_NAMES[level].short_name;
}

const char *isolation_level_get_sql_name(IsolationLevel level) {
    return ISOLATION_LEVEL_NAMES[level].sql_name;
}

const char *isolation_level_get_title(IsolationLevel level) {
    return ISOLATION_LEVEL_NAMES[level].title;
}

BitSet isolation_level_parse_set(const char *name) {
    g_autofree char *normalized_name =
        g_strstrip(g_strdelimit(g_ascii_strdown(name, -1), "_-", ' '));
    for (IsolationLevel level = 0; level < ISOLATION_LEVEL_COUNT; level++)
        if (g_str_equal(normalized_name, ISOLATION_LEVEL_NAMES[level].short_name) ||
            g_str_equal(normalized_name, ISOLATION_LEVEL_NAMES[level].sql_name))
            return BIT(level);
    return g_str_equal(normalized_name, "all")
               ? BIT(ISOLATION_LEVEL_READ_COMMITTED) | BIT(ISOLATION_LEVEL_REPEATABLE_READ) |
                     BIT(ISOLATION_LEVEL_SERIALIZABLE)
               : 0;
}
