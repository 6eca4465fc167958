/* Renders the JSON report, whose schema is docs/report.schema.json. */
#include "report/report.h"

#include "report/explanation/explanation.h"
#include "trace/schedule_text.h"

#include <jansson.h>

constexpr int FORMAT_VERSION = 1;
constexpr int MAX_JSON_ROW_COUNT = 100;
constexpr int MAX_JSON_VALUE_LENGTH = 10000;

static json_t *encode_string(const char *value) {
    if (!value)
        return json_null();
    const size_t length = strlen(value);
    g_autofree char *valid = g_utf8_make_valid(value, (gssize)MIN(length, MAX_JSON_VALUE_LENGTH));
    return length <= MAX_JSON_VALUE_LENGTH
               ? json_string(valid)
               : json_sprintf("%s... (%zu more bytes)", valid, length - MAX_JSON_VALUE_LENGTH);
}

/* Encodes `value` without truncation, and frees `value`. */
static json_t *encode_owned_string(char *value) {
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_free(value);
    return json_string(valid);
}

static json_t *encode_string_array(const GPtrArray *values) {
    json_t *array = json_array();
    EACH (const char, value, values)
        json_array_append_new(array, encode_string(value));
    return array;
}

/* Encodes `value`, or null if `value` is negative, which means that it was not measured. */
static json_t *encode_optional_metric(double value) {
    return value < 0 ? json_null() : json_real(value);
}

static json_t *encode_rows(const Rows *rows) {
    json_t *columns = json_array(), *values = json_array();
    for (int column = 0; column < rows->column_count; column++)
        json_array_append_new(columns, encode_string(rows->columns[column].name));
    for (int row = 0; row < MIN(rows->row_count, MAX_JSON_ROW_COUNT); row++) {
        json_t *cells = json_array();
        for (int column = 0; column < rows->column_count; column++)
            json_array_append_new(cells, encode_string(rows_get_cell(rows, row, column)));
        json_array_append_new(values, cells);
    }
    return json_pack("{so so si}", "columns", columns, "rows", values, "rows_left_out",
                     MAX(rows->row_count - MAX_JSON_ROW_COUNT, 0));
}

static json_t *encode_result(const StatementResult *result) {
    if (result->sqlstate[0])
        return json_pack("{ss so so}", "sqlstate", result->sqlstate, "message",
                         encode_string(result->message), "detail", encode_string(result->detail));
    json_t *object = result->rows ? encode_rows(result->rows) : json_object();
    json_object_set_new(object, "tag", encode_string(result->tag));
    return object;
}

static json_t *encode_response(const StepExecution *execution) {
    const StepResponse *response = execution->response;
    return json_pack(
        "{so so so so so}", "request", encode_string(execution->sql), "status",
        response->status == NO_STATUS ? json_null() : json_integer(response->status), "ending",
        encode_string(response->status_text), "output",
        encode_string(rows_get_cell(reply_get_last_result(execution->reply)->rows, 0, 0)), "log",
        encode_string(response->has_failed ? response->stderr_tail : nullptr));
}

