/* Finds a pair of operations that do not commute, given two linearizations of one class in which a
 * transition had different results. Each probe run halves the pairs that the two order differently.
 * A wrongly selected pair only costs schedules, because the mismatch then occurs again. */
#pragma once

#include "dpor/happens_before.h"

typedef struct Bisection Bisection;

/* `sequence` lists transition indexes of the record of `happens_before`. When it was run, entry
 * `deviation_index` was the first with another result than in the record. Refs `sequence`. Borrows
 * `happens_before`, which may be computed again in place between calls. */
Bisection *bisection_new(const HappensBefore *happens_before, GArray *sequence,
                         guint deviation_index);
void bisection_free(Bisection *bisection);

/* Returns the index of the transition whose result differed. */
int bisection_get_transition(const Bisection *bisection);

typedef enum : uint8_t {
    BISECTION_RESOLVED,    /* the deviating order is no longer a linearization of the class */
    BISECTION_FOUND_PAIR,  /* make `pair` dependent, then call bisection_advance again */
    BISECTION_NEEDS_PROBE, /* run `probe`, then call bisection_add_probe */
    BISECTION_NO_CAUSE,    /* the two orders do not differ before the deviation */
} BisectionStatus;

typedef struct {
    BisectionStatus status;
    OperationPair pair;
    GArray *probe; /* transition indexes; the caller unrefs it */
} BisectionStep;

BisectionStep bisection_advance(Bisection *bisection, const DependencyRelation *relation);

/* `deviation_index` is the length of `probe` if the run matched the record. Refs `probe`. */
void bisection_add_probe(Bisection *bisection, GArray *probe, guint deviation_index);
