#include "scheduler/value_determinism.h"

#include "instrument/deterministic_values.h"

/* The width of the range into which a seed's first random() result is steered. Two results in this
 * range make the same choice among a few values, but not among many. */
constexpr double FIRST_RANDOM_RANGE_WIDTH = 0.02;

struct ValueControl {
    const Run *run;
    int64_t base_seed;
    int clock_tick_count;
    /* For each backend, the execution and the pause at which the sequences were last read. */
    SequenceAllocation pending_allocations[MAX_SESSION_COUNT];
};

ValueControl *value_control_new(const Run *run) {
    ValueControl *values = g_new0(ValueControl, 1);
    values->run = run;
    return values;
}

void value_control_free(ValueControl *values) {
    g_free(values);
}

void value_control_start_attempt(ValueControl *values) {
    values->base_seed = 0;
    values->clock_tick_count = 0;
}

void value_control_set_base_seed(ValueControl *values, int64_t base_seed) {
    values->base_seed = base_seed;
}

/* Returns true if `execution` may have `property`. An opaque footprint is incomplete, so the
 * properties of the whole spec apply to it. */
static bool may_have_property(const Run *run, const StepExecution *execution,
                              SqlProperty property) {
    return footprint_has_property(execution->footprint, property) ||
           (execution->footprint->is_opaque && run_has_sql_property(run, property));
}

static void append_clock_settings(ValueControl *values, const StepExecution *execution,
                                  const StepExecution *observed, int *clock_tick, GString *sql) {
    const Run *run = values->run;
    const bool may_read_clock = may_have_property(run, execution, SQL_PROPERTY_CLOCK) ||
                                (sql_summary_has_kind(&execution->sql_summary, STATEMENT_BEGIN) &&
                                 run_has_sql_property(run, SQL_PROPERTY_CLOCK));
    const bool needs_transaction_clock =
        may_read_clock && execution->status_before == TRANSACTION_IDLE;
    const bool needs_statement_clock =
        may_have_property(run, execution, SQL_PROPERTY_STATEMENT_CLOCK);
    if (run_get_spec_properties(run)->uses_real_clock ||
        !(needs_transaction_clock || needs_statement_clock))
        return;
    const int observed_tick = observed ? observed->clock_tick : 0;
    values->clock_tick_count =
        observed_tick ? MAX(values->clock_tick_count, observed_tick) : values->clock_tick_count + 1;
    *clock_tick = observed_tick ? observed_tick : values->clock_tick_count;
    if (needs_transaction_clock)
        fixture_append_clock_setting(run->fixture, sql, false, *clock_tick);
    if (needs_statement_clock)
        fixture_append_clock_setting(run->fixture, sql, true, *clock_tick);
}

static uint64_t count_previous_executions(const Trace *trace, const StepExecution *execution) {
    uint64_t count = 0;
    EACH (const StepExecution, other, trace->executions)
        count += other != execution && !other->is_driver_internal &&
                 other->session == execution->session && other->step == execution->step;
    return count;
}

/* Stores the seed of `execution` in `*seed`. SEED_LOW makes the first random() result of every
 * session low, so that the results collide, and SEED_SPREAD spreads the results over the range. */
[[nodiscard]] static bool choose_seed(ValueControl *values, const StepExecution *execution,
                                      uint32_t *seed) {
    const Run *run = values->run;
    const uint64_t previous_count = count_previous_executions(run->trace, execution);
    const uint64_t seed_hash =
        hash_add_integer(hash_add_integer(hash_add_integer((uint64_t)values->base_seed,
                                                           (uint64_t)execution->session),
                                          (uint64_t)execution->step),
                         previous_count);
    *seed = deterministic_derive_seed(seed_hash);
    if (previous_count || values->base_seed >= SEED_CHOICE_COUNT ||
        !may_have_property(run, execution, SQL_PROPERTY_RANDOM_NUMBER))
        return true;
    const double range_start =
        values->base_seed == SEED_LOW
            ? 0
            : (1 - FIRST_RANDOM_RANGE_WIDTH) *
                  (1 - (double)execution->session / MAX(run->session_count - 1, 1));
    return fixture_find_seed(run->fixture, seed_hash, range_start,
                             range_start + FIRST_RANDOM_RANGE_WIDTH, seed, run->error);
}

