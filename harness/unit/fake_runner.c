#include "fake_runner.h"
#include "trace_builder.h"

constexpr int ROW_TABLE = 7;
constexpr int LOG_TABLE = 8;
constexpr int UNRELATED_TABLE = 9;
constexpr int VALUE_COUNT = 4;

typedef struct {
    int next_step;
    bool is_blocked, is_paused, has_snapshot;
    int last_reply;
    int snapshot[FAKE_ROW_COUNT], first_read[FAKE_ROW_COUNT];
    BitSet written_rows, visible_entries, own_entries;
    StepExecution *execution;
} FakeSession;

typedef struct {
    FakeSpec *spec;
    const RunPlan *plan;
    Trace *trace;
    FakeSession sessions[MAX_FAKE_SESSION_COUNT];
    int rows[FAKE_ROW_COUNT], uncommitted_rows[FAKE_ROW_COUNT], lock_holders[FAKE_ROW_COUNT];
    int log_entries[MAX_FAKE_SESSION_COUNT * MAX_FAKE_STEP_COUNT], log_length;
    BitSet committed_entries;
} FakeRun;

static SchedulerAction make_decision(FakeRun *run, DecisionKind kind,
                                     const SchedulerAction *enabled_actions, int action_count) {
    Trace *trace = run->trace;
    SessionStatus statuses[MAX_FAKE_SESSION_COUNT] = {};
    const DecisionPoint decision = {kind, enabled_actions, action_count, statuses};
    const GArray *prefix = run->plan->prefix;
    const SchedulerAction action =
        trace->decisions->len < prefix->len
            ? g_array_index(prefix, SchedulerAction, trace->decisions->len)
            : run->plan->choose_action(run->plan->state, &decision);
    const DecisionRecord record = {.kind = kind,
                                   .action = action,
                                   .first_enabled_index = trace->enabled_actions->len,
                                   .enabled_action_count = (guint)action_count,
                                   .first_segment_index = trace->segments->len};
    g_array_append_val(trace->decisions, record);
    g_array_append_vals(trace->enabled_actions, enabled_actions, (guint)action_count);
    return action;
}

static FakeStep get_step(const FakeRun *run, int session) {
    const int index = run->sessions[session].next_step;
    return index < run->spec->step_counts[session] ? run->spec->steps[session][index]
                                                   : (FakeStep){FAKE_COMMIT, 0};
}

static ExecutionSegment *add_segment(FakeRun *run, int session, AccessKind kind, uint64_t table) {
    const DataAccess access = {.kind = kind, .object = table};
    const ExecutionSegment segment = {.execution = run->sessions[session].execution,
                                      .first_access_index = run->trace->accesses->len,
                                      .access_count = table != 0,
                                      .first_report_index = run->trace->row_reports->len,
                                      .is_instrumented = true,
                                      .is_statement_start = true,
                                      .is_snapshot_free = table == 0};
    g_array_append_val(run->trace->accesses, access);
    g_array_append_val(run->trace->segments, segment);
    return &g_array_index(run->trace->segments, ExecutionSegment, run->trace->segments->len - 1);
}

/* `old_value` is negative for an inserted row. */
static void report_row(FakeRun *run, ExecutionSegment *segment, uint64_t table, int key,
                       int old_value, int new_value) {
    const RowReport report = {
        table,
        old_value < 0 ? nullptr : g_strdup_printf("{\"key\":%d,\"value\":%d}", key, old_value),
        g_strdup_printf("{\"key\":%d,\"value\":%d}", key, new_value), false};
    g_array_append_val(run->trace->row_reports, report);
    segment->report_count++;
}

static void finish_step(FakeRun *run, int index, ExecutionSegment *segment, int reply) {
    FakeSession *session = &run->sessions[index];
    StatementResult *result = g_new0(StatementResult, 1);
    result->tag = g_strdup_printf("REPLY %d", reply);
    session->execution->reply = reply_new();
    g_ptr_array_add(session->execution->reply, result);
    segment->is_execution_end = true;
    session->next_step++;
    session->last_reply = reply;
    run->spec->session_outcomes[index] =
        hash_add_integer(run->spec->session_outcomes[index], (uint64_t)reply);
}

