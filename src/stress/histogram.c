#include "stress/histogram.h"

#include <math.h>

/* Each value below 2 * HISTOGRAM_SUB_BUCKET_COUNT has its own bucket. Each higher power-of-two
 * range has HISTOGRAM_SUB_BUCKET_COUNT buckets. */
void histogram_add_sample(Histogram *histogram, int64_t microseconds) {
    int shift = 0;
    while (microseconds >> shift >= 2 * (int64_t)HISTOGRAM_SUB_BUCKET_COUNT)
        shift++;
    const int64_t bucket = (int64_t)shift * HISTOGRAM_SUB_BUCKET_COUNT + (microseconds >> shift);
    histogram->bucket_counts[CLAMP(bucket, 0, HISTOGRAM_BUCKET_COUNT - 1)]++;
    histogram->sample_count++;
}

void histogram_merge_samples(Histogram *destination, const Histogram *source) {
    for (int bucket = 0; bucket < HISTOGRAM_BUCKET_COUNT; bucket++)
        destination->bucket_counts[bucket] += source->bucket_counts[bucket];
    destination->sample_count += source->sample_count;
}

double histogram_get_percentile_ms(const Histogram *histogram, double percent) {
    int64_t remaining_count = (int64_t)ceil((double)histogram->sample_count * percent / 100);
    for (int bucket = 0; bucket < HISTOGRAM_BUCKET_COUNT && histogram->sample_count; bucket++) {
        if ((remaining_count -= histogram->bucket_counts[bucket]) > 0)
            continue;
        const int shift = MAX(bucket / HISTOGRAM_SUB_BUCKET_COUNT - 1, 0);
        const double width = ldexp(1, shift);
        return ((bucket - shift * HISTOGRAM_SUB_BUCKET_COUNT) * width + (width - 1) / 2) / 1000;
    }
    return 0;
}
