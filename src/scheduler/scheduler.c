#include "scheduler/scheduler.h"

#include "base/interrupt.h"
#include "scheduler/schedule.h"
#include "scheduler/serial_execution.h"
#include "trace/schedule_text.h"

constexpr int MAX_RESTART_COUNT = 10;

/* A schedule shorter than this threshold is repeated if the real clock ticked while it ran, so that
 * each short schedule runs within one tick. */
constexpr int SHORT_SCHEDULE_THRESHOLD_US = 250000;
constexpr int MAX_CLOCK_TICK_ATTEMPT_COUNT = 4;

struct Scheduler {
    Run run;
    Executor *executor;
    Teardown *teardown;     /* nullptr until a spec is loaded */
    unsigned warm_up_epoch; /* the fixture's epoch at the latest warm-up of the applications */
    bool is_cleaned_up;     /* The backends were reset after the run's error, so the workspace is
                               usable. */
};

[[nodiscard]] static bool start_servers(void *context, GError **error) {
    const Scheduler *scheduler = context;
    return workload_start_servers(scheduler->run.workload, error);
}

static void release_sessions(void *context) {
    Scheduler *scheduler = context;
    backend_pool_close_connections(scheduler->executor->pool);
    if (scheduler->run.workload)
        workload_detach_backends(scheduler->run.workload);
}

Scheduler *scheduler_new(FixtureOptions options) {
    Scheduler *scheduler = g_new0(Scheduler, 1);
    options.release_sessions = release_sessions;
    options.start_servers = start_servers;
    options.callback_context = scheduler;
    scheduler->run.fixture = fixture_new(&options);
    scheduler->executor = executor_new(&scheduler->run);
    return scheduler;
}

void scheduler_free(Scheduler *scheduler) {
    g_clear_pointer(&scheduler->run.workload, workload_free);
    fixture_free(scheduler->run.fixture);
    teardown_free(scheduler->teardown);
    executor_free(scheduler->executor);
    g_free(scheduler);
}

Fixture *scheduler_get_fixture(const Scheduler *scheduler) {
    return scheduler->run.fixture;
}

bool scheduler_load_spec(Scheduler *scheduler, const Spec *spec, bool with_pauses, GError **error) {
    const SpecProperties *properties = fixture_get_spec_properties(scheduler->run.fixture);
    if (fixture_get_spec(scheduler->run.fixture) == spec)
        return true;
    /* These connections have the previous spec's isolation level as their default. */
    if (properties->resets_settings)
        release_sessions(scheduler);

    g_clear_pointer(&scheduler->run.workload, workload_free);
    scheduler->run.workload = workload_new(scheduler->run.fixture, spec);
    teardown_free(scheduler->teardown);
    scheduler->teardown = teardown_new(scheduler->executor);
    if (!fixture_load_spec(scheduler->run.fixture, spec, with_pauses, error)) {
        fixture_discard_workspace(scheduler->run.fixture, error);
        return false;
    }
    scheduler->run.session_count = workload_get_session_count(scheduler->run.workload);
    backend_pool_start_spec(scheduler->executor->pool);
    if (properties->resets_settings || properties->uses_custom_settings)
        release_sessions(scheduler);
    return true;
}

static void start_run(Scheduler *scheduler, const RunPlan *plan, const SerialPlan *serial_plan,
                      GError **error) {
    Run *run = &scheduler->run;
    g_assert(fixture_get_spec(run->fixture) && !run->plan);
    run->plan = plan;
    run->serial_plan = serial_plan;
    run->error = error;
    scheduler->is_cleaned_up = false;
    executor_start_run(scheduler->executor);
}

[[nodiscard]] static bool start_run_attempt(Scheduler *scheduler) {
    Run *run = &scheduler->run;
    trace_unref(run->trace);
    run->trace = trace_new(run->plan->level);
    run->trace->is_detailed = run->plan->is_detailed;
    run->trace->started_us = g_get_monotonic_time();
    executor_start_attempt(scheduler->executor);
    teardown_start_attempt(scheduler->teardown);
    /* Lock lists show row positions, and Serializable tracks conflicts by page. */
    const bool observes_row_layout =
        run->plan->is_detailed ||
        (!run->serial_plan && (run->plan->level == ISOLATION_LEVEL_SERIALIZABLE ||
                               run_has_sql_property(run, SQL_PROPERTY_SERIALIZABLE)));
    Workload *workload = run->workload;
    uint64_t digest;
    if (!interrupt_check_pending(run->error) ||
        !workload_restart_exited_servers(workload, run->error) ||
        !fixture_update_analysis(run->fixture, &digest, run->error) ||
        !fixture_reset_database(run->fixture, observes_row_layout, run->error))
        return false;
    workload_restart_clients(workload, run->trace);
    return workload_prepare_applications(workload, run->plan->level, run->plan->is_warmup,
                                         run->error) &&
           backend_pool_prepare_sessions(scheduler->executor->pool);
}

