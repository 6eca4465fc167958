/* The pairs of operations that runs have shown not to commute, as a symmetric relation on labels.
 * It only grows. Operations that it does not relate are assumed to be independent until a
 * validation run has other results. */
#pragma once

#include "dpor/run_record.h"

typedef struct DependencyRelation DependencyRelation;

DependencyRelation *dependency_relation_new(void);
void dependency_relation_free(DependencyRelation *relation);

/* Makes the two operations dependent. Returns false if they already were. */
bool dependency_relation_add_pair(DependencyRelation *relation, const Operation *left,
                                  const Operation *right);

/* Returns the labels that depend on `label` as a borrowed array of uint64_t, or nullptr for none.
 */
const GArray *dependency_relation_get_labels(const DependencyRelation *relation, uint64_t label);

/* Returns true if operations at the same two sites were dependent after some other history. */
bool dependency_relation_has_sites(const DependencyRelation *relation, const Operation *left,
                                   const Operation *right);
