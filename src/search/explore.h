/* Explores specs: selects their schedules and distributes them over worker threads, each with its
 * own server. The findings are the same for any number of workers. */
#pragma once

#include "checker/findings.h"
#include "search/explore_options.h"

/* Fills in every LevelFindings of `findings`, and records errors in their abort reasons. Stops
 * early on an interrupt. */
void explore_specs(Findings *findings, const ExploreOptions *options);
