/* Delivers TesterEvents to the `on_event` callback. */
#include "isolationtester/tester_internal.h"

void tester_emit_event(const IsolationTester *tester, TesterEvent event) {
    tester->options->on_event(tester->options->context, &event);
}

bool tester_emit_error(const IsolationTester *tester, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    tester_emit_event(tester, (TesterEvent){.kind = TESTER_EVENT_ERROR, .text = text});
    return false;
}

const char *tester_get_active_step_name(const TesterSession *session) {
    return session_get_step_name(session->spec_session, session->active_item->action.step);
}
