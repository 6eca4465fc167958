/* Fuzzes both spec dialects. A parser must return either a result or an error, never both. */
#include "spec/spec_loader.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup((const char *)data, size);
    /* Skips absolute and parent paths, so that a generated path cannot refer to a file outside the
     * working directory. */
    if (strstr(text, "\"/") || strstr(text, "../"))
        return 0;
    g_autoptr(SourceFile) source = source_file_new("no-such-directory/fuzz.spec", text);
    g_autoptr(GError) classic_error = nullptr;
    g_autoptr(Spec) classic_spec = spec_parse_classic(source, &classic_error);
    if (!classic_spec == !classic_error)
        abort();
    if (!g_utf8_validate(text, -1, nullptr))
        return 0;
    g_autoptr(GError) error = nullptr;
    g_autoptr(GPtrArray) variants = spec_parse_source(source, nullptr, &error);
    if (!variants == !error)
        abort();
    return 0;
}