static void add_execution_fields(json_t *object, const Trace *trace, const TraceEvent *event) {
    const StepExecution *execution = event->execution;
    json_object_update_new(
        object, json_pack("{so so si}", "session",
                          encode_string(trace_get_session(trace, execution->session)->name), "step",
                          encode_string(execution->statement_number ? execution->step_name
                                                                    : execution->name),
                          "attempt", execution->attempt));
    if (execution->statement_number)
        json_object_set_new(object, "statement", json_integer(execution->statement_number));
    if (execution->response)
        json_object_set_new(object, "response", encode_response(execution));
    if (event->kind == TRACE_EVENT_SEND) {
        json_object_set_new(object, "sql", encode_string(execution->sql));
    } else if (event->kind == TRACE_EVENT_CONNECTION_LOST) {
        json_object_update_new(object,
                               json_pack("{ss ss}", "fault", fault_get_name(execution->fault),
                                         "sqlstate", execution->fault_sqlstate));
    } else if (event->kind == TRACE_EVENT_PAUSE) {
        json_object_update_new(object, json_pack("{si so}", "pause", event->pause_number, "where",
                                                 encode_string(event->pause_description)));
    } else if (event->kind == TRACE_EVENT_WAIT) {
        const LockRecord *lock = lock_list_find_ungranted(event->locks, execution->session);
        json_t *blockers = json_array();
        EACH_BIT (session, event->blocking_sessions)
            json_array_append_new(blockers, encode_string(trace_get_session(trace, session)->name));
        json_object_update_new(object,
                               json_pack("{so so so}", "blockers", blockers, "mode",
                                         encode_string(lock ? lock->mode : nullptr), "object",
                                         encode_string(lock ? lock->object : nullptr)));
    } else if (event->kind == TRACE_EVENT_DONE) {
        json_t *results = json_array();
        for (guint i = 0; execution->reply && i < execution->reply->len; i++)
            json_array_append_new(results, encode_result(execution->reply->pdata[i]));
        json_object_update_new(object, json_pack("{so sb sb}", "results", results, "skipped",
                                                 execution->is_skipped, "commit_rolled_back",
                                                 execution_is_rolled_back_commit(execution)));
    }
}

static json_t *encode_events(const Trace *trace) {
    static const char *const EVENT_NAMES[] = {[TRACE_EVENT_SEND] = "send",
                                              [TRACE_EVENT_WAIT] = "wait",
                                              [TRACE_EVENT_DONE] = "done",
                                              [TRACE_EVENT_PAUSE] = "pause",
                                              [TRACE_EVENT_CONTINUE] = "continue",
                                              [TRACE_EVENT_CONNECTION_LOST] = "lost",
                                              [TRACE_EVENT_REPLICATION] = "replication",
                                              [TRACE_EVENT_INVARIANT_VIOLATED] = "broken",
                                              [TRACE_EVENT_NOTIFICATION] = "notified"};
    json_t *events = json_array();
    for (guint i = 0; i < trace->events->len; i++) {
        const TraceEvent *event = trace_get_event(trace, i);
        if (event->execution && execution_is_hidden(event->execution))
            continue;
        json_t *object = json_pack("{ss}", "event", EVENT_NAMES[event->kind]);
        if (event->execution)
            add_execution_fields(object, trace, event);
        else if (event->kind == TRACE_EVENT_NOTIFICATION)
            json_object_update_new(
                object,
                json_pack("{so so so}", "session",
                          encode_string(trace_get_session(trace, event->session)->name), "channel",
                          encode_string(event->channel), "payload", encode_string(event->payload)));
        else if (event->kind == TRACE_EVENT_REPLICATION)
            json_object_set_new(object, "action",
                                encode_string(action_get_replication_name(event->action_kind)));
        else
            json_object_set_new(
                object, "invariant",
                encode_string(trace_get_invariant(trace, (guint)event->invariant_index)->name));
        json_array_append_new(events, object);
    }
    return events;
}

static json_t *encode_violating_rows(const GArray *invariants) {
    json_t *violated_invariants = json_object();
    EACH_ITEM (const InvariantResult, result, invariants)
        if (result->is_violated)
            json_object_set_new(violated_invariants, result->name,
                                encode_rows(result->violating_rows));
    return violated_invariants;
}