/* Ends the run and returns its trace, or propagates the run's error. */
[[nodiscard]] static Trace *finish_run(Scheduler *scheduler, GError **error) {
    Run *run = &scheduler->run;
    g_autoptr(Trace) trace = g_steal_pointer(&run->trace);
    run->plan = nullptr;
    if (*run->error ? !scheduler->is_cleaned_up : !fixture_check_writes(run->fixture, run->error))
        fixture_discard_workspace(run->fixture, run->error);
    if (run_has_abort_code(run, RUN_TIMEOUT))
        g_clear_error(run->error);
    GError *failure = *g_steal_pointer(&run->error);
    if (failure) {
        g_propagate_error(error, failure);
        return nullptr;
    }
    trace->ended_us = g_get_monotonic_time();
    return g_steal_pointer(&trace);
}

static void run_schedule_with_restarts(Scheduler *scheduler) {
    Run *run = &scheduler->run;
    for (guint attempt_count = 1; start_run_attempt(scheduler) &&
                                  !schedule_run_attempt(scheduler->executor, scheduler->teardown) &&
                                  run_has_abort_code(run, RUN_RESTART);
         attempt_count++) {
        g_autoptr(GError) reason = g_steal_pointer(run->error);
        if (!backend_pool_reset_sessions(scheduler->executor->pool))
            return;
        /* Decisions made after a timer fired unexpectedly may be invalid in the next attempt. */
        if (run->plan->reset_state)
            run->plan->reset_state(run->plan->state);
        if (attempt_count >
            MAX_RESTART_COUNT + timer_controller_get_hint_count(scheduler->executor->timers)) {
            g_autofree char *schedule = trace_format_schedule(run->trace, nullptr);
            error_set(run->error, ERROR_INCOMPLETE, "%s, in %u tries at: %s", reason->message,
                      attempt_count, schedule);
            scheduler->is_cleaned_up = true;
            return;
        }
    }
}

Trace *scheduler_run_schedule(Scheduler *scheduler, const RunPlan *plan, GError **error) {
    GError *failure = nullptr;
    start_run(scheduler, plan, nullptr, &failure);
    for (int attempt_count = 1; fixture_refresh_expired_setup(scheduler->run.fixture, &failure);
         attempt_count++) {
        run_schedule_with_restarts(scheduler);
        const bool is_short =
            g_get_monotonic_time() - scheduler->run.trace->started_us < SHORT_SCHEDULE_THRESHOLD_US;
        if (failure || !is_short || attempt_count == MAX_CLOCK_TICK_ATTEMPT_COUNT ||
            fixture_get_spec(scheduler->run.fixture)->has_application ||
            !fixture_has_clock_advanced(scheduler->run.fixture))
            break;
        if (plan->reset_state)
            plan->reset_state(plan->state);
    }
    return finish_run(scheduler, error);
}

static SchedulerAction choose_first_action([[maybe_unused]] void *state,
                                           const DecisionPoint *decision) {
    SchedulerAction action = decision->enabled_action_count
                                 ? decision->enabled_actions[0]
                                 : (SchedulerAction){.kind = ACTION_END_SCHEDULE};
    action.pause_number = PAUSE_NEVER;
    return action;
}

bool scheduler_warm_up_applications(Scheduler *scheduler, IsolationLevel level,
                                    Trace **timed_out_trace, GError **error) {
    *timed_out_trace = nullptr;
    const Spec *spec = fixture_get_spec(scheduler->run.fixture);
    while (spec->has_application &&
           scheduler->warm_up_epoch != fixture_get_epoch(scheduler->run.fixture)) {
        g_autoptr(Trace) trace = scheduler_run_schedule(
            scheduler,
            &(RunPlan){.level = level, .choose_action = choose_first_action, .is_warmup = true},
            error);
        if (!trace || trace->timeout_description)
            return (*timed_out_trace = g_steal_pointer(&trace)) != nullptr;
        scheduler->warm_up_epoch = fixture_get_epoch(scheduler->run.fixture);
        /* If the applications ran DDL, the analysis reruns the setup and restarts their servers. */
        uint64_t digest;
        if (!fixture_update_analysis(scheduler->run.fixture, &digest, error))
            return false;
    }
    return true;
}

[[nodiscard]] static Trace *execute_run_plan(void *scheduler, const RunPlan *plan, GError **error) {
    return scheduler_run_schedule(scheduler, plan, error);
}

ScheduleRunner scheduler_get_runner(Scheduler *scheduler) {
    return (ScheduleRunner){execute_run_plan, scheduler};
}

Trace *scheduler_run_serial_order(Scheduler *scheduler, const SerialPlan *serial_plan,
                                  GError **error) {
    GError *failure = nullptr;
    const RunPlan plan = {.level = serial_plan->observed_trace->level};
    start_run(scheduler, &plan, serial_plan, &failure);
    const bool is_ready = start_run_attempt(scheduler);
    /* With different variable values a step may be invalid SQL, and such an order matches no
     * schedule. */
    if (is_ready && !serial_execution_run_order(scheduler->executor) &&
        (run_has_abort_code(&scheduler->run, RUN_INFEASIBLE) ||
         error_has_code(failure, ERROR_INPUT))) {
        g_clear_error(&failure);
        scheduler->run.trace->is_infeasible = true;
        /* finish_run() reports a failure of the reset. */
        (void)backend_pool_reset_sessions(scheduler->executor->pool);
    }
    return finish_run(scheduler, error);
}
