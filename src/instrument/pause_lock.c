#include "instrument/pause_lock.h"

#include "instrument/rewrite.h"

#define IS_LOCK_FREE_SQL(key)                                                                      \
    "(pg_catalog.pg_try_advisory_lock_shared(" key                                                 \
    ", pg_catalog.pg_backend_pid()) AND pg_catalog.pg_advisory_unlock_shared(" key                 \
    ", pg_catalog.pg_backend_pid()))"
#define CREATE_FUNCTION_PREFIX "CREATE FUNCTION " INTERNAL_SCHEMA "."

/* Each pause function returns false or its argument. The planner inlines the SQL functions, so they
 * cost almost nothing in a session whose pauses are disabled. An INFO message reaches the client
 * regardless of client_min_messages. */
/* clang-format off */
static const char PAUSE_FUNCTIONS_SQL[] =
    "CREATE SCHEMA IF NOT EXISTS " INTERNAL_SCHEMA ";"
    CREATE_FUNCTION_PREFIX "watched() RETURNS bool LANGUAGE sql RETURN NOT " IS_LOCK_FREE_SQL(PAUSE_LOCK_ENABLE_KEY) ";"
    CREATE_FUNCTION_PREFIX "report(point int, detail text) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN"
        " RAISE INFO USING ERRCODE = '" PAUSE_REPORT_SQLSTATE "', MESSAGE = point, DETAIL = detail;"
        " RETURN false; END $$;"
    CREATE_FUNCTION_PREFIX "stop(point int, detail text) RETURNS bool LANGUAGE plpgsql SET lock_timeout = 0 AS $$"
        " DECLARE lock_key int := CASE WHEN " IS_LOCK_FREE_SQL(PAUSE_LOCK_FIRST_KEY) " THEN " PAUSE_LOCK_SECOND_KEY " ELSE " PAUSE_LOCK_FIRST_KEY " END;"
        " BEGIN RAISE INFO USING ERRCODE = '" PAUSE_REPORT_SQLSTATE "', MESSAGE = point, DETAIL = detail;"
        " RETURN pg_catalog.pg_advisory_lock_shared(lock_key, pg_catalog.pg_backend_pid()) IS NULL"
        " OR NOT pg_catalog.pg_advisory_unlock_shared(lock_key, pg_catalog.pg_backend_pid()); END $$;"
    CREATE_FUNCTION_PREFIX "pause(point int) RETURNS bool LANGUAGE sql"
        " RETURN " INTERNAL_SCHEMA ".watched() AND " INTERNAL_SCHEMA ".stop(point, '');"
    CREATE_FUNCTION_PREFIX "never() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';"
    CREATE_FUNCTION_PREFIX "locked(point int, locked record) RETURNS bool LANGUAGE plpgsql COST 1 AS $$ BEGIN"
        " RETURN " INTERNAL_SCHEMA ".watched() AND " INTERNAL_SCHEMA ".stop(point,"
        " pg_catalog.left(pg_catalog.row_to_json(locked)::text, 2000)); END $$;";

/* These functions remove pgweave's insertions from the source text that the server returns. */
static const char SOURCE_TEXT_FUNCTIONS_SQL[] =
    CREATE_FUNCTION_PREFIX "as_written(text) RETURNS text LANGUAGE sql IMMUTABLE"
        " RETURN regexp_replace($1, $r$" INSERTION_PATTERN "$r$, '', 'g');"
    CREATE_FUNCTION_PREFIX "current_query() RETURNS text LANGUAGE sql"
        " RETURN " INTERNAL_SCHEMA ".as_written(pg_catalog.current_query());"
    CREATE_FUNCTION_PREFIX "pg_get_functiondef(oid) RETURNS text LANGUAGE sql STABLE"
        " RETURN " INTERNAL_SCHEMA ".as_written(pg_catalog.pg_get_functiondef($1));";

/* The text of dynamic SQL is unknown until it runs, so the server itself must find advisory lock
 * calls outside quotes, and queries that lock rows. */
static const char DYNAMIC_SQL_FUNCTION_FORMAT[] =
    CREATE_FUNCTION_PREFIX "dynamic(point int, command text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN"
    " IF command IS NULL OR NOT " INTERNAL_SCHEMA ".watched() OR " INTERNAL_SCHEMA ".stop(point, command)"
    "  OR command !~* $r$^\\s*(select|with|insert|update|delete)\\y$r$ THEN RETURN command; END IF;"
    " command := pg_catalog.regexp_replace(command, $r$(?<![.\"])\\m(?:pg_catalog\\.)?"
        "(pg_(?:try_)?advisory(?:_xact)?_lock(?:_shared)?\\s*\\()(?=[^']*(?:'[^']*'[^']*)*\\Z)$r$,"
        " $r$" INTERNAL_SCHEMA ".\\1$r$, 'gi');"
    " IF command !~* $r$^\\s*select\\y[^;]*\\yfor\\s+(no\\s+key\\s+|key\\s+)?(update|share)\\y[^;()]*;?\\s*\\Z$r$"
    "  THEN RETURN command; END IF;"
    " RETURN 'SELECT * FROM (' || pg_catalog.rtrim(command, E'; \\n\\r\\t') || E'\\n) pgweave_row"
        " WHERE (SELECT " INTERNAL_SCHEMA ".pause(%d)) IS NOT NULL"
        " AND " INTERNAL_SCHEMA ".locked(%d, pgweave_row) IS NOT NULL'; END $$;";
