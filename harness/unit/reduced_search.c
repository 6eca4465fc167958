/* The exhaustive search, and the reduced search against it. */
#include "fake_runner.h"
#include "suites.h"

#include "dpor/validation.h"
#include "search/default_scheduler.h"
#include "search/frontier.h"

constexpr int MAX_EXHAUSTIVE_SCHEDULE_COUNT = 6000;

typedef struct {
    int schedule_count;
    guint outcome_count;
    uint64_t digest; /* of the set of outcomes */
} SearchSummary;

/* Runs `task`. The outcomes of symmetric sessions count in any order. */
static Trace *run_task(FakeSpec *spec, const SearchTask *task, bool is_symmetric,
                       GHashTable *outcomes, SearchSummary *summary) {
    const ScheduleRunner runner = fake_runner_create(spec);
    Trace *trace = default_scheduler_run_task(&runner, task, spec->level, nullptr, nullptr);
    uint64_t outcome = spec->row_outcome;
    for (int session = 0; session < spec->session_count; session++)
        outcome +=
            hash_add_integer(spec->session_outcomes[session], is_symmetric ? 0 : (uint64_t)session);
    summary->schedule_count++;
    summary->digest += g_hash_table_add(outcomes, GSIZE_TO_POINTER(outcome)) ? outcome : 0;
    summary->outcome_count = g_hash_table_size(outcomes);
    return trace;
}

/* Stops after MAX_EXHAUSTIVE_SCHEDULE_COUNT schedules. */
static SearchSummary search_exhaustively(FakeSpec *spec, bool is_symmetric, int preemption_bound) {
    g_autoptr(GHashTable) outcomes = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GPtrArray) tasks = g_ptr_array_new_with_free_func((GDestroyNotify)search_task_free);
    ExpansionResult expansion = {.tasks = tasks};
    SearchSummary summary = {};
    SearchTask *root = search_task_new_root(nullptr);
    root->preemption_bound = preemption_bound;
    g_ptr_array_add(tasks, root);
    while (tasks->len && summary.schedule_count < MAX_EXHAUSTIVE_SCHEDULE_COUNT) {
        SearchTask *task = g_ptr_array_steal_index(tasks, tasks->len - 1);
        g_autoptr(Trace) trace = run_task(spec, task, is_symmetric, outcomes, &summary);
        exploration_tree_add_trace(task, trace, &expansion);
        search_task_free(task);
    }
    return summary;
}

static SearchSummary search_with_reduction(FakeSpec *spec, bool is_symmetric, guint round_size,
                                           BitSet omitted_context_kinds) {
    ReductionConfig config = {
        .has_statement_snapshots = !isolation_level_has_fixed_snapshot(spec->level),
        .has_transaction_snapshots = isolation_level_has_fixed_snapshot(spec->level),
        .omitted_context_kinds = omitted_context_kinds};
    for (int session = 0; is_symmetric && session < spec->session_count; session++)
        config.symmetric_sessions[session] = bitset_create_range(0, spec->session_count);
    ReducedSearch *search = reduced_search_new(&config);
    g_autoptr(GHashTable) outcomes = g_hash_table_new(nullptr, nullptr);
    SearchSummary summary = {};
    GPtrArray *round = g_ptr_array_new();
    g_ptr_array_add(round, nullptr);
    while (round->len) {
        EACH (const PlannedRun, planned, round) {
            g_autoptr(Trace) trace = run_task(spec, &(SearchTask){.planned_run = planned},
                                              is_symmetric, outcomes, &summary);
            ck_assert(
                reduced_search_add_run(search, planned, &(FinishedRun){.trace = trace}, nullptr));
        }
        g_ptr_array_unref(round);
        round = reduced_search_plan_round(search, round_size);
    }
    g_ptr_array_unref(round);
    reduced_search_free(search);
    return summary;
}

static FakeSpec generate_spec(guint32 seed, bool is_symmetric) {
    static const FakeStepKind KINDS[] = {FAKE_READ,   FAKE_READ_TWICE, FAKE_WRITE,
                                         FAKE_WRITE,  FAKE_WRITE,      FAKE_TRY_LOCK,
                                         FAKE_APPEND, FAKE_READ_LOG,   FAKE_COMMIT};
    g_autoptr(GRand) rng = g_rand_new_with_seed(seed);
    FakeSpec spec = {.level = g_rand_int_range(rng, 0, 3) ? ISOLATION_LEVEL_READ_COMMITTED
                                                          : ISOLATION_LEVEL_REPEATABLE_READ,
                     .session_count = g_rand_int_range(rng, 2, 4)};
    const int row_count = g_rand_int_range(rng, 1, 3);
    for (int session = 0; session < spec.session_count; session++) {
        spec.step_counts[session] =
            g_rand_int_range(rng, 1, spec.session_count == 2 ? MAX_FAKE_STEP_COUNT : 3);
        for (int i = 0; i < spec.step_counts[session]; i++)
            spec.steps[session][i] =
                (FakeStep){KINDS[g_rand_int_range(rng, 0, G_N_ELEMENTS(KINDS))],
                           g_rand_int_range(rng, 0, row_count)};
        if (is_symmetric) {
            spec.step_counts[session] = spec.step_counts[0];
            memmove(spec.steps[session], spec.steps[0], sizeof spec.steps[0]);
        }
    }
    return spec;
}

