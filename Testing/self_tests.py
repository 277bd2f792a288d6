"""Run both modules' self-tests: in desktop Slicer as its --python-script, or else in the test host."""

import importlib
import sys
import unittest

import slicer

if not hasattr(slicer, "app"):
    import host

    host.start()
names = ("CardiacAtlasEM", "EpicardialLevelSet")
cases = [getattr(importlib.import_module(name), f"{name}Test") for name in names]
outcome = unittest.TextTestRunner().run(
    unittest.TestSuite(map(unittest.defaultTestLoader.loadTestsFromTestCase, cases))
)
print(f"Self-tests: {outcome.testsRun} run, {len(outcome.failures + outcome.errors)} failed", flush=True)
sys.exit(not outcome.wasSuccessful())
