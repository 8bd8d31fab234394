"""The model against the papers' own results, and the page against careless rewriting."""

import tempfile
import unittest
from pathlib import Path

import quoted
from compare import REGIONS, replace_region, rewrite
from energy import BATTERY_JOULES, PAPERS_PULSE_SAMPLE_JOULES, Cost, Sensor, battery_days, eeprom_bytes_an_entry
from figures import Figures, PageError

PAGE = Path(__file__).parents[3] / "docs/performance.md"


class SameEverywhere(Figures):
    def __init__(self) -> None:
        pass

    def number(self, key: str) -> float:
        return 77_777


class Model(unittest.TestCase):
    def test_it_gives_the_energies_of_the_esem_paper(self) -> None:
        for signer, millijoules in [(quoted.ECDSA, 494.91), (quoted.SCHNORRQ, 32.34), (quoted.SIGNERS["esem"], 3.85)]:
            self.assertAlmostEqual(1e3 * Cost(signer.cycles).joules, millijoules, delta=0.01)

    def test_it_gives_the_ratios_of_the_flrsha_paper(self) -> None:
        signers = [quoted.ED25519, *(quoted.SIGNERS[scheme] for scheme in ["esem2", "lrsha", "flrsha"])]
        ratios = [round(100 * Cost(signer.cycles).joules / PAPERS_PULSE_SAMPLE_JOULES, 2) for signer in signers]
        self.assertEqual(ratios, [26.86, 1.84, 0.59, 1.9])

    def test_a_battery_that_one_sample_a_day_empties_lasts_a_day(self) -> None:
        self.assertAlmostEqual(battery_days(Sensor(0, 86_400), BATTERY_JOULES), 1, places=3)

    def test_a_tally_epoch_writes_a_slot_of_162_bytes_and_erases_one_of_208(self) -> None:
        self.assertAlmostEqual(255 * eeprom_bytes_an_entry(48, "tally"), 255 + 162 + 208)


class Page(unittest.TestCase):
    def test_only_the_marked_regions_change(self) -> None:
        def outside(page: str) -> str:
            for name in REGIONS:
                page = replace_region(page, name, "")
            return page

        before = PAGE.read_text(encoding="utf-8") + "kept\n"
        after = rewrite(before, SameEverywhere())
        self.assertIn("| 77,777 |", after)
        self.assertIn("kept\n", after)
        self.assertEqual(outside(after), outside(before))

    def test_a_lost_or_misplaced_marker_is_named(self) -> None:
        for page in ["<!-- a:begin -->", "<!-- a:end --><!-- a:begin -->", "<!-- a:begin --><!-- a:end -->" * 2]:
            with self.assertRaisesRegex(PageError, "a:begin"):
                replace_region(page, "a", "")

    def test_a_missing_file_or_figure_is_named(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            with self.assertRaisesRegex(PageError, "device.json"):
                Figures(Path(name))
            for file in ["device", "ecdsa-avr", "server"]:
                Path(name, f"{file}.json").write_text("{}")
            with self.assertRaisesRegex(PageError, "flrsha_ascon_cycles"):
                Figures(Path(name)).builds()
