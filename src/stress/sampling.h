/* Samples the random values of a load: `pick` variables and backoff delays. The only state is the
 * caller's `rng`. */
#pragma once

#include "spec/spec.h"

/* Returns a rank from 1 to `count`, with probability proportional to pow(rank, -`exponent`), in
 * expected constant time. */
int64_t sample_zipf_rank(GRand *rng, int64_t count, double exponent);

/* Fills `values` with `pick->variable_count` values from the range of `pick`. */
void sample_pick_values(GRand *rng, const PickClause *pick, int64_t *values);

/* Returns a full-jitter backoff delay, uniform from 0 to min(`cap_us`, `base_us` *
 * 2^(`failure_count` - 1)). */
int64_t sample_backoff_us(GRand *rng, int failure_count, int64_t base_us, int64_t cap_us);
