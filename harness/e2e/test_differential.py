"""Differential tests on seeded random specs. scripts/differential runs them on more seeds."""

import unittest

from support import BINDIR, BUILD, LONG_RUN, PGWEAVE, estimated_duration

from harness.tools import generated_values, random_specs
from harness.tools.spec_features import FEATURES

SERVER = ["--bindir", str(BINDIR)]

# Seeds whose specs lose an outcome without each kind of validation context.
# After a change to the generator, `random_specs --mutants` lists new ones.
DETECTING_SEEDS = {"data": [264], "locks": [84], "snapshot": [420, 1080], "order": [128, 1117], "session": [217]}


def get_seeds(short_count, long_count):
    return range(long_count if LONG_RUN else short_count)


class DifferentialTests(unittest.TestCase):
    def assert_searches_match(self, seeds, uses_fresh_setup=True):
        """Returns the SearchComparison of `seeds`."""
        comparison = random_specs.SearchComparison(BUILD / "pgweave-outcomes", SERVER, uses_fresh_setup)
        comparison.compare_seeds(seeds)
        self.assertEqual(list(comparison.mismatches.values()), [])
        return comparison

    @estimated_duration(25)
    def test_random_specs_match_exhaustive_search(self):
        seeds = get_seeds(len(FEATURES), 15 * len(FEATURES))
        counts = self.assert_searches_match(seeds, uses_fresh_setup=LONG_RUN).counts
        self.assertLess(counts["skipped"], len(seeds) / 5)
        self.assertGreaterEqual(counts["with pauses"], counts["compared"] / 2)
        self.assertGreaterEqual(counts["with three sessions"], counts["compared"] / 4)
        self.assertLess(counts["default schedules"], counts["exhaustive schedules"])

    @estimated_duration(10)
    def test_random_specs_detect_the_omission_of_each_context_kind(self):
        comparison = self.assert_searches_match(seed for seeds in DETECTING_SEEDS.values() for seed in seeds)
        for kind in random_specs.OMITTED_CONTEXTS:
            with self.subTest(kind):
                self.assertNotEqual(comparison.find_detecting_seeds(kind, DETECTING_SEEDS[kind]), [])

    def test_specs_with_generated_values_get_the_expected_verdict(self):
        self.assertEqual(generated_values.find_wrong_verdicts(PGWEAVE, get_seeds(3, 20), SERVER), [])
