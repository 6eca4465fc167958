#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "spec/spec_loader.h"

int cli_execute_check_command(const CommandLineArguments *arguments, GError **error) {
    g_autoptr(GPtrArray) files = inputs_list_files(arguments->operands);
    if (!files->len) {
        error_set(error, ERROR_INPUT,
                  arguments->operands->len ? "there is no .spec file there"
                                           : "check needs a spec or a directory of specs");
        return arguments->operands->len ? EXIT_INCOMPLETE : EXIT_INVALID_INPUT;
    }
    guint invalid_count = 0;
    EACH (const char, path, files) {
        g_autoptr(GError) load_error = nullptr;
        g_autoptr(GPtrArray) variants = spec_load_file(path, nullptr, &load_error);
        if (!variants)
            output_write_stderr("", load_error->message);
        invalid_count += !variants;
    }
    g_autofree char *summary = g_strdup_printf("%u spec%s checked, %u wrong\n", files->len,
                                               get_plural_suffix(files->len), invalid_count);
    return output_write_stdout(summary, error) && !invalid_count ? EXIT_PASS : EXIT_INVALID_INPUT;
}