static void take_snapshot(FakeRun *run, FakeSession *session) {
    if (!session->has_snapshot || !isolation_level_has_fixed_snapshot(run->spec->level)) {
        memcpy(session->snapshot, run->rows, sizeof run->rows);
        session->visible_entries = run->committed_entries;
    }
    session->has_snapshot = true;
}

static int read_row(const FakeRun *run, const FakeSession *session, const int *rows, int row) {
    return bitset_contains(session->written_rows, row) ? run->uncommitted_rows[row] : rows[row];
}

static bool try_lock_row(FakeRun *run, int session, int row) {
    if (run->lock_holders[row] == NO_SESSION)
        run->lock_holders[row] = session;
    return run->lock_holders[row] == session;
}

/* A row that qualifies in the snapshot stays locked even if its latest version does not qualify. */
static void continue_write(FakeRun *run, int index) {
    FakeSession *session = &run->sessions[index];
    const int row = get_step(run, index).row;
    ExecutionSegment *segment = add_segment(run, index, ACCESS_WRITE, ROW_TABLE);
    segment->is_statement_start = false;
    const bool qualifies = read_row(run, session, session->snapshot, row) % 2 == 0;
    session->is_blocked = segment->is_blocked = qualifies && !try_lock_row(run, index, row);
    if (session->is_blocked) {
        segment->blocking_sessions = BIT(run->lock_holders[row]);
        run->spec->session_outcomes[index] =
            hash_add_integer(run->spec->session_outcomes[index], VALUE_COUNT);
        return;
    }
    const int value = read_row(run, session, run->rows, row);
    const bool writes = qualifies && value % 2 == 0;
    if (writes) {
        run->uncommitted_rows[row] = (value + (session->last_reply ? 2 : 1)) % VALUE_COUNT;
        session->written_rows |= BIT(row);
        report_row(run, segment, ROW_TABLE, row, value, run->uncommitted_rows[row]);
    }
    const bool is_serialization_failure =
        isolation_level_has_fixed_snapshot(run->spec->level) && qualifies && !writes;
    finish_step(run, index, segment, is_serialization_failure ? 2 : writes);
}

static void wake_blocked_sessions(FakeRun *run) {
    for (;;) {
        SchedulerAction enabled_actions[MAX_FAKE_SESSION_COUNT];
        int action_count = 0;
        for (int i = 0; i < run->spec->session_count; i++)
            if (run->sessions[i].is_blocked &&
                run->lock_holders[get_step(run, i).row] == NO_SESSION)
                enabled_actions[action_count++] =
                    (SchedulerAction){.kind = ACTION_WAKE, .session = i};
        if (!action_count)
            return;
        continue_write(
            run, action_count > 1
                     ? make_decision(run, DECISION_WAKE, enabled_actions, action_count).session
                     : enabled_actions[0].session);
    }
}

static void commit_transaction(FakeRun *run, int index) {
    FakeSession *session = &run->sessions[index];
    for (int row = 0; row < FAKE_ROW_COUNT; row++) {
        run->rows[row] = read_row(run, session, run->rows, row);
        if (run->lock_holders[row] == index)
            run->lock_holders[row] = NO_SESSION;
    }
    run->committed_entries |= session->own_entries;
    session->written_rows = 0;
    session->has_snapshot = false;
    ExecutionSegment *segment = add_segment(run, index, ACCESS_READ, 0);
    segment->may_commit = segment->may_release_locks = segment->is_transaction_end = true;
    finish_step(run, index, segment, 0);
    wake_blocked_sessions(run);
}

static void continue_step(FakeRun *run, int index) {
    FakeSession *session = &run->sessions[index];
    const FakeStep step = get_step(run, index);
    session->is_paused = false;
    if (step.kind == FAKE_WRITE) {
        continue_write(run, index);
        return;
    }
    take_snapshot(run, session);
    finish_step(run, index, add_segment(run, index, ACCESS_READ, ROW_TABLE),
                session->first_read[0] != session->snapshot[0] &&
                    session->first_read[step.row] != session->snapshot[step.row]);
}

