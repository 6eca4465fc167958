#include "dpor/partial_record.h"

typedef struct {
    const StepExecution *execution;
    uint64_t path_digest; /* of the step and of the pause points that it has passed */
    uint64_t wait_count;  /* since its latest pause point */
} SessionCursor;

typedef struct {
    PartialRecord partial;
    SessionCursor cursors[MAX_SESSION_COUNT];
    BitSet blocked_orphans; /* sessions with a blocked step whose connection was dropped */
    bool was_exhaustive;    /* see needs_all_alternatives; of the previous transition */
} RecordBuilder;

static Transition *get_open_transition(const RecordBuilder *builder) {
    const RunRecord *record = builder->partial.record;
    return run_record_get_transition(record, run_record_count_transitions(record) - 1);
}

static SchedulerAction rename_action(const RecordBuilder *builder, SchedulerAction action) {
    if (action.kind != ACTION_END_SCHEDULE && action.step != PICK_SEED)
        action.session = builder->partial.source.session_indexes[action.session];
    return action;
}

static uint64_t hash_step(int session, int step, int attempt, int64_t statement_number) {
    return hash_add_integer(
        hash_add_integer(hash_add_integer((uint64_t)session, (uint64_t)step), (uint64_t)attempt),
        (uint64_t)statement_number);
}

/* `segment` is nullptr if `session` sent nothing; `site` is used only then. */
static void append_operation(RecordBuilder *builder, int session, const ExecutionSegment *segment,
                             uint64_t site) {
    RunRecord *record = builder->partial.record;
    SessionCursor *cursor = &builder->cursors[session];
    const StepExecution *execution = segment ? segment->execution : nullptr;
    const int position = run_record_count_session_operations(record, session),
              index = (int)record->operations->len;
    const bool is_continuation = execution && execution == cursor->execution;
    if (!is_continuation)
        *cursor = (SessionCursor){.execution = execution,
                                  .path_digest = execution ? hash_step(session, execution->step,
                                                                       execution->attempt,
                                                                       execution->statement_number)
                                                           : site};
    const Operation operation = {
        .session = session,
        .transition = run_record_count_transitions(record) - 1,
        .position = position,
        .execution_start =
            is_continuation
                ? run_record_get_session_operation(record, session, position - 1)->execution_start
                : position,
        .execution_end = position,
        .transaction_snapshot = NO_POSITION,
        .site = hash_add_integer(cursor->path_digest, cursor->wait_count),
        .is_blocked = segment && segment->is_blocked};
    if (segment && !segment->is_blocked)
        cursor->path_digest = hash_add_integer(cursor->path_digest, segment->pause_point_digest);
    cursor->wait_count = operation.is_blocked ? cursor->wait_count + 1 : 0;
    if (execution && execution->fault)
        builder->blocked_orphans = operation.is_blocked ? builder->blocked_orphans | BIT(session)
                                                        : builder->blocked_orphans & ~BIT(session);
    g_array_append_val(record->operations, operation);
    g_array_append_val(record->session_operations[session], index);
    g_ptr_array_add(builder->partial.segments, (ExecutionSegment *)segment);
    get_open_transition(builder)->operation_count++;
}

static void mark_barrier(const RunRecord *record, const Transition *transition) {
    run_record_get_operation(record, transition->first_operation)->is_barrier = true;
}

static bool is_faulty_step(const SchedulerAction *action) {
    return action->kind == ACTION_STEP && action->fault;
}

/* Reduction is about the order of steps. A delivery or a timeout can be enabled at one decision and
 * be gone at the next, and a session with an orphaned backend has two concurrent backends. */
static bool needs_all_alternatives(const RecordBuilder *builder, const DecisionRecord *decision) {
    const SchedulerAction *enabled =
        trace_get_enabled_actions(builder->partial.source.trace, decision);
    for (guint i = 0; i < decision->enabled_action_count; i++)
        if (!action_is_normal_step(&enabled[i]) && !is_faulty_step(&enabled[i]))
            return true;
    return builder->blocked_orphans != 0;
}

/* Appends the decision's action, and as alternatives the other actions of the same session, or of
 * every session if `includes_all` is true. */
static void append_decision(RecordBuilder *builder, const DecisionRecord *decision,
                            bool includes_all) {
    RunRecord *record = builder->partial.record;
    Transition *transition = get_open_transition(builder);
    const SchedulerAction *enabled =
        trace_get_enabled_actions(builder->partial.source.trace, decision);
    const SchedulerAction chosen = rename_action(builder, decision->action);
    for (guint i = 0; i < decision->enabled_action_count; i++) {
        const AlternativeAction alternative = {transition->action_count,
                                               rename_action(builder, enabled[i])};
        if ((includes_all || alternative.action.session == chosen.session) &&
            action_hash_choice(&alternative.action) != action_hash_choice(&chosen)) {
            g_array_append_val(record->alternatives, alternative);
            transition->alternative_count++;
        }
    }
    g_array_append_val(record->actions, chosen);
    transition->action_count++;
}

