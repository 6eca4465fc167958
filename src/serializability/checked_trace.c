#include "serializability/checked_trace.h"

static void result_difference_free(void *data) {
    ResultDifference *difference = data;
    g_free(difference->subject);
    g_free(difference->column_name);
    g_free(difference->observed_text);
    g_free(difference->serial_text);
    g_clear_pointer(&difference->row_descriptions, g_ptr_array_unref);
    g_free(difference);
}

SerialComparison *serial_comparison_new(void) {
    SerialComparison *comparison = g_atomic_rc_box_new0(SerialComparison);
    comparison->differences = g_ptr_array_new_with_free_func(result_difference_free);
    comparison->masked_columns = g_ptr_array_new_with_free_func(g_free);
    return comparison;
}

SerialComparison *serial_comparison_ref(SerialComparison *comparison) {
    return g_atomic_rc_box_acquire(comparison);
}

static void serial_comparison_clear(void *data) {
    SerialComparison *comparison = data;
    g_free(comparison->closest_order_text);
    trace_unref(comparison->serial_trace);
    g_ptr_array_unref(comparison->differences);
    g_ptr_array_unref(comparison->masked_columns);
}

void serial_comparison_unref(SerialComparison *comparison) {
    if (comparison)
        g_atomic_rc_box_release_full(comparison, serial_comparison_clear);
}

CheckedTrace *checked_trace_new(const Spec *spec, Trace *trace, const Permutation *permutation) {
    CheckedTrace *checked_trace = g_atomic_rc_box_new0(CheckedTrace);
    checked_trace->spec = spec;
    checked_trace->trace = trace;
    EACH_ITEM (const TraceEvent, event, trace->events)
        checked_trace->pause_count += event->kind == TRACE_EVENT_PAUSE;
    checked_trace->permutation = permutation;
    return checked_trace;
}

CheckedTrace *checked_trace_ref(CheckedTrace *checked_trace) {
    return g_atomic_rc_box_acquire(checked_trace);
}

static void checked_trace_clear(void *data) {
    CheckedTrace *checked_trace = data;
    trace_unref(checked_trace->trace);
    serial_comparison_unref(checked_trace->comparison);
    g_free(checked_trace->anomaly_cause);
}

void checked_trace_unref(CheckedTrace *checked_trace) {
    if (checked_trace)
        g_atomic_rc_box_release_full(checked_trace, checked_trace_clear);
}
