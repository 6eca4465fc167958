#include "serializability/anomaly_classifier.h"

#include "serializability/result_summary.h"
#include "sql/lock_sites.h"
#include "sql/sql_text.h"
#include "trace/row_set.h"

/* The weights that compute_read_score() adds to the OverlapKind of a read. */
constexpr int SCORE_DIFFERENT_RESULT = 4;
constexpr int SCORE_CAPTURED_RESULT = 3;

typedef struct {
    const StepExecution *execution;
    BitSet read_tables;    /* tables that a query reads */
    BitSet scanned_tables; /* `read_tables`, plus the tables that an UPDATE or DELETE scans */
    BitSet written_tables;
    int snapshot_event_index; /* The execution sees the commits that precede this event. */
} ExecutionAccess;

typedef struct {
    const AtomicBlock *block;
    const char *session_name;
    GArray *accesses;
    BitSet written_tables, inserted_tables, updated_tables, upserted_tables;
    RowSet *written_rows;
} BlockAccessSummary;

typedef struct {
    CheckedTrace *checked_trace;
    const AnomalyClassifierInput *input;
    BlockAccessSummary *block_summaries;
    int block_count;
    GArray *table_ids; /* The object identifier for each bit index of a table BitSet. */
} AnomalyClassifier;

/* The tables that an execution can access, according to its footprint. */
typedef struct {
    BitSet accessed_tables;
    BitSet written_tables;
    bool has_query; /* The execution contains a SELECT. */
} TableAccessSets;

static const ExecutionAccess *get_execution_access(const BlockAccessSummary *summary, guint index) {
    return &g_array_index(summary->accesses, ExecutionAccess, index);
}

/* Returns the bit for the table `object`. With more than 64 tables, some share a bit, which can
 * only make the classification less precise. */
static BitSet get_table_bit(const AnomalyClassifier *classifier, uint64_t object) {
    guint index = 0;
    while (index < classifier->table_ids->len &&
           g_array_index(classifier->table_ids, uint64_t, index) != object)
        index++;
    if (index == classifier->table_ids->len)
        g_array_append_val(classifier->table_ids, object);
    return BIT(index % 64);
}

static TableAccessSets collect_table_accesses(const AnomalyClassifier *classifier,
                                              const StepExecution *execution) {
    TableAccessSets tables = {.has_query =
                                  footprint_has_property(execution->footprint, SQL_PROPERTY_QUERY)};
    EACH_ITEM (const DataAccess, access, execution->footprint->accesses) {
        const bool is_table_access = access->kind == ACCESS_READ || access->kind == ACCESS_WRITE;
        tables.accessed_tables |= is_table_access ? get_table_bit(classifier, access->object) : 0;
        tables.written_tables |=
            access->kind == ACCESS_WRITE ? get_table_bit(classifier, access->object) : 0;
    }
    return tables;
}

static void add_footprint_accesses(BlockAccessSummary *summary, const StepExecution *execution,
                                   TableAccessSets access, int snapshot_event_index) {
    bool has_written = false, has_scanned = false;
    EACH (const StatementResult, result, execution->reply) {
        const char *tag = result->tag ? result->tag : "";
        const bool may_write_in_function =
            !statement_result_get_row_count(result)
                ? false
                : g_str_has_prefix(tag, "SELECT") || statement_result_get_row_count(result) < 0;
        const BitSet tables = statement_result_get_row_count(result) > 0 || may_write_in_function
                                  ? access.written_tables
                                  : 0;
        has_written |= tables != 0;
        has_scanned |= !g_str_has_prefix(tag, "INSERT");
        summary->inserted_tables |= g_str_has_prefix(tag, "UPDATE") ? 0 : tables;
        summary->updated_tables |=
            g_str_has_prefix(tag, "INSERT") || g_str_has_prefix(tag, "DELETE") ? 0 : tables;
        summary->upserted_tables |=
            sql_summary_has_property(&execution->sql_summary, SQL_PROPERTY_UPSERT) ? tables : 0;
    }
    const ExecutionAccess execution_access = {
        execution, access.has_query ? access.accessed_tables : 0,
        access.has_query || has_scanned ? access.accessed_tables : 0,
        has_written ? access.written_tables : 0, snapshot_event_index};
    summary->written_tables |= execution_access.written_tables;
    g_array_append_val(summary->accesses, execution_access);
}

/* Adds one ExecutionAccess for each segment of an instrumented `execution`, so that each of its
 * statements has its own snapshot. Updates `*snapshot_event_index`. */
