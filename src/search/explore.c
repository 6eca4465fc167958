#include "search/explore.h"

#include "base/interrupt.h"
#include "checker/verdict_policy.h"
#include "search/level_search.h"

#include <pthread.h>

/* The approximate number of schedules that run in the time that a server takes to start. */
constexpr int MIN_SCHEDULES_PER_WORKER = 60;
constexpr int PROGRESS_INTERVAL_US = 200000;
constexpr int DEADLINE_GRACE_PERIOD_US = 1000000;

typedef struct {
    const ExploreOptions *options;
    Findings *findings;
    int64_t start_unix_time;
    pthread_mutex_t mutex;
    pthread_cond_t work_changed;
    pthread_cond_t worker_exited;
    GQueue pending_levels;       /* LevelFindings */
    GPtrArray *running_searches; /* LevelSearch */
    GHashTable *started_specs;   /* the set of Specs that some worker has set up */
    ExploreProgress progress;
    int active_worker_count, last_worker_number;
    StatementRegistry *statement_registry;
    /* The error from the latest worker's attempt to open its server; may be NULL. */
    GError *server_error;
    bool has_failure;
} SearchWorkerPool;

static LevelSearch *start_search(SearchWorkerPool *pool, GList *node) {
    LevelSearch *search = level_search_new(node->data, pool->options);
    g_hash_table_add(pool->started_specs, (Spec *)search->findings->spec);
    g_queue_delete_link(&pool->pending_levels, node);
    g_ptr_array_add(pool->running_searches, search);
    return search;
}

static bool can_run_spec(const SearchWorkerPool *pool, const SearchWorker *worker,
                         const Spec *spec) {
    return !spec->has_commands || pool->options->shares_applications || worker->number == 1;
}

/* Returns a search with a task for `worker`, or NULL. Setting up a spec costs more than running a
 * schedule, so the order of preference is the worker's loaded spec, a spec that no worker has
 * started, and then another worker's spec. */
static LevelSearch *find_runnable_search(SearchWorkerPool *pool, const SearchWorker *worker) {
    EACH (LevelSearch, search, pool->running_searches)
        if (search->findings->spec == worker->spec && search->findings->level == worker->level &&
            level_search_has_task(search))
            return search;
    const bool may_start = !interrupt_is_pending() && !explore_is_past_deadline(pool->options) &&
                           !(pool->has_failure && pool->options->fail_fast);
    for (GList *node = may_start ? pool->pending_levels.head : nullptr; node; node = node->next) {
        const Spec *spec = ((const LevelFindings *)node->data)->spec;
        if (spec == worker->spec ||
            (!g_hash_table_contains(pool->started_specs, spec) && can_run_spec(pool, worker, spec)))
            return start_search(pool, node);
    }
    for (GList *node = may_start ? pool->pending_levels.head : nullptr; node; node = node->next)
        if (can_run_spec(pool, worker, ((const LevelFindings *)node->data)->spec))
            return start_search(pool, node);
    EACH (LevelSearch, search, pool->running_searches)
        if (level_search_has_task(search) && can_run_spec(pool, worker, search->findings->spec))
            return search;
    return nullptr;
}

/* Runs the next task of `search`. The caller holds `pool->mutex`, which is released while the task
 * runs. */
static void process_next_task(SearchWorkerPool *pool, SearchWorker *worker, LevelSearch *search) {
    LevelFindings *level = search->findings;
    guint task_index;
    const SearchTask *task = level_search_claim_task(search, &task_index);
    pthread_mutex_unlock(&pool->mutex);
    SearchTaskResult *result = search_worker_run_task(worker, level, task);
    pthread_mutex_lock(&pool->mutex);
    level_search_submit_result(search, task_index, result);
    if (!search->claimed_count || search->is_finished)
        pthread_cond_broadcast(&pool->work_changed);
    if (!search->is_finished)
        return;
    pool->progress.completed_search_count++;
    pool->has_failure |= verdict_is_failure(level->verdict);
    g_ptr_array_remove(pool->running_searches, search);
    pthread_mutex_unlock(&pool->mutex);
    level_search_free(search);
    if (!interrupt_is_pending())
        search_worker_refine_findings(worker, level);
    pthread_mutex_lock(&pool->mutex);
}

static void *run_worker_thread(void *argument) {
    SearchWorkerPool *pool = argument;
    SearchWorker worker;
    search_worker_init(&worker, pool->options, g_atomic_int_add(&pool->last_worker_number, 1) + 1,
                       pool->statement_registry, pool->start_unix_time);
    Fixture *fixture = scheduler_get_fixture(worker.scheduler);
    GError *error = nullptr;
    const bool has_server = fixture_open_workspace(fixture, STANDBY_NONE, &error);

    pthread_mutex_lock(&pool->mutex);
    if (has_server && !pool->findings->server_version)
        pool->findings->server_version = workspace_describe_server(fixture_get_workspace(fixture));
    g_clear_error(&pool->server_error);
    pool->server_error = error;
    for (LevelSearch *search; has_server && ((search = find_runnable_search(pool, &worker)) ||
                                             pool->running_searches->len);)
        if (search)
            process_next_task(pool, &worker, search);
        else
            pthread_cond_wait(&pool->work_changed, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);

    search_worker_clear(&worker);
    pthread_mutex_lock(&pool->mutex);
    pool->active_worker_count--;
    pthread_cond_signal(&pool->worker_exited);
    pthread_mutex_unlock(&pool->mutex);
    return nullptr;
}

