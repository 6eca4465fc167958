#include "cli/output.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "base/suggestion.h"
#include "report/html/html_report.h"
#include "report/lesson.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

constexpr int DEFAULT_OUTPUT_WIDTH = 100;
constexpr int MIN_OUTPUT_WIDTH = 40;
constexpr int MAX_OUTPUT_WIDTH = 1000;

typedef struct {
    const char *name;
    const char *file_extensions;
    ReportRenderer *render;
} ReportFormat;

static const ReportFormat REPORT_FORMATS[] = {
    {"text", ".txt .log", report_render_text},
    {"tap", ".tap", report_render_tap},
    {"junit", ".xml", report_render_junit},
    {"json", ".json", report_render_json},
    {"markdown", ".md .markdown", report_render_markdown},
    {"github", "", report_render_github},
    {"html", ".html .htm", report_render_html},
};

bool output_write_stdout(const char *text, GError **error) {
    return (fputs(text, stdout) >= 0 && fflush(stdout) == 0) ||
           error_set(error, ERROR_INPUT, "cannot write to standard output: %s", g_strerror(errno));
}

void output_write_stderr(const char *prefix, const char *message) {
    g_autofree char *printable = escape_unprintable_multiline(message);
    fprintf(stderr, "%s%s\n", prefix, printable);
}

static int get_terminal_width(int descriptor) {
    struct winsize size = {0};
    const int64_t requested_width =
        g_ascii_strtoll(g_getenv("COLUMNS") ? g_getenv("COLUMNS") : "", nullptr, 10);
    ioctl(descriptor, TIOCGWINSZ, &size);
    return (int)CLAMP(requested_width > 0 ? requested_width
                      : size.ws_col       ? size.ws_col
                                          : DEFAULT_OUTPUT_WIDTH,
                      MIN_OUTPUT_WIDTH, MAX_OUTPUT_WIDTH);
}

static bool is_ansi_terminal(int descriptor) {
    return isatty(descriptor) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

ReportWriter output_create_stdout_writer(void) {
    const char *no_color = g_getenv("NO_COLOR");
    return (ReportWriter){.buffer = g_string_new(nullptr),
                          .width = get_terminal_width(STDOUT_FILENO),
                          .is_color_enabled =
                              is_ansi_terminal(STDOUT_FILENO) && !(no_color && *no_color)};
}

bool output_is_progress_enabled(void) {
    return is_ansi_terminal(STDERR_FILENO);
}

void output_set_progress_line(const char *line) {
    static int previous_width;
    g_autofree char *printable = escape_unprintable(line);
    g_autoptr(GPtrArray) wrapped_lines =
        text_wrap_lines(printable, get_terminal_width(STDERR_FILENO) - 1);
    const int width = text_get_width(wrapped_lines->pdata[0]);
    if (previous_width || width)
        fprintf(stderr, "\r%s%*s\r", (const char *)wrapped_lines->pdata[0],
                MAX(previous_width - width, 0), "");
    previous_width = width;
}

bool output_check_file_writable(const char *path, GError **error) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0)
        unlink(path);
    else if (errno == EEXIST)
        file = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    return file >= 0 ? close(file) == 0
                     : error_set(error, ERROR_INPUT, "cannot write the report %s: %s", path,
                                 g_strerror(errno));
}

bool output_write_file(const char *path, const GString *text, GError **error) {
    FILE *file = fopen(path, "we");
    const bool written = file && fwrite(text->str, 1, text->len, file) == text->len;
    return (file && fclose(file) == 0 && written) ||
           error_set(error, ERROR_INPUT, "cannot write the report %s: %s", path, g_strerror(errno));
}

static const ReportFormat *find_format_by_name(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(REPORT_FORMATS); i++)
        if (g_ascii_strcasecmp(REPORT_FORMATS[i].name, name) == 0)
            return &REPORT_FORMATS[i];
    return nullptr;
}

