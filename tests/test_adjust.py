"""The optimiser's terms against finite differences, and the estimate's changes of form against its poses."""

from dataclasses import replace

import numpy as np
import pytest
from kinerig.backend.geometry import rigid
from kinerig.backend.solve.adjust import adjust
from kinerig.backend.solve.cameras import SET_SCALES, track_noise
from kinerig.backend.solve.estimate import Estimate
from kinerig.backend.solve.evidence import Evidence, Priors, Voids, everything
from kinerig.backend.solve.outlines import trace
from kinerig.backend.solve.pins import FlipPin, LinePin
from kinerig.backend.solve.problem import Problem
from kinerig.backend.solve.screws import joint_from
from kinerig.backend.solve.sightings import sight
from kinerig.backend.take.types import Joint
from scipy.spatial.transform import Rotation
from solving import axis_degrees, film

FRAMES = np.arange(0, 36, 5)


def nudged(estimate, amount=0.02):
    rng = np.random.default_rng(0)
    joints = tuple(
        replace(
            j,
            axis=rigid.unit(j.axis + amount * rng.normal(size=3)),
            origin=j.origin + amount * rng.normal(size=3),
            values=j.values + amount * rng.normal(size=j.values.shape),
        )
        for j in estimate.joints
    )
    solids = estimate.solids
    turns = Rotation.from_rotvec(amount * rng.normal(size=solids.centre.shape)).as_matrix()
    solids = replace(
        solids, centre=solids.centre + amount * rng.normal(size=solids.centre.shape), rotation=turns @ solids.rotation
    )
    return replace(estimate, joints=joints, solids=solids)


def tracks_of(filmed, depth=False):
    scene = filmed.scene
    found = sight(
        filmed.tracks,
        filmed.tracks.on_subject,
        FRAMES,
        scene.cameras,
        scene.depths if depth else None,
        5 * track_noise(scene.cameras),
        SET_SCALES,
    )
    return replace(found, expected=found.expected / 3).thinned(80)


def evidence_of(filmed, term):
    scene, rng = filmed.scene, np.random.default_rng(1)
    cameras, parts = scene.cameras.world_from_camera, len(scene.skeleton.joints) + 1
    rays = rigid.rotate(cameras[7], np.array([(0.1, 0, 1), (-0.1, 0.05, 1)]))
    pins = (LinePin(0, 7, rays, cameras), FlipPin(0, 7, np.array([0.6, 0.8, 0]), np.array([1.0, 0, 0]), cameras))
    return {
        "tracks": lambda: Evidence(tracks_of(filmed)),
        "depth": lambda: Evidence(tracks_of(filmed, True)),
        "voids": lambda: Evidence(
            voids=Voids(rng.uniform(-0.6, 0.6, (900 * parts, 3)), 900 * np.arange(parts + 1), 0.05, 1.0)
        ),
        "pins": lambda: Evidence(priors=Priors(pins=pins)),
        "smoothness": lambda: Evidence(priors=Priors(base_offset=3.0, base_rate=2.0, value_rate=1.0, value_bend=0.1)),
        "structure": lambda: Evidence(priors=Priors(structure=1.0)),
        "tidiness": lambda: Evidence(priors=Priors(tidiness=1.0, bulk=1.0)),
        "outlines": lambda: Evidence(outlines=trace(scene.masks, scene.cameras, FRAMES, 200, 0.02)),
    }[term]()


@pytest.mark.parametrize(
    ("kind", "term", "agreement"),
    [
        *((kind, "tracks", 0.995) for kind in ("chain", "slide", "lifted")),
        *(("hinge", term, 0.995) for term in ("depth", "voids", "pins", "smoothness", "structure")),
        # These hold their weights still while they differentiate.
        ("hinge", "tidiness", 0.95),
        ("chain", "outlines", 0.95),
    ],
)
def test_gradient_is_that_of_the_cost(kind, term, agreement):
    filmed = film(kind)
    estimate = nudged(filmed.truth.during(FRAMES))
    problem = Problem(
        estimate, evidence_of(filmed, term), replace(everything(estimate, True, True), zoom=term == "tracks")
    )
    x = problem.stepped(problem.start, 0.003 * np.random.default_rng(2).normal(size=problem.free.sum()))
    gradient = 2 * problem.linearise(x)[2]
    steps = 1e-5 * np.eye(len(gradient))
    measured = (
        np.array(
            [
                problem.linearise(problem.stepped(x, step))[0] - problem.linearise(problem.stepped(x, -step))[0]
                for step in steps
            ]
        )
        / 2e-5
    )
    assert rigid.unit(gradient) @ rigid.unit(measured) > agreement
    assert np.linalg.norm(gradient) == pytest.approx(np.linalg.norm(measured), rel=10 * (1 - agreement))


def test_outlines_alone_bring_a_joint_back():
    filmed = film()
    truth = filmed.truth.during(FRAMES)
    start = replace(nudged(truth, 0.06), solids=truth.solids)
    fitted, _ = adjust(start, evidence_of(filmed, "outlines"), everything(start, False), 30, 1e-6)
    assert axis_degrees(fitted, truth) < 1 < axis_degrees(start, truth)


@pytest.fixture
def tangle():
    rng = np.random.default_rng(3)
    base = rigid.pose(Rotation.random(6, random_state=rng).as_matrix(), rng.normal(size=(6, 3)))
    joints = tuple(
        Joint(
            kind,
            parent,
            rigid.unit(rng.normal(size=3)),
            rng.normal(size=3),
            0.4 * rng.normal(size=(6, 6) if kind == "free" else 6),
        )
        for kind, parent in (("hinge", 0), ("free", 1), ("slide", 0), ("hinge", 2))
    )
    return Estimate(np.arange(6), base, joints)


def motions(estimate):
    """Each part's motion before the camera since the first frame, which no choice of rest frame changes."""
    poses = estimate.camera_from_parts()
    return poses @ rigid.invert(poses[:, :1])


def test_a_new_rest_frame_changes_no_motion(tangle):
    rested = tangle.resting_at(3)
    assert all(np.allclose(joint.values[3], 0) for joint in rested.joints)
    assert np.allclose(motions(rested), motions(tangle))
    assert np.allclose(motions(tangle.in_frame(tangle.camera_from_base[2])), motions(tangle))


def test_a_new_root_changes_no_motion(tangle):
    assert np.allclose(motions(tangle.rooted_at(4)), motions(tangle)[[4, 2, 1, 0, 3]])


@pytest.mark.parametrize("kind", ["hinge", "slide", "free"])
def test_a_joint_is_recovered_from_its_motion_past_half_a_turn(kind):
    values = np.linspace(0, 4.5, 20)
    joint = Joint(
        kind,
        0,
        np.array([0.6, 0, 0.8]),
        np.array([1.0, 2, 3]),
        np.outer(values, [0.6, 0, 0.8, 1, 0, 2]) if kind == "free" else values,
    )
    found = joint_from(kind, 0, joint.steps(), np.array([0.0, 1, 0]))
    assert np.allclose(found.steps(), joint.steps(), atol=1e-5)
    assert np.abs(np.diff(found.values, axis=0)).max() < 1.5
