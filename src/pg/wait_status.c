#include "pg/wait_status.h"

#include "base/pause_lock_keys.h"
#include "sql/sql_text.h"

/* Returns pairs of a blocked and a blocking process id. A blocker of -1 is the standby, and any
 * other negative blocker is the negated id of a backend that delays a safe snapshot. */
static const char BLOCKERS_QUERY[] =
    "(int[], bool) AS SELECT p, unnest(pg_blocking_pids(p) || ARRAY(SELECT "
    "-unnest(pg_safe_snapshot_blocking_pids(p))) ||"
    " CASE WHEN $2 THEN ARRAY(SELECT -1 FROM pg_stat_get_activity(p) WHERE wait_event = 'SyncRep') "
    "END) FROM unnest($1) p";

static const char CLASSIC_BLOCKERS_QUERY[] =
    "(int[], int[]) AS SELECT p FROM pg_catalog.unnest($1) p WHERE "
    "pg_catalog.pg_isolation_test_session_is_blocked(p, $2)";

/* A backend waits for a row by waiting for the writer's transaction, and its tuple lock identifies
 * the row. Names come from a join, because a cast to regclass shows only the OID of an uncommitted
 * table. */
static const char LOCKS_QUERY[] =
    "(int[]) AS WITH l AS MATERIALIZED (SELECT k.*, c.relname, c.relkind FROM pg_locks k LEFT JOIN "
    "pg_class c ON c.oid = k.relation WHERE pid = ANY ($1)"
    " AND (c.relnamespace = to_regnamespace('" INTERNAL_SCHEMA "')) IS NOT TRUE)"
    "SELECT DISTINCT pid, granted, mode, CASE locktype"
    " WHEN 'relation' THEN CASE relkind WHEN 'i' THEN 'index ' WHEN 'v' THEN 'view ' WHEN 'S' THEN "
    "'sequence ' ELSE 'table ' END || coalesce(relname, '(new)')"
    " WHEN 'tuple' THEN CASE WHEN mode = 'SIReadLock' THEN '' ELSE 'the queue for ' END || "
    "format('row (%s,%s) of %s', page, tuple, relname)"
    " WHEN 'page' THEN format('page %s of %s', page, relname)"
    " WHEN 'transactionid' THEN CASE WHEN granted THEN 'its own transaction' ELSE coalesce("
    "   (SELECT format('the transaction that holds row (%s,%s) of %s', t.page, t.tuple, t.relname) "
    "FROM l t"
    "     WHERE t.pid = l.pid AND t.locktype = 'tuple' AND t.mode <> 'SIReadLock' LIMIT 1), 'the "
    "transaction that holds the row or key') END"
    " WHEN 'virtualxid' THEN 'the end of an older transaction'"
    " WHEN 'advisory' THEN 'advisory key ' || CASE objsubid WHEN 1 THEN (classid::int8 << 32 | "
    "objid::int8)::text ELSE format('(%s,%s)', classid, objid) END"
    " ELSE 'a lock of type ' || locktype END,"
    " CASE WHEN locktype = 'transactionid' AND granted THEN 1 WHEN locktype = 'tuple' AND mode <> "
    "'SIReadLock' THEN 2 WHEN locktype = 'virtualxid' THEN 3 ELSE 0 END"
    " FROM l WHERE (locktype <> 'advisory' OR classid NOT IN (" PAUSE_LOCK_ENABLE_KEY
    ", " PAUSE_LOCK_FIRST_KEY ", " PAUSE_LOCK_SECOND_KEY
    ")) AND (NOT granted OR (locktype <> 'virtualxid' AND coalesce(relation >= 16384, true)"
    "  AND (relkind IS DISTINCT FROM 'i' OR mode = 'SIReadLock'))) ORDER BY 1, 2 DESC, 4, 3";

static char *format_execute_statement(const char *name, const WaitStatus *statuses, int count,
                                      bool includes_unqueried, const char *extra_arguments) {
    GString *sql = g_string_new(nullptr);
    g_string_printf(sql, "EXECUTE %s('{", name);
    for (int i = 0, listed_count = 0; i < count; i++)
        if (statuses[i].pid && (includes_unqueried || statuses[i].is_queried))
            g_string_append_printf(sql, "%s%d", listed_count++ ? "," : "", statuses[i].pid);
    g_string_append_printf(sql, "}'%s)", extra_arguments);
    return g_string_free(sql, FALSE);
}

