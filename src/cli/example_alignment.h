/* Aligns the example schedules of the isolation levels that the HTML report shows side by side. */
#pragma once

#include "search/explore.h"

/* Replays the primary schedule of each spec's first level at every other passing level. If the
 * replay passes, its trace replaces that level's example. Verdicts and counts do not change. */
void align_level_examples(Findings *findings, const ExploreOptions *options);
