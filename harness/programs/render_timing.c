/* Replaces output_write_reports(): renders the findings in every format and prints the seconds that
 * each format takes. */
#include "cli/output.h"
#include "report/html/html_report.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker requires the __wrap_ prefix. */
int __wrap_output_write_reports([[maybe_unused]] const CommandLineArguments *arguments,
                                const Findings *findings,
                                [[maybe_unused]] ReportRenderer *default_renderer,
                                [[maybe_unused]] GError **error) {
    const struct {
        const char *name;
        ReportRenderer *render;
    } formats[] = {{"text", report_render_text},         {"tap", report_render_tap},
                   {"junit", report_render_junit},       {"json", report_render_json},
                   {"markdown", report_render_markdown}, {"github", report_render_github},
                   {"html", report_render_html}};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_autoptr(GString) text = g_string_new(nullptr);
        const int64_t start_time_us = g_get_monotonic_time();
        formats[i].render(&(ReportWriter){.buffer = text, .width = 100}, findings);
        printf("%s %.4f\n", formats[i].name,
               (double)(g_get_monotonic_time() - start_time_us) / G_USEC_PER_SEC);
    }
    return findings_get_exit_status(findings);
}
