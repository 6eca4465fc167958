#include "pg/session_defaults.h"

#include "sql/sql_text.h"

/* clang-format off */

/* A list value must not be quoted as one literal, so the query copies it with FROM CURRENT.
 * The query omits settings that only protect or monitor the template itself. */
static const char TEMPLATE_SETTINGS_QUERY[] =
    "SELECT name, value, CASE WHEN is_list THEN format('SELECT set_config(%%L, %%L, true);', name, value) ELSE '' END"
    " || format('ALTER %%s DATABASE %s SET %%I %%s', CASE WHEN setrole <> 0 THEN 'ROLE SESSION_USER IN' END, name,"
    "  CASE WHEN is_list THEN 'FROM CURRENT' ELSE format('TO %%L', value) END)"
    " FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) setting,"
    " split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value,"
    " LATERAL (SELECT name ~ '^(search_path|temp_tablespaces|.*_preload_libraries)$') list(is_list)"
    " WHERE datname = %s AND (setrole = 0 OR pg_get_userbyid(setrole) = session_user)"
    " AND name !~ '^(log_|track_|pgaudit[.]|auto_explain[.]|default_transaction_read_only)' ORDER BY setrole";

/* clang-format on */

GPtrArray *session_defaults_new(void) {
    return g_ptr_array_new_with_free_func(g_free);
}

void session_defaults_add_setting(GPtrArray *defaults, const char *name, const char *value) {
    g_ptr_array_add(defaults, g_strdup(name));
    g_ptr_array_add(defaults, g_strdup(value));
}

const char *session_defaults_get_value(const GPtrArray *defaults, const char *name,
                                       const char *fallback) {
    for (guint i = 0; i < defaults->len; i += 2)
        fallback = g_str_equal(defaults->pdata[i], name) ? defaults->pdata[i + 1] : fallback;
    return fallback;
}

void session_defaults_append_options(const GPtrArray *defaults, GString *options) {
    for (guint i = 0; i < defaults->len; i += 2) {
        g_string_append_printf(options, " -c %s=", (const char *)defaults->pdata[i]);
        for (const char *value = defaults->pdata[i + 1]; *value; value++)
            g_string_append_printf(options, "%s%c", g_ascii_isalnum(*value) ? "" : "\\", *value);
    }
}

static char *format_setting_commands(const GPtrArray *defaults, const char *prefix,
                                     bool should_remove) {
    GString *sql = g_string_new(nullptr);
    for (guint i = 0; i < defaults->len; i += 2) {
        g_string_append_printf(sql, "%s%s ", prefix, should_remove ? "RESET" : "SET");
        sql_append_identifier(sql, defaults->pdata[i]);
        if (!should_remove) {
            g_string_append(sql, " = ");
            sql_append_literal(sql, defaults->pdata[i + 1]);
        }
        g_string_append_c(sql, ';');
    }
    return g_string_free(sql, FALSE);
}

char *session_defaults_format_sql(const GPtrArray *defaults) {
    return format_setting_commands(defaults, "", false);
}

bool session_defaults_store_for_role(const GPtrArray *defaults, Connection *admin,
                                     const char *database, bool should_remove, GError **error) {
    g_autofree char *prefix = g_strdup_printf("ALTER ROLE SESSION_USER IN DATABASE %s ", database);
    g_autofree char *sql = format_setting_commands(defaults, prefix, should_remove);
    return !defaults->len || connection_exec_sql(admin, sql, error);
}

bool session_defaults_copy_from_template(Connection *admin, const char *template,
                                         const char *database, GPtrArray *unstored_defaults,
                                         GError **error) {
    g_autoptr(GString) name = g_string_new(nullptr);
    sql_append_literal(name, template);
    g_autofree char *query = g_strdup_printf(TEMPLATE_SETTINGS_QUERY, database, name->str);
    g_autoptr(Rows) settings = connection_query_rows(admin, query, error);
    for (int row = 0; settings && row < settings->row_count; row++)
        if (!connection_exec_sql(admin, rows_get_cell(settings, row, 2), nullptr))
            session_defaults_add_setting(unstored_defaults, rows_get_cell(settings, row, 0),
                                         rows_get_cell(settings, row, 1));
    return settings != nullptr;
}

void session_defaults_disable_timeouts(GPtrArray *defaults, const Connection *server) {
    constexpr int MIN_TRANSACTION_TIMEOUT_VERSION = 170000;
    const char *const names[] = {"statement_timeout", "lock_timeout", "idle_session_timeout",
                                 "idle_in_transaction_session_timeout"};
    if (PQserverVersion(server->libpq) >= MIN_TRANSACTION_TIMEOUT_VERSION)
        session_defaults_add_setting(defaults, "transaction_timeout", "0");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        session_defaults_add_setting(defaults, names[i], "0");
}
