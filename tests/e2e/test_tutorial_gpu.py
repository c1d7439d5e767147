"""The tutorial's commands, as it prints them."""

import re
import unittest

from harness import SOURCE, Case, has_gpu, main


@unittest.skipUnless(has_gpu(), "no GPU")
class OnGpu(Case):
    def test_each_command_works_and_the_change_that_it_leads_to_is_a_gain(self):
        (self.folder / "examples").symlink_to(SOURCE / "examples")
        commands = re.findall(r"^\$ (.*)", (SOURCE / "docs" / "tutorial.md").read_text(), re.M)
        said = {command: self.call("sh", "-c", command).stdout for command in commands}
        self.assertRegex(said["gpuprof report heat1"], r"\n1\. idle-gpu: largest_change")
        self.assertRegex(said["gpuprof diff heat1 heat10"], r"\n +-\d.* 1000 +100 +largest_change")
        results = re.findall(r"the last change is (\S+)", "".join(said.values()))
        self.assertEqual(results, [results[0]] * 2)


main()
