/* Exports a failing schedule as a spec that needs no application. */
#pragma once

#include "checker/findings.h"

/* Returns the text of a spec that reproduces `violation`, which must have a counterexample. The
 * caller frees the string. */
char *spec_export_format_failure(const LevelFindings *level, const Violation *violation);