static const ReportFormat *find_format_by_extension(const char *path) {
    g_autofree char *extension = g_ascii_strdown(strrchr(path, '.') ? strrchr(path, '.') : "", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(REPORT_FORMATS); i++)
        if (word_list_contains(extension, REPORT_FORMATS[i].file_extensions))
            return &REPORT_FORMATS[i];
    return nullptr;
}

bool output_check_report_options(const CommandLineArguments *arguments, bool *needs_examples,
                                 GError **error) {
    const char *name = arguments_get_string(arguments, OPTION_FORMAT);
    if (name && !find_format_by_name(name)) {
        g_autofree char *hint = format_suggestion(name, nullptr, OPTIONS[OPTION_FORMAT].choices);
        return error_set(error, ERROR_INPUT, "--format takes one of %s, not \"%s\"%s",
                         OPTIONS[OPTION_FORMAT].choices, name, hint);
    }
    *needs_examples |= name && find_format_by_name(name)->render == report_render_html;
    EACH (const char, path, arguments->option_values[OPTION_REPORT]) {
        if (!find_format_by_extension(path))
            return error_set(error, ERROR_INPUT,
                             "cannot tell the format of the report %s: end its name in .txt, .tap, "
                             ".xml, .json, .md or .html",
                             path);
        if (!output_check_file_writable(path, error))
            return false;
        *needs_examples |= find_format_by_extension(path)->render == report_render_html;
    }
    return true;
}

/* Waits for a key on standard input. Returns false at the end of input or if the key is "q". */
static bool wait_for_keypress(void) {
    struct termios saved_attributes;
    const bool is_terminal = tcgetattr(STDIN_FILENO, &saved_attributes) == 0;
    if (is_terminal) {
        struct termios raw = saved_attributes;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
        output_set_progress_line("-- any key for the next step, q for the rest --");
    }
    char keys[8];
    const bool has_input = read(STDIN_FILENO, keys, is_terminal ? sizeof keys : 1) > 0;
    if (is_terminal) {
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_attributes);
        output_set_progress_line("");
    }
    return has_input && keys[0] != 'q';
}

[[nodiscard]] static bool print_paginated_text(const char *text, GError **error) {
    g_auto(GStrv) parts = g_strsplit(text, REPORT_KEYPRESS_MARKER, -1);
    bool should_pause = true;
    for (char **part = parts; *part && (part == parts || !interrupt_is_pending()); part++) {
        if (!output_write_stdout(*part, error))
            return false;
        should_pause = should_pause && part[1] && wait_for_keypress();
    }
    return true;
}

int output_write_reports(const CommandLineArguments *arguments, const Findings *findings,
                         ReportRenderer *default_renderer, GError **error) {
    output_set_progress_line("");
    bool written = true;
    EACH (const char, path, arguments->option_values[OPTION_REPORT]) {
        g_autoptr(GString) text = g_string_new(nullptr);
        find_format_by_extension(path)->render(
            &(ReportWriter){.buffer = text, .width = DEFAULT_OUTPUT_WIDTH}, findings);
        written &= output_write_file(path, text, written ? error : nullptr);
    }
    const char *name = arguments_get_string(arguments, OPTION_FORMAT);
    ReportRenderer *render = name && find_format_by_name(name)->render != report_render_text
                                 ? find_format_by_name(name)->render
                                 : default_renderer;
    ReportWriter writer = output_create_stdout_writer();
    g_autoptr(GString) text = writer.buffer;
    writer.is_color_enabled &= render == default_renderer;
    writer.is_step_mode =
        render == report_render_lesson && arguments_has_option(arguments, OPTION_STEP);
    render(&writer, findings);
    written &= print_paginated_text(text->str, written ? error : nullptr);
    const int status = findings_get_exit_status(findings);
    return written || status == EXIT_NO_SERVER ? status : EXIT_INVALID_INPUT;
}
