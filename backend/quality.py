"""How much work a reconstruction does."""

from dataclasses import dataclass

KEYFRAMES = 22  # on which a rig's object is outlined


@dataclass(frozen=True)
class Quality:
    views: int  # frames that refinement learns from
    rounds: int  # of refining the shape; primitives are cloned, merged and pruned between them
    round_steps: int
    look_steps: int  # with the primitives frozen and the Gaussians free
    look_side: int  # pixels across the object during those steps, at most
    gaussians: int  # on the surface that the footage shows, at most
    soft_masks: int  # frames on which a soft subject is outlined, at most; its motion says little of its outline
    soft_steps: int  # of its training
    deformation: bool = True
    cloning: bool = True


PRESETS = {
    "draft": Quality(
        views=12,
        rounds=1,
        round_steps=40,
        look_steps=24,
        look_side=224,
        gaussians=12_000,
        soft_masks=36,
        soft_steps=150,
    ),
    "standard": Quality(
        views=24,
        rounds=4,
        round_steps=60,
        look_steps=96,
        look_side=352,
        gaussians=30_000,
        soft_masks=72,
        soft_steps=600,
    ),
    "best": Quality(
        views=48,
        rounds=8,
        round_steps=130,
        look_steps=480,
        look_side=512,
        gaussians=100_000,
        soft_masks=120,
        soft_steps=3000,
    ),
}
DEFAULT = "standard"


@dataclass(frozen=True)
class Effort:
    """How much work a static capture does, under the same names."""

    views: int  # frames that it learns from, at most
    side: int  # pixels along their longer side, at most
    passes: int  # over the views
    steps: tuple[int, int]  # the least and the most, whatever the number of views
    gaussians: int  # at most

    def count_steps(self, frames: int) -> int:
        return min(max(self.passes * min(frames, self.views), self.steps[0]), self.steps[1])


EFFORTS = {
    "draft": Effort(views=60, side=400, passes=20, steps=(300, 1200), gaussians=40_000),
    "standard": Effort(views=150, side=800, passes=80, steps=(1500, 8000), gaussians=200_000),
    "best": Effort(views=300, side=1280, passes=250, steps=(5000, 30_000), gaussians=800_000),
}
