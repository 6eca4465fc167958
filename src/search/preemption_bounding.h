/* Iterative preemption bounding, for a search that will exceed its budget: runs complete searches
 * with a bound of 0, then 1, and so on. A reduced search alone cannot state its coverage, because
 * any pending branch may represent a schedule with fewer preemptions. */
#pragma once

#include "search/frontier.h"

typedef struct {
    Frontier *frontier;  /* nullptr until the first iteration starts */
    int completed_bound; /* the highest bound whose search is complete; -1 for none */
} IterativeBounding;

void iterative_bounding_init(IterativeBounding *bounding);
void iterative_bounding_clear(IterativeBounding *bounding);

/* Starts the search for the next bound if the current search is complete. Call only when no task of
 * `bounding` is running. */
void iterative_bounding_advance_bound(IterativeBounding *bounding);
