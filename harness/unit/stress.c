#include "suites.h"

#include "stress/histogram.h"
#include "stress/sampling.h"

#include <math.h>

constexpr int SAMPLE_COUNT = 200000;
constexpr int RANK_COUNT = 10;

START_TEST(percentiles_match_known_values) {
    static Histogram small, large;
    for (int value = 1; value <= 100; value++)
        histogram_add_sample(&small, value);
    ck_assert_double_eq(histogram_get_percentile_ms(&small, 50), 0.050);
    ck_assert_double_eq(histogram_get_percentile_ms(&small, 99), 0.099);
    for (int64_t value = 1; value <= 1000000; value++)
        histogram_add_sample(&large, value * 10);
    ck_assert_double_eq_tol(histogram_get_percentile_ms(&large, 50), 5000, 50);
    ck_assert_double_eq_tol(histogram_get_percentile_ms(&large, 95), 9500, 95);
    histogram_merge_samples(&large, &small);
    ck_assert_double_eq_tol(histogram_get_percentile_ms(&large, 99), 9900, 99);
}

static const double EXPONENTS[] = {0.5, 0.99, 1, 1.2, 3};

START_TEST(zipf_samples_match_the_distribution) {
    g_autoptr(GRand) rng = g_rand_new_with_seed(1);
    int counts[RANK_COUNT + 1] = {0};
    double total = 0;
    for (int i = 0; i < SAMPLE_COUNT; i++)
        counts[sample_zipf_rank(rng, RANK_COUNT, EXPONENTS[_i])]++;
    for (int rank = 1; rank <= RANK_COUNT; rank++)
        total += pow(rank, -EXPONENTS[_i]);
    for (int rank = 1; rank <= RANK_COUNT; rank++) {
        const double expected = SAMPLE_COUNT * pow(rank, -EXPONENTS[_i]) / total;
        ck_assert_double_eq_tol(counts[rank], expected, 4 * sqrt(expected));
    }
}

START_TEST(distinct_picks_differ_with_large_zipf_exponent) {
    g_autoptr(GRand) rng = g_rand_new_with_seed(1);
    const PickClause pick = {.variable_count = 4,
                             .min_value = -1,
                             .max_value = 2,
                             .is_distinct = true,
                             .zipf_exponent = _i ? 10 : 0};
    for (int iteration = 0; iteration < 200; iteration++) {
        int64_t values[4];
        BitSet seen = 0;
        sample_pick_values(rng, &pick, values);
        for (int i = 0; i < pick.variable_count; i++)
            seen |= BIT(values[i] + 1);
        ck_assert_uint_eq(seen, 15);
    }
}

static const int64_t BACKOFF_LIMITS[][2] = {
    {1, 1000}, {2, 2000}, {4, 8000}, {5, 10000}, {5000, 10000}};

START_TEST(backoff_is_uniform_below_capped_exponential_limit) {
    g_autoptr(GRand) rng = g_rand_new_with_seed(1);
    int decile_counts[RANK_COUNT] = {0};
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        const int64_t delay_us = sample_backoff_us(rng, (int)BACKOFF_LIMITS[_i][0], 1000, 10000);
        if (delay_us < 0 || delay_us >= BACKOFF_LIMITS[_i][1])
            ck_abort_msg("backoff delay is out of range: %" PRId64 " us", delay_us);
        decile_counts[delay_us * RANK_COUNT / BACKOFF_LIMITS[_i][1]]++;
    }
    for (int decile = 0; decile < RANK_COUNT; decile++)
        ck_assert_double_eq_tol(decile_counts[decile], SAMPLE_COUNT / 10.0,
                                4 * sqrt(SAMPLE_COUNT / 10.0));
}

void add_stress_tests(TCase *tests) {
    tcase_add_test(tests, percentiles_match_known_values);
    tcase_add_loop_test(tests, zipf_samples_match_the_distribution, 0, G_N_ELEMENTS(EXPONENTS));
    tcase_add_loop_test(tests, distinct_picks_differ_with_large_zipf_exponent, 0, 2);
    tcase_add_loop_test(tests, backoff_is_uniform_below_capped_exponential_limit, 0,
                        G_N_ELEMENTS(BACKOFF_LIMITS));
}