/* Returns true if another session, while the polling step of `last` was under way, did anything
 * that the step's locks could have changed. */
static bool has_concurrent_lock_attempt(const Trace *trace, const ExecutionSegment *last) {
    const StepExecution *poll = last->execution;
    const bool locks_rows = footprint_has_property(poll->footprint, SQL_PROPERTY_ROW_LOCK) ||
                            footprint_has_access(poll->footprint, ACCESS_WRITE);
    EACH_ITEM (const ExecutionSegment, segment, trace->segments)
        if (segment < last && segment->event_index > poll->start_event_index &&
            segment->execution != poll &&
            (locks_rows || segment->has_failed || segment->blocking_sessions ||
             footprint_has_property(segment->execution->footprint, SQL_PROPERTY_ADVISORY_LOCK)))
            return true;
    return false;
}

/* Returns true if `poll` may have written a row or advanced a sequence. */
static bool has_lasting_effect(const Trace *trace, const StepExecution *poll) {
    EACH_ITEM (const ExecutionSegment, segment, trace->segments) {
        if (segment->execution != poll)
            continue;
        if (!segment->is_instrumented && footprint_has_access(poll->footprint, ACCESS_WRITE))
            return true;
        for (guint i = 0; i < segment->report_count; i++)
            if (!g_array_index(trace->row_reports, RowReport, segment->first_report_index + i)
                     .is_lock)
                return true;
    }
    return footprint_has_access(poll->footprint, ACCESS_NEXTVAL);
}

/* Returns true if `segment` ends a failed poll that leaves all as it would be without that poll.
 * The first poll leaves its advisory locks, or inside a transaction its snapshot and all locks, and
 * an application's first is only the last of those by which its polling is recognized. */
static bool is_redundant_poll(const Trace *trace, const ExecutionSegment *segment) {
    const StepExecution *poll = segment->execution, *previous = nullptr;
    if (poll->next_action != NEXT_ACTION_POLL || !segment->is_execution_end ||
        has_lasting_effect(trace, poll))
        return false;
    EACH (const StepExecution, other, trace->executions)
        if (other->session == poll->session && !other->is_driver_internal &&
            other->start_event_index < poll->start_event_index)
            previous = other;
    return (previous && previous->next_action == NEXT_ACTION_POLL) ||
           (!poll->statement_number && poll->status_after == TRANSACTION_IDLE &&
            !footprint_has_property(poll->footprint, SQL_PROPERTY_ADVISORY_LOCK) &&
            !has_concurrent_lock_attempt(trace, segment));
}

/* Returns true if the segments from `start` to before `end` only let other sessions than `actor`
 * resume their waits. That happens when a subtransaction ends and passes its locks to its parent.
 */
static bool has_only_spurious_wakeups(const RecordBuilder *builder, int actor, guint start,
                                      guint end) {
    const RecordSource *source = &builder->partial.source;
    const RunRecord *record = builder->partial.record;
    bool has_wakeup = false;
    for (guint i = start; i < end; i++) {
        const ExecutionSegment *segment =
            &g_array_index(source->trace->segments, ExecutionSegment, i);
        const int session = source->session_indexes[segment->execution->session];
        if (session == actor) {
            if (segment->is_blocked || segment->has_failed || segment->may_commit ||
                segment->is_transaction_end)
                return false;
            continue;
        }
        const ExecutionSegment *previous =
            builder->partial.segments->pdata[run_record_get_operation_index(
                record, session, run_record_count_session_operations(record, session) - 1)];
        if (!segment->is_blocked || segment->report_count || !previous ||
            previous->blocking_sessions != segment->blocking_sessions)
            return false;
        has_wakeup = true;
    }
    return has_wakeup;
}

/* Appends the operations of the segments from `start` to before `end`. `action` is nullptr at the
 * start of the schedule. Returns true if they are all the actor's, and end a redundant poll. */