static void add_segment_accesses(const AnomalyClassifier *classifier, BlockAccessSummary *summary,
                                 const StepExecution *execution, bool has_transaction_snapshot,
                                 int *snapshot_event_index) {
    const Trace *trace = classifier->checked_trace->trace;
    EACH_ITEM (const ExecutionSegment, segment, trace->segments) {
        if (segment->execution != execution || segment->is_snapshot_free)
            continue;
        if (segment->is_statement_start &&
            !(has_transaction_snapshot && *snapshot_event_index >= 0))
            *snapshot_event_index = segment->event_index - 1;
        ExecutionAccess execution_access = {.execution = execution,
                                            .snapshot_event_index = *snapshot_event_index};
        for (guint i = 0; i < segment->access_count; i++) {
            const DataAccess *access =
                &g_array_index(trace->accesses, DataAccess, segment->first_access_index + i);
            const BitSet table = access->kind == ACCESS_READ || access->kind == ACCESS_WRITE
                                     ? get_table_bit(classifier, access->object)
                                     : 0;
            const bool is_write = access->kind == ACCESS_WRITE && !segment->is_blocked;
            execution_access.scanned_tables |= access->kind == ACCESS_READ ? table : 0;
            execution_access.written_tables |= is_write ? table : 0;
            *(access->is_insert ? &summary->inserted_tables : &summary->updated_tables) |=
                is_write ? table : 0;
        }
        execution_access.read_tables = bitset_contains(segment->properties, SQL_PROPERTY_QUERY)
                                           ? execution_access.scanned_tables
                                           : 0;
        summary->written_tables |= execution_access.written_tables;
        if (execution_access.scanned_tables || execution_access.written_tables)
            g_array_append_val(summary->accesses, execution_access);
    }
}

/* The snapshot of the current transaction of an atomic block. */
typedef struct {
    bool is_transaction_scoped;
    int event_index; /* -1 until the snapshot is taken */
} TransactionSnapshot;

static void add_execution_accesses(const AnomalyClassifier *classifier, BlockAccessSummary *summary,
                                   const StepExecution *execution, TransactionSnapshot *snapshot) {
    const Trace *trace = classifier->checked_trace->trace;
    row_set_add_execution(summary->written_rows, trace, execution, WRITE_ACCESS_KINDS);
    if (execution->status_before == TRANSACTION_IDLE)
        *snapshot = (TransactionSnapshot){isolation_level_has_fixed_snapshot(trace->level), -1};
    if (sql_summary_has_property(&execution->sql_summary, SQL_PROPERTY_SETS_ISOLATION_LEVEL))
        snapshot->is_transaction_scoped =
            sql_summary_has_property(&execution->sql_summary, SQL_PROPERTY_REPEATABLE_READ) ||
            sql_summary_has_property(&execution->sql_summary, SQL_PROPERTY_SERIALIZABLE);
    if (execution->pause_count &&
        (footprint_has_property(execution->footprint, SQL_PROPERTY_USER_CODE) ||
         execution->sql_summary.statement_count > 1)) {
        add_segment_accesses(classifier, summary, execution, snapshot->is_transaction_scoped,
                             &snapshot->event_index);
        return;
    }
    const TableAccessSets access = collect_table_accesses(classifier, execution);
    if (!access.accessed_tables)
        return;
    snapshot->event_index = snapshot->is_transaction_scoped && snapshot->event_index >= 0
                                ? snapshot->event_index
                                : execution->start_event_index;
    add_footprint_accesses(summary, execution, access, snapshot->event_index);
}

static void add_request_accesses(const AnomalyClassifier *classifier, BlockAccessSummary *summary,
                                 const StepExecution *response_execution,
                                 TransactionSnapshot *snapshot) {
    const Trace *trace = classifier->checked_trace->trace;
    EACH (const StepExecution, execution, trace->executions)
        if (execution_is_effective_in_request(trace, execution, response_execution) &&
            !reply_get_error(execution->reply) &&
            (!execution_has_possible_write(execution) ||
             execution_is_eventually_committed(trace, execution)))
            add_execution_accesses(classifier, summary, execution, snapshot);
}

