"""Prints `tag,step,value` for each scalar that TensorBoard's own reader finds in a folder."""

import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

events = EventAccumulator(sys.argv[1]).Reload()
for tag in sorted(events.Tags()["scalars"]):
    for event in events.Scalars(tag):
        print(f"{tag},{event.step},{event.value}")