START_TEST(exhaustive_search_runs_each_interleaving_once) {
    FakeSpec readers = {
        .level = ISOLATION_LEVEL_READ_COMMITTED, .session_count = 3, .step_counts = {1, 1, 1}};
    ck_assert_int_eq(search_exhaustively(&readers, false, NO_PREEMPTION_BOUND).schedule_count, 90);
    ck_assert_int_eq(search_exhaustively(&readers, false, 0).schedule_count, 6);
}

START_TEST(reduced_search_needs_few_schedules_for_disjoint_rows) {
    FakeSpec spec = {.level = _i ? ISOLATION_LEVEL_REPEATABLE_READ : ISOLATION_LEVEL_READ_COMMITTED,
                     .session_count = MAX_FAKE_SESSION_COUNT};
    for (int session = 0; session < MAX_FAKE_SESSION_COUNT; session++) {
        spec.step_counts[session] = 2;
        spec.steps[session][0] = (FakeStep){FAKE_READ, session};
        spec.steps[session][1] = (FakeStep){FAKE_WRITE, session};
    }
    const SearchSummary summary = search_with_reduction(&spec, false, 2, 0);
    ck_assert_uint_eq(summary.outcome_count, 1);
    ck_assert_int_le(summary.schedule_count, 100);
}

/* Set FAKE_SEED_COUNT for a longer run. */
START_TEST(reduced_search_finds_every_outcome) {
    const char *seed_count = g_getenv("FAKE_SEED_COUNT");
    int compared_count = 0;
    for (guint32 i = 0; i < (seed_count ? g_ascii_strtoull(seed_count, nullptr, 10) : 30); i++) {
        const guint32 seed = (guint32)_i * 1000000 + i;
        const bool is_symmetric = i % 4 == 0;
        FakeSpec spec = generate_spec(seed, is_symmetric);
        const SearchSummary expected =
            search_exhaustively(&spec, is_symmetric, NO_PREEMPTION_BOUND);
        if (expected.schedule_count == MAX_EXHAUSTIVE_SCHEDULE_COUNT)
            continue;
        const SearchSummary reduced = search_with_reduction(&spec, is_symmetric, i % 3 ? 2 : 16, 0);
        ck_assert_msg(reduced.digest == expected.digest, "seed %u: %u of %u outcomes", seed,
                      reduced.outcome_count, expected.outcome_count);
        compared_count++;
    }
    ck_assert_int_ge(compared_count, 10);
}

/* Each spec has an outcome that only contexts of its kind reach. */
static const FakeSpec CONTEXT_SPECS[] = {
    [CONTEXT_DATA] = {.session_count = 3,
                      .step_counts = {1, 1, 1},
                      .steps = {{{FAKE_READ_TWICE, 1}}, {{FAKE_WRITE, 0}}, {{FAKE_WRITE, 1}}}},
    [CONTEXT_LOCKS] = {.session_count = 2,
                       .step_counts = {1, 1},
                       .steps = {{{FAKE_TRY_LOCK, 0}}, {{FAKE_TRY_LOCK, 0}}}},
    [CONTEXT_SNAPSHOT] = {.session_count = 2,
                          .step_counts = {1, 1},
                          .steps = {{{FAKE_READ_TWICE, 0}}, {{FAKE_WRITE, 0}}}},
    [CONTEXT_ORDER] = {.session_count = 3,
                       .step_counts = {1, 1, 2},
                       .steps = {{{FAKE_APPEND, 0}},
                                 {{FAKE_APPEND, 1}},
                                 {{FAKE_READ_LOG, 0}, {FAKE_READ_LOG, 0}}}},
    [CONTEXT_SESSION] = {.session_count = 2,
                         .step_counts = {1, 1},
                         .steps = {{{FAKE_HIDDEN_READ, 0}}, {{FAKE_WRITE, 0}}}},
};

/* The contexts beside other sessions overlap with the other kinds, and are left out with them. */
START_TEST(each_kind_of_context_is_needed) {
    FakeSpec spec = CONTEXT_SPECS[_i];
    spec.level = ISOLATION_LEVEL_READ_COMMITTED;
    const SearchSummary expected = search_exhaustively(&spec, false, NO_PREEMPTION_BOUND);
    const BitSet overlapping = _i == CONTEXT_SESSION ? 0 : BIT(CONTEXT_SESSION);
    ck_assert_uint_eq(search_with_reduction(&spec, false, 2, overlapping).digest, expected.digest);
    ck_assert_uint_lt(search_with_reduction(&spec, false, 2, overlapping | BIT(_i)).outcome_count,
                      expected.outcome_count);
}

void add_reduced_search_tests(TCase *tests) {
    tcase_add_test(tests, exhaustive_search_runs_each_interleaving_once);
    tcase_add_loop_test(tests, reduced_search_needs_few_schedules_for_disjoint_rows, 0, 2);
    tcase_add_loop_test(tests, reduced_search_finds_every_outcome, 0, 8);
    tcase_add_loop_test(tests, each_kind_of_context_is_needed, 0, G_N_ELEMENTS(CONTEXT_SPECS));
}
