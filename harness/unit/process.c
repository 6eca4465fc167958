#include "suites.h"

#include "process/environment.h"

START_TEST(environment_refers_only_to_the_proxy) {
    char **inherited =
        g_strsplit("PGSERVICE=real|PGHOSTADDR=192.0.2.1|DATABASE_URL=real|A=p@ss|B=pg://u:p%40ss@h|"
                   "C=host=h password='p@ss'|KEPT=a p@ssage",
                   "|", 0);
    g_auto(GStrv) environment =
        environment_build_for_proxy(inherited, &(ProxyCredentials){7, "a b", "pw", "d", "p@ss"});
    g_autofree char *joined = g_strjoinv("|", environment);
    ck_assert_str_eq(joined, "DATABASE_URL=postgresql://a%20b:pw@127.0.0.1:7/d|KEPT=a p@ssage|"
                             "PGHOST=127.0.0.1|PGUSER=a b|PGPASSWORD=pw|PGDATABASE=d|PGPORT=7");
}

void add_process_tests(TCase *tests) {
    tcase_add_test(tests, environment_refers_only_to_the_proxy);
}
