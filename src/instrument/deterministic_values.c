#include "instrument/deterministic_values.h"

#include "sql/sql_text.h"
#include "trace/trace.h"

/* The transactions of setup are one microsecond apart, and those of the sessions follow them. All
 * timestamps are in the first half of one second, and the sessions' first timestamps are in the
 * same millisecond, because a row version based on a coarse clock must tolerate equal values. */
constexpr int CHECK_CLOCK_OFFSET_US = 200000;
constexpr int SEED_COUNT = 1000000000;
constexpr int MAX_SEED_ATTEMPT_COUNT = 3000;

#define CREATE_FUNCTION_PREFIX "CREATE FUNCTION " INTERNAL_SCHEMA "."
#define CLOCK_FUNCTION_BODY(setting, function)                                                     \
    " RETURN coalesce(nullif(pg_catalog.current_setting('" setting                                 \
    "', true), '')::timestamptz, pg_catalog." function "());"
#define CLOCK_FUNCTION_ATTRIBUTES "LANGUAGE sql STABLE PARALLEL SAFE"

/* clang-format off */
static const char CLOCK_FUNCTIONS_SQL[] =
    CREATE_FUNCTION_PREFIX "now() RETURNS timestamptz " CLOCK_FUNCTION_ATTRIBUTES CLOCK_FUNCTION_BODY("pgweave.now", "now")
    CREATE_FUNCTION_PREFIX "transaction_timestamp() RETURNS timestamptz " CLOCK_FUNCTION_ATTRIBUTES " RETURN " INTERNAL_SCHEMA ".now();"
    CREATE_FUNCTION_PREFIX "statement_timestamp() RETURNS timestamptz " CLOCK_FUNCTION_ATTRIBUTES CLOCK_FUNCTION_BODY("pgweave.statement_time", "statement_timestamp")
    CREATE_FUNCTION_PREFIX "current_date() RETURNS date " CLOCK_FUNCTION_ATTRIBUTES " RETURN " INTERNAL_SCHEMA ".now()::date;";

static const char ROUNDED_CLOCK_FUNCTION_SQL[] =
    CREATE_FUNCTION_PREFIX "%s(int = 6) RETURNS %s " CLOCK_FUNCTION_ATTRIBUTES " RETURN pg_catalog.%s(" INTERNAL_SCHEMA ".now()::%s, $1);";

static const char UUID_FUNCTION_SQL[] =
    CREATE_FUNCTION_PREFIX "%s() RETURNS uuid LANGUAGE sql RETURN overlay(overlay("
    "pg_catalog.encode(pg_catalog.substr(pg_catalog.sha256(pg_catalog.float8send(pg_catalog.random())"
    " || pg_catalog.float8send(pg_catalog.random())), 1, 16), 'hex') PLACING '4' FROM 13) PLACING '8' FROM 17)::uuid;";

static const char TEMPLATE_DEFAULTS_QUERY[] = {
#embed "column_defaults.sql" suffix(, )
    0};

/* Finds user-defined functions that shadow a built-in generator, such as a mock clock for tests. */
static const char SHADOWING_FUNCTIONS_QUERY[] =
    "SELECT proname FROM pg_proc p WHERE oid >= 16384 AND pronargs = 0"
    " AND pronamespace::regnamespace::text <> '" INTERNAL_SCHEMA "'"
    " AND proname = ANY (string_to_array('" CLOCK_FUNCTIONS " " UUID_FUNCTIONS "', ' '))"
    " AND prolang NOT IN (12, 13)";
/* clang-format on */

/* Returns the same origin for every worker and every run of setup, so that all of them produce
 * identical rows. */
static int64_t get_clock_origin_us(void) {
    static gsize seconds;
    if (g_once_init_enter(&seconds))
        g_once_init_leave(&seconds, (gsize)(g_get_real_time() / G_USEC_PER_SEC + 1));
    return (int64_t)seconds * G_USEC_PER_SEC;
}

static void append_clock_setting(GString *sql, const char *setting, int64_t offset_us) {
    const int64_t time_us = get_clock_origin_us() + offset_us;
    const time_t seconds = (time_t)(time_us / G_USEC_PER_SEC);
    struct tm parts;
    char text[sizeof "YYYY-MM-DD hh:mm:ss"];
    strftime(text, sizeof text, "%F %T", gmtime_r(&seconds, &parts));
    g_string_append_printf(sql, "SET pgweave.%s = '%s.%06d+00';", setting, text,
                           (int)(time_us % G_USEC_PER_SEC));
}

