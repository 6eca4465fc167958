/* A set of the rows that executions accessed, used to test whether another execution accessed the
 * same rows. A set stores only digests, so it does not depend on a trace's lifetime. In every
 * function, `kinds` is the set of the AccessKinds to consider. */
#pragma once

#include "trace/trace.h"

#define READ_ACCESS_KINDS BIT(ACCESS_READ)
#define WRITE_ACCESS_KINDS (BIT(ACCESS_WRITE) | BIT(ACCESS_FOREIGN_KEY_WRITE))

/* A greater value is a more precise overlap. */
typedef enum : uint8_t { OVERLAP_NONE, OVERLAP_TABLE, OVERLAP_ROW } OverlapKind;

typedef struct RowSet RowSet;

RowSet *row_set_new(void);
void row_set_free(RowSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowSet, row_set_free)

void row_set_add_segment(RowSet *set, const Trace *trace, const ExecutionSegment *segment,
                         BitSet kinds);
void row_set_add_execution(RowSet *set, const Trace *trace, const StepExecution *execution,
                           BitSet kinds);

/* Returns a new set of the rows that are in both `left` and `right`. If one set has unknown rows of
 * a table that the other set accesses, the result contains that whole table. */
RowSet *row_set_compute_intersection(const RowSet *left, const RowSet *right);

/* Returns the most precise overlap between `set` and the accesses of `execution`. */
OverlapKind row_set_get_overlap(const RowSet *set, const Trace *trace,
                                const StepExecution *execution, BitSet kinds);
