/* Selects the schedules that a report shows. The selection does not depend on the order of the
 * candidates. `*best` holds a reference to the selected trace, or is NULL. */
#pragma once

#include "serializability/checked_trace.h"

/* Replaces `*best` with `candidate` if `*best` is nullptr or `candidate` has a lower cost. */
void select_lower_cost_counterexample(CheckedTrace **best, CheckedTrace *candidate);

/* The inputs to an example's score that its CheckedTrace does not contain. */
typedef struct {
    bool has_violation;
    int satisfied_existential_count; /* the number of satisfied `sometimes` expectations */
} ExampleScore;

/* Replaces `*best` and `*best_score` if `candidate` is a more informative example. Returns the
 * score of `candidate`. */
int select_best_example(CheckedTrace **best, int *best_score, CheckedTrace *candidate,
                        ExampleScore score_inputs);
