"""Parses each report format with a real consumer, on input that needs escaping."""

import json
import os
import re
import subprocess
import unicodedata
import xml.etree.ElementTree as ElementTree

import jsonschema
from browser import ESCAPE, LEFT, RIGHT, Browser
from support import ENVIRONMENT, ROOT, SPECS, TABLE_SETUP, PgweaveTestCase, wait_until

INJECTION_FILE_NAME = "<b>&|]]>#`x.spec"
INJECTION_SPEC = TABLE_SETUP + r"""
session "<script>document.title='owned'</script>"
  step "]]> | # SKIP" { SELECT E'\n::error::boo\nok 1\n##[error]x', E'\x1b[31m\x01\u202e', '</td><img src=x onerror=alert(1)>', NULL, '', 'NULL' }
  step raw { SET client_encoding = 'LATIN1'; SELECT chr(233) FROM t }
  step many { SELECT '::error::row', '医生医生' FROM generate_series(1, 500) }
  step "::error::step" { DO $$ BEGIN RAISE E'\n::warning::x\nnot ok 7 ]]>' USING DETAIL = E'```\n# title'; END $$ }
invariant "a|b" empty { SELECT '::error::cell' AS "::error::column" }
"""


def get_display_width(line):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)


class ReportFormatTests(PgweaveTestCase):
    def render_report(self, report_format):
        self.write_file(INJECTION_FILE_NAME, INJECTION_SPEC)
        self.write_file("wrong.spec", "session s\n::error::x <&")
        self.write_file("skipped.spec", "requires { false } session s step a { SELECT 1 }")
        output = self.run_pgweave("run", INJECTION_FILE_NAME, "wrong.spec", "skipped.spec", SPECS / "locks/deadlock.spec", "--format", report_format, status=2)
        self.assertNotRegex(output, "[\x00-\x08\x0b-\x1f\u202e\udc80-\udcff]")
        return output

    def test_text_escapes_control_sequences(self):
        output = self.render_report("text")
        self.assertNotRegex(output, r"(?m)^\s*::|##\[")
        for text in (r"\x1b[31m", "NULL, '', 'NULL'", "(490 more rows)", "ERROR P0001"):
            self.assertIn(text, output)

    def test_text_fits_the_terminal_width_and_renders_waits(self):
        self.write_file("many/wide.spec", INJECTION_SPEC)
        self.write_file("many/five.spec", TABLE_SETUP + "session 医生 copies 5 setup { BEGIN } step a { LOCK t } permutation a1 a2 a3 a4 a5")
        for width in (60, 80, 160):
            output = self.run_pgweave("run", "many", status=1, env={"COLUMNS": str(width)})
            self.assertEqual([line for line in output.split("\n") if get_display_width(line) > width and "--schedule" not in line], [])
            self.assertIn("┃", output)
        self.assertIn("waits for 医生1: wants AccessExclusiveLock on table t", self.run_pgweave("run", "many/five.spec", status=1, env={"COLUMNS": "400"}))

    def test_colour_requires_a_terminal_without_no_color(self):
        for env, coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
            screen, terminal = os.openpty()
            subprocess.run(self.build_command(["run", SPECS / "locks/deadlock.spec"]), stdout=terminal, check=True,
                           env={name: value for name, value in ENVIRONMENT.items() if name != "NO_COLOR"} | {"TERM": "xterm"} | env)
            self.assertEqual(b"\x1b[" in os.read(screen, 4096), coloured)
            os.close(screen)
            os.close(terminal)

    def test_junit_is_valid_xml(self):
        path = self.write_file("report.xml", self.render_report("junit"))
        subprocess.run(["xmllint", "--noout", path], check=True)
        root = ElementTree.parse(path).getroot()
        self.assertEqual([root.get(name) for name in ("tests", "failures", "errors", "skipped")], ["4", "1", "1", "1"])
        self.assertEqual(root[0].get("name"), INJECTION_FILE_NAME)
        self.assertIn("<img src=x", root[0][0][0].text)

    def test_tap_is_parsed_by_prove(self):
        run = subprocess.run(["prove", "--exec", "cat", self.write_file("report.tap", self.render_report("tap"))], capture_output=True, text=True)
        self.assertIn("Tests: 4 Failed: 2)\n  Failed tests:  1-2\n", run.stdout)
        self.assertNotIn("Parse errors", run.stdout)

    def test_json_matches_the_schema(self):
        schema = json.loads((ROOT / "docs/report.schema.json").read_text())
        report = json.loads(self.render_report("json"))
        jsonschema.validate(report, schema)
        events = report["specs"][0]["levels"][0]["failures"][0]["events"]
        self.assertEqual(events[1]["results"][0]["rows"][0][3:], [None, "", "NULL"])
        self.assertEqual(events[5]["results"][0]["rows_left_out"], 400)
        for name in ("anomalies/write-skew", "locks/deadlock", "faults/failover-sync"):
            self.write_file("many/failover.inc", (SPECS / "faults/failover.inc").read_text())
            self.write_file(f"many/{name.split('/')[1]}.spec", (SPECS / f"{name}.spec").read_text().replace("expect place fails", "expect never place fails").replace("sometimes", "never"))
        jsonschema.validate(self.run_with_report("run", "many", status=1, expected="not met: expect never place fails"), schema)
        jsonschema.validate(self.run_with_report("stress", SPECS / "counter/atomic.spec", "--requests", "20"), schema)
        self.assertRaises(jsonschema.ValidationError, jsonschema.validate, report | {"verdict": "fine"}, schema)

    def test_github_annotations_are_escaped(self):
        commands = re.findall(r"(?m)^\s*::(\w+)(?: file=([^,]*),line=(\d+),title=[^:,]*::)?", self.render_report("github"))
        self.assertEqual(commands, [("error", INJECTION_FILE_NAME, "7"), ("error", INJECTION_FILE_NAME, "8"), ("error", "wrong.spec", "2")])

    def test_markdown_is_escaped(self):
        lines = [line for line in self.render_report("markdown").split("\n") if not line.startswith("    ")]
        self.assertEqual({len(re.findall(r"(?<!\\)\|", line)) for line in lines if line.startswith("|")}, {3})
        self.assertNotRegex("\n".join(lines), r"(?<!\\)[<`]")

    def test_html_supports_keyboard_stepping(self):
        page = self.write_file("report.html", self.render_report("html"))
        self.assertNotRegex(page.read_text(), r"<(link|img|iframe)|https?:")
        browser = Browser(self)
        browser.send_command("/url", {"url": page.as_uri()})
        self.assertEqual(browser.send_command("/title"), "pgweave: ERROR")
        self.assertIn("<script>document.title", browser.get_text("#s0 thead"))
        browser.send_command(f"/element/{browser.find_elements('.matrix td a')[-1]}/click", {})
        wait_until(lambda: browser.find_elements("#s3 .timeline:focus"))
        browser.press_keys(RIGHT * 7 + LEFT)
        self.assertIn("waits for transfer", browser.get_text("tr.current"))
        self.assertEqual(len(browser.find_elements(".state.current .edge")), 2)
        self.assertIn("wants ShareLock", browser.get_text(".state.current"))
        browser.press_keys(ESCAPE)
        self.assertEqual(browser.find_elements("tr.current"), [])

    def test_html_is_readable_without_javascript(self):
        self.run_pgweave("show", "queue-jump", "--report", "report.html")
        browser = Browser(self, scripts=False)
        browser.send_command("/url", {"url": (self.directory / "report.html").as_uri()})
        self.assertEqual(browser.find_elements("button"), [])
        self.assertIn("waits for migration", browser.get_text(".timeline"))

    def test_unwritable_report_path_fails_before_the_run(self):
        existing_report = self.write_file("kept.json", "earlier")
        for name in ("missing/report.xml", "report.doc"):
            self.assertIn(name, self.run_pgweave("run", SPECS / "locks/deadlock.spec", "--bindir", ".", "--report", existing_report, "--report", name, status=2))
        self.assertEqual(existing_report.read_text(), "earlier")