[[nodiscard]] static bool append_seed(ValueControl *values, const StepExecution *execution,
                                      const StepExecution *observed, uint32_t *seed, GString *sql) {
    const Run *run = values->run;
    if (!may_have_property(run, execution, SQL_PROPERTY_RANDOM) ||
        run_has_sql_property(run, SQL_PROPERTY_SETS_SEED))
        return true;

    if (!observed || !observed->seed) {
        if (!choose_seed(values, execution, seed))
            return false;
    } else if (observed->is_interleaved && run->serial_plan->should_reseed) {
        *seed = deterministic_derive_seed(
            hash_add_integer(observed->seed, (uint64_t)run->serial_plan->variant));
    } else {
        *seed = observed->seed;
    }
    deterministic_append_seed(sql, *seed);
    return true;
}

bool value_control_set_clock_and_seed(ValueControl *values, const Backend *backend,
                                      const StepExecution *observed, int *clock_tick,
                                      uint32_t *seed) {
    const StepExecution *execution = backend->execution;
    values->pending_allocations[backend->index] = (SequenceAllocation){.execution = execution};
    if (execution->status_before == TRANSACTION_FAILED || execution->is_driver_internal)
        return true;
    g_autoptr(GString) sql = g_string_new(nullptr);
    append_clock_settings(values, execution, observed, clock_tick, sql);
    return append_seed(values, execution, observed, seed, sql) &&
           (!sql->len || connection_exec_sql(backend->connection, sql->str, values->run->error));
}

static bool is_last_sequence_user(const Trace *trace, const SequenceAllocation *allocation) {
    for (guint i = trace->sequence_allocations->len; i-- > 0;) {
        const SequenceAllocation *earlier =
            &g_array_index(trace->sequence_allocations, SequenceAllocation, i);
        if (earlier->position.sequence_index == allocation->position.sequence_index)
            return earlier->execution == allocation->execution;
    }
    return false;
}

bool value_control_record_sequence_use(ValueControl *values, const Backend *backend,
                                       bool is_blocked) {
    const Run *run = values->run;
    SequenceAllocation *pending = &values->pending_allocations[backend->index];
    const StepExecution *execution = backend->execution;
    if (run->serial_plan || backend->is_on_standby || execution->is_driver_internal)
        return true;
    const bool may_use_any_sequence =
        execution->footprint->is_opaque ||
        (run_get_spec_properties(run)->has_deferred_constraints &&
         sql_summary_has_kind(&execution->sql_summary, STATEMENT_COMMIT));
    g_autoptr(GArray) changed_positions = g_array_new(FALSE, FALSE, sizeof(SequencePosition));
    if (!fixture_find_sequence_changes(run->fixture,
                                       may_use_any_sequence ? nullptr : execution->footprint,
                                       changed_positions, run->error))
        return false;
    EACH_ITEM (const SequencePosition, position, changed_positions) {
        pending->position = *position;
        if (!is_last_sequence_user(run->trace, pending))
            g_array_append_val(run->trace->sequence_allocations, *pending);
    }
    *pending = (SequenceAllocation){
        .execution = execution, .pause_count = execution->pause_count, .is_after_wait = is_blocked};
    return true;
}

/* Returns true if a query after `execution` cannot take the first snapshot of the session's
 * transaction. */
static bool can_query_random_state(const StepExecution *execution) {
    const BitSet snapshot_kinds =
        BIT(STATEMENT_QUERY) | BIT(STATEMENT_WRITE) | BIT(STATEMENT_CALL) | BIT(STATEMENT_DO);
    return execution->status_after == TRANSACTION_IDLE ||
           (execution->status_after == TRANSACTION_OPEN &&
            (execution->sql_summary.statement_kinds & snapshot_kinds) &&
            !sql_has_multiple_transactions(execution->sql));
}

bool value_control_query_random_state(const ValueControl *values, const Backend *backend,
                                      const StepExecution *observed, uint64_t *digest) {
    const Run *run = values->run;
    const StepExecution *execution = backend->execution;
    const bool is_interleaved =
        run->serial_plan ? observed && observed->is_interleaved : execution->is_interleaved;
    if (execution->seed && is_interleaved && can_query_random_state(execution) &&
        !connection_is_lost(backend->connection)) {
        g_autoptr(Rows) next_random =
            connection_query_rows(backend->connection, "SELECT pg_catalog.random()", run->error);
        if (!next_random)
            return false;
        *digest = rows_hash(next_random);
    }
    return true;
}
