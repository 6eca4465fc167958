#include "pg/row_locks.h"

/* clang-format off */

/* Generates one query for each table. A row's xmax is a transaction id, or a multixact id if the lock is shared. */
static const char ROW_LOCK_QUERY_GENERATOR[] =
    "SELECT format($q$SET LOCAL lock_timeout = 1; WITH l AS MATERIALIZED (SELECT * FROM pg_locks WHERE pid = ANY (%%4$L))"
    " SELECT l.pid, format('row %%%%s of %%%%s', r.tuple_id, %%1$L::text), format('row %%%%s of %%%%s', r.key, %%1$L::text) FROM"
    " (SELECT ctid tuple_id, xmax holder, %%3$s AS key FROM ONLY %%2$s WHERE NOT xmax = '0' OR ctid = ANY (ARRAY("
    "   SELECT format('(%%%%s,%%%%s)', page, tuple)::tid FROM l WHERE locktype = 'tuple')) LIMIT 10000) r"
    " LEFT JOIN l ON locktype = 'transactionid' AND granted AND (transactionid = holder OR CASE WHEN mxid_age(holder) BETWEEN 1 AND 100000"
    "   THEN transactionid IN (SELECT xid FROM pg_get_multixact_members(holder)) END) ORDER BY r.key$q$, relname, c.oid::regclass,"
    " coalesce((SELECT format('concat_ws('', '', %%s)', string_agg(format('%%L || left(%%I::text, 40)', attname || ' = ', attname), ', ' ORDER BY attnum))"
    "   FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey) WHERE indrelid = c.oid AND indisprimary HAVING count(*) > 0),"
    "  (SELECT format('''('' || left(concat_ws('', '', %%s), 40) || '')''', string_agg(quote_ident(attname), ', ' ORDER BY attnum))"
    "   FROM pg_attribute WHERE attrelid = c.oid AND attnum BETWEEN 1 AND 8 AND NOT attisdropped)), '{%s}')"
    " FROM pg_class c WHERE relkind = 'r' AND c.oid >= 16384 AND c.oid IN (SELECT relation FROM pg_locks WHERE pid = ANY ('{%s}')"
    "  AND (locktype = 'tuple' OR mode IN ('RowShareLock', 'RowExclusiveLock'))) ORDER BY relname";

/* clang-format on */

Rows *row_locks_list_holders(Connection *control, const WaitStatus *statuses, int count,
                             GError **error) {
    g_autoptr(GString) pids = g_string_new("0");
    for (int i = 0; i < count; i++)
        g_string_append_printf(pids, ",%d", statuses[i].pid);
    g_autofree char *sql = g_strdup_printf(ROW_LOCK_QUERY_GENERATOR, pids->str, pids->str);
    g_autoptr(Rows) queries = connection_query_rows(control, sql, error);
    g_autoptr(Rows) holders = queries ? rows_new(ROW_LOCK_COLUMN_KEY_LABEL + 1) : nullptr;
    for (int table = 0; queries && table < queries->row_count; table++) {
        g_autoptr(Reply) reply =
            connection_run_sql(control, rows_get_cell(queries, table, 0), error);
        if (!reply)
            return nullptr;
        const Rows *rows = reply_get_last_result(reply)->rows;
        for (int row = 0; rows && row < rows->row_count; row++)
            rows_add_row(holders, rows, row);
    }
    return g_steal_pointer(&holders);
}
