#include "trace/access_log.h"

/* Beyond this count, each further pending check covers all keys of its table. */
constexpr int MAX_PENDING_KEY_COUNT = 16;

void access_log_init(AccessLog *log) {
    *log = (AccessLog){.accesses = g_array_new(FALSE, FALSE, sizeof(DataAccess)),
                       .pending_checks = g_array_new(FALSE, FALSE, sizeof(DataAccess)),
                       .blocked_accesses = g_array_new(FALSE, FALSE, sizeof(DataAccess)),
                       .outer_footprint = footprint_new()};
}

void access_log_clear(AccessLog *log) {
    g_array_unref(log->accesses);
    g_array_unref(log->pending_checks);
    g_array_unref(log->blocked_accesses);
    footprint_unref(log->statement_footprint);
    footprint_unref(log->outer_footprint);
}

static void set_statement_footprint(AccessLog *log, const Footprint *statement) {
    const Footprint *previous_footprint = log->statement_footprint;
    log->statement_footprint = footprint_ref(statement);
    log->is_statement_start = true;
    footprint_unref(previous_footprint);
}

void access_log_start_statement(AccessLog *log, const Footprint *statement, bool is_instrumented) {
    *log->outer_footprint = (Footprint){
        .accesses = g_array_set_size(log->outer_footprint->accesses, 0), .reports_row_locks = true};
    g_array_set_size(log->pending_checks, 0);
    log->is_instrumented = is_instrumented;
    log->segment.execution = nullptr;
    log->is_resuming = log->is_loop = log->has_locking_query = log->has_nested_statement = false;
    set_statement_footprint(log, statement);
}

void access_log_start_inner_statement(AccessLog *log, const Footprint *statement, bool is_loop) {
    if (log->statement_footprint &&
        (log->statement_footprint->has_nested_statements || log->is_loop)) {
        EACH_ITEM (const DataAccess, access, log->statement_footprint->accesses)
            access_list_append_unique(log->outer_footprint->accesses, *access);
        log->outer_footprint->properties |= log->statement_footprint->properties;
        log->outer_footprint->is_opaque |= log->statement_footprint->is_opaque;
        log->outer_footprint->reports_row_locks &=
            log->statement_footprint->reports_row_locks ||
            !footprint_has_property(log->statement_footprint, SQL_PROPERTY_ROW_LOCK);
    }
    set_statement_footprint(log, statement);
    log->is_loop = is_loop;
    log->has_nested_statement = true;
}

void access_log_add_write_target(AccessLog *log, uint64_t object) {
    if (log->statement_footprint &&
        footprint_has_object_access(log->statement_footprint, ACCESS_WRITE, object))
        return;
    log->has_nested_statement = true;
    const AccessKind kinds[] = {ACCESS_WRITE, ACCESS_KEY_CHANGE};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        access_list_append_unique(log->outer_footprint->accesses,
                                  (DataAccess){.kind = kinds[i], .object = object});
}

void access_log_open_segment(AccessLog *log, Trace *trace, const StepExecution *execution) {
    log->trace = trace;
    log->segment = (ExecutionSegment){.execution = execution,
                                      .event_index = (int)trace->events->len,
                                      .first_report_index = trace->row_reports->len,
                                      .is_instrumented = log->is_instrumented,
                                      .is_statement_start = log->is_statement_start};
    log->is_statement_start = false;
    log->has_write_intent = log->has_write_intent && log->is_resuming;
    g_array_set_size(log->accesses, 0);
    /* A statement that was blocked retries the same locks when it resumes. */
    EACH_ITEM (const DataAccess, access, log->blocked_accesses)
        if (log->is_resuming && access->kind != ACCESS_READ)
            access_log_add_access(log, *access);
    g_array_set_size(log->blocked_accesses, 0);
}

void access_log_add_access(AccessLog *log, DataAccess access) {
    access_list_append_unique(log->accesses, access);
}

void access_log_add_row_report(AccessLog *log, RowReport report) {
    g_array_append_val(log->trace->row_reports, report);
    log->segment.report_count++;
}

void access_log_add_pending_check(AccessLog *log, DataAccess access) {
    if (log->pending_checks->len >= MAX_PENDING_KEY_COUNT)
        access.key = ANY_KEY;
    access_list_append_unique(log->pending_checks, access);
}

/* Returns true if the open segment reported every row that it attempted to write. */
static bool has_complete_row_reports(const AccessLog *log, SegmentEndReason end_reason) {
    const bool may_hide_error =
        footprint_has_property(log->segment.execution->footprint, SQL_PROPERTY_EXCEPTION_HANDLER);
    return log->is_instrumented && !may_hide_error &&
           (end_reason != SEGMENT_END_BLOCKED || log->has_write_intent) &&
           (end_reason != SEGMENT_END_FAILED || log->has_write_intent);
}

/* Returns true if `statement` has taken its snapshot but has not yet computed any value. */
static bool is_snapshot_only(const AccessLog *log, const Footprint *statement,
                             SegmentEndReason end_reason) {
    const bool is_first_pause =
        log->segment.is_statement_start && statement == log->statement_footprint &&
        (end_reason == SEGMENT_END_BEFORE_LOCKS || end_reason == SEGMENT_END_BEFORE_WRITE);
    return is_first_pause && !footprint_has_property(statement, SQL_PROPERTY_CTE);
}

