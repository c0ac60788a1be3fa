"""Which maps share memory, and what the job, the control block of one run, holds."""

from gluonface.compiler.plan import Plan
from gluonface.compiler.stages import Stage

CACHE_LINE_WORDS = 8


def assign_slots(plan: Plan) -> list[list[str]]:
    """Group the maps so that no two of a group are alive at once. A group's memory is that of its largest map."""
    last_read = {}
    for index, step in enumerate(plan.steps):
        last_read.update(dict.fromkeys(step.reads if isinstance(step, Stage) else (step.gate,), index))
    last_read.update(dict.fromkeys((listing.head for listing in plan.listings), len(plan.steps)))
    born = {step.name: index for index, step in reversed(list(enumerate(plan.steps))) if isinstance(step, Stage)}
    slots: list[list[str]] = []
    for name in sorted(born, key=lambda name: -plan.maps[name][0].depth / 4 ** plan.maps[name][1]):
        for slot in slots:
            if all(last_read[other] < born[name] or last_read[name] < born[other] for other in slot):
                slot.append(name)
                break
        else:
            slots.append([name])
    return slots


class JobLayout:
    """The job is an array of int64 words. The attributes are indices into it.

    Attributes:
        address: Of each map by its name, each work list by its region and each distance map by its listing.
        length: Of each work list.
        claimed, finished: For each step, how many of its chunks threads have taken and completed.
    """

    weights, scratch, pixels, row_bytes, height, width, bgr, gate_logit = range(8)

    def __init__(self, plan: Plan) -> None:
        regions = [region for listing in plan.listings for region in listing.regions]
        buffers: list[object] = [*plan.maps, *regions, *plan.listings]
        self.address = {buffer: self.gate_logit + 1 + index for index, buffer in enumerate(buffers)}
        self.length = {region: max(self.address.values()) + 1 + index for index, region in enumerate(regions)}
        self.claimed = max(self.length.values()) + CACHE_LINE_WORDS
        self.finished = self.claimed + len(plan.steps) + CACHE_LINE_WORDS
        self.words = self.finished + len(plan.steps)