static BlockAccessSummary build_block_summary(const AnomalyClassifier *classifier,
                                              const AtomicBlock *block) {
    BlockAccessSummary summary = {
        .block = block,
        .session_name = trace_get_session(classifier->checked_trace->trace, block->session)->name,
        .accesses = g_array_new(FALSE, FALSE, sizeof(ExecutionAccess)),
        .written_rows = row_set_new()};
    TransactionSnapshot snapshot = {false, -1};
    EACH_ITEM (const SerialExecution, serial_execution, block->executions) {
        const StepExecution *execution = serial_execution->observed_execution;
        if (execution && execution->reply &&
            (serial_execution->is_compared ||
             (!serial_execution->should_fail && execution_is_committed(execution))))
            (execution->response ? add_request_accesses : add_execution_accesses)(
                classifier, &summary, execution, &snapshot);
    }
    return summary;
}

static bool is_write_invisible(const ExecutionAccess *execution_access,
                               const BlockAccessSummary *writer) {
    return execution_access->snapshot_event_index < writer->block->commit_event_index &&
           ((execution_access->read_tables & writer->written_tables) ||
            (execution_access->scanned_tables & writer->inserted_tables));
}

static bool is_write_visible(const ExecutionAccess *execution_access,
                             const BlockAccessSummary *writer) {
    return execution_access->snapshot_event_index > writer->block->commit_event_index &&
           (execution_access->scanned_tables & writer->written_tables);
}

static const ExecutionAccess *find_first_stale_read(const BlockAccessSummary *reader,
                                                    const BlockAccessSummary *writer) {
    for (guint i = 0; reader->block->session != writer->block->session && i < reader->accesses->len;
         i++)
        if (is_write_invisible(get_execution_access(reader, i), writer))
            return get_execution_access(reader, i);
    return nullptr;
}

/* Returns a score for how likely `read` is the stale read of `rows` that caused the anomaly.
 * Returns 0 if `read` accessed none of `rows`. */
static int compute_read_score(const AnomalyClassifier *classifier, const StepExecution *read,
                              const RowSet *rows) {
    const OverlapKind overlap =
        row_set_get_overlap(rows, classifier->checked_trace->trace, read, READ_ACCESS_KINDS);
    bool has_difference = false;
    EACH (const ResultDifference, difference, classifier->checked_trace->comparison->differences)
        has_difference |= g_str_equal(difference->subject, read->name);
    return overlap ? (int)overlap + (has_difference ? SCORE_DIFFERENT_RESULT : 0) +
                         (read->captured_column_count ? SCORE_CAPTURED_RESULT : 0)
                   : 0;
}

/* Returns the access of `reader` before `end_index` that does not see the commit of `writer` and
 * has the highest score for `rows`, and sets `*score`. Defaults to the first stale read. */
static const ExecutionAccess *find_causal_stale_read(const AnomalyClassifier *classifier,
                                                     const BlockAccessSummary *reader,
                                                     const BlockAccessSummary *writer,
                                                     const RowSet *rows, guint end_index,
                                                     int *score) {
    const ExecutionAccess *best_read = find_first_stale_read(reader, writer);
    *score = 0;
    for (guint i = 0; i < end_index; i++) {
        const ExecutionAccess *read = get_execution_access(reader, i);
        const int read_score = is_write_invisible(read, writer)
                                   ? compute_read_score(classifier, read->execution, rows)
                                   : 0;
        best_read = read_score > *score ? read : best_read;
        *score = MAX(*score, read_score);
    }
    return best_read;
}

static const char *get_stale_read_name(const AnomalyClassifier *classifier,
                                       const BlockAccessSummary *reader,
                                       const BlockAccessSummary *writer) {
    int score;
    return find_causal_stale_read(classifier, reader, writer, writer->written_rows,
                                  reader->accesses->len, &score)
        ->execution->name;
}

G_GNUC_PRINTF(3, 4)
static bool set_anomaly(const AnomalyClassifier *classifier, AnomalyKind anomaly,
                        const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    classifier->checked_trace->anomaly_cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    classifier->checked_trace->anomaly = anomaly;
    return true;
}