static json_t *encode_counterexample(const Findings *findings, const CheckedTrace *checked_trace) {
    const Trace *trace = checked_trace->trace;
    json_t *object = json_pack(
        "{so so so so so}", "schedule", encode_owned_string(trace_format_schedule(trace, nullptr)),
        "replay", encode_owned_string(explanation_format_replay_command(findings, checked_trace)),
        "events", encode_events(trace), "broken_rows", encode_violating_rows(trace->invariants),
        "unfinished", encode_string(trace->incomplete_reason));
    if (!checked_trace->anomaly)
        return object;
    json_t *differences = json_array();
    EACH (const ResultDifference, difference, checked_trace->comparison->differences)
        json_array_append_new(differences,
                              json_pack("{so so so}", "subject", encode_string(difference->subject),
                                        "observed", encode_string(difference->observed_text),
                                        "serial", encode_string(difference->serial_text)));
    json_object_set_new(object, "anomaly",
                        json_pack("{ss so so so}", "name", anomaly_get_name(checked_trace->anomaly),
                                  "cause", encode_string(checked_trace->anomaly_cause),
                                  "nearest_order",
                                  encode_string(checked_trace->comparison->closest_order_text),
                                  "differences", differences));
    return object;
}

static json_t *encode_violations(const Findings *findings, const GPtrArray *violations) {
    json_t *failures = json_array();
    EACH (const Violation, violation, violations) {
        json_t *object = json_pack("{so so si sI}", "title", encode_string(violation->title),
                                   "file", encode_string(violation->position.source->path), "line",
                                   source_position_get_line(violation->position), "count",
                                   (json_int_t)violation->schedule_count);
        if (violation->counterexample)
            json_object_update_new(object,
                                   encode_counterexample(findings, violation->counterexample));
        json_array_append_new(failures, object);
    }
    return failures;
}

static json_t *encode_sqlstate_counts(const GArray *counts) {
    json_t *object = json_object();
    for (guint i = 0; i < counts->len; i++)
        json_object_set_new(object, g_array_index(counts, SqlstateCount, i).sqlstate,
                            json_integer(g_array_index(counts, SqlstateCount, i).count));
    return object;
}

static json_t *encode_variant(const Spec *spec) {
    json_t *object = json_object();
    for (guint i = 0; spec && i < spec->bindings->len; i++)
        json_object_set_new(
            object, ((const VariantBinding *)spec->bindings->pdata[i])->name,
            encode_string(((const VariantBinding *)spec->bindings->pdata[i])->value));
    return object;
}

static json_t *encode_level_findings(const Findings *findings, const LevelFindings *level) {
    json_t *violated_invariants = json_object(), *anomalies = json_array();
    EACH (const Invariant, invariant, level->spec->invariants)
        if (level->invariant_violation_counts[invariant_index])
            json_object_set_new(violated_invariants, invariant->name,
                                json_integer(level->invariant_violation_counts[invariant_index]));
    for (AnomalyKind kind = ANOMALY_NONE + 1; kind < ANOMALY_COUNT; kind++)
        if (level->anomaly_counts[kind])
            json_array_append_new(anomalies, json_string(anomaly_get_name(kind)));
    return json_pack(
        "{ss ss sb so sb sb sI sI so so sI so sI sI sI so so so sf}", "level",
        isolation_level_get_short_name(level->level), "verdict", verdict_get_name(level->verdict),
        "complete", level->is_complete, "complete_switches",
        level->completed_preemption_bound < 0 ? json_null()
                                              : json_integer(level->completed_preemption_bound),
        "reduced", level->is_reduced, "sample", level->is_sampled, "schedules",
        (json_int_t)level->schedule_count, "outcomes", (json_int_t)level->outcome_count, "broken",
        violated_invariants, "sqlstates", encode_sqlstate_counts(level->sqlstate_counts),
        "anomalous", (json_int_t)level->anomalous_count, "anomalies", anomalies, "waited",
        (json_int_t)level->blocked_count, "unfinished", (json_int_t)level->unfinished_count, "racy",
        (json_int_t)level->racy_count, "message", encode_string(level->abort_reason.message),
        "notes", encode_string_array(level->notes), "failures",
        encode_violations(findings, level->violations), "seconds", level->elapsed_seconds);
}

