"""Every target in tests/fuzz, on its seeds and on what once made it fail, under ASan and UBSan."""

from harness import ROOT, Case, environment, run
from seeds import TARGETS, images, inputs, make_seeds


class Seeds(Case):
    def test_every_target_gets_through_its_seeds(self):
        make_seeds(self.folder)
        self.assertTrue(TARGETS)
        for target in TARGETS:
            with self.subTest(target):
                files = inputs(self.folder, target)
                self.assertTrue(files, "it has no seeds: add some in seeds.py")
                for image in images(self.folder, target) or [""]:
                    result = run(*files, program=ROOT / "build-sanitized" / f"replay_{target}", env=environment(BEAMHEAP_IMAGE=str(image)))
                    self.assertEqual(result.stdout.splitlines(), list(map(str, files)))