static bool append_operations(RecordBuilder *builder, const SchedulerAction *action, guint start,
                              guint end, bool omits_wakeups) {
    const RecordSource *source = &builder->partial.source;
    const int actor = get_open_transition(builder)->session;
    const uint64_t action_site =
        action ? hash_step(actor, action->step, action->attempt, action->value + 1) : 0;
    BitSet sessions = 0;
    bool has_redundant_poll = false;
    for (guint i = start; i < end; i++) {
        const ExecutionSegment *segment =
            &g_array_index(source->trace->segments, ExecutionSegment, i);
        const int session = source->session_indexes[segment->execution->session];
        if (segment->execution->is_driver_internal || (omits_wakeups && session != actor))
            continue;
        if (actor != NO_SESSION && session != actor && !sessions) {
            append_operation(builder, actor, nullptr, action_site);
            sessions |= BIT(actor);
        }
        append_operation(builder, session, segment, 0);
        sessions |= BIT(session);
        has_redundant_poll |= is_redundant_poll(source->trace, segment);
    }
    if (actor != NO_SESSION && !sessions)
        append_operation(builder, actor, nullptr, action_site);
    for (int i = 0; actor == NO_SESSION && i < builder->partial.record->session_count; i++)
        append_operation(builder, source->session_indexes[i], nullptr,
                         hash_step(source->session_indexes[i], STEP_ANY, action != nullptr, 0));
    return has_redundant_poll && actor != NO_SESSION && sessions == BIT(actor);
}

static guint get_first_segment_index(const Trace *trace, guint decision_index) {
    return decision_index < trace->decisions->len
               ? trace_get_decision(trace, decision_index)->first_segment_index
               : trace->segments->len;
}

/* Appends the transition of the decisions from `start` to before `end`. The first transition has no
 * action of its own. */
static void append_transition(RecordBuilder *builder, guint start, guint end) {
    RunRecord *record = builder->partial.record;
    const Trace *trace = builder->partial.source.trace;
    const DecisionRecord *decision =
        record->transitions->len ? trace_get_decision(trace, start) : nullptr;
    const SchedulerAction action = decision ? rename_action(builder, decision->action)
                                            : (SchedulerAction){.kind = ACTION_END_SCHEDULE};
    const Transition transition = {.session = action.kind == ACTION_END_SCHEDULE ? NO_SESSION
                                                                                 : action.session,
                                   .first_operation = (int)record->operations->len,
                                   .first_action = (int)record->actions->len,
                                   .first_alternative = (int)record->alternatives->len};
    g_array_append_val(record->transitions, transition);

    const bool is_exhaustive = decision && needs_all_alternatives(builder, decision);
    const guint first_segment = decision ? decision->first_segment_index : 0,
                end_segment = get_first_segment_index(trace, end);
    const bool omits_wakeups =
        transition.session != NO_SESSION &&
        has_only_spurious_wakeups(builder, transition.session, first_segment, end_segment);
    const bool is_redundant = append_operations(builder, decision ? &action : nullptr,
                                                first_segment, end_segment, omits_wakeups) &&
                              decision && decision->enabled_action_count > 1;
    append_decision(builder, decision ? decision : &(DecisionRecord){.action = action},
                    is_exhaustive || is_redundant);
    for (guint i = start + (decision != nullptr); !omits_wakeups && i < end; i++)
        append_decision(builder, trace_get_decision(trace, i), true);

    if (is_redundant && !record->searched_transition_count)
        record->searched_transition_count = run_record_count_transitions(record);
    if (is_exhaustive || (transition.session != NO_SESSION && !action_is_normal_step(&action)))
        mark_barrier(record, get_open_transition(builder));
    /* The transition that enabled such an action decides in which states it is enabled. */
    if (is_exhaustive && !builder->was_exhaustive)
        mark_barrier(record, get_open_transition(builder) - 1);
    builder->was_exhaustive = is_exhaustive;
}

static void assign_execution_ends(const RunRecord *record) {
    for (int session = 0; session < record->session_count; session++)
        for (int position = run_record_count_session_operations(record, session) - 1; position > 0;
             position--) {
            const Operation *operation =
                run_record_get_session_operation(record, session, position);
            if (operation->execution_start < position)
                run_record_get_session_operation(record, session, position - 1)->execution_end =
                    operation->execution_end;
        }
}

RunRecord *run_record_build(const RecordSource *source, const RecordTables *record_tables) {
    const Trace *trace = source->trace;
    RunRecord *record = run_record_new((int)trace->sessions->len);
    g_autoptr(GPtrArray) segments = g_ptr_array_new();
    RecordBuilder builder = {.partial = {*source, record_tables, record, segments}};
    guint start = 0;
    for (guint end = 0; end <= trace->decisions->len; end++)
        if (end == trace->decisions->len ||
            trace_get_decision(trace, end)->kind == DECISION_ACTION) {
            append_transition(&builder, start, end);
            start = end;
        }
    if (!record->searched_transition_count)
        record->searched_transition_count = run_record_count_transitions(record);
    assign_execution_ends(record);
    partial_record_assign_resources(&builder.partial);
    partial_record_assign_digests(&builder.partial);
    return record;
}