static int find_status_index(const WaitStatus *statuses, int count, int64_t pid) {
    for (int i = 0; pid > 0 && i < count; i++)
        if (statuses[i].pid == pid)
            return i;
    return -1;
}

bool wait_status_query_blockers(Connection *control, WaitStatus *statuses, int count,
                                bool is_synchronous, GError **error) {
    g_autofree char *sql = format_execute_statement("probe", statuses, count, false,
                                                    is_synchronous ? ", true" : ", false");
    g_autoptr(Rows) rows = connection_prepare_statement(control, "probe", BLOCKERS_QUERY, error)
                               ? connection_query_rows(control, sql, error)
                               : nullptr;
    for (int row = 0; rows && row < rows->row_count; row++) {
        WaitStatus *waiter =
            &statuses[find_status_index(statuses, count, rows_get_integer(rows, row, 0))];
        const int64_t signed_pid = rows_get_integer(rows, row, 1);
        const int64_t pid = signed_pid < -1 ? -signed_pid : signed_pid;
        waiter->waits_for_snapshot |= signed_pid < -1;
        const int blocker = find_status_index(statuses, count, pid);
        const bool is_secondary_blocker = blocker >= 0 && statuses[blocker].is_secondary;
        waiter->is_blocked_by_secondary |= is_secondary_blocker;
        waiter->blockers |=
            blocker >= 0 ? BIT(is_secondary_blocker ? statuses[blocker].owner_index : blocker) : 0;
        waiter->is_blocked_by_prepared |= pid == 0;
        waiter->waits_for_standby |= pid < 0;
        waiter->is_blocked_externally |= pid > 0 && blocker < 0;
    }
    return rows != nullptr;
}

bool wait_status_query_blockers_classic(Connection *control, WaitStatus *statuses, int count,
                                        GError **error) {
    g_autoptr(GString) all_pids = g_string_new(", '{");
    for (int i = 0; i < count; i++)
        g_string_append_printf(all_pids, "%d%s", statuses[i].pid, i + 1 < count ? "," : "}'");
    g_autofree char *sql =
        format_execute_statement("pgweave_blocked", statuses, count, false, all_pids->str);
    g_autoptr(Rows) rows =
        connection_prepare_statement(control, "pgweave_blocked", CLASSIC_BLOCKERS_QUERY, error)
            ? connection_query_rows(control, sql, error)
            : nullptr;
    for (int row = 0; rows && row < rows->row_count; row++)
        statuses[find_status_index(statuses, count, rows_get_integer(rows, row, 0))].blockers =
            bitset_create_range(0, count);
    return rows != nullptr;
}

Rows *wait_status_list_locks(Connection *control, const WaitStatus *statuses, int count,
                             GError **error) {
    g_autofree char *sql = format_execute_statement("locks", statuses, count, true, "");
    return connection_prepare_statement(control, "locks", LOCKS_QUERY, error)
               ? connection_query_rows(control, sql, error)
               : nullptr;
}

char *wait_status_describe_backend(Connection *control, int pid) {
    g_autofree char *sql = g_strdup_printf(
        "SELECT CASE WHEN wait_event IS NULL THEN 'it was computing, not waiting' ELSE format('it "
        "was waiting for %%s (%%s)', wait_event, wait_event_type) END"
        " || coalesce(', held up by ' || (SELECT string_agg(format('%%s %%s', b.backend_type, "
        "b.pid), ', ') FROM pg_stat_activity b"
        " WHERE b.pid = ANY (pg_blocking_pids(a.pid))), '') FROM pg_stat_activity a WHERE pid = %d",
        pid);
    g_autoptr(Rows) rows = connection_query_rows(control, sql, nullptr);
    return g_strdup(rows && rows->row_count ? rows_get_cell(rows, 0, 0)
                                            : "the server does not say why");
}
