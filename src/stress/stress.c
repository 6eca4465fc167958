#include "stress/stress.h"

#include "base/interrupt.h"
#include "session/assertions.h"
#include "stress/client_threads.h"
#include "stress/load_validation.h"
#include "stress/server_stats.h"

constexpr int CLIENTS_PER_SHARED_CONNECTION = 8;
constexpr int TICK_INTERVAL_US = 50000;
constexpr int PROGRESS_INTERVAL_US = 200000;
constexpr int INVARIANT_CHECK_INTERVAL_US = 2000;

/* A connection that several clients share to evaluate conditions outside their own transactions. */
typedef struct {
    Connection *connection;
    pthread_mutex_t mutex;
} SharedConnection;

typedef struct {
    LoadContext load;
    LoadClient *clients;
    SharedConnection *shared_connections;
    int shared_connection_count;
    ServerStats stats;
    VariableBindings bindings;
    int skipped_check_count;
    int64_t measurement_start_us;
} StressRun;

static int count_shared_connections(const Spec *spec, int client_count) {
    EACH (const SessionDef, definition, spec->session_defs) {
        g_autoptr(GPtrArray) expressions = session_def_list_expressions(definition);
        g_autoptr(GPtrArray) blocks = session_def_list_blocks(definition);
        EACH (const SqlBlock, sql, blocks)
            if (sql->placeholders->len || expressions->len || definition->variables->len)
                return (client_count + CLIENTS_PER_SHARED_CONNECTION - 1) /
                       CLIENTS_PER_SHARED_CONNECTION;
    }
    return 0;
}

int stress_count_connections(const Spec *spec, int client_count) {
    bool may_drop = false;
    EACH (const SessionDef, definition, spec->session_defs)
        may_drop |= definition->can_drop;
    return client_count * (may_drop ? 2 : 1) + count_shared_connections(spec, client_count);
}

[[nodiscard]] static bool connect_clients(StressRun *run, GError **error) {
    const LoadFindings *findings = run->load.findings;
    const Fixture *fixture = run->load.fixture;
    if (!server_stats_check_capacity(
            fixture, stress_count_connections(findings->spec, findings->client_count),
            findings->client_count, error))
        return false;
    for (int i = 0; i < run->shared_connection_count; i++) {
        if (!(run->shared_connections[i].connection =
                  workspace_open_connection(fixture_get_workspace(fixture), false, nullptr, error)))
            return false;
        run->shared_connections[i].connection->timeout_us =
            fixture_get_workspace(fixture)->target->step_timeout_us;
    }
    for (int i = 0; i < findings->client_count; i++) {
        LoadClient *client = &run->clients[i];
        SharedConnection *shared = run->shared_connection_count
                                       ? &run->shared_connections[i / CLIENTS_PER_SHARED_CONNECTION]
                                       : nullptr;
        client->bindings.connection = shared ? shared->connection : nullptr;
        client->bindings.connection_mutex = shared ? &shared->mutex : nullptr;
        if (!load_connection_open(&client->connections[0], &run->load,
                                  findings->spec->session_defs->pdata[0], error))
            return false;
    }
    return true;
}

[[nodiscard]] static bool check_invariants(StressRun *run, bool is_running, GError **error) {
    LoadFindings *findings = run->load.findings;
    EACH (const Invariant, invariant, findings->spec->invariants)
        if ((!is_running ||
             (invariant->is_checked_throughout && !invariant->sql->placeholders->len)) &&
            !assertions_check_invariant(
                &run->bindings, invariant,
                &g_array_index(findings->invariants, InvariantResult, invariant_index),
                is_running ? &run->skipped_check_count : nullptr, error))
            return false;
    return true;
}

[[nodiscard]] static bool start_measurement(StressRun *run, GError **error) {
    const bool has_started = server_stats_begin_measurement(&run->stats, run->load.fixture, error);
    run->measurement_start_us = g_get_monotonic_time();
    run->load.is_measuring = true;
    return has_started;
}

[[nodiscard]] static bool handle_tick(StressRun *run, int64_t start_us, bool reports_progress,
                                      GError **error) {
    LoadContext *load = &run->load;
    const StressOptions *options = load->options;
    const int64_t now = g_get_monotonic_time();
    if (!load->is_measuring && now - start_us >= options->warmup_us)
        return start_measurement(run, error);
    if (load->is_measuring && options->duration_us &&
        now - run->measurement_start_us >= options->duration_us)
        load->is_draining = true;
    if (options->on_progress && reports_progress)
        options->on_progress(&(StressProgress){
            load->findings, !load->is_measuring,
            (double)(now - (load->is_measuring ? run->measurement_start_us : start_us)) /
                G_USEC_PER_SEC,
            load->finished_request_count});
    return (!load->is_measuring || server_stats_sample_lock_waits(&run->stats, error)) &&
           check_invariants(run, true, error);
}