static void start_step(FakeRun *run, int index) {
    FakeSession *session = &run->sessions[index];
    const FakeStep step = get_step(run, index);
    session->execution =
        trace_add_execution(run->trace, index, session->next_step, 1, TRANSACTION_OPEN);
    if (step.kind != FAKE_COMMIT)
        take_snapshot(run, session);
    switch (step.kind) {
    case FAKE_READ:
    case FAKE_HIDDEN_READ:
        finish_step(run, index,
                    add_segment(run, index, ACCESS_READ,
                                step.kind == FAKE_READ ? ROW_TABLE : UNRELATED_TABLE),
                    read_row(run, session, session->snapshot, step.row));
        break;
    case FAKE_READ_TWICE:
    case FAKE_WRITE:
        memcpy(session->first_read, session->snapshot, sizeof session->snapshot);
        add_segment(run, index, ACCESS_READ, ROW_TABLE)->is_snapshot_only = step.kind == FAKE_WRITE;
        session->is_paused = true;
        break;
    case FAKE_TRY_LOCK: {
        const int reply = try_lock_row(run, index, step.row)
                              ? 1
                              : 2 * try_lock_row(run, index, (step.row + 1) % 2);
        finish_step(run, index, add_segment(run, index, ACCESS_LOCK, ROW_TABLE), reply);
        break;
    }
    case FAKE_APPEND: {
        ExecutionSegment *segment = add_segment(run, index, ACCESS_WRITE, LOG_TABLE);
        session->own_entries |= BIT(run->log_length);
        run->log_entries[run->log_length++] = step.row;
        report_row(run, segment, LOG_TABLE, session->next_step, -1, step.row);
        finish_step(run, index, segment, 1);
        break;
    }
    case FAKE_READ_LOG: {
        const int first = bitset_find_next(session->visible_entries | session->own_entries, 0);
        finish_step(run, index, add_segment(run, index, ACCESS_READ, LOG_TABLE),
                    first < 0 ? 0 : run->log_entries[first] + 1);
        break;
    }
    case FAKE_COMMIT: commit_transaction(run, index);
    }
}

/* Runs one schedule of the FakeSpec `context`. Deadlocked sessions remain blocked. */
static Trace *run_fake_schedule(void *context, const RunPlan *plan, GError **) {
    FakeSpec *spec = context;
    FakeRun run = {.spec = spec,
                   .plan = plan,
                   .trace = test_trace_new(spec->level, spec->session_count),
                   .lock_holders = {NO_SESSION, NO_SESSION, NO_SESSION, NO_SESSION}};
    memset(spec->session_outcomes, 0, sizeof spec->session_outcomes);
    for (;;) {
        SchedulerAction enabled_actions[MAX_FAKE_SESSION_COUNT];
        int action_count = 0;
        for (int i = 0; i < spec->session_count; i++)
            if (!run.sessions[i].is_blocked && run.sessions[i].next_step <= spec->step_counts[i])
                enabled_actions[action_count++] = (SchedulerAction){
                    .kind = run.sessions[i].is_paused ? ACTION_CONTINUE : ACTION_STEP,
                    .session = i,
                    .step = run.sessions[i].next_step};
        const SchedulerAction action =
            make_decision(&run, DECISION_ACTION, enabled_actions, action_count);
        if (action.kind == ACTION_END_SCHEDULE)
            break;
        (action.kind == ACTION_STEP ? start_step : continue_step)(&run, action.session);
    }
    spec->row_outcome = 0;
    for (int row = 0; row < FAKE_ROW_COUNT; row++)
        spec->row_outcome = hash_add_integer(spec->row_outcome, (uint64_t)run.rows[row]);
    return run.trace;
}

ScheduleRunner fake_runner_create(FakeSpec *spec) {
    return (ScheduleRunner){run_fake_schedule, spec};
}
