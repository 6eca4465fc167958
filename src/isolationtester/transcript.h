/* Formats TesterEvents exactly as isolationtester prints them. */
#pragma once

#include "isolationtester/tester_event.h"

/* Appends the text of `event` to `out`. Appends nothing for TESTER_EVENT_DIAGNOSTIC. */
void transcript_append_event(GString *out, const TesterEvent *event);
/* Returns true if isolationtester writes the text of `event` to standard error. */
bool transcript_is_stderr_event(const TesterEvent *event);
