"""The same input gives the same result: in a first run and a later one, and on any number of threads."""

import os
import subprocess
import sys
from dataclasses import astuple, replace

import numpy as np
import psutil
import torch
from kinerig.backend import toy, warm_up
from kinerig.backend.fit.refine import refine
from kinerig.backend.fit.shape import Model
from kinerig.backend.quality import PRESETS
from kinerig.backend.solve.terms.outlines import outline_terms
from kinerig.backend.solve.terms.proportions import proportion_terms
from kinerig.backend.solve.terms.structure import structure_terms
from scenes import landmarks_of, make_scene

TRACKING = """
import hashlib
from kinerig.backend import toy
from kinerig.backend.footage.patches import follow_patches

tracks = toy.find_tracks(*toy.film()[:2], float)
print(len(follow_patches.stats.cache_hits), len(tracks.first), hashlib.sha256(tracks.covariances).hexdigest())
"""


def test_a_freshly_compiled_tracker_agrees_with_a_cached_one(tmp_path):
    command, environment = [sys.executable, "-c", TRACKING], os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (subprocess.check_output(command, env=environment, text=True).split() for _ in range(2))
    assert (fresh[0], cached[0]) == ("0", "1")
    assert fresh[1:] == cached[1:] and int(fresh[1]) > 100


def test_the_toy_reaches_the_kernels_of_both_routes():
    toy.reconstruct_toy()
    assert warm_up.is_warm() and all(each.signatures for each in (outline_terms, structure_terms, proportion_terms))


def test_refinement_does_not_depend_on_the_number_of_threads(tmp_path):
    scene, threads, results = make_scene(orbit_degrees=160), torch.get_num_threads(), []
    frames = scene.write_frames(tmp_path)
    model = Model(scene.cameras, scene.skeleton, scene.primitives, landmarks_of(scene), True)
    for count in (1, 3):
        torch.set_num_threads(count)
        refined = refine(frames, scene.masks, model, replace(PRESETS["draft"], round_steps=4, look_steps=4), float)
        assert torch.get_num_threads() == count and not torch.are_deterministic_algorithms_enabled()
        results.append(astuple(refined.primitives) + astuple(refined.gaussians))
    torch.set_num_threads(threads)
    assert all(map(np.array_equal, *results))


def test_a_cold_job_compiles_in_a_process_that_ends_with_it(monkeypatch):
    monkeypatch.setattr(warm_up, "is_warm", lambda: False)
    others = set(psutil.Process().children())
    with warm_up.warming_up():
        (helper,) = set(psutil.Process().children()) - others
    assert not helper.is_running()


def test_that_process_ends_when_the_job_is_killed(tmp_path):
    command = [sys.executable, "-m", warm_up.__name__]
    subprocess.run(command, input=b"", env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("*.nbi"))