/* Returns true if `statement` cannot have attempted a row lock in the open segment. */
static bool has_no_row_lock_attempt(const AccessLog *log, const Footprint *statement,
                                    SegmentEndReason end_reason) {
    if (!statement->reports_row_locks || end_reason == SEGMENT_END_ROW_LOCKED)
        return false;
    const bool may_be_unreported =
        end_reason == SEGMENT_END_BLOCKED || end_reason == SEGMENT_END_FAILED ||
        footprint_has_property(statement, SQL_PROPERTY_SKIP_LOCKED) ||
        footprint_has_property(log->segment.execution->footprint, SQL_PROPERTY_EXCEPTION_HANDLER);
    return !log->has_locking_query || !may_be_unreported;
}

/* Returns true if the open segment may have performed `access`, which the footprint `statement`
 * predicts. */
static bool is_access_possible(const AccessLog *log, const Footprint *statement,
                               const DataAccess *access, SegmentEndReason end_reason) {
    if (!log->is_instrumented)
        return true;
    const bool locks_rows = footprint_has_property(statement, SQL_PROPERTY_ROW_LOCK) &&
                            !has_no_row_lock_attempt(log, statement, end_reason);
    const bool has_unreported_writes = !has_complete_row_reports(log, end_reason);
    switch (access->kind) {
    case ACCESS_READ:
        return log->segment.is_statement_start && statement == log->statement_footprint;
    case ACCESS_LOCK:
        return access->object == ADVISORY_LOCK_OBJECT
                   ? !is_snapshot_only(log, statement, end_reason)
                   : locks_rows;
    case ACCESS_KEY_CHANGE: return locks_rows || has_unreported_writes;
    case ACCESS_WRITE: return has_unreported_writes;
    case ACCESS_NEXTVAL: return !is_snapshot_only(log, statement, end_reason);
    default: return true;
    }
}

static void add_predicted_accesses(AccessLog *log, const Footprint *statement,
                                   SegmentEndReason end_reason) {
    EACH_ITEM (const DataAccess, access, statement->accesses) {
        const bool can_scan =
            access->kind == ACCESS_WRITE || (access->kind == ACCESS_LOCK && log->has_locking_query);
        if (is_access_possible(log, statement, access, end_reason))
            access_log_add_access(log, *access);
        else if (can_scan && end_reason == SEGMENT_END_STATEMENT)
            access_log_add_access(log, (DataAccess){.kind = ACCESS_SCAN, .object = access->object});
    }
}

static bool is_at_top_level_row(const AccessLog *log, SegmentEndReason end_reason) {
    return !log->has_nested_statement &&
           (end_reason == SEGMENT_END_ROW_WRITTEN || end_reason == SEGMENT_END_ROW_LOCKED);
}

/* Adds the pending checks to the open segment. A cascade reports the rows that it writes, and a
 * check that finds a row to lock blocks or fails. In all other cases, a pending lock is only a
 * scan. */
static void add_pending_checks(AccessLog *log, SegmentEndReason end_reason) {
    const bool may_be_unreported =
        !log->is_instrumented || end_reason == SEGMENT_END_BLOCKED ||
        end_reason == SEGMENT_END_FAILED ||
        footprint_has_property(log->segment.execution->footprint, SQL_PROPERTY_EXCEPTION_HANDLER);
    EACH_ITEM (const DataAccess, pending, log->pending_checks) {
        DataAccess access = *pending;
        access.kind = access.kind == ACCESS_LOCK && !may_be_unreported ? ACCESS_SCAN : access.kind;
        access_log_add_access(log, access);
    }
}

ExecutionSegment *access_log_close_segment(AccessLog *log, SegmentEndReason end_reason) {
    ExecutionSegment *segment = &log->segment;
    const Footprint *statement = log->statement_footprint;
    g_assert(segment->execution);
    if (statement) {
        add_predicted_accesses(log, statement, end_reason);
        segment->properties = statement->properties;
        segment->is_opaque = statement->is_opaque;
        segment->has_deferred_checks = statement->has_deferred_checks;
        segment->has_deferred_foreign_keys = statement->has_deferred_foreign_keys;
        segment->is_snapshot_only = log->is_instrumented &&
                                    is_snapshot_only(log, statement, end_reason) &&
                                    !log->outer_footprint->accesses->len;
    }
    add_predicted_accesses(log, log->outer_footprint, end_reason);
    /* The server checks foreign keys only after the statement has written all its rows. */
    if (!is_at_top_level_row(log, end_reason))
        add_pending_checks(log, end_reason);
    segment->properties |= log->outer_footprint->properties;
    segment->is_opaque |= log->outer_footprint->is_opaque;
    segment->is_snapshot_free = !statement || statement->is_snapshot_free;
    segment->is_blocked = end_reason == SEGMENT_END_BLOCKED;
    segment->ends_at_single_row =
        is_at_top_level_row(log, end_reason) && statement && statement->reads_one_row;
    segment->has_failed = end_reason == SEGMENT_END_FAILED;
    segment->may_release_locks =
        segment->has_failed ||
        footprint_has_property(segment->execution->footprint, SQL_PROPERTY_EXCEPTION_HANDLER);
    log->has_locking_query |= end_reason == SEGMENT_END_BEFORE_LOCKS;
    log->is_resuming = end_reason == SEGMENT_END_BLOCKED;
    if (log->is_resuming)
        g_array_append_vals(log->blocked_accesses, log->accesses->data, log->accesses->len);

    Trace *trace = log->trace;
    segment->first_access_index = trace->accesses->len;
    segment->access_count = log->accesses->len;
    g_array_append_vals(trace->accesses, log->accesses->data, log->accesses->len);
    g_array_append_val(trace->segments, *segment);
    segment->execution = nullptr;
    return &g_array_index(trace->segments, ExecutionSegment, trace->segments->len - 1);
}