static void monitor_workers(SearchWorkerPool *pool) {
    while (pool->active_worker_count) {
        const int64_t wakeup_time_us = g_get_real_time() + PROGRESS_INTERVAL_US;
        const struct timespec deadline = {wakeup_time_us / G_USEC_PER_SEC,
                                          wakeup_time_us % G_USEC_PER_SEC * 1000};
        if (pthread_cond_timedwait(&pool->worker_exited, &pool->mutex, &deadline) == 0 ||
            !pool->options->on_progress)
            continue;
        const LevelSearch *oldest =
            pool->running_searches->len ? pool->running_searches->pdata[0] : nullptr;
        pool->progress.current_findings = oldest ? oldest->findings : nullptr;
        pool->progress.estimated_schedule_count =
            oldest ? level_search_estimate_schedule_count(oldest) : 0;
        pool->progress.elapsed_seconds =
            oldest ? (double)(g_get_monotonic_time() - oldest->start_time_us) / G_USEC_PER_SEC : 0;
        pool->options->on_progress(&pool->progress);
    }
}

/* Queues all searches, and returns the number of workers that their size justifies. */
static int enqueue_searches(SearchWorkerPool *pool) {
    double schedule_count = 0;
    EACH (const SpecFindings, spec, pool->findings->specs)
        EACH (LevelFindings, level, spec->levels) {
            g_queue_push_tail(&pool->pending_levels, level);
            if (!level->spec->has_commands || pool->options->shares_applications)
                schedule_count += level_search_compute_size_bound(level->spec, pool->options) *
                                      pool->options->repeat_count +
                                  (level_index ? 0 : MIN_SCHEDULES_PER_WORKER / 4);
        }
    pool->progress.search_count = pool->pending_levels.length;
    return pool->pending_levels.length ? (int)MIN(pool->options->worker_count,
                                                  1 + schedule_count / MIN_SCHEDULES_PER_WORKER)
                                       : 0;
}

static void abort_pending_searches(SearchWorkerPool *pool) {
    for (LevelFindings *level; (level = g_queue_pop_head(&pool->pending_levels));) {
        if (pool->server_error && error_code_is_fault((ErrorCode)pool->server_error->code))
            abort_reason_set_from_error(&level->abort_reason, pool->server_error);
        abort_reason_set_incomplete(&level->abort_reason, "%s",
                                    interrupt_is_pending() ? "interrupted"
                                    : explore_is_past_deadline(pool->options)
                                        ? "not run, since " TIME_LIMIT_REACHED
                                        : "not run, after a failure");
        level->verdict = policy_compute_verdict(level->violations, &level->abort_reason, false);
    }
}

void explore_specs(Findings *findings, const ExploreOptions *options) {
    SearchWorkerPool pool = {.options = options,
                             .findings = findings,
                             .start_unix_time = g_get_real_time() / G_USEC_PER_SEC,
                             .mutex = PTHREAD_MUTEX_INITIALIZER,
                             .work_changed = PTHREAD_COND_INITIALIZER,
                             .worker_exited = PTHREAD_COND_INITIALIZER,
                             .pending_levels = G_QUEUE_INIT,
                             .running_searches = g_ptr_array_new(),
                             .statement_registry = statement_registry_new(),
                             .started_specs = g_hash_table_new(nullptr, nullptr)};
    /* A search normally stops between two schedules. A schedule is interrupted only if it is still
     * running after the grace period. */
    if (options->deadline)
        interrupt_set_deadline(options->deadline + DEADLINE_GRACE_PERIOD_US, TIME_LIMIT_REACHED);
    const int worker_count = enqueue_searches(&pool);
    g_autofree pthread_t *threads = g_new0(pthread_t, (size_t)worker_count);
    pthread_mutex_lock(&pool.mutex);
    while (pool.active_worker_count < worker_count &&
           pthread_create(&threads[pool.active_worker_count], nullptr, run_worker_thread, &pool) ==
               0)
        pool.active_worker_count++;
    const int thread_count = pool.active_worker_count;
    monitor_workers(&pool);
    pthread_mutex_unlock(&pool.mutex);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], nullptr);

    abort_pending_searches(&pool);
    EACH (SpecFindings, spec, findings->specs)
        if (spec->spec)
            check_expectation_steps_executed(spec);
    g_clear_error(&pool.server_error);
    statement_registry_free(pool.statement_registry);
    g_ptr_array_unref(pool.running_searches);
    g_hash_table_unref(pool.started_specs);
}
