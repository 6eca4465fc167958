#include "stress/sampling.h"

#include <math.h>

constexpr int MAX_RESAMPLE_COUNT = 100;

/* Returns the integral of t^-`exponent` from 1 to `x`. This formula and its inverse are numerically
 * stable for an `exponent` near 1. */
static double compute_zipf_integral(double x, double exponent) {
    const double t = (1 - exponent) * log(x);
    return log(x) * (fabs(t) < 1e-9 ? 1 : expm1(t) / t);
}

static double invert_zipf_integral(double area, double exponent) {
    const double t = MAX((1 - exponent) * area, -1);
    return exp(area * (fabs(t) < 1e-9 ? 1 : log1p(t) / t));
}

/* Uses rejection-inversion sampling (Hörmann and Derflinger): samples the area under the continuous
 * density, and accepts a sample that lies in the part of its rank's interval whose area equals the
 * rank's weight. */
int64_t sample_zipf_rank(GRand *rng, int64_t count, double exponent) {
    const double min_area = compute_zipf_integral(1.5, exponent) - 1,
                 max_area = compute_zipf_integral((double)count + 0.5, exponent);
    for (;;) {
        const double area = g_rand_double_range(rng, min_area, max_area);
        const double rank = CLAMP(round(invert_zipf_integral(area, exponent)), 1, (double)count);
        if (area >= compute_zipf_integral(rank + 0.5, exponent) - pow(rank, -exponent))
            return (int64_t)rank;
    }
}

static bool contains_value(const int64_t *values, int count, int64_t value) {
    for (int i = 0; i < count; i++)
        if (values[i] == value)
            return true;
    return false;
}

void sample_pick_values(GRand *rng, const PickClause *pick, int64_t *values) {
    const int64_t value_count = pick->max_value - pick->min_value + 1;
    for (int i = 0; i < pick->variable_count; i++) {
        int attempt_count = 0;
        do {
            /* With a large Zipf exponent, unused values are rarely sampled, so fall back to linear
             * probing. */
            if (++attempt_count > MAX_RESAMPLE_COUNT)
                values[i] = pick->min_value + (values[i] - pick->min_value + 1) % value_count;
            else
                values[i] = pick->min_value +
                            (pick->zipf_exponent > 0
                                 ? sample_zipf_rank(rng, value_count, pick->zipf_exponent) - 1
                                 : MIN((int64_t)(g_rand_double(rng) * (double)value_count),
                                       value_count - 1));
        } while (pick->is_distinct && contains_value(values, i, values[i]));
    }
}

int64_t sample_backoff_us(GRand *rng, int failure_count, int64_t base_us, int64_t cap_us) {
    return (int64_t)(g_rand_double(rng) *
                     fmin((double)cap_us, ldexp((double)base_us, MIN(failure_count - 1, 60))));
}