static bool classify_repeated_read(const AnomalyClassifier *classifier,
                                   const BlockAccessSummary *reader,
                                   const BlockAccessSummary *writer, const ExecutionAccess *first,
                                   const ExecutionAccess *second) {
    const Rows *first_rows = reply_get_last_result(first->execution->reply)->rows,
               *second_rows = reply_get_last_result(second->execution->reply)->rows;
    if (!first_rows || !second_rows || rows_hash(first_rows) == rows_hash(second_rows) ||
        !sql_has_equal_tokens(first->execution->sql, second->execution->sql))
        return false;
    const bool is_phantom =
        first_rows->row_count != second_rows->row_count ||
        !(writer->updated_tables & first->read_tables) ||
        sql_summary_has_property(&first->execution->sql_summary, SQL_PROPERTY_COUNTS_ROWS);
    g_autofree char *first_text = summary_format_rows(first_rows);
    g_autofree char *second_text = summary_format_rows(second_rows);
    return set_anomaly(classifier, is_phantom ? ANOMALY_PHANTOM : ANOMALY_NON_REPEATABLE_READ,
                       "%s asked the same thing twice and got %s (%s), then %s (%s), because %s "
                       "committed %s in between.",
                       reader->session_name, first_text, first->execution->name, second_text,
                       second->execution->name, writer->session_name,
                       is_phantom ? "a change to which rows match" : "a change to that row");
}

static bool classify_skewed_reads(const AnomalyClassifier *classifier,
                                  const BlockAccessSummary *reader,
                                  const BlockAccessSummary *writer, const ExecutionAccess *first,
                                  const ExecutionAccess *second) {
    if (first->execution != second->execution &&
        sql_has_equal_tokens(first->execution->sql, second->execution->sql))
        return false;
    const bool is_phantom = (first->read_tables & second->scanned_tables &
                             writer->written_tables) == writer->written_tables &&
                            !writer->updated_tables;
    return set_anomaly(
        classifier, is_phantom ? ANOMALY_PHANTOM : ANOMALY_READ_SKEW,
        "%s read before %s committed (%s) and again after (%s), so it put together two "
        "states that never held at once.",
        reader->session_name, writer->session_name, first->execution->name,
        second->execution->name);
}

typedef bool ReadPairRule(const AnomalyClassifier *classifier, const BlockAccessSummary *reader,
                          const BlockAccessSummary *writer, const ExecutionAccess *first,
                          const ExecutionAccess *second);

/* Applies `rule` to each pair of reads by `reader` that has the commit of `writer` in between, and
 * no write by `reader` to the tables of the first read. Returns true at the first match. */
static bool find_reads_spanning_commit(const AnomalyClassifier *classifier,
                                       const BlockAccessSummary *reader,
                                       const BlockAccessSummary *writer, ReadPairRule *rule) {
    for (guint i = 0; i < reader->accesses->len; i++) {
        const ExecutionAccess *first = get_execution_access(reader, i);
        for (guint j = i + 1; first->read_tables && !first->written_tables &&
                              is_write_invisible(first, writer) && j < reader->accesses->len;
             j++) {
            const ExecutionAccess *second = get_execution_access(reader, j);
            if (second->written_tables & first->read_tables)
                break;
            if (second->read_tables && is_write_visible(second, writer) &&
                rule(classifier, reader, writer, first, second))
                return true;
        }
    }
    return false;
}

static bool is_mismatched_session(const AnomalyClassifier *classifier,
                                  const BlockAccessSummary *summary) {
    return classifier->checked_trace->comparison->mismatched_sessions &
           BIT(summary->block->session);
}

static bool find_non_repeatable_read(const AnomalyClassifier *classifier,
                                     const BlockAccessSummary *reader,
                                     const BlockAccessSummary *writer) {
    return find_reads_spanning_commit(classifier, reader, writer, classify_repeated_read);
}

static bool find_read_skew(const AnomalyClassifier *classifier, const BlockAccessSummary *reader,
                           const BlockAccessSummary *writer) {
    return find_reads_spanning_commit(classifier, reader, writer, classify_skewed_reads);
}

static bool find_read_only_read_skew(const AnomalyClassifier *classifier,
                                     const BlockAccessSummary *reader,
                                     const BlockAccessSummary *writer) {
    return !reader->written_tables && is_mismatched_session(classifier, reader) &&
           find_read_skew(classifier, reader, writer);
}

static bool has_common_row(const Rows *left, const Rows *right) {
    g_autoptr(Rows) unmatched_rows = rows_compute_difference(left, right);
    return unmatched_rows->row_count < left->row_count;
}

/* Returns the table change that `summary` makes when run in isolation, if `other` in isolation
 * changes one of the same rows. Otherwise returns nullptr. */
static const TableChange *find_write_conflict_table(const AnomalyClassifier *classifier,
                                                    const BlockAccessSummary *summary,
                                                    const BlockAccessSummary *other) {
    const Trace *own_trace = classifier->input->single_session_traces[summary->block->session],
                *other_trace = classifier->input->single_session_traces[other->block->session];
    for (guint i = 0; own_trace && other_trace && i < own_trace->table_changes->len; i++) {
        const TableChange *change = own_trace->table_changes->pdata[i];
        const TableChange *other_change = trace_find_table_change(other_trace, change->name);
        if (other_change && has_common_row(change->removed_rows, other_change->removed_rows))
            return change;
    }
    return nullptr;
}