/* Sleeps for `interval_us`, or until the measurement ends. Returns false if a thread exits
 * first. */
static bool wait_for_tick(StressRun *run, int64_t interval_us) {
    LoadContext *load = &run->load;
    const bool has_duration =
        load->is_measuring && load->options->duration_us && !load->is_draining;
    const int64_t remaining_us =
        has_duration
            ? run->measurement_start_us + load->options->duration_us - g_get_monotonic_time()
            : interval_us;
    const int64_t deadline_us = g_get_real_time() + CLAMP(remaining_us, 0, interval_us);
    const struct timespec deadline = {deadline_us / G_USEC_PER_SEC,
                                      deadline_us % G_USEC_PER_SEC * 1000};
    return sem_timedwait(&load->thread_exit_semaphore, &deadline) != 0;
}

static void supervise_threads(StressRun *run) {
    LoadContext *load = &run->load;
    const int64_t start_us = g_get_monotonic_time();
    int64_t interval_us = TICK_INTERVAL_US;
    EACH (const Invariant, invariant, load->findings->spec->invariants)
        interval_us = invariant->is_checked_throughout ? INVARIANT_CHECK_INTERVAL_US : interval_us;
    for (int64_t tick_count = 1; load->running_thread_count; tick_count++) {
        GError *error = nullptr;
        if (wait_for_tick(run, interval_us) && !load->is_aborting &&
            !handle_tick(run, start_us, tick_count * interval_us % PROGRESS_INTERVAL_US == 0,
                         &error))
            load_abort_run(load, error);
        load_wake_threads(load);
    }
    load->findings->elapsed_seconds =
        load->is_measuring
            ? (double)(g_get_monotonic_time() - run->measurement_start_us) / G_USEC_PER_SEC
            : 0;
}

static void aggregate_client_stats(StressRun *run) {
    LoadFindings *findings = run->load.findings;
    g_autofree Histogram *latency = g_new0(Histogram, 1);
    for (int i = 0; i < findings->client_count; i++) {
        const LoadClientStats *stats = &run->clients[i].stats;
        findings->request_count += stats->request_count;
        findings->success_count += stats->success_count;
        findings->retries_exhausted_count += stats->abandoned_count;
        findings->attempt_count += stats->attempt_count;
        findings->commit_count += stats->commit_count;
        findings->skipped_step_count += stats->skipped_step_count;
        findings->deadlock_count += stats->deadlock_count;
        histogram_merge_samples(latency, &stats->latency);
        EACH_ITEM (const SqlstateCount, entry, stats->sqlstate_counts)
            sqlstate_counts_add(findings->sqlstate_counts, entry->sqlstate, entry->count);
        for (int session = 0; session < MAX_SESSION_COUNT; session++) {
            run->bindings.success_counts[session] +=
                run->clients[i].bindings.success_counts[session];
            run->bindings.unknown_outcome_counts[session] +=
                run->clients[i].bindings.unknown_outcome_counts[session];
        }
    }
    findings->p50_ms = histogram_get_percentile_ms(latency, 50);
    findings->p95_ms = histogram_get_percentile_ms(latency, 95);
    findings->p99_ms = histogram_get_percentile_ms(latency, 99);
}

static void evaluate_results(StressRun *run) {
    LoadFindings *findings = run->load.findings;
    const Spec *spec = findings->spec;
    const VerdictPolicy policy = load_get_policy(&run->load);
    if (findings->violations->len && findings->success_count == findings->request_count &&
        run->load.options->warmup_us)
        g_ptr_array_add(findings->notes,
                        g_strdup("what failed did so in the warm-up, which the figures leave out"));
    EACH (const Invariant, invariant, spec->invariants)
        if (g_array_index(findings->invariants, InvariantResult, invariant_index).is_violated &&
            !policy_can_violate_invariant(&policy, invariant_index))
            load_record_violation(&run->load, invariant->position,
                                  g_strdup_printf("invariant %s breaks", invariant->name), nullptr);
    if (!findings->success_count)
        load_record_violation(&run->load,
                              ((const SessionDef *)spec->session_defs->pdata[0])->position,
                              g_strdup("no request succeeded"), nullptr);
    if (run->skipped_check_count)
        g_ptr_array_add(
            findings->notes,
            g_strdup_printf("%d `throughout` check%s left out for having to wait for a lock",
                            run->skipped_check_count, get_plural_suffix(run->skipped_check_count)));
}

