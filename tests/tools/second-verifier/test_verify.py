"""The second verifier on segments that a real backend served.

Each device signed an epoch record and four lines. A copy of index 3, "dose 20", was uploaded as "dose 90".
The stored receipt covers the five genuine entries.
"""

import contextlib
import io
import json
import subprocess
import sys
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import verify

VECTORS = Path(__file__).parents[2] / "vectors" / "segments-v1"
TRUST = (VECTORS / "trust.json").read_bytes()
DEVICES = {
    scheme: ((VECTORS / f"{scheme}.registration").read_bytes(), (VECTORS / f"{scheme}.segment").read_bytes())
    for scheme in ("flrsha", "lrsha", "esem")
}
AS_AUDITED = [(0, "verified"), (1, "verified"), (2, "verified"), (3, "tampered"), (3, "verified"), (4, "verified")]
WITH_COMMITMENTS = {"flrsha": [3, 4], "lrsha": [2, 3], "esem": [3]}


def flipped(data: bytes, position: int) -> bytes:
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


def verdicts(registration: bytes, segment: bytes, trust: bytes = TRUST) -> list[tuple[int | None, str]]:
    with contextlib.redirect_stderr(io.StringIO()):
        return verify.verify(trust, registration, segment)


def stored_answers(segment: bytes) -> list[bytes]:
    reader = verify.Reader("the segment", segment)
    reader.uint(4), reader.optional(4)
    return [reader.sized() for _ in range(reader.uint(4))]


def edited_trust(edit: Callable[[dict[str, Any]], object]) -> bytes:
    trust = json.loads(TRUST)
    edit(trust)
    return json.dumps(trust).encode()


class SecondVerifier(unittest.TestCase):
    def test_it_agrees_with_audit_in_each_scheme(self) -> None:
        for registration, segment in DEVICES.values():
            self.assertEqual(verdicts(registration, segment), AS_AUDITED)

    def test_the_command_prints_verdicts_and_exits_with_1_on_tampering(self) -> None:
        files = [VECTORS / name for name in ("trust.json", "flrsha.registration", "flrsha.segment")]
        run = subprocess.run([sys.executable, verify.__file__, *files], capture_output=True, text=True)
        self.assertEqual(run.stdout.splitlines(), [f"{j} {verdict}" for j, verdict in AS_AUDITED])
        self.assertEqual((run.returncode, run.stderr), (1, ""))

    def test_any_changed_byte_of_an_entry_breaks_the_receipt_and_leaves_only_the_commitments(self) -> None:
        for scheme, (registration, segment) in DEVICES.items():
            payload = segment.index(b"start")
            for position in range(payload - 11, payload + len(b"start") + 48):
                decided = verdicts(registration, flipped(segment, position))
                self.assertEqual([j for j, verdict in decided if verdict == "verified"], WITH_COMMITMENTS[scheme])

    def test_any_changed_byte_of_a_registration_is_refused(self) -> None:
        registration, segment = DEVICES["lrsha"]
        for position in range(len(registration)):
            self.assertRaises(verify.Unusable, verdicts, flipped(registration, position), segment)

    def test_any_changed_byte_of_a_receipt_or_of_commitments_is_refused(self) -> None:
        registration, segment = DEVICES["flrsha"]
        trust = verify.read_trust(TRUST)
        device, answers = verify.accept_registration(registration, trust), stored_answers(segment)
        for answer, subject in ((answers[0], bytes), (answers[-1], verify.Run)):
            self.assertIsInstance(verify.check_answer(answer, trust, device).subject, subject)
            for position in range(len(answer)):
                self.assertRaises(verify.Unusable, verify.check_answer, flipped(answer, position), trust, device)

    def test_a_proof_holds_only_for_its_own_statement_and_point(self) -> None:
        receipt = stored_answers(DEVICES["flrsha"][1])[0]
        statement, point, proof = verify.h("statement", receipt[:103]), receipt[71:103], receipt[103:167]
        self.assertTrue(verify.proof_holds(statement, [point], proof))
        self.assertFalse(verify.proof_holds(flipped(statement, 0), [point], proof))
        self.assertFalse(verify.proof_holds(statement, [verify.B], proof))
        self.assertFalse(verify.proof_holds(statement, [point], flipped(proof, 32)))

    def test_a_share_with_no_trusted_answer_leaves_everything_pending(self) -> None:
        def replace_share_2(trust: dict[str, Any]) -> None:
            for comc in trust["comcs"]:
                if comc["share"] == 2:
                    comc["identity"] = comc["identity"][::-1]

        decided = verdicts(*DEVICES["flrsha"], edited_trust(replace_share_2))
        self.assertEqual(decided, [(j, "pending") for j, _ in AS_AUDITED])

    def test_another_devices_segment_stays_pending(self) -> None:
        decided = verdicts(DEVICES["lrsha"][0], DEVICES["flrsha"][1])
        self.assertEqual(decided, [(j, "pending") for j, _ in AS_AUDITED])

    def test_a_trust_file_that_does_not_fit_is_named_as_the_cause(self) -> None:
        edits = {
            "does not list the provisioner": lambda trust: trust["provisioners"].clear(),
            "one ComC key twice": lambda trust: trust["comcs"].append({**trust["comcs"][0], "share": 2}),
            "pins the name": lambda trust: trust["pins"].update(flrsha="00" * 16),
            "unknown version 2": lambda trust: trust.update(version=2),
        }
        for cause, edit in edits.items():
            self.assertRaisesRegex(verify.Unusable, cause, verdicts, *DEVICES["flrsha"], edited_trust(edit))

    def test_a_cut_lengthened_or_later_segment_gets_no_verdicts(self) -> None:
        registration, segment = DEVICES["esem"]
        changed = {"ends too early": segment[:-1], "follow the end": segment + b"\0", "version 2": b"\2" + segment[1:]}
        for cause, data in changed.items():
            self.assertRaisesRegex(verify.Unusable, cause, verdicts, registration, data)


if __name__ == "__main__":
    unittest.main()