DeterministicValues *deterministic_values_new(BitSet generators) {
    const DeterministicValues values = {.generators = generators,
                                        .seed_cache = g_hash_table_new(nullptr, nullptr)};
    return g_memdup2(&values, sizeof values);
}

void deterministic_values_free(DeterministicValues *values) {
    g_hash_table_unref(values->seed_cache);
    g_free(values);
}

void deterministic_begin_setup(DeterministicValues *values) {
    values->setup = (typeof(values->setup)){};
}

void deterministic_set_generators(DeterministicValues *values, BitSet generators) {
    values->generators = generators;
}

void deterministic_mark_functions_dropped(DeterministicValues *values) {
    values->has_functions = false;
}

void deterministic_append_clock(const DeterministicValues *values, GString *sql,
                                bool is_statement_clock, int tick) {
    const int64_t setup_end_us =
        values->setup.transaction_count / SESSION_CLOCK_OFFSET_US * SESSION_CLOCK_OFFSET_US;
    append_clock_setting(sql, is_statement_clock ? "statement_time" : "now",
                         setup_end_us + clock_tick_get_offset_us(tick));
}

[[nodiscard]] static bool set_clocks(Connection *connection, int64_t offset_us, GError **error) {
    g_autoptr(GString) sql = g_string_new(nullptr);
    append_clock_setting(sql, "now", offset_us);
    append_clock_setting(sql, "statement_time", offset_us);
    return connection_exec_sql(connection, sql->str, error);
}

bool deterministic_set_check_clock(const DeterministicValues *values, Connection *connection,
                                   GError **error) {
    return !bitset_contains(values->generators, GENERATOR_CLOCKS) || !values->has_functions ||
           set_clocks(connection, values->setup.transaction_count + CHECK_CLOCK_OFFSET_US, error);
}

void deterministic_append_seed(GString *sql, uint32_t seed) {
    g_string_append_printf(sql, "SET seed = 0.%09u;", seed);
}

uint32_t deterministic_derive_seed(uint64_t seed_key) {
    return (uint32_t)(seed_key % (SEED_COUNT - MAX_SEED_ATTEMPT_COUNT - 1)) + 1;
}

bool deterministic_find_seed(DeterministicValues *values, Connection *connection, uint64_t seed_key,
                             double low, double high, uint32_t *seed, GError **error) {
    if ((*seed =
             GPOINTER_TO_UINT(g_hash_table_lookup(values->seed_cache, GSIZE_TO_POINTER(seed_key)))))
        return true;
    const uint32_t first_seed = deterministic_derive_seed(seed_key);
    g_autofree char *query =
        g_strdup_printf("SELECT s FROM generate_series(%u, %u) s WHERE (SELECT (random() * "
                        "1000)::numeric <@ numrange(%d, %d) FROM setseed(s::float8 / %d)) LIMIT 1",
                        first_seed, first_seed + MAX_SEED_ATTEMPT_COUNT, (int)(low * 1000),
                        (int)(high * 1000), SEED_COUNT);
    g_autoptr(Rows) rows = connection_query_rows(connection, query, error);
    *seed = rows && rows->row_count ? (uint32_t)rows_get_integer(rows, 0, 0) : first_seed;
    g_hash_table_insert(values->seed_cache, GSIZE_TO_POINTER(seed_key), GUINT_TO_POINTER(*seed));
    return rows != nullptr;
}

bool deterministic_set_setup_seed(Connection *connection, guint seed_index, GError **error) {
    g_autoptr(GString) sql = g_string_new(nullptr);
    deterministic_append_seed(sql, deterministic_derive_seed(hash_add_integer(0, seed_index)));
    return connection_exec_sql(connection, sql->str, error);
}

bool deterministic_create_functions(DeterministicValues *values, ControlContext control,
                                    GError **error) {
    static const char *const ROUNDED_CLOCKS[][2] = {{"current_timestamp", "timestamptz"},
                                                    {"localtimestamp", "timestamp"},
                                                    {"current_time", "timetz"},
                                                    {"localtime", "time"}};
    if (values->has_functions)
        return true;
    g_autoptr(GString) sql = g_string_new(control_get_trigger_bypass_sql(control));
    g_string_append_printf(sql, "CREATE SCHEMA IF NOT EXISTS " INTERNAL_SCHEMA ";%s",
                           CLOCK_FUNCTIONS_SQL);
    for (size_t i = 0; i < G_N_ELEMENTS(ROUNDED_CLOCKS); i++)
        g_string_append_printf(sql, ROUNDED_CLOCK_FUNCTION_SQL, ROUNDED_CLOCKS[i][0],
                               ROUNDED_CLOCKS[i][1], ROUNDED_CLOCKS[i][1], ROUNDED_CLOCKS[i][1]);
    g_auto(GStrv) names = g_strsplit(UUID_FUNCTIONS, " ", -1);
    for (char **name = names; *name; name++)
        g_string_append_printf(sql, UUID_FUNCTION_SQL, *name);
    g_string_append(sql, GRANT_INTERNAL_SCHEMA);
    values->has_functions = true;
    return connection_exec_sql(control.connection, sql->str, error);
}