[[nodiscard]] static bool execute_load(StressRun *run, GError **error) {
    LoadContext *load = &run->load;
    if (!connect_clients(run, error) ||
        (!load->options->warmup_us && !start_measurement(run, error)))
        return false;
    GPtrArray *threads = client_threads_start(load, run->clients, load->findings->client_count);
    supervise_threads(run);
    client_threads_join(load, threads);
    aggregate_client_stats(run);
    if (load->error)
        g_propagate_error(error, g_steal_pointer(&load->error));
    if (load->is_aborting || !interrupt_check_pending(error) ||
        !server_stats_end_measurement(&run->stats, load->findings, 2 + run->shared_connection_count,
                                      error) ||
        !check_invariants(run, false, error))
        return false;
    evaluate_results(run);
    return assertions_run_teardown(&run->bindings, load->fixture, error);
}

/* Runs one load test. Returns false if the server cannot be reused for another load test. */
[[nodiscard]] static bool run_load(Fixture *fixture, LoadFindings *findings,
                                   const StressOptions *options, GError **error) {
    StressRun run = {.load = {.options = options,
                              .fixture = fixture,
                              .findings = findings,
                              .mutex = PTHREAD_MUTEX_INITIALIZER}};
    if (!load_validate_spec(&run.load, error) ||
        !fixture_load_spec(fixture, findings->spec, false, error) ||
        fixture_get_spec_properties(fixture)->is_skipped ||
        !fixture_reset_database(fixture, true, error))
        return !*error;
    const SpecProperties *properties = fixture_get_spec_properties(fixture);
    run.load.needs_session_reset =
        spec_properties_has_sql_property(properties, SQL_PROPERTY_SESSION_STATE);
    /* Preparing a statement is synchronous, so it must never block on another client's lock. */
    run.load.can_prepare_statements =
        !run.load.needs_session_reset &&
        !spec_properties_has_sql_property(properties, SQL_PROPERTY_SCHEMA_CHANGE) &&
        !spec_properties_has_sql_property(properties, SQL_PROPERTY_TABLE_LOCK);
    EACH (const Invariant, invariant, findings->spec->invariants) {
        const InvariantResult result = invariant_create_result(invariant);
        g_array_append_val(findings->invariants, result);
    }
    sem_init(&run.load.thread_exit_semaphore, 0, 0);
    bindings_init(&run.bindings);
    run.bindings.connection = fixture_get_main_connection(fixture);
    run.shared_connection_count = count_shared_connections(findings->spec, findings->client_count);
    run.shared_connections = g_new0(SharedConnection, (size_t)run.shared_connection_count);
    run.clients = g_new0(LoadClient, (size_t)findings->client_count);
    for (int i = 0; i < run.shared_connection_count; i++)
        pthread_mutex_init(&run.shared_connections[i].mutex, nullptr);
    for (int i = 0; i < findings->client_count; i++)
        load_client_init(&run.clients[i], &run.load, i + 1);

    const bool is_complete = execute_load(&run, error);

    for (int i = 0; i < findings->client_count; i++)
        load_client_clear(&run.clients[i]);
    for (int i = 0; i < run.shared_connection_count; i++)
        connection_free(run.shared_connections[i].connection);
    g_free(run.clients);
    g_free(run.shared_connections);
    bindings_clear(&run.bindings);
    sem_destroy(&run.load.thread_exit_semaphore);
    return is_complete;
}

void stress_run_loads(Findings *findings, const StressOptions *options) {
    Fixture *fixture = fixture_new(&(FixtureOptions){.target = &options->target});
    bool has_failed = false;
    EACH (LoadFindings, load, findings->loads) {
        g_autoptr(GError) error = nullptr;
        if (has_failed && options->fail_fast)
            error_set(&error, ERROR_INCOMPLETE, "not run, after a failure");
        const bool is_server_usable =
            !error && interrupt_check_pending(&error) && run_load(fixture, load, options, &error);
        const Workspace *workspace = fixture_get_workspace(fixture);
        if (workspace && workspace->admin && !findings->server_version)
            findings->server_version = workspace_describe_server(workspace);
        const bool is_skipped =
            is_server_usable && fixture_get_spec_properties(fixture)->is_skipped;
        if (!is_server_usable)
            fixture_discard_workspace(fixture, &error);
        if (error)
            abort_reason_set_from_error(&load->abort_reason, error);
        g_assert(is_server_usable || error || load->violations->len);
        load->verdict = policy_compute_verdict(load->violations, &load->abort_reason, is_skipped);
        has_failed |= verdict_is_failure(load->verdict);
    }
    fixture_free(fixture);
}