/* Returns the name of the table that `execution` writes, if `trace` updated or deleted rows in
 * exactly one such table. Otherwise returns `default_name`. */
static const char *find_written_table(const Trace *trace, const StepExecution *execution,
                                      const char *default_name) {
    const char *table_name = nullptr;
    EACH (const TableChange, change, trace->table_changes)
        if (change->removed_rows->row_count &&
            footprint_has_object_access(execution->footprint, ACCESS_WRITE,
                                        hash_add_string(0, change->name))) {
            if (table_name)
                return default_name;
            table_name = change->name;
        }
    return table_name ? table_name : default_name;
}

static bool find_lost_update(const AnomalyClassifier *classifier,
                             const BlockAccessSummary *overwriter,
                             const BlockAccessSummary *first_writer) {
    const Trace *trace = classifier->checked_trace->trace;
    const BitSet changed_tables = first_writer->updated_tables | first_writer->upserted_tables;
    const TableChange *isolated_change =
        find_first_stale_read(overwriter, first_writer) &&
                ((overwriter->updated_tables | overwriter->upserted_tables) & changed_tables)
            ? find_write_conflict_table(classifier, overwriter, first_writer)
            : nullptr;
    if (!isolated_change)
        return false;
    const TableChange *final_change = trace_find_table_change(trace, isolated_change->name);
    const bool is_overwritten =
        !classifier->checked_trace->comparison->has_serializable_tables ||
        (final_change && has_common_row(final_change->added_rows, isolated_change->added_rows));
    const ExecutionAccess *read = nullptr, *write = nullptr;
    int max_score = -1;
    for (guint i = 0; is_overwritten && i < overwriter->accesses->len; i++) {
        const ExecutionAccess *execution_access = get_execution_access(overwriter, i);
        if (!(execution_access->written_tables & changed_tables) ||
            execution_access->execution->end_event_index <= first_writer->block->commit_event_index)
            continue;
        g_autoptr(RowSet) written_rows = row_set_new();
        row_set_add_execution(written_rows, trace, execution_access->execution, BIT(ACCESS_WRITE));
        g_autoptr(RowSet) conflicting_rows =
            row_set_compute_intersection(written_rows, first_writer->written_rows);
        int score;
        const ExecutionAccess *source = find_causal_stale_read(classifier, overwriter, first_writer,
                                                               conflicting_rows, i, &score);
        /* A relative update reads the committed value, and so does not overwrite it. */
        score = 2 * score + !sql_is_relative_update(execution_access->execution->sql);
        if (source < execution_access &&
            (execution_access->written_tables & changed_tables & source->read_tables) &&
            score > max_score) {
            read = source;
            write = execution_access;
            max_score = score;
        }
    }
    return write &&
           set_anomaly(classifier, ANOMALY_LOST_UPDATE,
                       "%s read a row of %s (%s), %s changed that row and committed, and %s "
                       "then wrote over the change (%s) without having seen it.",
                       overwriter->session_name,
                       find_written_table(trace, write->execution, isolated_change->name),
                       read->execution->name, first_writer->session_name, overwriter->session_name,
                       write->execution->name);
}

/* Returns true if `summary` upserts a row that `other` writes. In isolation each block would insert
 * that row, so find_write_conflict_table() does not detect the conflict. */
static bool has_upsert_conflict(const AnomalyClassifier *classifier,
                                const BlockAccessSummary *summary,
                                const BlockAccessSummary *other) {
    EACH_ITEM (const ExecutionAccess, execution_access, summary->accesses)
        if (execution_access->written_tables &&
            sql_summary_has_property(&execution_access->execution->sql_summary,
                                     SQL_PROPERTY_UPSERT) &&
            row_set_get_overlap(other->written_rows, classifier->checked_trace->trace,
                                execution_access->execution, BIT(ACCESS_WRITE)) == OVERLAP_ROW)
            return true;
    return false;
}

static bool has_write_skew_dependency(const AnomalyClassifier *classifier,
                                      const BlockAccessSummary *reader,
                                      const BlockAccessSummary *writer) {
    return reader->written_tables && find_first_stale_read(reader, writer) &&
           !has_upsert_conflict(classifier, reader, writer) &&
           !find_write_conflict_table(classifier, reader, writer);
}

