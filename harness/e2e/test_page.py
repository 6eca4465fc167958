"""The HTML report in a browser, at three viewport widths and in print."""

import base64
import re

from browser import DOWN, HOME, PAGE_DOWN, RIGHT, Browser
from support import TABLE_SETUP, PgweaveTestCase, estimated_duration, wait_until

RACE = TABLE_SETUP + """isolation all session s copies 2 setup { BEGIN } step read { SELECT v FROM t WHERE id = 1 } into v
    steps more { %s } step write { UPDATE t SET v = :v + 1 WHERE id = 1 } step end { COMMIT }""" % ("SELECT v FROM t WHERE id = 2; " * 6)


class HtmlPageTests(PgweaveTestCase):
    @estimated_duration(12)
    def test_large_report_supports_layout_scrolling_and_stepping(self):
        for number in range(40):
            self.write_file(f"specs/orders/a-spec-with-a-long-name-{number}.spec", "isolation all session s step a { SELECT 1 }")
        self.write_file("specs/zero/race.spec", RACE)
        self.write_file("specs/zero/long.spec", "session s steps a { %s }" % ("SELECT 1;" * 410))
        self.run_pgweave("run", "specs", "--report", "report.html", status=1, expected="lost update")
        browser = Browser(self)
        for width in (390, 768, 1280):
            with self.subTest(width=width):
                browser.open_file(self.directory / "report.html", width)
                self.check_layout(browser, width)
                self.check_scrolling(browser)
                self.check_stepping(browser)
        self.assertEqual(len({box["top"] for box in browser.get_bounding_boxes("#s41 article")}), 1)
        self.assertIn("· the same schedule as at Read Committed", browser.get_text("#s41-ser .coverage"))
        self.assertIn("The first 10 steps are left out", browser.get_text("#s40"))
        self.assertIn("To replay this schedule:Copy", browser.get_text("#s41-rc .replay"))
        browser.run_script("document.querySelectorAll('section').forEach(section => section.remove())")
        self.assertLessEqual(len(re.findall(rb"/Type /Page\b", base64.b64decode(browser.send_command("/print", {"page": {"width": 21, "height": 29.7}})))), 2)

    def check_layout(self, browser, width):
        self.assertLess(browser.get_bounding_boxes(".failures a")[0]["bottom"], 300)
        self.assertLess(browser.get_bounding_boxes("#s41")[0]["top"], 400)
        self.assertLessEqual(browser.run_script("return document.documentElement.scrollWidth"), width)
        self.assertLess(max(box["height"] for box in browser.get_bounding_boxes(".specs tbody th")), 90)
        browser.run_script("document.querySelector('.specs tbody tr:nth-child(9)').scrollIntoView()")
        self.assertAlmostEqual(browser.get_bounding_boxes(".specs thead th")[1]["top"], 0, delta=2)
        browser.run_script("location.hash = 's20'")
        browser.send_command("/refresh", {})
        wait_until(lambda: abs(browser.get_bounding_boxes("#s20")[0]["top"]) < 2, 10)

    def check_scrolling(self, browser):
        for key in (DOWN, PAGE_DOWN):
            before = browser.run_script("return scrollY")
            browser.press_keys(key)
            wait_until(lambda: browser.run_script("return scrollY") > before, 10)
        browser.press_keys(HOME)
        wait_until(lambda: browser.run_script("return scrollY") == 0, 10)
        self.assertEqual(browser.find_elements("tr.current"), [])

    def check_stepping(self, browser):
        browser.run_script("document.querySelector('#s41-rc').scrollIntoView()")
        button = browser.get_bounding_boxes("#s41-rc .controls button")[1]
        for _ in range(14):
            browser.click_at(button["left"] + 9, button["top"] + 9)
        self.assertEqual(browser.get_text("#s41-rc tr.current .number"), "14")
        self.assertEqual(browser.get_text("#s41-rc tr.ahead td").strip(), "")
        (names, _, _), (row,), (panel,) = (browser.get_bounding_boxes(f"#s41-rc {part}") for part in ("thead th", "tr.current", "details"))
        edges = [button["bottom"], names["top"], names["bottom"], row["top"], row["bottom"], panel["top"], panel["bottom"], 800]
        self.assertTrue(all(upper <= lower + 2 for upper, lower in zip(edges, edges[1:])), edges)
        browser.run_script("document.querySelector('#s20-rc').scrollIntoView()")
        browser.press_keys(RIGHT)
        self.assertEqual((len(browser.find_elements("#s20-rc tr.current")), browser.get_text("#s41-rc tr.current .number")), (1, "14"))

    def test_load_chart_distinguishes_series_and_marks_failures(self):
        self.write_file("many.spec", 'for N in "1", "2", "3", "4", "5", "6", "7", "8" session s step a { SELECT $(N) }')
        self.write_file("error.spec", "setup { SELECT 1 / 0 } session s step a { SELECT 1 }")
        self.write_file("fails.spec", "session s step a { SELECT 1 } invariant i { SELECT false }")
        self.run_pgweave("stress", "many.spec", "error.spec", "fails.spec", "--clients", "3,1,2", "--requests", "9", "--report", "report.html", status=2, expected="invariant i breaks")
        chart = (self.directory / "report.html").read_text().split("<figure>")[1]
        lines = re.findall(r'class="line (s\d d\d)" d="M(\d+) \d+L(\d+)', chart)
        self.assertEqual(len({style for style, _, _ in lines}), 9)
        self.assertTrue(all(int(start) < int(end) for _, start, end in lines))
        self.assertEqual((chart.count('class="dot'), chart.count('class="failed"')), (27, 3))
