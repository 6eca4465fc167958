#include "pg/dsn.h"

#include <libpq-fe.h>

static bool is_uri(const char *dsn) {
    return g_str_has_prefix(dsn, "postgresql://") || g_str_has_prefix(dsn, "postgres://");
}

static bool is_database_name(const char *dsn) {
    return !strchr(dsn, '=') && !strstr(dsn, "://") && !strchr(dsn, '@');
}

/* Returns true if the password in `uri` has an unescaped @ or /. libpq would parse part of that
 * password as the host or port, and print that part in an error. */
static bool has_unescaped_password(const char *uri) {
    const char *authority = strstr(uri, "://") + 3;
    const char *last_at = strrchr(authority, '@');
    const char *first_delimiter = authority + strcspn(authority, "@/");
    const char *query = strchr(authority, '?');
    const bool is_in_parameter =
        last_at && query && query < last_at && memchr(query, '=', (size_t)(last_at - query));
    return last_at && last_at != first_delimiter && !is_in_parameter;
}

bool dsn_check_syntax(const char *dsn, GError **error) {
    if (is_database_name(dsn))
        return true;
    /* libpq's error message is discarded because that message quotes `dsn`. */
    PQconninfoOption *options = PQconninfoParse(dsn, nullptr);
    const bool is_parsed = options != nullptr;
    PQconninfoFree(options);
    if (is_uri(dsn) && (!is_parsed || has_unescaped_password(dsn)))
        return error_set(error, ERROR_INPUT,
                         "the connection URI is not valid; in a password write @ as %%40, / as "
                         "%%2F and %% as %%25");
    return is_parsed ||
           error_set(error, ERROR_INPUT,
                     "the connection string is neither a postgresql:// URI nor libpq's "
                     "keyword=value pairs");
}

char *dsn_strip_password(const char *dsn) {
    PQconninfoOption *options = is_database_name(dsn) ? nullptr : PQconninfoParse(dsn, nullptr);
    GString *stripped_dsn = g_string_new(is_database_name(dsn) ? dsn : "");
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (!option->val || *option->dispchar == '*' || g_str_has_prefix(option->keyword, "scram_"))
            continue;
        g_autoptr(GString) value = g_string_new(option->val);
        g_string_replace(value, "\\", "\\\\", 0);
        g_string_replace(value, "'", "\\'", 0);
        const char *quote = !value->len || strpbrk(value->str, " \t\\") ? "'" : "";
        g_string_append_printf(stripped_dsn, "%s%s=%s%s%s", stripped_dsn->len ? " " : "",
                               option->keyword, quote, value->str, quote);
    }
    PQconninfoFree(options);
    return g_string_free(stripped_dsn, FALSE);
}
