"""Count the `paper` preset's tensors without a GPU: `python benchmarks/gpu_memory.py [--micro-batch 128 64]`.

The training loop runs in bfloat16 on tensors that have a size and no values, along the paths that a GPU takes. The
figure is the most bytes alive at once, uncompiled. A GPU's workspaces, its allocator's slack and a raster kept on the
device come on top. The last line is JSON, and `--record` keeps it in results/gpu_memory.json.
"""

import argparse
from itertools import islice
from unittest.mock import patch
from weakref import WeakSet

import torch
from gpu import made_up_scene
from records import report
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from geovista import GeoViSTA
from geovista.data.splits import split_scene
from geovista.training.loop import Progress, updates


class Tally(TorchDispatchMode):
    "The most bytes that `tensors` and the results of all operations hold at one time."

    def __init__(self, tensors):
        super().__init__()
        self.alive, self.peak = WeakSet(tensor.untyped_storage() for tensor in tensors), 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if made := [leaf.untyped_storage() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]:
            self.alive.update(made)
            self.peak = max(self.peak, sum(storage.nbytes() for storage in self.alive))
        return result


def peaks_gb(scene, micro_batch, n_steps):
    sizes = {"pretrain_batch_size": 2 * micro_batch, "micro_batch": micro_batch}
    run = GeoViSTA("paper", device="cpu", mixed_precision=True, validation_share=0, **sizes).fit(scene, steps=0).run
    split = split_scene(scene, share=0)
    stages = run.recipe.stages(run.recipe.batcher(scene, split), split)
    peaks = {}
    with FakeTensorMode(allow_non_fake_inputs=True) as mode, patch.object(torch.Tensor, "is_cpu", False):
        run.network._apply(mode.from_tensor)
        for stage in stages:
            with Tally(run.network.parameters()) as tally:
                list(islice(updates(stage, run.settings, Progress(10**6)), n_steps))
            peaks[stage.name] = round(tally.peak / 1e9, 1)
    return peaks


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--micro-batch", type=int, nargs="+", default=[128])
    parser.add_argument("--steps", type=int, default=10, help="of each stage; batches differ in their rows")
    parser.add_argument("--record", action="store_true")
    args, scene = parser.parse_args(), made_up_scene()
    report("gpu_memory", {str(size): peaks_gb(scene, size, args.steps) for size in args.micro_batch}, args.record)


if __name__ == "__main__":
    main()
