#include "suites.h"

#include "repair/spec_patch.h"
#include "spec/spec_loader.h"

START_TEST(patch_preserves_layout_and_produces_diff) {
    g_autoptr(SourceFile) source = source_file_new(
        "t.spec", "session s\n  step a { SELECT 1 } into allow # One.\nallow anomaly\n");
    g_autoptr(GPtrArray) specs = spec_parse_source(source, nullptr, nullptr);
    const Spec *spec = specs->pdata[0];
    g_autoptr(SpecPatch) patch = spec_patch_new(spec);
    spec_patch_add_setup(patch, spec->session_defs->pdata[0], "BEGIN");
    spec_patch_append_step(patch, spec->session_defs->pdata[0], "commit", "COMMIT");
    g_autofree char *text = nullptr, *diff = nullptr;
    ck_assert(spec_patch_apply_edits(patch, &text, &diff));
    ck_assert_str_eq(text, "session s\n  setup { BEGIN }\n  step a { SELECT 1 } into allow # "
                           "One.\n  step s_commit { COMMIT }\nallow anomaly\n");
    ck_assert_str_eq(diff, "@@ -2,1 +2,3 @@\n+  setup { BEGIN }\n   step a { SELECT 1 } into allow "
                           "# One.\n+  step s_commit { COMMIT }\n");
}

void add_spec_patch_tests(TCase *tests) {
    tcase_add_test(tests, patch_preserves_layout_and_produces_diff);
}
