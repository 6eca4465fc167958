/* Adds the notes that state the limitations of a verdict to a LevelFindings. */
#pragma once

#include "checker/findings.h"

void notes_add_from_findings(LevelFindings *findings);
void notes_add_from_trace(LevelFindings *findings, const CheckedTrace *checked_trace);

/* Adds notes for the steps that never ran. `reached_steps` is the set of Steps that some schedule
 * reached, and `executed_steps` the set of Steps that some schedule sent. */
void notes_add_unexecuted_steps(LevelFindings *findings, GHashTable *reached_steps,
                                GHashTable *executed_steps);

/* Adds a note that lists `columns`, a set of names of columns that were not compared exactly. */
void notes_add_masked_columns(LevelFindings *findings, GHashTable *columns);