/* clang-format on */

static void append_advisory_functions(GString *script) {
    g_auto(GStrv) names = g_strsplit(ADVISORY_LOCK_FUNCTIONS, " ", -1);
    for (char **name = names; *name; name++)
        for (int key_count = 1; key_count <= 2; key_count++)
            g_string_append_printf(
                script,
                CREATE_FUNCTION_PREFIX
                "%s(%s) RETURNS %s LANGUAGE plpgsql STRICT COST 1 AS $$ BEGIN IF " INTERNAL_SCHEMA
                ".pause(%d) THEN END IF; %s pg_catalog.%s(%s); END $$;",
                *name, key_count == 1 ? "bigint" : "int, int",
                strstr(*name, "try") ? "bool" : "void", ADVISORY_LOCK_PAUSE_POINT_ID,
                strstr(*name, "try") ? "RETURN" : "PERFORM", *name,
                key_count == 1 ? "$1" : "$1, $2");
}

static void append_catalog_views(GString *script) {
    for (const FilteredCatalog *catalog = FILTERED_CATALOGS; catalog->name; catalog++)
        g_string_append_printf(
            script,
            "DO $$ BEGIN EXECUTE (SELECT format($v$CREATE VIEW " INTERNAL_SCHEMA
            ".%s AS SELECT %%s FROM %s.%s WHERE %s$v$, string_agg(format(CASE WHEN attname IN "
            "('prosrc', 'routine_definition') THEN '" INTERNAL_SCHEMA
            ".as_written(%%1$I) AS %%1$I' ELSE '%%I' END, attname), ',' ORDER BY attnum)) FROM "
            "pg_attribute WHERE attrelid = '%s.%s'::regclass AND attnum > 0); END $$;",
            catalog->name, catalog->schema, catalog->name, catalog->condition, catalog->schema,
            catalog->name);
    g_string_append(script, "GRANT SELECT ON ALL TABLES IN SCHEMA " INTERNAL_SCHEMA " TO PUBLIC;");
}

void pause_lock_append_functions(GString *script, BitSet sql_properties) {
    const bool can_run_any_sql = bitset_contains(sql_properties, SQL_PROPERTY_DYNAMIC_SQL) ||
                                 bitset_contains(sql_properties, SQL_PROPERTY_DEFINES_FUNCTION);
    g_string_append(script, PAUSE_FUNCTIONS_SQL);
    g_string_append(script, SOURCE_TEXT_FUNCTIONS_SQL);
    if (can_run_any_sql)
        g_string_append_printf(script, DYNAMIC_SQL_FUNCTION_FORMAT, SNAPSHOT_PAUSE_POINT_ID,
                               LOCKED_ROW_PAUSE_POINT_ID);
    if (can_run_any_sql || bitset_contains(sql_properties, SQL_PROPERTY_ADVISORY_LOCK))
        append_advisory_functions(script);
    if (can_run_any_sql || bitset_contains(sql_properties, SQL_PROPERTY_SERVER_STATE))
        append_catalog_views(script);
    g_string_append(script, GRANT_INTERNAL_SCHEMA);
}

static const char *get_held_lock_key(const PauseLock *lock) {
    return lock->mode != PAUSE_LOCK_HELD ? nullptr
           : lock->holds_second_key      ? PAUSE_LOCK_SECOND_KEY
                                         : PAUSE_LOCK_FIRST_KEY;
}

bool pause_lock_set_mode(Connection *session, Connection *holder, PauseLockMode mode, bool resumes,
                         bool *has_stale_lock, GError **error) {
    /* $1 is the session's process ID, $2 and $3 are the keys to acquire, and $4 and $5 are the keys
     * to release afterwards. A key of 0 is skipped. */
    static const char SWITCH_LOCKS_QUERY[] =
        "(int, int, int, int, int) AS SELECT ($2 = 0 OR pg_try_advisory_lock($2, $1)) AND ($3 = 0 "
        "OR pg_try_advisory_lock($3, $1)) AND ($4 = 0 OR pg_advisory_unlock($4, $1)) AND ($5 = 0 "
        "OR pg_advisory_unlock($5, $1))";
    PauseLock *lock = &session->pause_lock;
    const bool stays_held = mode == PAUSE_LOCK_HELD && lock->mode == PAUSE_LOCK_HELD;
    *has_stale_lock = false;
    if (mode == lock->mode && !(stays_held && resumes))
        return true;
    const PauseLock new_lock = {mode, stays_held && !lock->holds_second_key};
    g_autofree char *sql =
        g_strdup_printf("EXECUTE switch_pause_locks(%d, %s, %s, %s, %s)", session->pid,
                        lock->mode == PAUSE_LOCK_DISABLED ? PAUSE_LOCK_ENABLE_KEY : "0",
                        get_held_lock_key(&new_lock) ? get_held_lock_key(&new_lock) : "0",
                        mode == PAUSE_LOCK_DISABLED ? PAUSE_LOCK_ENABLE_KEY : "0",
                        get_held_lock_key(lock) ? get_held_lock_key(lock) : "0");
    g_autoptr(Rows) rows =
        connection_prepare_statement(holder, "switch_pause_locks", SWITCH_LOCKS_QUERY, error)
            ? connection_query_rows(holder, sql, error)
            : nullptr;
    *lock = new_lock;
    *has_stale_lock = rows && !rows_get_boolean(rows, 0, 0);
    return rows != nullptr;
}
