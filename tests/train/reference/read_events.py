"""Prints `tag,step,value` for each scalar that TensorBoard finds in a folder. Its two readers must agree."""

import sys

from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.util.tensor_util import make_ndarray

plain = event_accumulator.EventAccumulator(sys.argv[1]).Reload()
served = plugin_event_accumulator.EventAccumulator(sys.argv[1]).Reload()
for tag in sorted(plain.Tags()["scalars"]):
    points = [(event.step, event.value) for event in plain.Scalars(tag)]
    assert points == [(event.step, make_ndarray(event.tensor_proto).item()) for event in served.Tensors(tag)]
    for step, value in points:
        print(f"{tag},{step},{value}")
