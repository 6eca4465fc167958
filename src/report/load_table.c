#include "report/load_table.h"

#include "report/explanation/styled_lines.h"

static char *format_metric(double value, const char *unit) {
    return value < 0 ? g_strdup("-")
                     : g_strdup_printf("%.*f%s",
                                       value >= 100 || value == 0 ? 0
                                       : value >= 10              ? 1
                                                                  : 2,
                                       value, unit);
}

static GPtrArray *build_load_table_row(const LoadFindings *load) {
    const double seconds = MAX(load->elapsed_seconds, 1e-9);
    char *const cells[] = {
        spec_format_label(load->spec),
        g_strdup(isolation_level_get_short_name(load->level)),
        g_strdup_printf("%d", load->client_count),
        g_strdup(verdict_get_label(load->verdict)),
        format_metric((double)load->request_count / seconds, ""),
        format_metric((double)load->attempt_count / seconds, ""),
        format_metric((double)load->commit_count / seconds, ""),
        format_metric(load->p50_ms, ""),
        format_metric(load->p95_ms, ""),
        format_metric(load->p99_ms, ""),
        format_metric(
            load->success_count ? (double)load->attempt_count / (double)load->success_count : -1,
            ""),
        g_strdup_printf("%" PRId64, load->retries_exhausted_count),
        load->lock_wait_ratio < 0 ? g_strdup("-")
                                  : g_strdup_printf("%.0f%%", 100 * load->lock_wait_ratio),
    };
    GPtrArray *row = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        g_ptr_array_add(row, cells[i]);
    return row;
}

GPtrArray *load_table_new(const Findings *findings) {
    static const char *const HEADINGS[] = {
        "spec",   "level",  "clients", "verdict",       "requests/s", "attempts/s", "commits/s",
        "p50 ms", "p95 ms", "p99 ms",  "tries/success", "gave up",    "lock waits"};
    GPtrArray *table = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    GPtrArray *headings = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(HEADINGS); i++)
        g_ptr_array_add(headings, (char *)HEADINGS[i]);
    g_ptr_array_add(table, headings);
    EACH (const LoadFindings, load, findings->loads)
        g_ptr_array_add(table, build_load_table_row(load));
    return table;
}

bool load_table_is_first_spec_row(const GPtrArray *table, guint row) {
    return row == 1 ||
           (row > 1 && !g_str_equal(((const GPtrArray *)table->pdata[row])->pdata[0],
                                    ((const GPtrArray *)table->pdata[row - 1])->pdata[0]));
}

char *load_table_format_footnote(const LoadFindings *load) {
    GString *text = g_string_new(nullptr);
    g_string_printf(text, "%" PRId64 " requests in %.2f s, %" PRId64 " succeeded",
                    load->request_count, load->elapsed_seconds, load->success_count);
    for (guint i = 0; i < load->sqlstate_counts->len; i++) {
        const SqlstateCount *sqlstate_count =
            &g_array_index(load->sqlstate_counts, SqlstateCount, i);
        g_string_append_printf(text, ", %" PRId64 " × %s", sqlstate_count->count,
                               sqlstate_count->sqlstate);
    }
    g_string_append_printf(text, "; %" PRId64 " deadlock%s", load->deadlock_count,
                           get_plural_suffix(load->deadlock_count));
    if (load->skipped_step_count)
        g_string_append_printf(text, "; %" PRId64 " step%s skipped by `when`",
                               load->skipped_step_count,
                               get_plural_suffix(load->skipped_step_count));
    if (load->wal_bytes_per_success >= 0)
        g_string_append_printf(text, "; %.0f WAL bytes per success", load->wal_bytes_per_success);
    if (load->dead_tuple_count >= 0)
        g_string_append_printf(text, "; %" PRId64 " dead tuples", load->dead_tuple_count);
    if (load->server_cpu_seconds >= 0)
        g_string_append_printf(text, "; server CPU %.2f s", load->server_cpu_seconds);
    g_string_append(text,
                    load->is_durable ? "; commits were durable" : "; commits were not durable");
    return g_string_free(text, FALSE);
}