char *deterministic_prepare_setup_sql(DeterministicValues *values, ControlContext control,
                                      Connection *connection, const char *sql, GError **error) {
    g_autofree char *redirected_sql = generator_redirect_calls(sql, values->generators);
    values->setup.was_rewritten |= redirected_sql != nullptr;
    values->setup.sql_properties |=
        generator_collect_properties(redirected_sql ? redirected_sql : sql);
    if (redirected_sql && !deterministic_create_functions(values, control, error))
        return nullptr;
    const bool starts_transaction =
        values->setup.was_rewritten &&
        connection_get_transaction_status(connection) == TRANSACTION_IDLE;
    if (starts_transaction && !set_clocks(connection, values->setup.transaction_count++, error))
        return nullptr;
    return redirected_sql ? g_steal_pointer(&redirected_sql) : g_strdup(sql);
}

bool deterministic_redirect_template(DeterministicValues *values, ControlContext control,
                                     GError **error) {
    if (!bitset_contains(values->generators, GENERATOR_UUIDS))
        return true;
    g_autoptr(Rows) defaults =
        connection_query_rows(control.connection, TEMPLATE_DEFAULTS_QUERY, error);
    for (int row = 0; defaults && row < defaults->row_count; row++) {
        g_autofree char *redirected_sql =
            generator_redirect_calls(rows_get_cell(defaults, row, 0), BIT(GENERATOR_UUIDS));
        values->setup.was_rewritten |= redirected_sql != nullptr;
        if (redirected_sql &&
            (!deterministic_create_functions(values, control, error) ||
             !connection_exec_sqlf(control.connection, error, "%s%s",
                                   control_get_trigger_bypass_sql(control), redirected_sql)))
            return false;
    }
    return defaults != nullptr;
}

/* The clock is set once per step execution, so a step must not start more than one transaction or
 * reset the setting. */
static bool needs_real_clock_for_steps(const Spec *spec) {
    EACH (const SessionDef, def, spec->session_defs) {
        g_autoptr(GPtrArray) blocks = session_def_list_blocks(def);
        EACH (const SqlBlock, sql, blocks)
            if (sql_has_multiple_transactions(sql->text) ||
                sql_summary_has_kind(&sql->summary, STATEMENT_RESET))
                return true;
    }
    return false;
}

bool deterministic_select_generators(const DeterministicValues *values, Connection *connection,
                                     const Spec *spec, BitSet sql_properties, BitSet *generators,
                                     GError **error) {
    const BitSet all_properties = sql_properties | values->setup.sql_properties;
    const bool needs_real_clock = bitset_contains(all_properties, SQL_PROPERTY_SYSTEM_CLOCK) ||
                                  bitset_contains(sql_properties, SQL_PROPERTY_SLEEP) ||
                                  bitset_contains(sql_properties, SQL_PROPERTY_INNER_COMMIT) ||
                                  needs_real_clock_for_steps(spec);
    *generators = values->generators;
    *generators &= needs_real_clock ? ~BIT(GENERATOR_CLOCKS) : ~(BitSet)0;
    *generators &= bitset_contains(all_properties, SQL_PROPERTY_SETS_SEED) ? ~BIT(GENERATOR_UUIDS)
                                                                           : ~(BitSet)0;
    /* A query of the catalogs would reveal the redirected defaults and function bodies. */
    *generators = bitset_contains(sql_properties, SQL_PROPERTY_SERVER_STATE) ? 0 : *generators;
    if (!*generators || !(all_properties & (BIT(SQL_PROPERTY_CLOCK) | BIT(SQL_PROPERTY_RANDOM))))
        return true;
    g_autoptr(Rows) shadowing_functions =
        connection_query_rows(connection, SHADOWING_FUNCTIONS_QUERY, error);
    for (int row = 0; shadowing_functions && row < shadowing_functions->row_count; row++)
        *generators &=
            ~BIT(word_list_contains(rows_get_cell(shadowing_functions, row, 0), UUID_FUNCTIONS)
                     ? GENERATOR_UUIDS
                     : GENERATOR_CLOCKS);
    return shadowing_functions != nullptr;
}
