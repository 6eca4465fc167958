/* Records latencies in constant memory, with a relative error below 1%. A zero-initialized
 * Histogram is empty. The functions are not synchronized. */
#pragma once

#include "base/base.h"

constexpr int HISTOGRAM_SUB_BUCKET_COUNT = 64;
constexpr int HISTOGRAM_BUCKET_COUNT = 36 * HISTOGRAM_SUB_BUCKET_COUNT;

typedef struct {
    int64_t bucket_counts[HISTOGRAM_BUCKET_COUNT];
    int64_t sample_count;
} Histogram;

void histogram_add_sample(Histogram *histogram, int64_t microseconds);
void histogram_merge_samples(Histogram *destination, const Histogram *source);

/* Returns the nearest-rank percentile in milliseconds: the least value that is greater than or
 * equal to `percent` percent of the samples. Returns 0 if `histogram` is empty. */
double histogram_get_percentile_ms(const Histogram *histogram, double percent);
