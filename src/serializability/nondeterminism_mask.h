/* Infers which tokens in the values of a column are generated, from two runs of one serial order,
 * and hashes values without those tokens. */
#pragma once

#include "base/reply.h"
#include "serializability/value_token.h"

/* The sources of nondeterminism that can make two runs of one serial order differ. */
typedef struct {
    bool has_real_clock;
    bool has_generated_ids; /* transaction ids, or values of sequences that were offset */
    bool has_application;   /* An application can generate any value in any format. */
} NondeterminismSources;

typedef enum : uint8_t {
    COMPARISON_MODE_MASKED, /* Only the presence of the token is compared. */
    /* The token is an identifier, and is compared up to consistent renaming. */
    COMPARISON_MODE_RENAMED,
    /* The token derives from a clock, and may differ by as much as the delay between the runs
     * explains. */
    COMPARISON_MODE_TOLERANCE,
} ComparisonMode;

typedef struct {
    ValueToken token;
    ComparisonMode comparison_mode;
    uint64_t id; /* equal for all occurrences of one identifier */
} GeneratedToken;

typedef struct NondeterminismMask NondeterminismMask;

/* Returns the mask for `column`, or nullptr if `serial` and `variant` have the same values in that
 * column. The caller frees the mask; nondeterminism_mask_free() accepts nullptr. */
NondeterminismMask *nondeterminism_mask_infer(const Rows *serial, const Rows *variant, int column,
                                              NondeterminismSources sources);
void nondeterminism_mask_free(NondeterminismMask *mask);

/* Returns a hash of `value` that excludes its generated tokens, and appends those to
 * `generated_tokens`, a GArray of GeneratedToken. */
uint64_t nondeterminism_mask_hash_value(const NondeterminismMask *mask, const char *value,
                                        GArray *generated_tokens);