static bool find_write_skew(const AnomalyClassifier *classifier, const BlockAccessSummary *reader,
                            const BlockAccessSummary *writer) {
    if (!has_write_skew_dependency(classifier, reader, writer))
        return false;
    if (has_write_skew_dependency(classifier, writer, reader))
        return set_anomaly(
            classifier, ANOMALY_WRITE_SKEW,
            "%s and %s each read (%s, %s) before the other had committed, then wrote "
            "different rows, so no lock made either wait.",
            reader->session_name, writer->session_name,
            get_stale_read_name(classifier, reader, writer),
            get_stale_read_name(classifier, writer, reader));
    for (int i = 0; i < classifier->block_count; i++) {
        const BlockAccessSummary *third = &classifier->block_summaries[i];
        if (has_write_skew_dependency(classifier, writer, third) &&
            has_write_skew_dependency(classifier, third, reader))
            return set_anomaly(
                classifier, ANOMALY_WRITE_SKEW,
                "%s missed the write of %s, which missed that of %s, which missed that "
                "of %s; all wrote different rows, so no lock made any wait.",
                reader->session_name, writer->session_name, third->session_name,
                reader->session_name);
    }
    return false;
}

static bool find_read_only_anomaly(const AnomalyClassifier *classifier,
                                   const BlockAccessSummary *reader,
                                   const BlockAccessSummary *invisible_writer) {
    if (reader->written_tables || !is_mismatched_session(classifier, reader) ||
        !find_first_stale_read(reader, invisible_writer))
        return false;
    for (int i = 0; i < classifier->block_count; i++) {
        const BlockAccessSummary *visible_writer = &classifier->block_summaries[i];
        if (visible_writer != invisible_writer && visible_writer->written_tables &&
            visible_writer->block->commit_event_index <
                get_execution_access(reader, 0)->snapshot_event_index &&
            find_first_stale_read(invisible_writer, visible_writer))
            return set_anomaly(
                classifier, ANOMALY_READ_ONLY,
                "%s saw the commit of %s but not that of %s, although %s, having read "
                "before %s wrote, has to come first.",
                reader->session_name, visible_writer->session_name, invisible_writer->session_name,
                invisible_writer->session_name, visible_writer->session_name);
    }
    return false;
}

typedef bool BlockPairRule(const AnomalyClassifier *classifier, const BlockAccessSummary *reader,
                           const BlockAccessSummary *writer);

static bool apply_rule_to_block_pairs(const AnomalyClassifier *classifier, BlockPairRule *rule) {
    for (int i = 0; i < classifier->block_count; i++)
        for (int j = 0; j < classifier->block_count; j++)
            if (classifier->block_summaries[i].block->session !=
                    classifier->block_summaries[j].block->session &&
                classifier->block_summaries[j].written_tables &&
                rule(classifier, &classifier->block_summaries[i], &classifier->block_summaries[j]))
                return true;
    return false;
}

void classify_anomaly(CheckedTrace *checked_trace, const AnomalyClassifierInput *input) {
    /* The rules are ordered from the most specific to the least specific. */
    static BlockPairRule *const RULES[] = {find_lost_update,         find_non_repeatable_read,
                                           find_read_only_read_skew, find_read_only_anomaly,
                                           find_write_skew,          find_read_skew};
    const GPtrArray *blocks = input->history->blocks;
    g_autofree BlockAccessSummary *summaries = g_new(BlockAccessSummary, blocks->len);
    g_autoptr(GArray) tables = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    const AnomalyClassifier classifier = {checked_trace, input, summaries, (int)blocks->len,
                                          tables};
    EACH (const AtomicBlock, block, blocks) {
        summaries[block_index] = build_block_summary(&classifier, block);
        checked_trace->multi_transaction_sessions |=
            block->transaction_count > 1 ? BIT(block->session) : 0;
        checked_trace->rolled_back_sessions |=
            block->has_read_only_rollback ? BIT(block->session) : 0;
    }
    checked_trace->anomaly = ANOMALY_OTHER;
    for (size_t i = 0; i < G_N_ELEMENTS(RULES) && !input->history->has_faults &&
                       !apply_rule_to_block_pairs(&classifier, RULES[i]);
         i++)
        continue;
    for (guint i = 0; i < blocks->len; i++) {
        g_array_unref(summaries[i].accesses);
        row_set_free(summaries[i].written_rows);
    }
}
