/* Creates the temporary instance and the test databases in the same way as pg_regress. */
#include "isolationtester/regress.h"

#include "base/source_file.h"
#include "sql/sql_text.h"

static const char DEFAULT_SERVER_CONFIG[] =
    "fsync = off\nlog_autovacuum_min_duration = 0\nlog_checkpoints = on\nlog_line_prefix = '%m "
    "%b[%p] %q%a '\n"
    "log_lock_waits = on\nlog_temp_files = 128kB\nmax_prepared_transactions = 2\n";

static const char *const DATABASE_SETTINGS[][2] = {
    {"lc_messages", "C"}, {"lc_monetary", "C"},    {"lc_numeric", "C"},
    {"lc_time", "C"},     {"bytea_output", "hex"}, {"timezone_abbreviations", "Default"},
};

PrivateServer *regress_start_instance(const RegressOptions *options, int worker_index,
                                      GError **error) {
    g_autoptr(GString) configuration = g_string_new(DEFAULT_SERVER_CONFIG);
    EACH (const char, path, options->temp_configs) {
        g_autoptr(SourceFile) file = source_file_read_utf8(path, error);
        if (!file)
            return nullptr;
        g_string_append_printf(configuration, "%s\n", file->text);
    }
    if (options->debug)
        g_string_append(configuration, "log_min_messages = debug5\n");
    g_autofree char *log_path =
        worker_index ? g_strdup_printf("%s/log/postmaster-%d.log", options->output_directory,
                                       worker_index + 1)
                     : g_strdup_printf("%s/log/postmaster.log", options->output_directory);
    remove(log_path);
    const char *extra_options = g_getenv("PG_TEST_INITDB_EXTRA_OPTS");
    g_auto(GStrv) extra_arguments = nullptr;
    if (extra_options && extra_options[strspn(extra_options, " ")] &&
        !g_shell_parse_argv(extra_options, nullptr, &extra_arguments, nullptr)) {
        error_set(error, ERROR_INPUT, "PG_TEST_INITDB_EXTRA_OPTS has a quote that is not closed");
        return nullptr;
    }
    const PrivateServerConfig server_config = {.cluster = {options->bindir, g_get_user_name(),
                                                           options->no_locale ? "C" : nullptr,
                                                           nullptr, false, extra_arguments},
                                               .port = options->port,
                                               .log_path = log_path,
                                               .configuration = configuration->str};
    PrivateServer *server = nullptr;
    g_autoptr(Connection) connection =
        private_server_create_instances(&server_config, &server, 1, error) &&
                private_server_start_postmaster(server, &server_config, error)
            ? private_server_wait_for_connection(server, "postgres", error)
            : nullptr;
    if (!connection)
        g_clear_pointer(&server, private_server_free);
    return server;
}

static char *quote_text(void (*append)(GString *sql, const char *text), const char *text) {
    GString *sql = g_string_new(nullptr);
    append(sql, text);
    return g_string_free(sql, FALSE);
}

/* Drops `database` only if it has the settings that pg_regress and pgweave give a test database.
 * pg_regress drops any database of that name, so a mistyped --dbname could destroy real data. */
[[nodiscard]] static bool drop_test_database(Connection *admin, const char *database,
                                             GError **error) {
    g_autofree char *literal = quote_text(sql_append_literal, database);
    g_autofree char *name = quote_text(sql_append_identifier, database);
    g_autofree char *query =
        g_strdup_printf("SELECT EXISTS (SELECT FROM pg_db_role_setting WHERE setdatabase = d.oid "
                        "AND setrole = 0 AND setconfig @> "
                        "'{lc_monetary=C,lc_numeric=C,lc_time=C,bytea_output=hex,timezone_"
                        "abbreviations=Default}') FROM pg_database d WHERE datname = %s",
                        literal);
    g_autoptr(Rows) rows = connection_query_rows(admin, query, error);
    if (rows && rows->row_count && !rows_get_boolean(rows, 0, 0))
        return error_set(
            error, ERROR_INPUT,
            "database %s exists and was not made by a test driver, so it is not dropped; drop it "
            "yourself, pass --use-existing, or choose another --dbname",
            name);
    return rows && connection_exec_sqlf(admin, error, "DROP DATABASE IF EXISTS %s", name);
}

[[nodiscard]] static bool create_database(const RegressOptions *options, Connection *admin,
                                          ConnectionParams connection_params, const char *database,
                                          GError **error) {
    g_autofree char *name = quote_text(sql_append_identifier, database);
    g_autofree char *encoding =
        quote_text(sql_append_literal, options->encoding ? options->encoding : "");
    if (!drop_test_database(admin, database, error) ||
        !connection_exec_sqlf(admin, error, "CREATE DATABASE %s TEMPLATE template0%s%s%s%s", name,
                              options->encoding ? " ENCODING " : "",
                              options->encoding ? encoding : "",
                              options->no_locale ? " LOCALE 'C'" : "",
                              options->no_locale && PQserverVersion(admin->libpq) >= 170000
                                  ? " LOCALE_PROVIDER builtin"
                                  : ""))
        return false;
    /* Apply the settings in reverse order, because only a superuser may set the first one,
     * lc_messages. */
    for (size_t i = G_N_ELEMENTS(DATABASE_SETTINGS); i-- > 0;)
        if (!connection_exec_sqlf(admin, error, "ALTER DATABASE %s SET %s TO '%s'", name,
                                  DATABASE_SETTINGS[i][0], DATABASE_SETTINGS[i][1]))
            return false;
    connection_params.database = database;
    g_autoptr(Connection) database_connection =
        options->extensions->len ? connection_new(&connection_params, error) : nullptr;
    EACH (const char, extension, options->extensions) {
        g_autofree char *extension_name = quote_text(sql_append_identifier, extension);
        if (!database_connection ||
            !connection_exec_sqlf(database_connection, error, "CREATE EXTENSION IF NOT EXISTS %s",
                                  extension_name))
            return false;
    }
    return true;
}

/* Creates `role` and grants it access to the test databases. Unlike pg_regress, keeps an existing
 * role. */
[[nodiscard]] static bool create_role(const RegressOptions *options, Connection *admin,
                                      const char *role, GError **error) {
    g_autofree char *name = quote_text(sql_append_identifier, role);
    g_autofree char *literal = quote_text(sql_append_literal, role);
    g_autofree char *query = g_strdup_printf("SELECT FROM pg_roles WHERE rolname = %s", literal);
    g_autoptr(Rows) rows = connection_query_rows(admin, query, error);
    if (!rows || (!rows->row_count &&
                  !connection_exec_sqlf(admin, error, "CREATE ROLE %s WITH LOGIN", name)))
        return false;
    EACH (const char, database, options->databases) {
        g_autofree char *database_name = quote_text(sql_append_identifier, database);
        if (!connection_exec_sqlf(admin, error, "GRANT ALL ON DATABASE %s TO %s", database_name,
                                  name))
            return false;
    }
    return true;
}

bool regress_prepare_databases(const RegressOptions *options, const PrivateServer *server,
                               GError **error) {
    if (options->use_existing)
        return true;
    const ConnectionParams connection_params = server
                                                   ? private_server_get_params(server, "postgres")
                                                   : (ConnectionParams){.database = "postgres"};
    g_autoptr(Connection) admin = connection_new(&connection_params, error);
    if (!admin)
        return false;
    EACH (const char, database, options->databases)
        if (!create_database(options, admin, connection_params, database, error))
            return false;
    EACH (const char, role, options->roles)
        if (!create_role(options, admin, role, error))
            return false;
    return true;
}