static json_t *encode_spec_findings(const Findings *findings, const SpecFindings *spec) {
    json_t *levels = json_array();
    EACH (const LevelFindings, level, spec->levels)
        json_array_append_new(levels, encode_level_findings(findings, level));
    return json_pack("{so so ss so so}", "path", encode_string(spec->path), "variant",
                     encode_variant(spec->spec), "verdict",
                     verdict_get_name(spec_findings_get_verdict(spec)), "message",
                     encode_string(spec->error.message), "levels", levels);
}

static json_t *encode_load_findings(const Findings *findings, const LoadFindings *load) {
    const double seconds = MAX(load->elapsed_seconds, 1e-9);
    json_t *violated_invariants = json_array();
    EACH_ITEM (const InvariantResult, result, load->invariants)
        if (result->is_violated)
            json_array_append_new(violated_invariants, encode_string(result->name));
    json_t *object = json_pack(
        "{so so ss si ss sI sI sI sI sI sf sf sf s{sf sf sf} so so}", "path",
        encode_string(load->spec->path), "variant", encode_variant(load->spec), "level",
        isolation_level_get_short_name(load->level), "clients", load->client_count, "verdict",
        verdict_get_name(load->verdict), "requests", (json_int_t)load->request_count, "succeeded",
        (json_int_t)load->success_count, "gave_up", (json_int_t)load->retries_exhausted_count,
        "attempts", (json_int_t)load->attempt_count, "commits", (json_int_t)load->commit_count,
        "requests_per_s", (double)load->request_count / seconds, "attempts_per_s",
        (double)load->attempt_count / seconds, "commits_per_s",
        (double)load->commit_count / seconds, "latency_ms", "p50", load->p50_ms, "p95",
        load->p95_ms, "p99", load->p99_ms, "sqlstates",
        encode_sqlstate_counts(load->sqlstate_counts), "broken", violated_invariants);
    json_object_update_new(
        object,
        json_pack("{so so sI so so so so sb so so so sf}", "broken_rows",
                  encode_violating_rows(load->invariants), "attempts_per_success",
                  encode_optional_metric(load->success_count ? (double)load->attempt_count /
                                                                   (double)load->success_count
                                                             : -1),
                  "deadlocks", (json_int_t)load->deadlock_count, "lock_wait_share",
                  encode_optional_metric(load->lock_wait_ratio), "wal_bytes_per_success",
                  encode_optional_metric(load->wal_bytes_per_success), "dead_tuples",
                  load->dead_tuple_count < 0 ? json_null() : json_integer(load->dead_tuple_count),
                  "server_cpu_s", encode_optional_metric(load->server_cpu_seconds), "durable",
                  load->is_durable, "message", encode_string(load->abort_reason.message), "notes",
                  encode_string_array(load->notes), "failures",
                  encode_violations(findings, load->violations), "seconds", load->elapsed_seconds));
    return object;
}

static int append_bytes(const char *bytes, size_t size, void *out) {
    g_string_append_len(out, bytes, (gssize)size);
    return 0;
}

void report_render_json(ReportWriter *writer, const Findings *findings) {
    json_t *specs = json_array(), *runs = json_array();
    EACH (const SpecFindings, spec, findings->specs)
        json_array_append_new(specs, encode_spec_findings(findings, spec));
    EACH (const LoadFindings, load, findings->loads)
        json_array_append_new(runs, encode_load_findings(findings, load));
    json_t *report = json_pack("{si ss so sf so so}", "version", FORMAT_VERSION, "verdict",
                               verdict_get_name(findings_get_verdict(findings)), "server",
                               encode_string(findings->server_version), "seconds",
                               findings->elapsed_seconds, "specs", specs, "runs", runs);
    json_dump_callback(report, append_bytes, writer->buffer,
                       JSON_INDENT(2) | JSON_REAL_PRECISION(6) | JSON_ENSURE_ASCII);
    g_string_append_c(writer->buffer, '\n');
    json_decref(report);
}
